"""Walks sixteen rows at once. A node holds a weight for each, so one vector instruction follows an edge for all."""

from typing import NamedTuple

import numpy as np

from rulerec.rules.walks.vectors import LANES, add_scaled, set_sum
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows

WIDE_SHARE = 1 / 32
"""After a hop with more edges than this share of the nodes, scanning all nodes is quicker than keeping a list."""
step = kernel(fastmath=True, _nrt=False, no_cpython_wrapper=True)
"""A step allocates nothing, so numba need not count the references to its arrays at each call.

Only kernels may call it, which spares compiling a way in from Python.
"""


class Front(NamedTuple):
    """Where the walks stand. Every kernel leaves `weights` and `is_reached` as it found them: all 0."""

    weights: np.ndarray
    """Nodes by lanes."""
    is_reached: np.ndarray
    nodes: np.ndarray
    """Its first entries are the nodes reached. The steps pass their count around as `size`."""


def empty_front(n_nodes: int) -> Front:
    memory = np.zeros((n_nodes + 1) * LANES, np.float32)
    aligned = -memory.ctypes.data // memory.itemsize % LANES
    weights = memory[aligned : aligned + n_nodes * LANES].reshape(n_nodes, LANES)
    return Front(weights, np.zeros(n_nodes + -n_nodes % 8, bool), np.empty(n_nodes + 1, np.uint32))


@step
def start(sources: Rows, first_row: int, n_rows: int, front: Front) -> int:
    """Put `n_rows` rows of `sources` on the front, a lane each, and return the number of nodes reached."""
    size = 0
    for lane in range(n_rows):
        for entry in range(sources.starts[first_row + lane], sources.starts[first_row + lane + 1]):
            node = sources.columns[entry]
            front.weights[node, lane] = sources.values[entry]
            front.nodes[size] = node
            size += not front.is_reached[node]
            front.is_reached[node] = True
    return size


@step
def advance(moves: Rows, hop: np.uint64, here: Front, size: int, there: Front, barred: np.ndarray) -> int:
    """Take the hop whose rows begin at `hop`, and leave `here` empty. Each lane avoids its node of `barred`, or -1."""
    starts, columns, values = moves
    weights, is_reached, nodes = there
    is_wide = count_moves(moves, hop, here.nodes[:size]) > WIDE_SHARE * len(is_reached)
    reached = np.uint64(0)
    for node in here.nodes[:size]:
        for edge in range(starts[hop + node], starts[hop + node + np.uint64(1)]):
            target = columns[edge]
            add_scaled(weights, target, here.weights, node, values[edge])
            if not is_wide and not is_reached[target]:
                nodes[reached] = target
                reached += np.uint64(1)
            is_reached[target] = True
    if is_wide:
        reached = np.uint64(_list_reached(there))
    clear(here, here.nodes[:size])
    for lane, node in enumerate(barred):
        if node >= 0:
            weights[node, lane] = 0
    return np.int64(reached)


@step
def gather(back: Rows, hop: np.uint64, here: Front, size: int, there: Front, goals: np.ndarray) -> int:
    """As `advance`, but only into `goals`, each of which reads the edges that enter it."""
    starts, columns, values = back
    reached = np.uint64(0)
    for goal in goals:
        first = starts[hop + goal]
        last = starts[hop + goal + np.uint64(1)]
        set_sum(there.weights, goal, here.weights, columns, values, first, last)
        there.nodes[reached] = goal
        reached += np.uint64(last > first)
    clear(here, here.nodes[:size])
    return np.int64(reached)


@step
def _list_reached(front: Front) -> int:
    """Fill `nodes` from the marks, passing over eight empty ones at a time."""
    size = 0
    for word, marks in enumerate(front.is_reached.view(np.uint64)):
        for node in range(8 * word, 8 * word + 8 if marks else 0):
            front.nodes[size] = node
            size += front.is_reached[node]
    return size


@step
def clear(front: Front, nodes: np.ndarray) -> None:
    for node in nodes:
        front.is_reached[node] = False
        for lane in range(LANES):
            front.weights[node, lane] = 0


@step
def count_moves(moves: Rows, hop: np.uint64, nodes: np.ndarray) -> int:
    count = 0
    for node in nodes:
        count += np.int64(moves.starts[hop + node + np.uint64(1)] - moves.starts[hop + node])
    return count
