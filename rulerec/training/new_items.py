"""Weights for items with no sales, fitted on known items that are hidden for the purpose."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from rulerec.backbones.loop import Fit
from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries
from rulerec.graph.graph import Graph
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.ranking.scorer import Scorer
from rulerec.ranking.weighted_terms import WeightedTerms
from rulerec.rules.new_items import NewItems
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import CONSTANT, POPULARITY, STOPPED, Term
from rulerec.rules.weights import CONTEXT, TaskWeights, Weights, context_of
from rulerec.settings import Settings
from rulerec.support.matrices import top_k
from rulerec.tasks import TASKS
from rulerec.tasks.task import FEWEST_QUERIES, Task
from rulerec.training.examples import CANDIDATES, Examples
from rulerec.training.joint import JointObjective
from rulerec.training.losses import TrainableWeights
from rulerec.training.screening import screen

GROUPS = 4
"""The known items are divided into this many groups. Each is hidden in turn, to stand for new items."""
QUERIES_PER_GROUP = 1_000
EPOCHS = 4
CALIBRATION_QUERIES = 400


def fit_new_items(snapshot: Snapshot, selected: pd.DataFrame | None, settings: Settings) -> Weights | None:
    """Weights for the `selected` rules that end in a fact, and for the popularity that an item's facts predict.

    None if nothing could reach a new item, or the settings ask for no such weights.
    """
    if selected is None or not settings.training.new_item_weights or settings.variant == "hard":
        return None
    rules = selected[selected["for_new"]]
    if rules.empty and not snapshot.graph.named("association"):
        return None
    options = {"linear": settings.features.g == "identity", "indicator": settings.features.last_step == "indicator"}
    guess = Weights.of([POPULARITY], weight=0.5) | Weights.of(
        map(Term, rules["rule"]), weight=0.1, scale=rules["scale"].to_numpy(), **options
    )
    rng = np.random.default_rng(settings.seed)
    groups = rng.permutation(snapshot.graph.n_items) % GROUPS
    examples = Examples.joined([_with_hidden_items(snapshot, guess, groups == group, rng) for group in range(GROUPS)])
    if len(examples) < FEWEST_QUERIES:
        return guess
    weights, kept = screen(guess, examples, True, rng)
    if not weights.keep(kept).are("rule").any():
        return guess
    examples = examples.with_terms(kept)
    trainable = TrainableWeights(weights.keep(kept), examples, np.ones(kept.sum(), bool), with_context=False)
    Fit(JointObjective(None, {"new": trainable}, {"new": examples}, EPOCHS), "new items", settings.seed).run(EPOCHS)
    return Weights(trainable.fitted().table)


def with_new_items(
    snapshot: Snapshot, weights: dict[str, TaskWeights], for_new: Weights, queries: Mapping[str, Histories], seed: int
) -> tuple[Snapshot, dict[str, TaskWeights]]:
    """Puts the result of `fit_new_items` on the scale of each task that has a backbone, judging by its `queries`.

    A page needs none, since its rules read a new item like any other.
    """
    known = snapshot.histories
    # The backbone learns nothing of an item with so few buyers. In a tiny shop that may be every item.
    new_items = NewItems.of(
        snapshot.graph, known.popularity, known.popularity < min(snapshot.min_customers, known.popularity.max())
    )
    all_as_new = replace(snapshot, new_items=new_items._replace(is_new=known.popularity > 0))
    by_facts = AsNew(Task(), TaskWeights(for_new), all_as_new)
    rng = np.random.default_rng(seed)
    weights = dict(weights)
    for name in [name for name, task in TASKS.items() if not task.is_page]:
        asked = queries.get(name, known)
        asked = asked.take(rng.permutation(len(asked))[:CALIBRATION_QUERIES])
        best = Ranker(by_facts, Filters(allowed=known.popularity > 0)).rank(asked).items
        items = np.hstack([best.clip(0), rng.choice(np.flatnonzero(known.popularity), best.shape)])
        own = weights[name].known
        ordinary = Scorer(
            TASKS[name], replace(weights[name], known=own.keep([term != STOPPED for term in own.terms])), snapshot
        )
        evidence, scores = (scorer.parts(asked, items).sum(axis=2) for scorer in (by_facts, ordinary))
        slope, (constant, *by_figure) = calibration(evidence, scores, context_of(asked, known)[:, :2])
        offset = Weights.of([CONSTANT], weight=constant, **dict(zip(CONTEXT, by_figure, strict=False)))
        new = for_new.changed(weight=slope * for_new["weight"]) | offset | _needing_no_sales(own, snapshot.graph)
        weights[name] = replace(weights[name], new=new.without_history({CONSTANT: 0, POPULARITY: 0}))
    return replace(snapshot, new_items=new_items), weights


def calibration(evidence: np.ndarray, scores: np.ndarray, figures: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit `score = slope * evidence + offsets . (1, figures)`, and return the slope and the offsets.

    `evidence` is what known items would score as new ones, and `scores` what they do score. Both have the shape
    (queries, items), and `figures` has a row for each query. The slope compares items within each query. The offsets
    are fitted on the first half of the items, which have the most evidence, since only such items get listed.
    """
    centred = evidence - evidence.mean(axis=1, keepdims=True)
    least = 0.1 * (scores.std(axis=1).mean() + 1e-6) / (centred.std() + 1e-2)  # keeps the slope positive
    slope = float(max((centred * scores).sum() / (np.square(centred).sum() + 1e-9), least))
    rest = (scores - slope * evidence)[:, : evidence.shape[1] // 2].mean(axis=1)
    x = figures - figures.mean(axis=0)
    by_figure = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ rest)
    return slope, np.append(rest.mean() - figures.mean(axis=0) @ by_figure, by_figure)


