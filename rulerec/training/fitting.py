"""From a tuned backbone and selected rules to the model: the training of docs/method.md, step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.backbones.loop import Curve, Fit
from rulerec.backbones.trainable import Backbone
from rulerec.data.assortment import Assortment
from rulerec.data.folds import Fold, last_fold, validation_folds
from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.explain.curation import Curation
from rulerec.graph.graph import Graph
from rulerec.rules.features import PairFeatures
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.weights import TaskWeights, Weights
from rulerec.settings import Settings
from rulerec.tasks import MAIN_TASK, TASKS
from rulerec.tasks.task import FEWEST_QUERIES, Draw
from rulerec.training.examples import Examples, examples_for
from rulerec.training.first_guess import first_guesses
from rulerec.training.joint import JointObjective
from rulerec.training.losses import TrainableWeights
from rulerec.training.new_items import fit_new_items, with_new_items
from rulerec.training.screening import screen

QUERIES = 3_000
"""The most queries of each task, over all the validation folds. The main task has twice as many."""
EPOCHS_PER_FOLD = 2
EPOCHS_AFTER_FOLDS = 6
"""A backbone that has walked through several folds needs no more epochs than this in a joint fit."""


@dataclass(frozen=True)
class Inputs:
    """What the stages before training have found. A model without mined rules has no `selected` and no `features`."""

    assortment: Assortment
    graph: Graph
    selected: pd.DataFrame | None = None
    features: PairFeatures | None = None
    curation: Curation = field(default_factory=Curation)
    latest: tuple[Assortment, Graph] | None = None
    """The first two fields know no price of the test rows. These do, for the published model."""


class Fitted(NamedTuple):
    snapshot: Snapshot
    weights: dict[str, TaskWeights]


class Training:
    """`backbone` was tuned on the past of the first fold, and is changed in place.

    A killed run resumes from the folder `checkpoints`.
    """

    usual_rule_loss_weight = 1.0
    """Lambda: a cart or a product page counts as much as a next order."""

    def __init__(
        self, backbone: Backbone, split: Split, inputs: Inputs, settings: Settings, checkpoints: Path | None = None
    ) -> None:
        self.backbone = backbone
        self.split = split
        self.inputs = inputs
        self.settings = settings
        self.checkpoints = checkpoints
        self.epochs = min(backbone.joint_epochs, settings.training.epochs or backbone.joint_epochs)
        self.curves: list[Curve] = []
        self.examples: dict[str, Examples] = {}
        """Of the tasks that have enough queries to learn from."""
        self.weights: dict[str, Weights] = {}
        self.screened_out: dict[str, list[str]] = {}
        self.by_kind = dict.fromkeys(TASKS, True)
        self._rng = np.random.default_rng(settings.seed)

    def run(self) -> tuple[Fitted, Fitted]:
        """The model that has not learned from the test rows, and the one that has, unless the split was given."""
        split = self.split
        folds = validation_folds(split, self.settings.several_folds)
        queries_per_fold = QUERIES // len(folds)
        if len(folds) > 2:
            self.epochs = min(self.epochs, EPOCHS_AFTER_FOLDS)
        snapshot = self.first_snapshot(folds[0].get_past())
        self.weights = first_guesses(snapshot, split, self.inputs.selected, self.inputs.curation, self.settings)

        self.examples = self.walk_forward(snapshot, folds, self.tasks_to_learn(), queries_per_fold)
        self.examples = {task: found for task, found in self.examples.items() if len(found) >= FEWEST_QUERIES}
        for task in self.examples:
            self.screen(task)
        snapshot = self.fit_jointly("joint", snapshot, split.train_and_valid)
        for_new = fit_new_items(snapshot, self.inputs.selected, self.settings)
        measured = self.finished(snapshot, for_new)
        if split.given:
            return measured, measured

        later = self.walk_forward(snapshot, [last_fold(split)], [*self.examples], queries_per_fold)
        self.examples |= {task: Examples.joined([self.examples[task], found]) for task, found in later.items()}
        if self.inputs.latest:
            snapshot = replace(snapshot, assortment=self.inputs.latest[0], graph=self.inputs.latest[1])
        return measured, self.finished(self.fit_jointly("joint, on every row", snapshot, split.everything), for_new)

    def first_snapshot(self, past: Histories) -> Snapshot:
        min_customers = self.settings.privacy.min_customers
        self.backbone.learn_from(past.widely_bought(min_customers))
        least_support = min_customers if self.settings.learns_tasks else 0
        inputs = self.inputs
        backbone = self.backbone.frozen()
        snapshot = Snapshot(past, inputs.assortment, inputs.graph, backbone, len(past), min_customers, least_support)
        return snapshot.as_of(past)

    def tasks_to_learn(self) -> list[str]:
        """A variant with fixed rules still learns the weight of the next order's base score."""
        if self.settings.learns_tasks:
            return [*TASKS]
        return [] if self.settings.variant in ("none", "hard") else [MAIN_TASK]

    def walk_forward(
        self, snapshot: Snapshot, folds: Sequence[Fold], tasks: list[str], most: int
    ) -> dict[str, Examples]:
        """Each task's examples from the `folds`, of which `snapshot` knows the first one's past.

        At each fold the backbone scores the queries before it has met their labels. It then learns up to the next.
        """
        found: dict[str, list[Examples]] = {task: [] for task in tasks}
        for number, fold in enumerate(folds if tasks else ()):
            if number:
                past = fold.get_past()
                self.backbone.learn_from(past.widely_bought(snapshot.min_customers))
                backbone_only = JointObjective(self.backbone, {}, {}, min(EPOCHS_PER_FOLD, self.epochs))
                self._fit(backbone_only, f"{len(past.items):,} rows")
                snapshot = replace(snapshot.as_of(past), backbone=self.backbone.frozen())
            for task in tasks:
                found[task] += self.examples_of(task, snapshot, fold.future, 2 * most if task == MAIN_TASK else most)
        return {task: Examples.joined(found.pop(task)) for task in tasks if found[task]}

    def examples_of(self, task: str, snapshot: Snapshot, future: Histories, most: int) -> list[Examples]:
        rng = self._rng.spawn(1)[0]
        posed = TASKS[task].pose(snapshot, Draw(future, most, self.split.repeats(self.settings.recommend.repeats), rng))
        self.by_kind[task] = posed.by_kind
        return examples_for(TASKS[task], self.weights[task], posed, rng)

    def screen(self, task: str) -> None:
        """Replace the task's first guess by a convex fit, and drop the terms that add too little."""
        settings = self.settings
        if not settings.learns_tasks:
            return
        is_typed = self.inputs.curation.typed is not None and task == MAIN_TASK
        prune = settings.training.search and not (is_typed or settings.selection.soft)
        weights, kept = screen(self.weights[task], self.examples[task], prune, self._rng.spawn(1)[0])
        if not settings.training.search:  # the base score then stays as the backbone gives it
            guess = self.weights[task]
            weights = weights.changed(
                **{name: np.where(guess.are("base"), guess[name], weights[name]) for name in ("weight", "scale")}
            )
        self.weights[task] = weights.keep(kept)
        self.screened_out[task] = sorted({*weights.table["name"]} - {*self.weights[task].table["name"]})
        self.examples[task] = self.examples[task].with_terms(kept)

    def fit_jointly(self, name: str, snapshot: Snapshot, rows: Histories) -> Snapshot:
        """One optimisation of the backbone on `rows`, and of every task's weights on its examples."""
        self.backbone.learn_from(rows.widely_bought(snapshot.min_customers))
        trainable = {task: self.trainable(task) for task in self.examples}
        objective = self.objective(trainable)
        # Under a random split a history holds events later than its labels, which an ordered model must not learn.
        objective.trains_backbone &= self.split.sequential or not self.backbone.reads_order
        self.curves.append(self._fit(objective, name))
        self.weights |= {task: weights.fitted() for task, weights in trainable.items()}
        return replace(snapshot.as_of(rows), backbone=self.backbone.frozen())

    def trainable(self, task: str) -> TrainableWeights:
        """The base score's weights are learned under `training.search`, and the others unless a variant fixes them."""
        weights = self.weights[task]
        settings = self.settings
        learned = np.where(weights.are("base"), settings.training.search, settings.variant in ("two", "multi"))
        return TrainableWeights(weights, self.examples[task], learned, settings.learns_tasks)

    def objective(
        self, weights: dict[str, TrainableWeights], kind: type[JointObjective] = JointObjective
    ) -> JointObjective:
        shares_weights = self.settings.variant != "two"
        pairwise = self.settings.training.loss == "bpr"
        return kind(self.backbone, weights, self.examples, self.epochs, self.rule_loss_weight, shares_weights, pairwise)

    def finished(self, snapshot: Snapshot, for_new: Weights | None) -> Fitted:
        """Every task's weights as they stand, with its fixed terms and its weights for new items."""
        done = {}
        for name, task in TASKS.items():
            stands_in = name not in self.examples and task.stand_in in {*self.examples, MAIN_TASK}
            source = TASKS[task.stand_in] if stands_in else task
            weights = self.weights[source.name]
            if task.is_page and source.name not in self.examples:  # its first guess gave the long rules no weight
                weights = weights.keep(weights["weight"] != 0)
            if task.is_page or self.settings.learns_tasks:
                weights = self.inputs.curation.of(task, task.fixed(snapshot, weights, self.by_kind[name]))
            is_hard = self.settings.variant == "hard" and not task.is_page and bool(weights.are("rule").any())
            done[name] = TaskWeights(weights, None, is_hard, source.skips_bought, self.by_kind[name])
        if for_new is None:
            return Fitted(snapshot, done)
        queries = {task: examples.histories for task, examples in self.examples.items()}
        return Fitted(*with_new_items(snapshot, done, for_new, queries, self.settings.seed))

    @property
    def rule_loss_weight(self) -> float:
        """Lambda: the weight of `O_rule` in the joint objective. It is 0 in every variant but `multi`."""
        if self.settings.variant != "multi":
            return 0.0
        chosen = self.settings.training.rule_loss_weight
        return self.usual_rule_loss_weight if chosen is None else chosen

    def _fit(self, objective: JointObjective, name: str) -> Curve:
        fit = Fit(objective.to(self.settings.device), name, self.settings.seed, self.checkpoints)
        return fit.run(objective.epochs)
