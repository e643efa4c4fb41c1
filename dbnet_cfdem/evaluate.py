"""python -m dbnet_cfdem.evaluate"""

from common.commands.evaluate import main
from dbnet_cfdem.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
