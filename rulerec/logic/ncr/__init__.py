from rulerec.logic.ncr.model import Ncr

__all__ = ["Ncr"]
