"""The Evaluate stage: a model beside the baselines, in parts and slices, with a verdict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries, Repeats, is_repeat
from rulerec.data.splits import Split
from rulerec.evaluation.metrics import K, paired_gain, user_metrics
from rulerec.evaluation.read_out import selling_prices
from rulerec.evaluation.tasks import measure_tasks
from rulerec.evaluation.verdict import FEWEST_USERS, verdict
from rulerec.model.queries import Listing
from rulerec.model.recommender import Recommender
from rulerec.ranking.baselines import NAMES, BackboneAlone, Baselines
from rulerec.ranking.caps import Caps
from rulerec.ranking.ranker import Filters, Ranker, Scoring
from rulerec.ranking.scorer import LARGEST_WHOLE_CATALOGUE
from rulerec.settings import Settings
from rulerec.shards import slices
from rulerec.support.matrices import top_k
from rulerec.tasks import TASKS

MODEL = "model"
BACKBONE = "without_rules"
BOOSTED = "with_boost"
MOST_USERS = 50_000
MOST_USERS_IF_LARGE = 10_000
"""The baselines score every item, so a large catalogue is tested on fewer customers."""
ROWS_AT_ONCE = 256
HISTORY_EDGES = (0, 1, 3, 5, 10, 20, 50, 100)
POPULARITY_EDGES = (0, 1, 5, 20, 100)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The content of metrics.json."""
    users: pd.DataFrame
    """`user_id`, `scoring` (the model or a baseline) and each metric, for paired tests."""


def measure(model: Recommender, split: Split, settings: Settings) -> Evaluation:
    """Measure a model that has not seen the test rows, with the cap on families that its published lists have."""
    model.send_to_workers()
    plain = Baselines(split.train_and_valid)
    tasks = measure_tasks(model, split, plain, settings.seed)
    scorer = replace(model.reasons().scorer)  # a copy, whose caches go after
    known = split.train_and_valid
    rng = np.random.default_rng(settings.seed)
    test, rows_name = _test_rows(split, settings, rng)
    unsold = known.popularity == 0
    among_unsold = f"only the {unsold.sum():,} items with no history; {rows_name}"
    candidates = settings.evaluation.candidates or ("new" if settings.split.method == "new_items" else "all")
    # Every purchase counts, also a repeat that the model does not offer.
    protocol = LabelledQueries.of(known, test, True, unsold if candidates == "new" else None)
    protocol = replace(protocol, repeats=bool(model.settings.recommend.repeats))
    sampled = None
    name = among_unsold if candidates == "new" else f"whole catalogue; {rows_name}"
    if candidates == "sampled":
        protocol, sampled = _sampled(protocol, settings.evaluation.sampled, rng)
        name = f"one test item against {settings.evaluation.sampled} sampled items; {rows_name}"

    metrics: dict[str, Any] = {"model": settings.model, "protocol": name, "users": len(protocol), "tasks": tasks}
    metrics["too_few_users"] = len(protocol) < FEWEST_USERS
    if not len(protocol):
        metrics |= {"test": {}, "baselines": {}, "slices": {}, "verdict": _why_nothing(split, tasks)}
        return Evaluation(metrics, pd.DataFrame(columns=["user_id", "scoring"], dtype=str))

    has_repeats = candidates == "all" and bool((is_repeat(known, test) & test.liked).any())
    baselines: dict[str, Scoring] = {
        "item_knn": plain.item_knn,
        "popularity": plain.popularity,
        **plain.for_customers(has_repeats),
    }
    backbone: dict[str, Scoring] = {BACKBONE: BackboneAlone(model.snapshot.base)} if settings.uses_graph_rules else {}
    caps = model.resolver.variety if candidates == "all" else None
    lists = {name: _lists(own, protocol, name, caps, sampled) for name, own in {MODEL: scorer, **backbone}.items()}
    for rival, scoring in baselines.items():
        lists[rival] = _lists(
            scoring, replace(protocol, repeats=protocol.repeats or rival == "buy_again"), rival, None, sampled
        )
    users = {name: user_metrics(items, protocol.labels) for name, items in lists.items()}
    figures = {name: _summary(items, protocol) for name, items in lists.items()}
    metrics |= {"test": figures.pop(MODEL), "baselines": figures}

    gains = {name: paired_gain((users[MODEL] - users[name])["ndcg@10"].to_numpy(), settings.seed) for name in figures}
    best = max(baselines, key=lambda name: figures[name]["ndcg@10"])
    has_terms = not scorer.weights.known.are("base").all()
    metrics["ndcg@10_gain_over"] = {name: gain._asdict() for name, gain in gains.items()}
    metrics["best_baseline"] = best
    metrics["verdict"] = verdict(best, gains[best], gains.get(BACKBONE), has_terms, len(protocol))
    metrics["slices"] = _slices({name: lists[name] for name in (MODEL, BACKBONE) if name in lists}, protocol, known)
    prices = selling_prices(model.data.item_attributes).reindex(model.items.ids).to_numpy()
    if not np.isnan(prices).all():
        if (boost := model.resolver.filters(Listing()).boost) is not None and sampled is None:
            lists[BOOSTED] = Ranker(scorer, Filters(K, protocol.allowed, protocol.repeats, caps, boost)).lists(protocol)
        metrics["hits"] = {name: _hits(items, protocol.labels, prices) for name, items in lists.items()}

    subsets: dict[str, tuple[Repeats, str]] = {
        "repeats": ("only", "only the items that the customer bought before"),
        "new_to_customer": (False, "only the items that the customer had not bought"),
    }
    for key, (repeats, words) in subsets.items() if has_repeats else ():
        metrics |= _subset(key, f"{words}; {rows_name}", LabelledQueries.of(known, test, repeats), scorer, baselines)
    if candidates != "new":
        metrics |= _subset("new_items", among_unsold, LabelledQueries.of(known, test, False, unsold), scorer, {})
    ids = split.users.ids[protocol.histories.users]
    return Evaluation(metrics, pd.concat(table.assign(user_id=ids, scoring=name) for name, table in users.items()))


