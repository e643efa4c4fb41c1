"""python -m dbnet_cfdem.train"""

from common.commands.train import main
from dbnet_cfdem.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
