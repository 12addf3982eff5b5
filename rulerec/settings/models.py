"""What the settings know of each model. `rulerec.backbones.registry` has their classes, which need torch."""

from typing import Literal, NamedTuple


class ModelEntry(NamedTuple):
    graph_rules: Literal["default", "optional", "never"]
    """Whether mined rules are added to the model's score."""


FACTORS = "factors"
"""The name of a model whose base is a function that was given to `fit`."""
MODELS = {
    "bprmf": ModelEntry("default"),
    "ncf": ModelEntry("default"),
    "ease": ModelEntry("default"),
    "ncr": ModelEntry("optional"),
    "nsicf": ModelEntry("never"),
    "srplr": ModelEntry("optional"),
}
