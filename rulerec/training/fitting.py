"""From a tuned backbone and selected rules to the model: the method of docs/method.md, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.data.splits import Split
from rulerec.evaluation.task_queries import FEWEST_QUERIES
from rulerec.graph.graph import Graph
from rulerec.ranking.scorer import Scorer
from rulerec.rules.features import PairFeatures
from rulerec.rules.rule_set import FIGURES, PAGES, RuleSet, Task
from rulerec.rules.selection import SelectedRules
from rulerec.rules.signals import TRENDS
from rulerec.rules.starting_terms import Curation, starting_cart, starting_page, with_shop_lists
from rulerec.settings import Settings
from rulerec.training import candidates
from rulerec.training.backbone import Backbone, array
from rulerec.training.candidates import Candidates, HeldOut, knowing
from rulerec.training.choosing_terms import first_guess, learns_weights, screened, with_every_rule, without_measures
from rulerec.training.examples import Examples
from rulerec.training.hyperparameters import JOINT, LARGE_SHOP
from rulerec.training.joint import JointObjective, PaperObjective, TaskData
from rulerec.training.loop import Curve, Fit
from rulerec.training.losses import PairLoss, TermWeights
from rulerec.training.new_items import fit_new_items, with_new_item_weights

Tasks = dict[Task, TaskData]
"""Each task that is being trained, with its terms and its examples."""


@dataclass(frozen=True)
class RuleInputs:
    """What the stages before training have found out about the rules."""

    graph: Graph
    features: PairFeatures
    selected: SelectedRules
    assortment: Assortment
    curation: Curation


class Fitted(NamedTuple):
    measured: Scorer
    """The scorer that has not learned from the test rows."""
    published: Scorer
    """The scorer that has learned from every row. If the data came with its own split, this is `measured`."""
    curves: list[Curve]


def fit_jointly(
    backbone: Backbone, split: Split, inputs: RuleInputs, settings: Settings, checkpoints: Path | None = None
) -> Fitted:
    """Train a backbone that was tuned on the training rows, and the rules' weights, on the rows that follow.

    The weights are fitted on the validation rows, and then again with the test rows. `backbone` is changed in place. A
    killed run resumes from the folder `checkpoints`.
    """
    steps = _Steps(backbone, split, inputs, settings, checkpoints)
    validation, *later_windows = _windows(split, settings)

    scorer = steps.untrained_scorer()
    tasks = steps.screened_tasks(scorer, validation)
    scorer, tasks, curve = steps.fit(scorer, tasks, validation)

    measured = published = scorer
    curves = [curve]
    for window in later_windows:
        tasks = steps.with_more_examples(replace(published), tasks, window)  # a copy, whose caches go at once
        published, tasks, curve = steps.fit(published, tasks, window)
        curves.append(curve)

    return Fitted(*steps.for_new_items(measured, published), curves)


def fit_alone(backbone: Backbone, split: Split, settings: Settings, checkpoints: Path | None = None) -> Fitted:
    """As `fit_jointly`, for a model without mined rules."""
    min_customers = settings.privacy.min_customers
    epochs = _epochs(backbone, settings)
    scorers = []
    curves = []
    for window in _windows(split, settings):
        backbone.learn_from(window.known.widely_bought(min_customers))
        objective = JointObjective(backbone, {}, {}, 0.0, epochs)
        curves.append(Fit(objective, window.name, settings.seed, checkpoints).run(epochs))
        scorers.append(Scorer(backbone.frozen(), window.known, len(window.known), min_customers))
    return Fitted(scorers[0], scorers[-1], curves)


def rule_loss_weight(settings: Settings) -> float:
    """Lambda: the weight of `O_rule` in the joint objective. It is 0 in every variant but `multi`."""
    usual = JOINT.pair_loss_weight if settings.training.objective == "paper" else JOINT.rule_loss_weight
    chosen = settings.training.rule_loss_weight
    return (usual if chosen is None else chosen) * (settings.variant == "multi")


@dataclass(frozen=True)
class _Steps:
    """The steps of `fit_jointly`, with what all of them read."""

    backbone: Backbone
    split: Split
    inputs: RuleInputs
    settings: Settings
    checkpoints: Path | None

    def untrained_scorer(self) -> Scorer:
        """The tuned backbone and a first guess at every task's weights, over the training rows."""
        train = self.split.train
        min_customers = self.settings.privacy.min_customers
        self.backbone.learn_from(train.widely_bought(min_customers))
        guess = first_guess(self.inputs.selected.table, self.split, self.settings, self.inputs.curation)
        graph = self.inputs.graph
        if len(train.items) > LARGE_SHOP.lines:
            graph = replace(graph, most_buyers=LARGE_SHOP.most_buyers)
        scorer = knowing(Scorer(self.backbone.frozen(), train, len(train), min_customers, graph), train)
        curation = self.inputs.curation
        pages: dict[Task, RuleSet] = {
            page: curation.of(starting_page(scorer.walked_graph, page, train.popularity)) for page in PAGES
        }
        return replace(scorer, rules=guess, other_tasks=pages)

    def screened_tasks(self, scorer: Scorer, window: HeldOut) -> Tasks:
        """Each task that `window` has enough queries for, with the terms that pass screening and their examples."""
        assert scorer.rules is not None
        if not scorer.rules or scorer.rules.filters:
            return {}
        tasks: Tasks = {"next_order": self._screened(scorer.rules, self._next_orders(scorer, window))}
        if self._is_paper or not learns_weights(self.settings):
            return tasks

        seed = self.settings.seed
        curation = self.inputs.curation
        found: dict[Task, Candidates] = {}
        if window.held_out.has_baskets:
            cart = curation.of(
                starting_cart(scorer.walked_graph, tasks["next_order"].rules, scorer.histories.popularity)
            )
            found["cart"] = candidates.for_cart(scorer.with_rules(cart), window, np.random.default_rng(seed))
        for page in PAGES:
            start = scorer.with_rules(scorer.other_tasks[page])
            found[page] = candidates.for_page(start, page, window, self.inputs.assortment, seed)
        for task, own in found.items():
            if len(own.items) >= FEWEST_QUERIES:
                assert own.scorer.rules is not None
                every = with_every_rule(own.scorer.rules, scorer.rules, scorer.walked_graph)
                if task == "complement":
                    every = without_measures(every, self.inputs.assortment)
                tasks[task] = self._screened(curation.of(every), [own])
        return tasks

    def with_more_examples(self, scorer: Scorer, tasks: Tasks, window: HeldOut) -> Tasks:
        """The next order also learns from a later window, since trends and habits drift."""
        if not tasks:
            return tasks
        rules, examples = tasks["next_order"]
        more = Examples.of(self._next_orders(scorer, window), rules)
        return tasks | {"next_order": TaskData(rules, more if self._is_paper else examples.joined(more))}

    def fit(self, scorer: Scorer, tasks: Tasks, window: HeldOut) -> tuple[Scorer, Tasks, Curve]:
        """One optimisation of the backbone, on all rows to the window's end, and of every task's weights."""
        self.backbone.learn_from(window.known.widely_bought(scorer.min_customers))
        objective = self._objective(scorer, tasks).to(self.settings.device)
        curve = Fit(objective, window.name, self.settings.seed, self.checkpoints).run(objective.epochs)

        tasks = {task: data._replace(rules=objective.weights[task].fitted(data.rules)) for task, data in tasks.items()}
        if tasks and window.by_time and self.settings.training.search:
            tasks["next_order"] = _with_least_base_weight(tasks["next_order"])
        scorer = replace(knowing(scorer, window.known), backbone=self.backbone.frozen())
        if tasks:
            shared = pd.Series(array(objective.shared_and_offsets()[0]), pd.Index(objective.rule_names, dtype="str"))
            scorer = self._with_fitted(scorer, {task: data.rules for task, data in tasks.items()}, shared)
        return scorer, tasks, curve

    def for_new_items(self, measured: Scorer, published: Scorer) -> tuple[Scorer, Scorer]:
        """Both scorers with weights for the items that have not sold, where facts or associations reach those."""
        selected = self.inputs.selected.table
        has_lists = self.settings.training.new_item_weights and bool(self.inputs.graph.named("association"))
        if not (selected["for_new"].any() or has_lists) or self.settings.variant == "hard":
            return measured, published
        seed = self.settings.seed
        for_new = fit_new_items(measured, selected, _epochs(self.backbone, self.settings), seed)
        with_new = with_new_item_weights(measured, for_new, seed)
        return with_new, with_new if published is measured else with_new_item_weights(published, for_new, seed)

    @property
    def _is_paper(self) -> bool:
        return self.settings.training.objective == "paper"

    def _next_orders(self, scorer: Scorer, window: HeldOut) -> list[Candidates]:
        if self._is_paper:
            rng = np.random.default_rng(self.settings.seed)
            return [candidates.as_in_the_paper(knowing(scorer, window.known), window.known, rng)]
        return candidates.for_next_order(scorer, window, self.settings.seed)

    def _screened(self, guess: RuleSet, found: list[Candidates]) -> TaskData:
        settings = self.settings
        is_chosen = self.inputs.curation.typed is not None and guess.task == "next_order"
        rules = screened(guess, found, settings, is_chosen or settings.selection.soft or not settings.training.search)
        return TaskData(rules, Examples.of(found, rules))

    def _objective(self, scorer: Scorer, tasks: Tasks) -> JointObjective:
        settings = self.settings
        typical_popularity = float(np.mean(scorer.log_popularity[scorer.histories.items]))
        weights = {task: _trainable(data.rules, typical_popularity, settings) for task, data in tasks.items()}
        objective = (PaperObjective if self._is_paper and tasks else JointObjective)(
            self.backbone,
            weights,
            {task: data.examples for task, data in tasks.items()},
            rule_loss_weight(settings),
            _epochs(self.backbone, settings),
            apart=settings.variant == "two",
            pairwise=settings.training.loss == "bpr",
        )
        # Under a random split a history holds events later than its answers, which an ordered model must not learn.
        objective.trains_backbone &= self.split.sequential or not self.backbone.reads_order
        if isinstance(objective, PaperObjective):
            terms = tasks["next_order"].rules.terms
            selected = self.inputs.selected.table
            pairs = self.inputs.features
            objective.pair_loss = PairLoss(terms, selected, pairs, scorer.log_popularity, settings.selection)
        return objective

    def _with_fitted(self, scorer: Scorer, fitted: Mapping[Task, RuleSet], shared: pd.Series) -> Scorer:
        rules = fitted["next_order"]
        figures = rules.figures[FIGURES].merge(
            shared.rename("shared_weight").rename_axis("rule").reset_index(), "outer"
        )
        rules = replace(rules, figures=figures)
        others = dict(fitted)
        del others["next_order"]
        for page in PAGES:
            if self._is_paper:
                others[page] = replace(rules, task=page, by_kind=True, base_weight=0.0)
            elif page in others:
                others[page] = self.inputs.curation.of(with_shop_lists(others[page], scorer.walked_graph))
        return replace(scorer, rules=rules, other_tasks={**scorer.other_tasks, **others})