class AsNew(Scorer):
    """Scores every item as if it were new."""

    @cached_property
    def known(self) -> WeightedTerms:
        return WeightedTerms(self.snapshot, self.weights.known, False, for_new=True)


def _needing_no_sales(known: Weights, graph: Graph) -> Weights:
    """A new item's own associations and views count as a known item's do, and so does having stopped."""
    kinds = [term.rule and graph.relations[term.rule.steps[-1].relation].kind for term in known.terms]
    is_kept = (
        np.isin(np.array(kinds, str), ["association", "same_visit"])
        | known.are("viewed")
        | [term == STOPPED for term in known.terms]
    )
    return known.keep(is_kept).changed(**dict.fromkeys(CONTEXT, 0.0))


def _with_hidden_items(snapshot: Snapshot, weights: Weights, group: np.ndarray, rng: np.random.Generator) -> Examples:
    """Hide a group of the items, with its sales and associations, and let its buyers choose among it."""
    known = snapshot.histories
    graph = snapshot.graph
    hidden = group & (known.popularity > 0)
    n_hidden = known.bought @ hidden.astype(np.float32)
    asked = known.take(rng.permutation(np.flatnonzero(n_hidden * (known.lengths - n_hidden)))[:QUERIES_PER_GROUP])
    queries = LabelledQueries(asked.keep(~hidden[asked.items]), asked.keep(hidden[asked.items]))
    pool = np.flatnonzero(hidden)
    lots = rng.random((len(asked), len(pool)), np.float32)
    lots[queries.labels.bought[:, pool].nonzero()] += 1
    items = np.append(pool, -1)[top_k(lots, 2 * CANDIDATES).items]

    is_behaviour = np.array([relation.is_behaviour for relation in graph.relations.values()])[graph.edges["relation"]]
    is_hidden = np.pad(hidden, (0, graph.n_nodes - graph.n_items))
    hiding = replace(graph, edges=graph.edges[~(is_behaviour & is_hidden[graph.edges[["head", "tail"]]].any(axis=1))])
    expected = NewItems.of(graph, known.popularity, hidden | (known.popularity == 0))._replace(is_new=hidden)
    without = replace(
        snapshot, histories=known.keep(~hidden[known.items]), graph=hiding, new_items=expected, least_support=0
    )
    return Examples.of(TermFeatures(without, weights, False, for_new=True), queries, items)
