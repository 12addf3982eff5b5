"""Typed settings, a section per stage. An unknown key is an error."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from rulerec.settings.data import DataSettings
from rulerec.settings.dilr import DilrSettings
from rulerec.settings.experiment import ExperimentSettings
from rulerec.settings.logic import NcrSettings, NsicfSettings, SrplrSettings
from rulerec.settings.merchandising import Merchandising, place_of
from rulerec.settings.method import (
    EvaluationSettings,
    FeatureSettings,
    GraphSettings,
    LinkingSettings,
    MiningSettings,
    PrivacySettings,
    RecommendSettings,
    SelectionSettings,
    SplitSettings,
    TrainingSettings,
)
from rulerec.settings.models import FACTORS, MODELS
from rulerec.settings.section import Section
from rulerec.settings.wording import checked_templates
from rulerec.support.errors import InputError

PAPER = {
    "mining": {"derive_pairs": False, "through_behaviour": False, "candidates": 50},
    "features": {"g": "identity", "last_step": "indicator", "time": False},
    "selection": {"rules": 50, "skip_redundant": False},
    "training": {
        "objective": "paper",
        "search": False,
        "loss": "bpr",
        "new_item_weights": False,
        "reads_history": False,
    },
    "recommend": {"repeats": False},
}
LIVE = ("wording", "experiment", *(f"recommend.{name}" for name in Merchandising.model_fields))
"""The settings that apply to a trained model, and so change without training."""


class Settings(Section):
    model: str = "bprmf"
    seed: int = Field(0, ge=0, lt=2**31)
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    preset: Literal["paper"] | None = None
    data: DataSettings = Field(default_factory=DataSettings)
    split: SplitSettings = Field(default_factory=SplitSettings)
    linking: LinkingSettings = Field(default_factory=LinkingSettings)
    graph: GraphSettings = Field(default_factory=GraphSettings)
    mining: MiningSettings = Field(default_factory=MiningSettings)
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    selection: SelectionSettings = Field(default_factory=SelectionSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    recommend: RecommendSettings = Field(default_factory=RecommendSettings)
    privacy: PrivacySettings = Field(default_factory=PrivacySettings)
    experiment: ExperimentSettings = Field(default_factory=ExperimentSettings)
    ncr: NcrSettings = Field(default_factory=NcrSettings)
    nsicf: NsicfSettings = Field(default_factory=NsicfSettings)
    srplr: SrplrSettings = Field(default_factory=SrplrSettings)
    dilr: DilrSettings = Field(default_factory=DilrSettings)
    wording: dict[str, str] = Field(default_factory=dict)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError("Settings: " + " ".join(map(self._in_words, error.errors()))) from None

    @property
    def variant(self) -> str:
        """How mined rules join the model; "none" means that it runs without them."""
        return self.training.variant or ("multi" if self._graph_rules == "default" else "none")

    @property
    def uses_graph_rules(self) -> bool:
        return self.variant != "none"

    @property
    def learns_tasks(self) -> bool:
        """Whether every task's weights are learned on held-out queries, as they are by default."""
        return self.variant in ("two", "multi") and self.training.objective == "tasks"

    @property
    def several_folds(self) -> bool:
        """Whether training goes through several moments of the past. The logic models are too slow for that."""
        return self._graph_rules == "default" and self.training.objective == "tasks"

    @property
    def has_factors(self) -> bool:
        """Whether the base score comes from a function of the user's."""
        return self.model not in MODELS

    @property
    def _graph_rules(self) -> str:
        return "default" if self.has_factors else MODELS[self.model]

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some values replaced, as in `{"seed": 1, "mining": {"max_hops": 2}}`."""
        return self.from_values(merged_values(self.model_dump(exclude_unset=True), changes))

    def with_live(self, given: "Settings") -> Self:
        """A copy in which each of the `LIVE` settings that `given` names is replaced as a whole."""
        filters = given.recommend.model_dump(include={*Merchandising.model_fields}, exclude_unset=True)
        sections = {name: getattr(given, name) for name in given.model_fields_set & {*LIVE}}
        return self.model_copy(update=sections | {"recommend": self.recommend.model_copy(update=filters)})

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        try:
            values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot be read as TOML settings: {error}") from error
        return cls.from_values(values, source=str(path))

    @classmethod
    def from_values(cls, values: Mapping[str, Any], source: str = "Settings") -> Self:
        try:
            return cls(**values)
        except InputError as error:
            raise InputError(source + str(error).removeprefix("Settings")) from None

    @classmethod
    def _in_words(cls, error: Mapping[str, Any]) -> str:
        key = ".".join(map(str, place_of(error)))
        message = error["msg"].removeprefix("Value error, ")
        if key == "wording":  # a whole translation is too long to quote
            return f"wording: {message}."
        if error["type"] != "extra_forbidden":
            return f"{key} = {error['input']!r}: {message}." if key else f"{message}."
        keys = [
            f"{name}.{inner}".strip(".")
            for name, field in cls.model_fields.items()
            for inner in getattr(field.annotation, "model_fields", [""])
        ]
        nearest = difflib.get_close_matches(key, keys, cutoff=0.5)
        return f"there is no setting {key}." + (f" Nearest: {', '.join(nearest)}." if nearest else "")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        is_paper = isinstance(values, Mapping) and values.get("preset") == "paper"
        return merged_values(PAPER, values) if is_paper else values

    @field_validator("wording", mode="before")
    @classmethod
    def _known_templates(cls, templates: Any) -> dict[str, str]:
        return checked_templates(templates)

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        if name not in (*MODELS, FACTORS) and ".py:" not in name:
            raise ValueError(f"choose one of {', '.join(MODELS)}, or name a function as FILE.py:NAME")
        return name

    @model_validator(mode="after")
    def _model_takes_rules(self) -> Self:
        if self.uses_graph_rules and self._graph_rules == "never":
            raise ValueError(f"{self.model} learns rules of its own and takes no mined ones; remove training.variant")
        return self


def merged_values(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with the `changes`, where a nested mapping changes only the keys that it has."""
    merged = dict(values)
    for key, change in changes.items():
        change = change.model_dump(exclude_unset=True) if isinstance(change, Section) else change
        both_sections = isinstance(change, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merged_values(merged[key], change) if both_sections else change
    return merged
