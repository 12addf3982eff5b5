"""NS-ICF: rules over the user's and the item's attributes."""

from rulerec.backbones.logic.nsicf.model import Nsicf

__all__ = ["Nsicf"]
