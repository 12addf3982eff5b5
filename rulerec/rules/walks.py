"""Random-walk probabilities of a set of rules, held as sparse factors and never as items by items."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from operator import matmul

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories, View
from rulerec.graph.graph import Graph, Step
from rulerec.rules.kernels import Factors, Rows, add_rule_scores, pair_features
from rulerec.rules.rule import Rule
from rulerec.shards import map_threads, slices

PAIRS_PER_BLOCK = 16_384


class Walks:
    """Cuts each rule at its narrowest point, so that `P_R = left @ right.T`.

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
        transition = cache(graph.transition)
        start = sparse.eye_array(graph.n_items, graph.n_nodes, dtype=np.float32, format="csr")
        end = start if targets is None else sparse.csr_array(start * targets[:, None])
        self.cuts = [narrowest_cut(graph, rule)[0] for rule in rules]
        lefts = []
        rights = []
        midpoints = []
        for rule, cut in zip(rules, self.cuts, strict=True):
            hops = [transition(step) for step in rule.steps]
            if indicator:
                hops[-1] = hops[-1].sign()
            left = reduce(matmul, hops[:cut], start)
            right = reduce(matmul, [hop.T for hop in reversed(hops[cut:])], end)
            used = np.flatnonzero((left.sum(axis=0) > 0) & (right.sum(axis=0) > 0))
            lefts.append(left[:, used])
            rights.append(right[:, used])
            midpoints.append(used)
        self.midpoints = np.concatenate([np.empty(0, np.int64), *midpoints])
        """The node that each midpoint stands for."""
        self.factors = self._side_by_side(lefts, rights)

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
        self, histories: Histories, weights: np.ndarray, gains: np.ndarray, concave: bool, widest: int, out: np.ndarray
    ) -> None:
        """Add the weighted features of every item to `out`, which is rows by items."""
        bought = as_rows(histories.weights(self.view))
        add_rule_scores(self.factors, bought, histories.users, weights, gains, concave, widest, out)

    def _side_by_side(self, lefts: list[sparse.csr_array], rights: list[sparse.csr_array]) -> Factors:
        empty = sparse.csr_array((self.graph.n_items, 0), dtype=np.float32)
        left, right = (sparse.hstack([empty, *parts], format="csr") for parts in (lefts, rights))
        users = np.flatnonzero(self.midpoints >= self.graph.first_user)
        own = sparse.csr_array(
            (np.ones(len(users), np.float32), (self.midpoints[users] - self.graph.first_user, users)),
            shape=(self.graph.n_users, len(self.midpoints)),
        )
        rule_starts = np.cumsum([0, *(part.shape[1] for part in lefts)])
        return Factors(
            _by_rule(left, lefts), _by_rule(right, rights), as_rows(right.T.tocsr()), as_rows(own), rule_starts
        )


def as_rows(matrix: sparse.csr_array) -> Rows:
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(matrix.indptr.astype(np.uint64), columns, matrix.data.astype(np.float32, copy=False))


def _by_rule(joined: sparse.csr_array, parts: list[sparse.csr_array]) -> Rows:
    sizes = np.array([np.diff(part.indptr) for part in parts], np.int64)
    return as_rows(joined)._replace(starts=np.concatenate([[0], np.cumsum(sizes.T)]).astype(np.uint64))


def narrowest_cut(graph: Graph, rule: Rule) -> tuple[int, float]:
    """After how many hops to cut a rule, and a bound on its factors' entries. A rule with a user is cut there."""
    forward = _entries_after_each(graph, rule.steps)
    backward = _entries_after_each(graph, [step.inverse for step in reversed(rule.steps)])
    cuts = [rule.user_position] if rule.user_position else range(1, len(rule) + 1)
    return min(((cut, forward[cut] + backward[len(rule) - cut]) for cut in cuts), key=lambda pair: pair[1])


def arrivals(graph: Graph, steps: Sequence[Step]) -> Iterator[np.ndarray]:
    """After each step, how many paths from the items end at each node."""
    paths = (np.arange(graph.n_nodes) < graph.n_items).astype(float)
    for step in steps:
        sources, targets = graph.ends(step)
        paths = np.bincount(targets, paths[sources], graph.n_nodes)
        yield paths


def _entries_after_each(graph: Graph, steps: Sequence[Step]) -> np.ndarray:
    return np.cumsum([0, *(paths.clip(max=graph.n_items).sum() for paths in arrivals(graph, steps))])
