"""python -m ctpn_attention.export"""

from common.commands.export import main
from ctpn_attention.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
