"""python -m ctpn_attention.evaluate"""

from common.commands.evaluate import main
from ctpn_attention.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
