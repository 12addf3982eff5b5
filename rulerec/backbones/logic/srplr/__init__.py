"""SR-PLR: a sequence model with probabilistic logic beside it."""

from rulerec.backbones.logic.srplr.model import Srplr

__all__ = ["Srplr"]
