"""DBNet with CFDEM and AFS: finds words, straight or curved."""

try:
    from common.inference.detector import Detector as _Detector
except ModuleNotFoundError as error:
    if not (error.name or "").startswith("common."):
        raise
    raise ImportError("a module of yours called `common` hides the package that dbnet_cfdem needs; rename it") from None

from dbnet_cfdem.family import FAMILY

__all__ = ["Detector"]


class Detector(_Detector):
    """Finds words: `Detector()("photo.jpg")` with the shipped weights, or `Detector("runs/mine")`."""

    family = FAMILY
