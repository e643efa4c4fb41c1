"""python -m dbnet_cfdem.export"""

from common.commands.export import main
from dbnet_cfdem.family import FAMILY

if __name__ == "__main__":
    raise SystemExit(main(FAMILY))
