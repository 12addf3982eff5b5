"""The models by name. Their code is imported only when one is trained or loaded."""

from typing import Literal, NamedTuple


class ModelEntry(NamedTuple):
    backbone: str
    """`module:Class`."""
    graph_rules: Literal["default", "optional", "never"]


MODELS = {
    "bprmf": ModelEntry("rulerec.training.bprmf:Bprmf", "default"),
    "ncf": ModelEntry("rulerec.training.ncf:Ncf", "default"),
    "ease": ModelEntry("rulerec.training.ease:Ease", "default"),
    "ncr": ModelEntry("rulerec.logic.ncr:Ncr", "optional"),
    "nsicf": ModelEntry("rulerec.logic.nsicf:Nsicf", "never"),
    "srplr": ModelEntry("rulerec.logic.srplr:Srplr", "optional"),
}
