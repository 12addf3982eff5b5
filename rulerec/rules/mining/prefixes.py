"""The first one or two hops of a rule, read from either end. Mining joins two such prefixes into a rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.graph.graph import COUNTED_KINDS, Graph, Step

MOST_PATHS = 12_000_000
"""No prefix may have more paths, however large the catalogue: this bounds the time that mining takes."""
TOTAL_BUDGET = 4
"""All the prefixes of two hops together may have this many times the paths that one may have."""
MOST_PREFIXES = 512
"""The most prefixes of each length. Mining keeps a count for every two prefixes, so the rarest are left out."""


class PrefixNumbers(NamedTuple):
    """Each prefix's position, or -1 where it is not followed."""

    one_hop: np.ndarray
    """By step."""
    two_hops: np.ndarray
    """By the position of the first hop, and the second step."""
    continues: np.ndarray
    """By the position of the first hop: whether any second step is followed."""


@dataclass(frozen=True)
class Prefixes:
    steps: list[tuple[Step, ...]]
    """The empty prefix, then those of one hop, then those of two."""
    numbers: PrefixNumbers


def affordable_prefixes(graph: Graph, max_hops: int, paths_per_item: int) -> Prefixes:
    """The steps that leave the items, and the cheapest pairs of steps that the budget allows.

    Two prefixes may end at a hub, a node with many edges, at little cost. One that goes on through a hub costs too
    much.
    """
    arriving, leaving = _edge_counts(graph)
    edges = arriving.sum(axis=1)
    firsts = _largest(np.flatnonzero(edges), edges[edges > 0])
    steps: list[tuple[Step, ...]] = [(), *((graph.steps[step],) for step in firsts)]
    one_hop = np.full(len(graph.steps), -1, np.int32)
    one_hop[firsts] = 1 + np.arange(len(firsts))

    two_hops = np.full((len(steps), len(graph.steps)), -1, np.int32)
    if max_hops > 2:
        paths = (arriving[firsts] @ leaving).toarray()
        is_wide = np.array([graph.relations[step.relation].kind in COUNTED_KINDS for step in graph.steps])
        paths[np.ix_(is_wide[firsts], is_wide)] = 0  # no rule is kept that has two such hops
        rows, seconds = np.unravel_index(_within_budget(paths.ravel(), paths_per_item * graph.n_items), paths.shape)
        two_hops[one_hop[firsts[rows]], seconds] = len(steps) + np.arange(len(rows))
        steps += [(graph.steps[a], graph.steps[b]) for a, b in zip(firsts[rows], seconds, strict=True)]
    return Prefixes(steps, PrefixNumbers(one_hop, two_hops, np.count_nonzero(two_hops >= 0, axis=1) > 0))


def _within_budget(paths: np.ndarray, budget: int) -> np.ndarray:
    """The positions of the prefixes to follow, cheapest first."""
    affordable = np.flatnonzero((paths > 0) & (paths <= min(budget, MOST_PATHS)))
    by_cost = affordable[np.argsort(paths[affordable], kind="stable")]
    by_cost = by_cost[np.cumsum(paths[by_cost]) <= TOTAL_BUDGET * budget]
    return _largest(by_cost, paths[by_cost])


def _largest(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The `MOST_PREFIXES` values of the largest sizes, in their given order."""
    return values[np.sort(np.argsort(-sizes, kind="stable")[:MOST_PREFIXES])]


def _edge_counts(graph: Graph) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Steps by nodes of the edges that arrive from the items, and nodes by steps of the edges that leave."""
    adjacency = graph.adjacency
    degrees = np.diff(adjacency.group_starts)
    shape = graph.n_nodes, len(graph.steps)
    leaving = sparse.csr_array((degrees.astype(float), adjacency.group_steps, adjacency.node_starts), shape)
    groups = adjacency.node_starts[graph.n_items]
    steps = np.repeat(adjacency.group_steps[:groups], degrees[:groups])
    nodes = adjacency.neighbours[: adjacency.group_starts[groups]]
    return sparse.csr_array((np.ones(len(steps)), (steps, nodes)), shape[::-1]), leaving
