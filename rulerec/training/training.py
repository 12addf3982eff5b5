"""The Train stage: search on the training rows, then refit on all the rows that the model may see."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.graph.graph import Graph
from rulerec.model.scorer import Scorer
from rulerec.rules.features import PairFeatures
from rulerec.rules.selection import SelectedRules
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone, Catalogue
from rulerec.training.new_items import expected_sizes, fit_new_items
from rulerec.training.rule_training import RuleTrainer
from rulerec.training.search import BackboneTrainer
from rulerec.training.validation import Validation

BACKBONE_VALIDATION_USERS, RULE_VALIDATION_USERS = 3_000, 10_000


@dataclass(frozen=True)
class RuleInputs:
    graph: Graph
    features: PairFeatures
    selected: SelectedRules


class Training:
    """Runs the search when made. `refit` then gives the model for any rows."""

    def __init__(
        self, catalogue: Catalogue, split: Split, rules: RuleInputs | None, settings: Settings, checkpoints: Path | None
    ) -> None:
        self.trainer, self.graph = BackboneTrainer(catalogue, settings, checkpoints), rules.graph if rules else None
        validation = Validation.sample(split.train, split.valid, BACKBONE_VALIDATION_USERS, settings.seed)
        plain, best, curves = self.trainer.search(split.train, validation)
        self.trainer = replace(self.trainer, searched=plain)
        self.l2, self.epochs = plain.l2, best.best[0]
        self.record: dict[str, Any] = {"l2": self.l2, "epochs": self.epochs}
        """What the search chose, and its curves."""
        if rules is not None:
            validation = Validation.sample(split.train, split.valid, RULE_VALIDATION_USERS, settings.seed)
            self.rule_trainer = RuleTrainer(rules.graph, rules.features, rules.selected.table, settings, checkpoints)
            self.fit = self.rule_trainer.search(plain, split.train, validation)
            if self.fit.rules.table["for_new"].any() and not self.fit.rules.filters:
                scorer = Scorer(self.fit.backbone, split.train, rules.graph, self.fit.rules)
                self.fit = self.fit._replace(rules=fit_new_items(scorer, split.train_and_valid, settings.seed))
            self.record |= {"lambda": self.fit.rule_loss_weight, "strength": self.fit.rules.strength}
            curves.append(self.fit.joint)
        self.record["curves"] = [asdict(curve) for curve in curves if curve.losses or curve.validation]

    def refit(self, histories: Histories, name: str) -> tuple[Scorer, Backbone]:
        """The model trained on `histories`, and its backbone as it is without rules."""
        plain, _ = self.trainer.fit(histories, name, self.l2, self.epochs)
        if self.graph is None:
            return Scorer(plain, histories), plain
        backbone = self.rule_trainer.refit(plain, histories, self.fit, f"{name}, joint")
        scorer = Scorer(backbone, histories, self.graph, self.fit.rules)
        if self.fit.rules.table["new_weight"].any():
            scorer = replace(scorer, expected_sizes=expected_sizes(self.graph, histories.popularity))
        return scorer, plain
