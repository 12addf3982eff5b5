"""Half-rules: the one or two hops walked from each end of a pair until the two walks meet."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rulerec.graph.graph import BOUGHT, Graph, Step

MOST_PATHS = 12_000_000
"""No half may have more paths, however large the catalogue: this bounds the memory of a rule's factors."""
HALVES_AT_FULL_BUDGET = 4


@dataclass(frozen=True)
class Halves:
    steps: list[tuple[Step, ...]]
    """Half 0 is empty, half `1 + s` is step `s` alone, and the halves of two hops follow."""
    numbers: np.ndarray
    """Steps by steps: the number of a two-hop half, or -1 where it is not followed."""


def affordable_halves(graph: Graph, max_hops: int, paths_per_item: int) -> Halves:
    """Every one-hop half, and the two-hop halves within the budget, cheapest first.

    Walks may meet at a hub for free, but a half that fans out through one is too dear to follow.
    No half passes through a user: a rule's one user is where its halves meet.
    """
    steps: list[tuple[Step, ...]] = [(), *((step,) for step in graph.steps)]
    numbers = np.full((len(graph.steps), len(graph.steps)), -1, np.int32)
    if max_hops > 2:
        paths = _count_paths(graph)
        paths[graph.step_numbers[Step(BOUGHT, backward=True)]] = 0
        budget = paths_per_item * graph.n_items
        first, second = np.nonzero((paths > 0) & (paths <= min(budget, MOST_PATHS)))
        order = np.argsort(paths[first, second], kind="stable")
        order = order[np.cumsum(paths[first, second][order]) <= HALVES_AT_FULL_BUDGET * budget]
        numbers[first[order], second[order]] = len(steps) + np.arange(len(order))
        steps += [(graph.steps[a], graph.steps[b]) for a, b in zip(first[order], second[order], strict=True)]
    return Halves(steps, numbers)


def _count_paths(graph: Graph) -> np.ndarray:
    """Steps by steps: how many two-hop paths leave the catalogue's items."""
    node_starts, group_steps, group_starts, neighbours, _ = graph.adjacency
    degrees = np.diff(group_starts)
    leaving = sparse.csr_array((degrees.astype(float), group_steps, node_starts), (graph.n_nodes, len(graph.steps)))
    groups = node_starts[graph.n_items]
    arrivals = np.repeat(group_steps[:groups], degrees[:groups]), neighbours[: group_starts[groups]]
    arriving = sparse.csr_array((np.ones(len(arrivals[0])), arrivals), leaving.shape[::-1])
    return (arriving @ leaving).toarray()
