"""Settings of the logic recommenders. Each section has its model's name."""

from typing import Literal

from pydantic import Field

from rulerec.settings.section import Section


class NcrSettings(Section):
    premises: int = Field(5, ge=1)
    """How many of the latest events a clause has."""
    feedback: Literal["explicit", "implicit"] = "explicit"
    """Whether a disliked premise is negated."""
    liked_from: float = 4
    """A lower rating makes a premise disliked. On a scale that ends below this, only the top rating is liked."""
    clause: Literal["horn", "equivalent", "reversed"] = "horn"
    logic_weight: float = Field(1.0, ge=0)
    """The weight of the logic regularisers."""


class NsicfSettings(Section):
    nodes: int = Field(32, ge=1)
    """The AND nodes of each tower, which has as many OR nodes."""
    rules: int = Field(64, ge=2)
    """The most rules. Most are pruned, but with fewer to start from, too few survive."""
    negatives: int = Field(3, ge=0)
    """Unbought items drawn for each event. With 0, the dislikes are the only negatives."""
    personalised: bool = True
    """Whether a rule's weight depends on the user's and the item's ids."""


class SrplrSettings(Section):
    backbone: Literal["sasrec", "gru4rec"] = "sasrec"
    logic: bool = True
    """Without the logic branch the model is its backbone alone."""
    window: int = Field(50, ge=1)
    """How many of the latest purchases are read."""
    dropout: float = Field(0.2, ge=0, lt=1)
    logic_weight: float = Field(0.5, ge=0)
    """The weight of the KL loss."""
    negated: int = Field(3, ge=0)
    """Unbought items whose negations join the conjunction in the KL loss."""