def _windows(split: Split, settings: Settings) -> list[HeldOut]:
    """The validation rows, and then the test rows unless the data came with its split."""
    repeats = split.repeats(settings.recommend.repeats)
    validation = HeldOut("joint", split.valid, split.train_and_valid, split.by_time, repeats)
    if split.given:
        return [validation]
    return [validation, HeldOut("joint, on every row", split.test, split.everything, split.by_time, repeats)]


def _with_least_base_weight(task: TaskData) -> TaskData:
    """Raise the weight of the base score to a floor.

    In a window of time the trends are counted anew at each cut, while the backbone stays as it was before the window.
    So the fit underrates the backbone that is published, and one window's fashions could take over the score.
    Where the customers' own views outweigh the trends, a low weight is no such mistake, and it stays.
    """
    weights = [*zip(task.rules.terms, task.rules.known.weight, strict=True)]
    if sum(w for term, w in weights if term.reads_browsing) > sum(w for term, w in weights if term.name in TRENDS):
        return task
    least = JOINT.least_base_weight_by_time / task.examples.base_spread
    return task._replace(rules=replace(task.rules, base_weight=max(task.rules.base_weight, least)))


def _epochs(backbone: Backbone, settings: Settings) -> int:
    return min(backbone.joint_epochs, settings.training.epochs or backbone.joint_epochs)


def _trainable(rules: RuleSet, typical_popularity: float, settings: Settings) -> TermWeights:
    searches = settings.training.search
    weights = TermWeights(rules if searches else replace(rules, base_weight=1.0), typical_popularity)
    if not learns_weights(settings):
        weights.requires_grad_(False)
    weights.log_base_weight.requires_grad = searches
    return weights
