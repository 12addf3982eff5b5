"""Random-walk probabilities of a set of rules, held as sparse factors and never as items by items."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories, View
from rulerec.graph.graph import Graph
from rulerec.rules.factors import as_rows, cut_of, factorise
from rulerec.rules.kernels import add_rule_scores, pair_features, reached_scores
from rulerec.rules.rule import Rule
from rulerec.rules.spreading import NO_LIMIT, Factors
from rulerec.shards import map_threads, slices

PAIRS_PER_BLOCK = 16_384


class Walks:
    """The features of some rules, for chosen items or for the whole catalogue.

    With `indicator`, the last hop counts 1 in place of its probability. With `targets`, a mask over the items,
    walks that end at any other item count for nothing. `view` says how much each item of a history counts.
    """

    def __init__(
        self,
        graph: Graph,
        rules: Sequence[Rule],
        indicator: bool = False,
        targets: np.ndarray | None = None,
        view: View = "all",
    ) -> None:
        self.graph = graph
        self.rules = list(rules)
        self.view = view
        self.cuts = [cut_of(graph, rule) for rule in rules]
        self.factors, self.midpoints = factorise(graph, rules, self.cuts, indicator, targets)

    def through(self, view: View) -> Self:
        """The same rules and factors in another view."""
        other = copy(self)
        other.view = view
        return other

    def features(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Rows by places by rules: `F_R(u, i)`, the weighted sum of `P(i|k,R)` over each row's items `k != i`."""
        out = np.zeros((*items.shape, len(self.rules)), np.float32)
        bought = as_rows(histories.weights(self.view))
        items = np.ascontiguousarray(items, np.int32)

        def fill(factors: Factors, rows: slice) -> None:
            block = bought._replace(starts=bought.starts[rows.start : rows.stop + 1])
            pair_features(factors, block, histories.users[rows], items[rows], out[rows])

        if out.size:
            list(map_threads(fill, self.factors, slices(len(items), max(PAIRS_PER_BLOCK // items.shape[1], 1))))
        return out

    def add_scores(
        self,
        histories: Histories,
        weights: np.ndarray,
        gains: np.ndarray,
        concave: bool,
        out: np.ndarray,
        widest: int = NO_LIMIT,
        own: bool = True,
    ) -> None:
        """Add the weighted features of every item to `out`, which is rows by items. See `add_rule_scores`."""
        bought = as_rows(histories.weights(self.view))
        if self.rules:
            add_rule_scores(self.factors, bought, histories.users, weights, gains, concave, widest, own, out)

    def reached(
        self, histories: Histories, weights: np.ndarray, gains: np.ndarray, concave: bool, beam: int
    ) -> sparse.csr_array:
        """Rows by items: rough scores of the items that the strongest paths reach, at no cost for the others."""
        bought = as_rows(histories.weights(self.view))
        arrays = reached_scores(self.factors, bought, histories.users, weights, gains, concave, beam)
        return sparse.csr_array(arrays, (len(histories), self.graph.n_items))
