"""python -m ctpn_attention.train"""

from common.commands.train import main
from ctpn_attention.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
