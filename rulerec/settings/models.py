"""The models by name. Their code is imported only when one is trained or loaded."""

from typing import Literal, NamedTuple


class ModelEntry(NamedTuple):
    backbone: str
    """`module:Class`."""
    graph_rules: Literal["default", "optional", "never"]
    reading_history: str | None = None
    """The form of the backbone that reads the history, if it has a second one."""


MODELS = {
    "bprmf": ModelEntry(
        "rulerec.training.backbones.user_vectors:Bprmf",
        "default",
        "rulerec.training.backbones.history_vectors:HistoryBprmf",
    ),
    "ncf": ModelEntry("rulerec.training.backbones.ncf:Ncf", "default"),
    "ease": ModelEntry("rulerec.training.backbones.ease:Ease", "default"),
    "ncr": ModelEntry("rulerec.logic.ncr:Ncr", "optional"),
    "nsicf": ModelEntry("rulerec.logic.nsicf:Nsicf", "never"),
    "srplr": ModelEntry("rulerec.logic.srplr:Srplr", "optional"),
}
