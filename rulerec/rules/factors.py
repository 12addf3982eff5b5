"""Cuts each rule at its narrowest point, and multiplies out the hops on either side: `P_R = left @ right.T`."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.compiling import kernel
from rulerec.graph.graph import Graph, Step
from rulerec.rules.rule import Rule
from rulerec.rules.spreading import Factors, Rows


class Hop(NamedTuple):
    step: Step
    indicator: bool
    """Whether each edge counts 1, in place of its probability."""


def factorise(
    graph: Graph, rules: Sequence[Rule], cuts: Sequence[int], indicator: bool, targets: np.ndarray | None
) -> tuple[Factors, np.ndarray]:
    """The rules' factors side by side, and the node that each midpoint stands for."""
    everything = np.arange(graph.n_items)
    ends = everything if targets is None else everything[targets]

    @cache
    def matrix(hop: Hop) -> sparse.csr_array:
        return graph.transition(hop.step).sign() if hop.indicator else graph.transition(hop.step)

    @cache
    def transposed(hop: Hop) -> sparse.csr_array:
        return matrix(hop).T.tocsr()

    from_sources = PathProducts(_identity(graph, everything), matrix)
    from_targets = PathProducts(_identity(graph, ends), transposed)
    lefts = []
    rights = []
    midpoints = []
    chains = []
    for rule, cut in zip(rules, cuts, strict=True):
        hops = tuple(Hop(step, indicator and at == len(rule) - 1) for at, step in enumerate(rule.steps))
        lefts.append(as_rows(from_sources.of(hops[:cut])))
        rights.append(as_rows(from_targets.of(hops[cut:][::-1])))
        # At each place from the cut on, the nodes that lead to a target.
        useful = [from_targets.reached(hops[at:][::-1]) for at in range(cut, len(rule) + 1)]
        midpoints.append(np.flatnonzero(from_sources.reached(hops[:cut]) & useful[0]))
        moves = [*zip(map(matrix, hops[cut:]), useful[1:], strict=True)]
        chains.append(moves or [(from_sources.of(()), useful[0])])

    nodes = np.concatenate([np.empty(0, np.int64), *midpoints])
    users = np.flatnonzero(nodes >= graph.first_user)
    own = sparse.csr_array((np.ones(len(users)), (nodes[users] - graph.first_user, users)), (graph.n_users, len(nodes)))
    onward, beyond_starts = _onward(midpoints, chains)
    factors = Factors(
        left=_side_by_side(graph, lefts, midpoints),
        right=_side_by_side(graph, rights, midpoints),
        onward=onward,
        hops=np.array([*map(len, chains)], np.int64),
        own=as_rows(own),
        rule_starts=np.cumsum([0, *map(len, midpoints)]),
        beyond_starts=beyond_starts,
    )
    return factors, nodes


class PathProducts:
    """Items by nodes: the product of some hops, from one end of the rules. Rules that begin alike share the work."""

    def __init__(self, start: sparse.csr_array, matrix: Callable[[Hop], sparse.csr_array]) -> None:
        self.matrix = matrix
        self.products: dict[tuple[Hop, ...], sparse.csr_array] = {(): start}

    def of(self, hops: tuple[Hop, ...]) -> sparse.csr_array:
        if hops not in self.products:
            self.products[hops] = self.of(hops[:-1]) @ self.matrix(hops[-1])
        return self.products[hops]

    def reached(self, hops: tuple[Hop, ...]) -> np.ndarray:
        """A mask over the nodes."""
        mask = np.zeros(self.of(hops).shape[1], bool)
        _mark_columns(as_rows(self.of(hops)), mask)
        return mask


def as_rows(matrix: sparse.csr_array) -> Rows:
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(matrix.indptr.astype(np.uint64), columns, matrix.data.astype(np.float32, copy=False))


def cut_of(graph: Graph, rule: Rule) -> int:
    return rule.user_position or (1 if len(rule) == 1 else narrowest_cut(graph, rule)[0])


def narrowest_cut(graph: Graph, rule: Rule) -> tuple[int, float]:
    """After how many hops to cut a rule, and a bound on its factors' entries. A rule with a user is cut there."""
    cuts = [rule.user_position] if rule.user_position else range(1, len(rule) + 1)
    forward = _entries_after_each(graph, rule.steps[: max(cuts)])
    backward = _entries_after_each(graph, [step.inverse for step in reversed(rule.steps[min(cuts) :])])
    return min(((cut, forward[cut] + backward[len(rule) - cut]) for cut in cuts), key=lambda pair: pair[1])


def arrivals(graph: Graph, steps: Sequence[Step]) -> Iterator[np.ndarray]:
    """After each step, how many paths from the items end at each node."""
    paths: np.ndarray = np.zeros(graph.n_nodes)
    paths[: graph.n_items] = 1
    for step in steps:
        sources, targets = graph.ends(step)
        paths = np.bincount(targets, paths.take(sources), graph.n_nodes)
        yield paths


def _entries_after_each(graph: Graph, steps: Sequence[Step]) -> np.ndarray:
    return np.cumsum([0, *(np.minimum(paths, graph.n_items).sum() for paths in arrivals(graph, steps))])


def _identity(graph: Graph, items: np.ndarray) -> sparse.csr_array:
    places = items.astype(np.int32)
    return sparse.csr_array((np.ones(len(items), np.float32), (places, places)), (graph.n_items, graph.n_nodes))


def _onward(
    midpoints: list[np.ndarray], chains: list[list[tuple[sparse.csr_array, np.ndarray]]]
) -> tuple[Rows, np.ndarray]:
    """`onward` and `beyond_starts`, from each rule's hops after its cut and the nodes at which each may end."""
    n_nodes = sum(map(len, midpoints))
    from_midpoints: list[sparse.csr_array] = []
    from_beyond: list[sparse.csr_array] = []
    last_hops = []
    beyond_starts = [n_nodes]
    for nodes, chain in zip(midpoints, chains, strict=True):
        for depth, (matrix, useful) in enumerate(chain):
            part = matrix[nodes]
            part.data *= useful[part.indices]
            part.eliminate_zeros()
            (from_beyond if depth else from_midpoints).append(part)
            if depth + 1 < len(chain):
                reached = np.bincount(part.indices, minlength=len(useful)) > 0
                nodes = np.flatnonzero(reached)
                part.indices[:] = (n_nodes - 1 + np.cumsum(reached))[part.indices]
                n_nodes += len(nodes)
        last_hops.append(part)
        beyond_starts.append(n_nodes)
    for part in last_hops:
        part.indices += n_nodes
    parts = [sparse.csr_array((0, 0)), *from_midpoints, *from_beyond]
    sizes = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
    columns = np.concatenate([part.indices for part in parts], dtype=np.uint32, casting="unsafe")
    values = np.concatenate([part.data for part in parts], dtype=np.float32)
    return Rows(np.cumsum(sizes).astype(np.uint64), columns, values), np.array(beyond_starts)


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
