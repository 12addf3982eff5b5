"""The terms that each task starts from, and their weights before any label is read."""

import numpy as np
import pandas as pd

from rulerec.data.histories import View
from rulerec.data.splits import Split
from rulerec.explain.curation import Curation
from rulerec.rules.mining.plain import plain_rules
from rulerec.rules.rule import Rule
from rulerec.rules.signals import SIGNALS
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.weights import Weights, backbone_alone
from rulerec.settings import Settings
from rulerec.tasks import TASKS
from rulerec.tasks.task import Pool


def first_guesses(
    snapshot: Snapshot, split: Split, selected: pd.DataFrame | None, curation: Curation, settings: Settings
) -> dict[str, Weights]:
    """By task. `selected` is `SelectedRules.table`, or None for a model without mined rules."""
    pool = _pool(snapshot, split, selected, curation, settings)
    options = settings.features
    guesses = {}
    for name, task in TASKS.items():
        weights = curation.of(task, task.first_guess(pool, snapshot))
        if not task.is_page and selected is None:
            weights = backbone_alone(snapshot.backbone)
        elif not task.is_page and not settings.learns_tasks:
            others = weights.keep(~weights.are("base"))
            weights = backbone_alone(snapshot.backbone) | _as_selected(others, selected, settings)
        # The settings shape the rules' features, except on a page that is not trained and so keeps its first guess.
        is_rule = weights.are("rule") & (settings.learns_tasks or not task.is_page)
        linear = weights["linear"] | (is_rule & (options.g == "identity"))
        guesses[name] = weights.changed(linear=linear, indicator=is_rule & (options.last_step == "indicator"))
    return guesses


def _pool(
    snapshot: Snapshot, split: Split, selected: pd.DataFrame | None, curation: Curation, settings: Settings
) -> Pool:
    reads_time = settings.features.time and settings.learns_tasks
    offers = {
        "repeats": split.repeats(settings.recommend.repeats),
        "sequence": split.sequential,
        "dates": split.by_time,
        "browsing": split.train.browsing is not None,
    }
    signals = [name for name, needs in SIGNALS.items() if reads_time and all(map(offers.get, needs))]
    views: list[View] = ["recent", "all", "last"] if reads_time and split.sequential else ["all"]
    if reads_time and offers["browsing"]:
        views.append("viewed")
    plain = plain_rules(snapshot.graph, settings.mining.through_behaviour or not settings.learns_tasks)
    plain = [rule for rule in plain if len(rule) <= max(settings.mining.max_hops, 2)]
    if curation.typed is None:
        texts = [] if selected is None else selected["rule"][selected["for_known"]]
        return Pool([*map(Rule.parse, texts)], plain, signals, views, settings.learns_tasks)
    views = [*dict.fromkeys([*views, *(term.view for term in curation.typed)])]
    rules = [*dict.fromkeys(term.rule for term in curation.typed if term.rule)]
    signals = [term.name for term in curation.typed if term.name in SIGNALS]
    return Pool(rules, plain, signals, views, settings.learns_tasks)


def _as_selected(weights: Weights, selected: pd.DataFrame, settings: Settings) -> Weights:
    """For the variants that do not screen: the scales of the labelled pairs, and their weights or equal ones."""
    rules = selected.set_index("rule").reindex([term.name for term in weights.terms])
    equal = np.full(len(weights), 1 / max(selected["for_known"].sum(), 1))
    weight = rules["selection_weight"].fillna(0).to_numpy() if settings.variant == "selection" else equal
    return weights.changed(weight=weight, scale=rules["scale"].fillna(1).to_numpy())
