"""python -m dbnet_cfdem.detect"""

from common.commands.detect import main
from dbnet_cfdem.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
