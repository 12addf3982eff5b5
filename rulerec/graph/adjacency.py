"""A graph's edges by node, the form in which mining reads them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rulerec.support.compiling import kernel


class Adjacency(NamedTuple):
    """Every edge in both directions, for kernels: a node has groups, and a group is one step's sorted neighbours."""

    node_starts: np.ndarray
    group_steps: np.ndarray
    group_starts: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, relations: Sequence[tuple[np.ndarray, np.ndarray]], n_nodes: int) -> Self:
        """From the heads and the tails of each relation's sorted edges."""
        steps = [ends for heads, tails in relations for ends in ((heads, tails), (tails, heads))]
        firsts = np.zeros(n_nodes + 1, np.int64)
        for left, _ in steps:
            np.add.at(firsts[1:], left, 1)
        firsts = firsts.cumsum()
        neighbours = np.empty(firsts[-1], np.int32)
        edge_steps = np.empty(firsts[-1], np.int32)
        free = firsts.copy()
        for step, (left, entered) in enumerate(steps):
            _place(step, np.array(left), np.array(entered), free, neighbours, edge_steps)

        begins_group = np.ones(len(neighbours) + 1, bool)
        begins_group[1:-1] = edge_steps[1:] != edge_steps[:-1]
        begins_group[firsts] = True
        group_starts = np.flatnonzero(begins_group)
        return cls(np.searchsorted(group_starts, firsts), edge_steps[group_starts[:-1]], group_starts, neighbours)


@kernel()
def _place(
    step: int, left: np.ndarray, entered: np.ndarray, free: np.ndarray, neighbours: np.ndarray, edge_steps: np.ndarray
) -> None:
    """Put each edge of one step at the next `free` place of the node that it leaves."""
    for edge, node in enumerate(left):
        neighbours[free[node]] = entered[edge]
        edge_steps[free[node]] = step
        free[node] += 1
