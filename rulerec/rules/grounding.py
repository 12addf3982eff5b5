"""Finds the real paths behind a rule's feature."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.compiling import kernel
from rulerec.data.histories import Histories
from rulerec.graph.graph import Adjacency
from rulerec.rules.factors import as_rows
from rulerec.rules.spreading import Factors, Rows
from rulerec.rules.walks import Walks

DETOUR = 1e-6
"""A path that comes back to a node counts this little, so that it is told only if there is no other."""


class Grounding(NamedTuple):
    """For each question, the strongest path from the history item that gives most."""

    nodes: np.ndarray
    """Questions by the rule's nodes; -1 throughout where there is no path."""
    probabilities: np.ndarray
    """`P(item | that history item, rule)`, over all its paths."""


def ground(
    walks: Walks,
    rule: int,
    histories: Histories,
    rows: np.ndarray,
    items: np.ndarray,
    sources: sparse.csr_array | None = None,
) -> Grounding:
    """Answer, for the rule at that position, how each of `rows` of the histories leads to its one of `items`.

    `sources`, rows by items, takes the place of the weights that the rule's view gives the histories.
    """
    weights = as_rows(histories.weights(walks.view) if sources is None else sources)
    questions = rows.astype(np.int64), items.astype(np.int64)
    ends, probabilities = _strongest_ends(walks.factors, rule, weights, histories.users.astype(np.int32), *questions)

    steps = walks.rules[rule].steps
    cut = walks.cuts[rule]
    found = ends[:, 0] >= 0
    nodes = np.full((len(items), len(steps) + 1), -1)
    nodes[found, 0] = ends[found, 0]
    nodes[found, cut] = walks.midpoints[ends[found, 1]]
    nodes[found, -1] = items[found]
    if cut > 1 or len(steps) - cut > 1:
        numbers = np.array([walks.graph.step_numbers.get(step, -1) for step in steps])
        paths = nodes[found]
        _connect(walks.graph.adjacency, numbers[:cut], paths, 0, 1)
        _connect(walks.graph.adjacency, numbers[cut:][::-1] ^ 1, paths, len(steps), -1)
        nodes[found] = paths
    return Grounding(nodes, probabilities)


@kernel()
def _strongest_ends(
    factors: Factors, rule: int, histories: Rows, users: np.ndarray, rows: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The history item with the highest weighted probability, and its best midpoint."""
    starts, columns, values = factors.left
    right = factors.right
    own = factors.own
    n_rules = len(factors.rule_starts) - 1
    ends = np.full((len(rows), 2), -1)
    probabilities = np.zeros(len(rows))
    onward = np.zeros(factors.rule_starts[rule + 1], np.float32)
    for at in range(len(rows)):
        row = rows[at]
        run = items[at] * n_rules + rule
        for entry in range(right.starts[run], right.starts[run + 1]):
            onward[right.columns[entry]] = right.values[entry]
        if 0 <= users[row] < len(own.starts) - 1:
            for midpoint in own.columns[own.starts[users[row]] : own.starts[users[row] + 1]]:
                if midpoint < len(onward):
                    onward[midpoint] = 0

        most = 0.0
        for event in range(histories.starts[row], histories.starts[row + 1]):
            source = histories.columns[event]
            total = np.float32(0)
            for entry in range(starts[source * n_rules + rule], starts[source * n_rules + rule + 1]):
                total += values[entry] * onward[columns[entry]]
            if source != items[at] and total * histories.values[event] > most:
                most = total * histories.values[event]
                ends[at, 0] = source
                probabilities[at] = total
        if most:
            strongest = 0.0
            for entry in range(starts[ends[at, 0] * n_rules + rule], starts[ends[at, 0] * n_rules + rule + 1]):
                if values[entry] * onward[columns[entry]] > strongest:
                    strongest = values[entry] * onward[columns[entry]]
                    ends[at, 1] = columns[entry]
        for entry in range(right.starts[run], right.starts[run + 1]):
            onward[right.columns[entry]] = 0
    return ends, probabilities


@kernel()
def _connect(graph: Adjacency, steps: np.ndarray, paths: np.ndarray, start: int, way: int) -> None:
    """Write into each path the likeliest walk from its node at `start` to the one `len(steps)` places away."""
    for path in paths[: len(paths) if len(steps) > 1 else 0]:
        reached = [(path[start], -1, 1.0)]  # node, the entry before it, chance
        layer = 0
        for step in steps[:-1]:
            before = layer
            layer = len(reached)
            for entry in range(before, layer):
                first, last = _edges(graph, reached[entry][0], step)
                for edge in range(first, last):
                    node = np.int64(graph.neighbours[edge])
                    penalty = DETOUR if node == path[0] or node == path[-1] else 1.0
                    reached.append((node, entry, reached[entry][2] * graph.chances[edge] * penalty))

        best = 0
        strongest = 0.0
        for entry in range(layer, len(reached)):
            if reached[entry][2] > strongest:
                chance = reached[entry][2] * _chance(
                    graph, reached[entry][0], steps[-1], path[start + way * len(steps)]
                )
                if chance > strongest:
                    best = entry
                    strongest = chance
        for hop in range(len(steps) - 1, 0, -1):
            path[start + way * hop] = reached[best][0]
            best = reached[best][1]


@kernel()
def _chance(graph: Adjacency, node: int, step: int, goal: int) -> float:
    """Of one move, by a binary search of the node's neighbours."""
    first, last = _edges(graph, node, step)
    while first < last:
        middle = (first + last) // 2
        if graph.neighbours[middle] == goal:
            return graph.chances[middle]
        if graph.neighbours[middle] < goal:
            first = middle + 1
        else:
            last = middle
    return 0.0


@kernel()
def _edges(graph: Adjacency, node: int, step: int) -> tuple[int, int]:
    """Where a node's neighbours by one step begin and end."""
    for group in range(graph.node_starts[node], graph.node_starts[node + 1]):
        if graph.group_steps[group] == step:
            return graph.group_starts[group], graph.group_starts[group + 1]
    return 0, 0
