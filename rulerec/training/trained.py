"""The Train stage's result, and its measurement."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rulerec.data.splits import Split
from rulerec.evaluation.measuring import Evaluation, measure
from rulerec.model.facts import Facts
from rulerec.model.recommender import Recommender
from rulerec.model.scorer import Scorer
from rulerec.model.storage import load_backbone, save_backbone
from rulerec.rules.curation import EditedRules
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone
from rulerec.training.training import RuleInputs, Training


@dataclass(frozen=True)
class Trained:
    model: Recommender
    """The published model."""
    measured: Recommender
    """The model that has not seen the test rows: `model` itself where the data came with its split."""
    plain: Backbone | None
    """`measured`'s backbone as trained without mined rules, if it has any."""
    record: dict[str, Any]
    """What the search chose (`l2`, `epochs`, and with rules `lambda` and `strength`), and its `curves`."""

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model")
        if self.measured is not self.model:
            self.measured.save(folder / "measured")
        if self.plain is not None and self.plain is not self.measured.scorer.backbone:
            save_backbone(self.plain, folder / "plain.safetensors")
        (folder / "training.json").write_text(json.dumps(self.record))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        model = Recommender.load(folder / "model", device)
        measured = Recommender.load(folder / "measured", device) if (folder / "measured").exists() else model
        plain = measured.scorer.backbone if measured.scorer.rules else None
        if (folder / "plain.safetensors").exists():
            catalogue = model.facts.catalogue(len(model.items), model.timed)
            plain = load_backbone(folder / "plain.safetensors", catalogue, model.settings, device)
        return cls(model, measured, plain, json.loads((folder / "training.json").read_text()))


def train(
    facts: Facts,
    split: Split,
    rules: RuleInputs | None,
    settings: Settings,
    edited: EditedRules | None = None,
    checkpoints: Path | None = None,
) -> Trained:
    """Search on train, refit on train and valid, and refit on every row if the test rows were our own choice.

    `edited` switches off rules of a model that learns its own. A killed run resumes from `checkpoints`.
    """
    training = Training(facts.catalogue(len(split.items), split.timed), split, rules, settings, checkpoints)
    scorer, plain = training.refit(split.train_and_valid, "refit")
    model = measured = Recommender(facts, scorer, settings, split.timed)
    if not split.given:
        model = Recommender(facts, training.refit(split.published, "refit on every row")[0], settings, split.timed)
    if edited is not None and rules is None:
        off = edited.left_out_of(list(model.scorer.backbone.own_rules()["rule"]))
        for backbone in (model.scorer.backbone, measured.scorer.backbone):
            backbone.switch_off(off.intersection(backbone.own_rules()["rule"]))
    return Trained(model, measured, plain if rules else None, training.record)


def evaluate(trained: Trained, split: Split, settings: Settings) -> Evaluation:
    scorer = trained.measured.scorer
    plain = Scorer(trained.plain, scorer.histories) if trained.plain is not None else None
    used = bool(scorer.rules.strength) if scorer.rules and len(scorer.rules.table) else None
    return measure(scorer, plain, used, split, settings)
