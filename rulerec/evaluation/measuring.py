"""The Evaluate stage: a model beside the baselines, in parts and slices, with a verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.splits import Split
from rulerec.evaluation.baselines import Bestsellers, ItemKnn, plain_baselines
from rulerec.evaluation.metrics import paired_gain, user_metrics
from rulerec.evaluation.protocols import EvaluationSet, is_repeat
from rulerec.evaluation.verdict import FEWEST_USERS, verdict
from rulerec.model.caps import Caps
from rulerec.ranking.ranking import Repeats, Scoring
from rulerec.ranking.retrieval import is_large
from rulerec.ranking.scorer import Scorer
from rulerec.settings import Settings

MODEL = "model"
BACKBONE = "without_rules"
MOST_USERS = 50_000
MOST_USERS_IF_LARGE = 10_000
"""The baselines score every item, so a large catalogue is tested on fewer customers."""
HISTORY_EDGES = (0, 1, 3, 5, 10, 20, 50, 100)
POPULARITY_EDGES = (0, 1, 5, 20, 100)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    users: pd.DataFrame
    """`user_id`, `scoring` (the model or a baseline) and each metric, for paired tests."""


def measure(scorer: Scorer, split: Split, settings: Settings, variety: Caps | None = None) -> Evaluation:
    """Measure a model that has not seen the test rows, with the cap on families that its published lists have."""
    known = split.train_and_valid
    rng = np.random.default_rng(settings.seed)
    test, rows_name = _test_rows(split, settings, rng)
    unsold = known.popularity == 0
    among_unsold = f"only the {unsold.sum():,} items with no history; {rows_name}"
    candidates = settings.evaluation.candidates or ("new" if settings.split.method == "new_items" else "all")
    # Every purchase counts, also a repeat that the model does not offer.
    protocol = EvaluationSet.of(known, test, True, unsold if candidates == "new" else None)
    protocol = replace(protocol, repeats=split.repeats(settings.recommend.repeats))
    name = among_unsold if candidates == "new" else f"whole catalogue; {rows_name}"
    if candidates == "sampled":
        protocol = protocol.sampled(settings.evaluation.sampled, rng)
        name = f"one test item against {settings.evaluation.sampled} sampled items; {rows_name}"

    metrics: dict[str, Any] = {"model": settings.model, "protocol": name, "users": len(protocol)}
    metrics["too_few_users"] = len(protocol) < FEWEST_USERS
    if not len(protocol):
        metrics |= {"test": {}, "baselines": {}, "slices": {}, "verdict": _why_nothing(split)}
        return Evaluation(metrics, pd.DataFrame(columns=["user_id", "scoring"], dtype=str))

    has_repeats = candidates == "all" and bool((is_repeat(known, test) & test.liked).any())
    baselines = _baselines(split, has_repeats)
    backbone: dict[str, Scoring] = {} if scorer.rules is None else {BACKBONE: scorer.base}
    as_published = replace(protocol, caps=variety if candidates == "all" else None)
    lists = {name: as_published.lists(own, f"Ranking: {name}") for name, own in {MODEL: scorer, **backbone}.items()}
    for rival, scoring in baselines.items():
        repeats_offered = protocol.repeats or rival == "buy_again"
        lists[rival] = replace(protocol, repeats=repeats_offered).lists(scoring, f"Ranking: {rival}")
    users = {name: user_metrics(items, protocol.relevant) for name, items in lists.items()}
    figures = {name: _summary(items, protocol) for name, items in lists.items()}
    metrics |= {"test": figures.pop(MODEL), "baselines": figures}

    gains = {name: paired_gain((users[MODEL] - users[name])["ndcg@10"].to_numpy(), settings.seed) for name in figures}
    best = max(baselines, key=lambda name: figures[name]["ndcg@10"])
    has_terms = scorer.rules is not None and bool(scorer.rules.known.weight.any())
    metrics["ndcg@10_gain_over"] = {name: gain._asdict() for name, gain in gains.items()}
    metrics["best_baseline"] = best
    metrics["verdict"] = verdict(best, gains[best], gains.get(BACKBONE), has_terms, len(protocol))
    metrics["slices"] = _slices({name: lists[name] for name in (MODEL, BACKBONE) if name in lists}, protocol, known)

    parts: dict[str, tuple[Repeats, str]] = {
        "repeats": ("only", "only the items that the customer bought before"),
        "new_to_customer": (False, "only the items that the customer had not bought"),
    }
    for part, (repeats, words) in parts.items() if has_repeats else ():
        metrics |= _part(part, f"{words}; {rows_name}", EvaluationSet.of(known, test, repeats), scorer, baselines)
    if candidates != "new":
        metrics |= _part("new_items", among_unsold, EvaluationSet.of(known, test, False, unsold), scorer, {})
    ids = split.users.ids[protocol.histories.users]
    return Evaluation(metrics, pd.concat(table.assign(user_id=ids, scoring=name) for name, table in users.items()))


def _test_rows(split: Split, settings: Settings, rng: np.random.Generator) -> tuple[Histories, str]:
    """The test rows of those who are tested, and the same in words. Only a customer whom we know gets a list."""
    tested = (split.test.lengths > 0) & ~split.customers["guest"].to_numpy()
    if not split.given:
        tested &= split.train_and_valid.is_known
    name = split.description
    most = settings.evaluation.max_users or (MOST_USERS_IF_LARGE if is_large(len(split.items)) else MOST_USERS)
    if tested.sum() > most:
        name += f"; {most:,} of {tested.sum():,} users, drawn at random"
        tested[rng.choice(np.flatnonzero(tested), tested.sum() - most, replace=False)] = False
    return split.test.keep(tested[split.test.rows]), name


def _why_nothing(split: Split) -> str:
    if split.given:
        return "Nothing was measured: the `split` column marks no purchase as test that this protocol can use."
    if not split.test.lengths.any() and split.events["order"].max() == 0:
        return "Nothing was measured: no customer has a second order, so there is no later purchase to predict."
    return f"Nothing was measured: with {split.description}, no customer has both an earlier and a test purchase."


def _baselines(split: Split, has_repeats: bool) -> dict[str, Scoring]:
    known = split.train_and_valid
    always: dict[str, Scoring] = {"item_knn": ItemKnn(known), "popularity": Bestsellers(known.popularity)}
    return always | plain_baselines(known, has_repeats)


def _part(
    key: str, name: str, protocol: EvaluationSet, model: Scoring, baselines: dict[str, Scoring]
) -> dict[str, Any]:
    """One kind of purchase by itself, if there is any."""
    if not len(protocol):
        return {}
    figures: dict[str, Any] = {"protocol": name, "users": len(protocol), **_summary(protocol.lists(model), protocol)}
    if baselines:
        figures["baselines"] = {name: _summary(protocol.lists(other), protocol) for name, other in baselines.items()}
    return {key: figures}


def _summary(lists: np.ndarray, protocol: EvaluationSet) -> dict[str, float]:
    catalogue = protocol.histories.n_items if protocol.allowed is None else int(protocol.allowed.sum())
    means = user_metrics(lists, protocol.relevant).mean().to_dict()
    return {**means, "coverage@10": len(np.unique(lists[lists >= 0])) / catalogue}


def _slices(lists: dict[str, np.ndarray], protocol: EvaluationSet, known: Histories) -> dict[str, list[dict[str, Any]]]:
    """Users by the length of their history, and test items by how often they were bought before."""
    relevant = protocol.relevant
    counts = {
        "history_length": (protocol.histories.lengths[relevant.rows], HISTORY_EDGES),
        "item_popularity": (known.popularity[relevant.items], POPULARITY_EDGES),
    }
    slices: dict[str, list[dict[str, Any]]] = {name: [] for name in counts}
    for name, (count, edges) in counts.items():
        for low, high in zip(edges, (*edges[1:], np.inf), strict=True):
            part = relevant.keep((low <= count) & (count < high))
            if len(rows := np.flatnonzero(part.lengths)):
                label = f"{low}+" if high == np.inf else str(low) if high == low + 1 else f"{low}-{high - 1}"
                sliced = replace(protocol, relevant=part.take(rows))
                figures = {scoring: _summary(items[rows], sliced) for scoring, items in lists.items()}
                slices[name].append({"slice": label, "users": len(rows), **figures})
    return slices