def _test_rows(split: Split, settings: Settings, rng: np.random.Generator) -> tuple[Histories, str]:
    """The test rows of those who are tested, and the same in words. Only a customer whom we know gets a list."""
    tested = (split.test.lengths > 0) & ~split.customers["guest"].to_numpy()
    if not split.given:
        tested &= split.train_and_valid.is_known
    name = split.description
    most = settings.evaluation.max_users or (
        MOST_USERS_IF_LARGE if len(split.items) > LARGEST_WHOLE_CATALOGUE else MOST_USERS
    )
    if tested.sum() > most:
        name += f"; {most:,} of {tested.sum():,} users, drawn at random"
        tested[rng.choice(np.flatnonzero(tested), tested.sum() - most, replace=False)] = False
    return split.test.keep(tested[split.test.rows]), name


def _why_nothing(split: Split, tasks: dict[str, Any]) -> str:
    """Why the next order was not measured, and how the other tasks did."""
    why = f"with {split.description}, no customer has both an earlier and a test purchase"
    if split.given:
        why = "the `split` column marks no purchase as test that this protocol can use"
    elif split.events["order"].max() == 0:
        why = "no customer has a second order, so there is no later purchase to predict"
    others = []
    for task, own in tasks.items():
        best = own["best_baseline"]
        figures = f"{own['ndcg@10']:.4f}, and the best baseline, {NAMES[best]}, {own['baselines'][best]['ndcg@10']:.4f}"
        others.append(f" {TASKS[task].title} score NDCG@10 {figures}.")
    return f"{'The next order was not' if tasks else 'Nothing was'} measured: {why}.{''.join(others)}"


def _lists(
    scoring: Scoring, queries: LabelledQueries, name: str, caps: Caps | None = None, sampled: np.ndarray | None = None
) -> np.ndarray:
    """Each query's top ten, of the whole catalogue or of its row of `sampled`. Ties go against the labels."""
    ranker = Ranker(scoring, Filters(K, queries.allowed, queries.repeats, caps))
    if sampled is None:
        return ranker.lists(queries, f"Ranking: {name}")
    blocks = slices(len(queries), ROWS_AT_ONCE)
    return np.concatenate(
        [ranker.best(queries.histories.take(at), sampled[at], queries.labels.take(at)).items for at in blocks]
    )


def _sampled(queries: LabelledQueries, size: int, rng: np.random.Generator) -> tuple[LabelledQueries, np.ndarray]:
    """Each query with its last label alone, and its candidates: that label, and `size` items that are new to it."""
    every = queries.labels
    last = every.keep(np.arange(len(every.items)) + 1 == every.starts[every.rows + 1])
    blocks = [np.empty((0, size), np.int32)]
    for at in slices(len(queries), ROWS_AT_ONCE):
        lots = rng.random((at.stop - at.start, every.n_items), np.float32)
        for events in (queries.histories.take(at), every.take(at)):
            lots[events.rows, events.items] = -np.inf
        blocks.append(top_k(lots, size).items)
    return replace(queries, labels=last), np.column_stack([last.items, np.concatenate(blocks)])


def _subset(
    key: str, name: str, protocol: LabelledQueries, model: Scoring, baselines: dict[str, Scoring]
) -> dict[str, Any]:
    """One kind of purchase by itself, if there is any."""
    if not len(protocol):
        return {}
    figures: dict[str, Any] = {
        "protocol": name,
        "users": len(protocol),
        **_summary(_lists(model, protocol, key), protocol),
    }
    if baselines:
        figures["baselines"] = {
            name: _summary(_lists(other, protocol, name), protocol) for name, other in baselines.items()
        }
    return {key: figures}


def _summary(lists: np.ndarray, protocol: LabelledQueries) -> dict[str, float]:
    catalogue = protocol.histories.n_items if protocol.allowed is None else int(protocol.allowed.sum())
    means = user_metrics(lists, protocol.labels).mean().to_dict()
    return {**means, "coverage@10": len(np.unique(lists[lists >= 0])) / catalogue}


def _hits(lists: np.ndarray, labels: Histories, prices: np.ndarray) -> dict[str, float]:
    """How many listed items were bought, and what one of each costs in all."""
    bought = lists[labels.holds(lists)]
    return {"count": len(bought), "value": float(np.nansum(prices[bought]))}


def _slices(
    lists: dict[str, np.ndarray], protocol: LabelledQueries, known: Histories
) -> dict[str, list[dict[str, Any]]]:
    """Users by the length of their history, and test items by how often they were bought before."""
    labels = protocol.labels
    counts = {
        "history_length": (protocol.histories.lengths[labels.rows], HISTORY_EDGES),
        "item_popularity": (known.popularity[labels.items], POPULARITY_EDGES),
    }
    slices: dict[str, list[dict[str, Any]]] = {name: [] for name in counts}
    for name, (count, edges) in counts.items():
        for low, high in zip(edges, (*edges[1:], np.inf), strict=True):
            part = labels.keep((low <= count) & (count < high))
            if len(rows := np.flatnonzero(part.lengths)):
                label = f"{low}+" if high == np.inf else str(low) if high == low + 1 else f"{low}-{high - 1}"
                sliced = replace(protocol, labels=part.take(rows))
                figures = {scoring: _summary(items[rows], sliced) for scoring, items in lists.items()}
                slices[name].append({"slice": label, "users": len(rows), **figures})
    return slices
