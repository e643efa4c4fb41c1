"""python -m ctpn_attention.detect"""

from common.commands.detect import main
from ctpn_attention.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
