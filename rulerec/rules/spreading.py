"""The steps that the kernels share: a history's weight is gathered at a rule's midpoints, and spread on to items."""

from typing import NamedTuple

import numpy as np

from rulerec.compiling import kernel

ROUNDING = 1e-6
"""What is left of a sum below this share of it is rounding."""
NODE_COST = 8
"""Leaving a node takes about as long as following this many edges."""
NO_LIMIT = 2**62
step = kernel(fastmath=True, _nrt=False)
"""A step allocates nothing, so numba need not count the references to its arrays at each call."""


class Rows(NamedTuple):
    """A CSR matrix. Unsigned indices spare the kernels a check for negative ones."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Factors(NamedTuple):
    """`P(b|a,R)` is the sum over R's midpoints `m` of `left[a, m] * right[b, m]`; rules lie side by side.

    The kernels number the nodes in this order: every rule's midpoints, the nodes beyond them, and the items.
    """

    left: Rows
    right: Rows
    """Both have the row `item * n_rules + rule`, so that an item's part in one rule is one run of the arrays."""
    onward: Rows
    """`right` as single hops, with a row for each node but the items. Walks that meet on the way go on as one."""
    hops: np.ndarray
    """How many rows of `onward` lead from each rule's midpoints to the items."""
    own: Rows
    """The midpoints that stand for each user, which that user's own walks must avoid."""
    rule_starts: np.ndarray
    beyond_starts: np.ndarray
    """Where each rule's midpoints begin, and where its nodes beyond them do."""


@step
def gather(
    factors: Factors, histories: Rows, row: int, user: int, rule: int, widest: int, mass: np.ndarray, queue: np.ndarray
) -> int:
    """Put a row's weight on the rule's midpoints, list those in `queue`, and return their number."""
    starts, columns, values = factors.left
    size = np.uint64(0)
    for entry in range(histories.starts[row], histories.starts[row + 1]):
        run = histories.columns[entry] * len(factors.hops) + rule
        weight = histories.values[entry]
        if np.int64(starts[run + 1] - starts[run]) <= widest:
            for at in range(starts[run], starts[run + 1]):
                size = _add(columns[at], weight * values[at], mass, queue, size)
    if size and 0 <= user < len(factors.own.starts) - 1:
        for at in range(factors.own.starts[user], factors.own.starts[user + 1]):
            mass[factors.own.columns[at]] = 0
    return np.int64(size)


@step
def spread(
    factors: Factors, rule: int, size: int, widest: int, budget: int, mass: np.ndarray, queue: np.ndarray, beam: int
) -> tuple[int, int, bool]:
    """Move the weight on to the items, passing over nodes of more than `widest` edges.

    Returns the range of `queue` that lists the items reached, and whether it does. They go unlisted, and the range is
    empty, if they are much of the catalogue. If the edges to follow exceed `budget`, the range begins at -1.
    A `beam` above 0 bounds the edges of each hop: those of a node must each carry `1 / beam` of the hop's weight.
    """
    starts, columns, values = factors.onward
    n_items = len(mass) - len(starts) + 1
    begin = 0
    end = size
    for hops_left in range(factors.hops[rule], 0, -1):
        budget -= NODE_COST * (end - begin)
        if budget < 0:
            return -1, end, False
        edges = 0
        for node in queue[begin:end]:
            degree = np.int64(starts[node + np.uint32(1)] - starts[node])
            edges += degree * (degree <= widest)
        budget -= edges
        if budget < 0:
            return -1, end, False
        least = np.float32(0)
        for node in queue[begin : end if edges > beam > 0 else begin]:
            least += mass[node] / np.float32(beam)
        listed = hops_left > 1 or beam > 0 or edges * 4 < n_items
        free = np.uint64(end)
        for node in queue[begin:end]:
            first = starts[node]
            last = starts[node + np.uint32(1)]
            weight = mass[node]
            if np.int64(last - first) > widest or not weight or weight < least * np.float32(last - first):
                continue
            if listed:
                for edge in range(first, last):
                    free = _add(columns[edge], weight * values[edge], mass, queue, free)
            else:
                for edge in range(first, last):
                    mass[columns[edge]] += weight * values[edge]
        begin = end
        end = np.int64(free)
    return begin, end, listed


@step
def from_the_others(factors: Factors, run: int, weight: float, mass: np.ndarray, scratch: np.ndarray) -> float:
    """The feature of an item of the history, less what it put on the midpoints: an item is no evidence for itself."""
    left = factors.left
    right = factors.right
    for at in range(left.starts[run], left.starts[run + 1]):
        scratch[left.columns[at]] = weight * left.values[at]
    total = np.float32(0)
    for at in range(right.starts[run], right.starts[run + 1]):
        rest = mass[right.columns[at]] - scratch[right.columns[at]]
        total += rest * right.values[at] * (rest > np.float32(ROUNDING) * mass[right.columns[at]])
    for at in range(left.starts[run], left.starts[run + 1]):
        scratch[left.columns[at]] = 0
    return total


@step
def _add(node: int, weight: float, mass: np.ndarray, queue: np.ndarray, size: np.uint64) -> np.uint64:
    before = mass[node]
    mass[node] = before + weight
    queue[size] = node  # written whether it is new or not, which spares a branch
    return size + np.uint64(before == 0)


@step
def clear(mass: np.ndarray, nodes: np.ndarray) -> None:
    for node in nodes:
        mass[node] = 0
