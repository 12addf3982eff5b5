from rulerec.logic.nsicf.model import Nsicf

__all__ = ["Nsicf"]
