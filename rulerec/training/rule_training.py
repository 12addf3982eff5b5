"""Adds mined rules to a trained backbone."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.model.scorer import Scorer
from rulerec.rules.features import PairFeatures
from rulerec.rules.rule import Rule
from rulerec.rules.walks import Walks
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone
from rulerec.training.joint import JointModel, sample_examples
from rulerec.training.loop import Curve, train
from rulerec.training.rule_scores import SHAPE, RuleModel
from rulerec.training.rule_weights import RuleLoss, RuleWeights, sizes_of
from rulerec.training.shortlists import shortlist
from rulerec.training.strength import fit_strengths
from rulerec.training.validation import Validation

LAMBDAS = (0.02, 0.2)
"""The search's choices. Joint training uses the first."""
JOINT_VALIDATION_USERS = 3_000


class RuleFit(NamedTuple):
    backbone: Backbone
    rules: RuleModel
    joint: Curve
    rule_loss_weight: float


@dataclass(frozen=True)
class RuleTrainer:
    graph: Graph
    features: PairFeatures
    selected: pd.DataFrame
    settings: Settings
    checkpoints: Path | None = None

    def search(self, plain: Backbone, histories: Histories, validation: Validation) -> RuleFit:
        """Train jointly, then set the rules' strength and lambda on `validation`."""
        start, lambdas = self._model(self._known), self._lambdas
        if self._known.empty or self.settings.variant == "hard":
            filters = not self._known.empty
            return RuleFit(plain, replace(start, strength=float(filters), filters=filters), Curve("joint"), lambdas[0])
        joint = self.joint_model(plain, histories)
        if len(validation) < 2:
            curve = self._train(joint, "joint", 1)
            return RuleFit(joint.backbone, self._model(joint.rules.table()), curve, lambdas[0])

        shortlists = shortlist(joint, self._known, validation, self.settings.seed)
        sample = shortlists.take(slice(JOINT_VALIDATION_USERS))

        def validate() -> float:
            base = sample.rescored(joint.backbone, validation.histories).base
            by_rules = sample.rule_scores(joint.rules)
            return sample.best_strength(base, by_rules)[1] if self._searches else sample.ndcg(base + by_rules)

        curve = self._train(joint, "joint", joint.epochs, validate)
        if not self._searches:
            return RuleFit(joint.backbone, self._model(joint.rules.table()), curve, lambdas[0])
        alone = shortlists.ndcg(shortlists.base)
        shortlists = shortlists.rescored(joint.backbone, validation.histories)
        if self._learns_weights:
            fits = {w: fit_strengths(shortlists, joint.rules, joint.rule_loss, w, self.settings.seed) for w in lambdas}
            chosen = max(fits, key=lambda weight: fits[weight].ndcg)
            rules, strength, figure = fits[chosen]
        else:
            rules, chosen = joint.rules.table(), 0.0
            strength, figure = shortlists.best_strength(shortlists.base, shortlists.rule_scores(joint.rules))

        model = replace(self._model(rules), strength=float(strength)) if rules["weight"].any() else None
        # Shortlists miss what lies outside them, so the last word goes to a ranking of the whole catalogue.
        if model and figure > alone:
            scorer = Scorer(joint.backbone, histories, self.graph, model)
            if validation.ndcg(scorer) > validation.ndcg(plain):
                return RuleFit(joint.backbone, model, curve, chosen)
        return RuleFit(plain, replace(model or start, strength=0.0), curve, chosen)

    def refit(self, plain: Backbone, histories: Histories, fit: RuleFit, name: str) -> Backbone:
        """Repeat the joint training on more rows. The rules keep the weights that the search gave them."""
        if not fit.rules.strength or not fit.joint.losses or not list(plain.parameters()):
            return plain
        joint = self.joint_model(plain, histories)
        self._train(joint, name, fit.joint.best[0])
        return joint.backbone

    @cached_property
    def _known(self) -> pd.DataFrame:
        """The rules for known items, at their starting weights."""
        rules = self.selected[self.selected["for_known"]]
        equal = pd.Series(1 / max(len(rules), 1), rules.index)
        by_variant = {"equal": equal, "hard": equal, "selection": rules["selection_weight"]}
        return rules.assign(weight=by_variant.get(self.settings.variant, rules["selection_weight"] + equal), tilt=0.0)

    @property
    def _learns_weights(self) -> bool:
        return self.settings.variant in ("two", "multi")

    @property
    def _searches(self) -> bool:
        return self.settings.training.search

    @property
    def _lambdas(self) -> tuple[float, ...]:
        fixed = self.settings.training.rule_loss_weight
        return (0.0,) if self.settings.variant != "multi" else LAMBDAS if fixed is None else (fixed,)

    def _model(self, known: pd.DataFrame) -> RuleModel:
        table = self.selected.assign(weight=0.0, tilt=0.0)
        table = table.assign(**{f"new_{column}": table[column] for column in SHAPE})
        table.loc[known.index, SHAPE] = known[SHAPE]
        return RuleModel(table, self.settings.features.g == "log", self.settings.features.last_step == "indicator")

    def joint_model(self, plain: Backbone, histories: Histories) -> JointModel:
        known, start, sizes = self._known, self._model(self._known), sizes_of(histories.popularity)
        walks = Walks(self.graph.with_purchases(histories.bought), [*map(Rule.parse, known["rule"])], start.indicator)
        if self._learns_weights and not start.concave:
            # Raw features differ by orders of magnitude, so each weight is learned in units of its feature's spread.
            contexts, items, _ = sample_examples(histories, 1, np.random.default_rng(self.settings.seed))
            spreads = walks.features(contexts, items).std(axis=(0, 1), dtype=float)
            known = known.assign(weight=0.0, scale=np.where(spreads > 0, spreads, 1))
        rules = RuleWeights(known, start.concave, float(sizes[histories.items].mean()))
        rules.weights.requires_grad = self._learns_weights
        backbone = copy.deepcopy(plain) if list(plain.parameters()) else plain
        rule_loss, pairwise = RuleLoss(known, self.features, sizes, self.settings), self.settings.training.loss == "bpr"
        joint = JointModel(backbone, rules, rule_loss, self._lambdas[0], walks, histories, pairwise)
        return joint.to(self.settings.device)

    def _train(self, joint: JointModel, name: str, epochs: int, validate: Callable[[], float] | None = None) -> Curve:
        curve = train(joint, name, self.settings.seed, epochs, validate, self.checkpoints)
        with torch.no_grad():
            joint.backbone.finish()
        return curve
