"""Training examples: labelled queries, the likeliest items for each, and the features that the losses read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries
from rulerec.ranking.baselines import bought_before
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.ranking.scorer import Scorer
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import POPULARITY
from rulerec.rules.weights import TaskWeights, Weights, context_of
from rulerec.shards import map_threads, slices
from rulerec.support.matrices import distinct, top_entries
from rulerec.tasks.task import Posed, Task

CANDIDATES = 128
OWN_ITEMS = 40
AT_RANDOM = 16
"""A query has this many candidates: its latest own items, some drawn at random, and the best of each of `SEARCHES`."""
SEARCHES = (("base", "trend"), ("rule",))
ROWS_PER_BLOCK = 256


@dataclass(frozen=True)
class Examples:
    """The arrays have the shape (queries, candidates), unless they say otherwise."""

    histories: Histories
    items: np.ndarray
    """-1 is padding."""
    is_label: np.ndarray
    n_labels: np.ndarray
    """Shape (queries,): all of a query's labels, among the candidates or not."""
    context: np.ndarray
    """Shape (queries, figures)."""
    log_popularity: np.ndarray
    features: np.ndarray
    """Shape (queries, candidates, terms). That of the backbone is from before it met the labels."""

    @classmethod
    def of(cls, features: TermFeatures, queries: LabelledQueries, items: np.ndarray) -> Self:
        """A query with no label among its `items` could teach nothing, and is left out."""
        rows = np.flatnonzero(queries.labels.holds(items).any(axis=1))
        queries = queries.take(rows)
        items = items[rows]
        histories = queries.histories
        context = context_of(histories, features.snapshot.histories)
        is_label = queries.labels.holds(items)
        values = features.of(histories, items)
        return cls(histories, items, is_label, queries.labels.lengths, context, features.log_popularity[items], values)

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        arrays = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in _ARRAYS}
        return cls(Histories.stacked([block.histories for block in blocks]), **arrays)

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, histories=self.histories.take(rows), **{name: getattr(self, name)[rows] for name in _ARRAYS}
        )

    def with_terms(self, mask: np.ndarray) -> Self:
        return replace(self, features=self.features.compress(mask, axis=2))

    def scales(self, weights: Weights) -> np.ndarray:
        """What brings each feature to about 1: a linear one's spread, and another's median where it is not 0."""
        rows = slice(None, None, len(self) // 500 + 1)
        columns = self.features[rows][self.items[rows] >= 0].T
        typical = [
            x.std() if linear or not x.any() else np.median(x[x > 0])
            for x, linear in zip(columns, weights["linear"], strict=True)
        ]
        return np.where(np.array(typical) > 1e-9, typical, weights["scale"])


_ARRAYS = ("items", "is_label", "n_labels", "context", "log_popularity", "features")


def examples_for(task: Task, weights: Weights, posed: Posed, rng: np.random.Generator) -> list[Examples]:
    """The `posed` queries, with the features of the terms of `weights`. Those weights also find the candidates."""
    snapshot = posed.snapshot
    groups = [weights.keep(weights.are(*families) & (weights["weight"] > 0)) for families in SEARCHES]
    tie_break = Weights.of([POPULARITY], weight=1e-3)
    # A plain `Task` has no tiers, which would bar the very items that a page must learn to rank low.
    searchers = [_Searcher(Task(), TaskWeights(tie_break | group), snapshot.without_support) for group in groups]
    barred = partial(task.barred, snapshot, posed.by_kind)
    features = TermFeatures(snapshot, weights, task.skips_bought)
    sold = np.flatnonzero(snapshot.histories.popularity)

    def examples(_: None, block: tuple[LabelledQueries, np.ndarray]) -> Examples:
        queries, drawn = block
        histories = queries.histories
        own = top_entries(_lately_met(histories, bool(queries.repeats)), OWN_ITEMS).items
        others = distinct(np.hstack([own, np.where(histories.holds(drawn), -1, drawn)]))
        others[histories.keep(histories.in_cart).holds(others)] = -1
        filters = Filters((CANDIDATES - others.shape[1]) // len(searchers), queries.allowed)
        found = [Ranker(searcher, filters, barred).search(histories) for searcher in searchers]
        items = distinct(
            np.hstack([others, *(items[:, : filters.k // len(lists)] for lists in found for items in lists)])
        )
        items = np.where(barred(histories, items.clip(0)), -1, items)
        items = np.pad(items, ((0, 0), (0, CANDIDATES - items.shape[1])), constant_values=-1)
        return Examples.of(features, queries, items)

    blocks = []
    for queries in posed.queries:
        order = queries.histories.alike_together()
        for rows in slices(len(queries), ROWS_PER_BLOCK):
            blocks.append((queries.take(order[rows]), rng.choice(sold, (rows.stop - rows.start, AT_RANDOM))))
    return [*map_threads(examples, None, blocks)]


class _Searcher(Scorer):
    """In a large catalogue it looks no further than the trained model will, even if it has no rules."""

    @property
    def pool_size(self) -> int:
        return self.pool_beside_rules


def _lately_met(histories: Histories, repeats: bool) -> sparse.csr_array:
    """Rows by items: how often and how lately each was viewed or, with `repeats`, bought."""
    viewed = histories.weights("viewed")
    return viewed + bought_before(histories) if repeats else viewed - viewed * histories.bought
