"""Settings of the method, a section per stage. docs/settings.md describes each."""

import datetime
from typing import Literal

from pydantic import Field, PositiveInt

from rulerec.settings.merchandising import Merchandising
from rulerec.settings.section import Section


class SplitSettings(Section):
    method: Literal["auto", "hold_out", "leave_one_out", "paper", "date", "new_items"] = "auto"
    date: datetime.date | None = None
    test_share: float | None = Field(None, gt=0, lt=1)
    valid_share: float | None = Field(None, gt=0, lt=1)


class GraphSettings(Section):
    inferred_associations: bool = False
    roles: dict[str, Literal["complement", "substitute"]] = Field(default_factory=dict)
    """By type of association, the list of a product page that it belongs on, where its name does not tell."""


class MiningSettings(Section):
    max_hops: int = Field(4, ge=1, le=4)
    association: str = "all"
    derive_pairs: bool = True
    through_behaviour: bool = True
    pairs: int = Field(20_000, ge=1)
    candidates: int = Field(12, ge=1)
    paths_per_item: int = Field(1_000, ge=1)


class FeatureSettings(Section):
    g: Literal["log", "identity"] = "log"
    last_step: Literal["probability", "indicator"] = "probability"
    time: bool = True


class SelectionSettings(Section):
    method: Literal["chi_square", "linear", "sigmoid"] = "chi_square"
    soft: bool = False
    rules: int = Field(15, ge=1)
    skip_redundant: bool = True


class TrainingSettings(Section):
    variant: Literal["hard", "equal", "selection", "two", "multi", "none"] | None = None
    objective: Literal["tasks", "paper"] = "tasks"
    search: bool = True
    l2: float | None = Field(None, ge=0)
    rule_loss_weight: float | None = Field(None, ge=0)
    epochs: int | None = Field(None, ge=1)
    dimensions: int = Field(64, ge=1)
    loss: Literal["softmax", "bpr"] = "softmax"
    new_item_weights: bool = True
    reads_history: bool = True


class EvaluationSettings(Section):
    candidates: Literal["all", "sampled", "new"] | None = None
    sampled: int = Field(99, ge=1)
    max_users: int | None = Field(None, ge=1)


class RecommendSettings(Merchandising):
    repeats: bool | None = None
    family_cap: PositiveInt | None = None
    """Without `max_per`, the most items of one family in a customer's list. Training chooses it unless it is given."""


class PrivacySettings(Section):
    min_customers: int = Field(3, ge=3)
    """What else the buyers of an item bought is used only if it has this many. No smaller count is quoted."""
    public_columns: tuple[str, ...] = ()
    """Columns that reasons may quote, though their header or their numbers would keep them private."""
    sensitive: dict[str, list[str] | str] = Field(default_factory=dict)
    """By attribute, the values of the items that are never named and are offered only to their buyers."""
    show_ids: bool = False
    """Whether report.html names its sample customers by their ids."""


class LinkingSettings(Section):
    """How items are linked to entities."""

    trust_links: bool = False
    """Use the given links even if the titles and the linked names disagree."""
    min_confidence: float = Field(0.5, ge=0, le=1)
    """Links found in text are dropped below this confidence."""
