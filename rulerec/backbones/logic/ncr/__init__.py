"""NCR: recommending as reasoning with neural NOT, AND and OR."""

from rulerec.backbones.logic.ncr.model import Ncr

__all__ = ["Ncr"]
