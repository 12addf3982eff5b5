"""Cuts each rule at its narrowest point, and multiplies out the hops on either side: `P_R = left @ right.T`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.compiling import kernel
from rulerec.graph.graph import Graph, Step
from rulerec.rules.kernels import Factors, Rows
from rulerec.rules.rule import Rule


class Hop(NamedTuple):
    step: Step
    indicator: bool
    """Whether each edge counts 1, in place of its probability."""


class PathProducts:
    """Items by nodes: the product of some hops, from one end of the rules. Rules that begin alike share the work."""

    def __init__(self, graph: Graph, items: np.ndarray, from_target: bool) -> None:
        self.graph = graph
        self.from_target = from_target
        ones = np.ones(len(items), np.float32)
        start = sparse.csr_array((ones, (np.int32(items), np.int32(items))), (graph.n_items, graph.n_nodes))
        self.products: dict[tuple[Hop, ...], sparse.csr_array] = {(): start}
        self.matrices: dict[Hop, sparse.csr_array] = {}

    def of(self, hops: tuple[Hop, ...]) -> sparse.csr_array:
        if hops not in self.products:
            self.products[hops] = self.of(hops[:-1]) @ self._matrix(hops[-1])
        return self.products[hops]

    def _matrix(self, hop: Hop) -> sparse.csr_array:
        if hop not in self.matrices:
            matrix = self.graph.transition(hop.step)
            matrix = matrix.sign() if hop.indicator else matrix
            self.matrices[hop] = matrix.T.tocsr() if self.from_target else matrix
        return self.matrices[hop]


def factorise(
    graph: Graph, rules: Sequence[Rule], cuts: Sequence[int], indicator: bool, targets: np.ndarray | None
) -> tuple[Factors, np.ndarray]:
    """The rules' factors side by side, and the node that each midpoint stands for."""
    everything = np.arange(graph.n_items)
    from_sources = PathProducts(graph, everything, from_target=False)
    from_targets = PathProducts(graph, everything if targets is None else everything[targets], from_target=True)
    lefts = []
    rights = []
    midpoints = []
    for rule, cut in zip(rules, cuts, strict=True):
        hops = tuple(Hop(step, indicator and at == len(rule) - 1) for at, step in enumerate(rule.steps))
        lefts.append(as_rows(from_sources.of(hops[:cut])))
        rights.append(as_rows(from_targets.of(hops[cut:][::-1])))
        reached = np.zeros((2, graph.n_nodes), bool)
        _mark_columns(lefts[-1], reached[0])
        _mark_columns(rights[-1], reached[1])
        midpoints.append(np.flatnonzero(reached[0] & reached[1]))

    nodes = np.concatenate([np.empty(0, np.int64), *midpoints])
    users = np.flatnonzero(nodes >= graph.first_user)
    own = sparse.csr_array((np.ones(len(users)), (nodes[users] - graph.first_user, users)), (graph.n_users, len(nodes)))
    rule_starts = np.cumsum([0, *map(len, midpoints)])
    left = _side_by_side(graph, lefts, midpoints)
    right = _side_by_side(graph, rights, midpoints)
    return Factors(left, right, as_rows(own), rule_starts), nodes


def as_rows(matrix: sparse.csr_array) -> Rows:
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(matrix.indptr.astype(np.uint64), columns, matrix.data.astype(np.float32, copy=False))


def narrowest_cut(graph: Graph, rule: Rule) -> tuple[int, float]:
    """After how many hops to cut a rule, and a bound on its factors' entries. A rule with a user is cut there."""
    cuts = [rule.user_position] if rule.user_position else range(1, len(rule) + 1)
    forward = _entries_after_each(graph, rule.steps[: max(cuts)])
    backward = _entries_after_each(graph, [step.inverse for step in reversed(rule.steps[min(cuts) :])])
    return min(((cut, forward[cut] + backward[len(rule) - cut]) for cut in cuts), key=lambda pair: pair[1])


def arrivals(graph: Graph, steps: Sequence[Step]) -> Iterator[np.ndarray]:
    """After each step, how many paths from the items end at each node."""
    paths = np.zeros(graph.n_nodes)
    paths[: graph.n_items] = 1
    for step in steps:
        sources, targets = graph.ends(step)
        paths = np.bincount(targets, paths.take(sources), graph.n_nodes)
        yield paths


def _entries_after_each(graph: Graph, steps: Sequence[Step]) -> np.ndarray:
    return np.cumsum([0, *(np.minimum(paths, graph.n_items).sum() for paths in arrivals(graph, steps))])


def _side_by_side(graph: Graph, parts: list[Rows], midpoints: list[np.ndarray]) -> Rows:
    """The row `item * n_rules + rule` holds that rule's entries at its midpoints, numbered through all the rules."""

    def numbered() -> Iterator[tuple[int, Rows, np.ndarray]]:
        first = 0
        for rule, nodes in enumerate(midpoints):
            numbers = np.full(graph.n_nodes, -1, np.int32)
            numbers[nodes] = first + np.arange(len(nodes))
            yield rule, parts[rule], numbers
            first += len(nodes)

    sizes = np.zeros((graph.n_items, len(parts)), np.uint64)
    for rule, part, numbers in numbered():
        _count_kept(part, numbers, rule, sizes)
    starts = np.append(np.uint64(0), np.cumsum(sizes))
    joined = Rows(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32))
    for rule, part, numbers in numbered():
        _copy_kept(part, numbers, rule, len(parts), joined)
    return joined


@kernel()
def _mark_columns(part: Rows, reached: np.ndarray) -> None:
    for column in part.columns:
        reached[column] = True


@kernel()
def _count_kept(part: Rows, numbers: np.ndarray, rule: int, sizes: np.ndarray) -> None:
    for item in range(len(sizes)):
        size = 0
        for at in range(part.starts[item], part.starts[item + 1]):
            size += numbers[part.columns[at]] >= 0
        sizes[item, rule] = size


@kernel()
def _copy_kept(part: Rows, numbers: np.ndarray, rule: int, n_rules: int, joined: Rows) -> None:
    for item in range(len(part.starts) - 1):
        place = joined.starts[item * n_rules + rule]
        for at in range(part.starts[item], part.starts[item + 1]):
            if numbers[part.columns[at]] >= 0:
                joined.columns[place] = numbers[part.columns[at]]
                joined.values[place] = part.values[at]
                place += np.uint64(1)
