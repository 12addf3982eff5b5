from rulerec.logic.srplr.model import Srplr

__all__ = ["Srplr"]
