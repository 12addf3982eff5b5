"""Random-walk probabilities of a set of rules. They are walked when asked for, and never held as items by items."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories, View
from rulerec.graph.graph import Graph
from rulerec.rules.rule import Rule
from rulerec.rules.walks.hops import hops_of, stacked
from rulerec.rules.walks.kernels import Queries, RuleWeights, add_rule_scores, pair_chances, reached_scores
from rulerec.rules.walks.lanes import LANES, Front, empty_front
from rulerec.shards import map_threads, slices
from rulerec.support.matrices import entries

PAIRS_PER_BLOCK = 2**16
ROUNDING = 1e-5
"""If a subtraction leaves less than this share of a sum, the rest is rounding error."""


class Walks:
    """The features of some rules, for chosen items or for the whole catalogue.

    With `indicator`, which may be by rule, the last hop counts 1 in place of its probability. With `targets`, a mask
    over the items, walks that end at any other item count for nothing. `views` has the view in which each rule reads a
    history, by default "all".
    """

    def __init__(
        self,
        graph: Graph,
        rules: Sequence[Rule],
        indicator: np.ndarray | bool = False,
        targets: np.ndarray | None = None,
        views: Sequence[View] | None = None,
    ) -> None:
        self.graph = graph
        self.rules = list(rules)
        self.views: list[View] = ["all"] * len(rules) if views is None else list(views)
        self.targets = np.ones(graph.n_items, bool) if targets is None else targets
        self.hops = hops_of(graph, rules, np.broadcast_to(indicator, len(rules)).tolist(), self.targets)
        self._spare_fronts: list[Front] = []

    def only(self, rule: int) -> Self:
        """The walks of the rule at that position alone."""
        alone = copy(self)
        alone.rules = [self.rules[rule]]
        alone.views = [self.views[rule]]
        alone.hops = self.hops._replace(route_starts=self.hops.route_starts[rule : rule + 2])
        alone._spare_fronts = self._spare_fronts
        return alone

    def features(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """`F_R(u, i)`: the weighted sum of `P(i|k,R)` over each row's items `k != i`.

        `items` has the shape (rows, candidates), with -1 as padding. The result has a further axis, of the rules.
        """
        features = np.zeros((*items.shape, len(self.rules)), np.float32)
        asked = items >= 0
        features[asked] = self.of_pairs(histories, np.nonzero(asked)[0], items[asked])
        return features

    def of_pairs(self, histories: Histories, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """As `features` for each pair of `rows[i]` and `items[i]`, with the shape (pairs, rules). `rows` is sorted."""
        chances = self._chances(histories, rows, items)
        own = np.flatnonzero(entries(histories.bought, rows, items) + entries(histories.looks.bought, rows, items))
        if len(own) and self.rules:  # an item is no evidence for itself
            alone = Histories.of_single_items(items[own], histories.users[rows[own]], histories.n_items)
            itself = self._chances(alone, np.arange(len(own)), items[own])
            counts = {view: entries(histories.weights(view), rows[own], items[own]) for view in set(self.views)}
            rest = chances[:, own] - itself * np.array([counts[view] for view in self.views])
            chances[:, own] = rest * (rest > ROUNDING * chances[:, own])
        return chances.T

    def add_scores(
        self, histories: Histories, weights: RuleWeights, out: np.ndarray, items: np.ndarray, is_supported: np.ndarray
    ) -> None:
        """Add the weighted features to `out`, which has a row for each history and a column for each of `items`.

        `is_supported` has the shape of `out`, or one true entry. Unlike `features`, this counts walks from an item to
        itself.
        """
        wanted = np.flatnonzero(self.targets[items])
        if not len(wanted) or not self.rules:
            return
        columns = np.full(self.graph.n_items, -1, np.int32)
        columns[items[wanted]] = wanted
        goals = items[wanted].astype(np.uint32)
        marks = is_supported[:0] if is_supported.all() else is_supported
        with self.fronts() as fronts:
            add_rule_scores(self.hops, self._queries(histories), weights, marks, goals, columns, *fronts, out)

    def reached(self, histories: Histories, weights: RuleWeights, beam: int) -> sparse.csr_array:
        """As `add_scores`, roughly: only for the items that the strongest edges reach, at no cost for the others."""
        with self.fronts() as fronts:
            arrays = reached_scores(self.hops, self._queries(histories), weights, beam, *fronts)
        return sparse.csr_array(arrays, (len(histories), self.graph.n_items))

    def own_nodes(self, histories: Histories) -> np.ndarray:
        """The node of each row's user, or -1 if the graph has none."""
        users = histories.users.astype(np.int64)
        return np.where((users >= 0) & (users < self.graph.n_users), self.graph.first_user + users, -1)

    @contextmanager
    def fronts(self) -> Iterator[list[Front]]:
        """Lend two work arrays, since new ones cost more than a short walk. After an error they are not taken back."""
        fronts = [self._front(), self._front()]
        yield fronts
        self._spare_fronts += fronts

    def __getstate__(self) -> dict[str, Any]:
        """What is sent to a cluster's workers."""
        return vars(self) | {"_spare_fronts": []}

    def _front(self) -> Front:
        try:
            return self._spare_fronts.pop()
        except IndexError:
            return empty_front(self.graph.n_nodes)

    def _queries(self, histories: Histories) -> Queries:
        views = list(dict.fromkeys(self.views))
        first_rows = np.array([len(histories) * views.index(view) for view in self.views], np.int64)
        return Queries(stacked([*map(histories.weights, views)]), first_rows, self.own_nodes(histories))

    def _chances(self, histories: Histories, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Rules by pairs, with an item as evidence for itself."""
        queries = self._queries(histories)
        starts = np.searchsorted(rows, np.arange(len(histories) + 1))
        goals = items.astype(np.uint32)
        chances = np.zeros((len(self.rules), len(items)), np.float32)

        def fill(_: None, block: slice) -> None:
            some = Queries(queries.sources, queries.first_rows + block.start, queries.own_nodes[block])
            pairs = slice(starts[block.start], starts[block.stop])
            bounds = starts[block.start : block.stop + 1] - pairs.start
            with self.fronts() as fronts:
                chances[:, pairs] = pair_chances(self.hops, some, bounds, goals[pairs], *fronts)

        if chances.size:
            rows_per_block = LANES * (PAIRS_PER_BLOCK * len(histories) // (LANES * len(items)) + 1)
            list(map_threads(fill, None, slices(len(histories), rows_per_block)))
        return chances
