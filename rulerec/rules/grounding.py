"""Finds the real paths behind a rule's feature."""

from typing import NamedTuple

import numpy as np

from rulerec.compiling import kernel
from rulerec.data.histories import Histories
from rulerec.graph.graph import Adjacency
from rulerec.rules.factors import as_rows
from rulerec.rules.kernels import Factors, Rows
from rulerec.rules.walks import Walks


class Grounding(NamedTuple):
    """For each question, the strongest path from the history item that gives most."""

    nodes: np.ndarray
    """Questions by the rule's nodes; -1 throughout where there is no path."""
    probabilities: np.ndarray
    """`P(item | that history item, rule)`, over all its paths."""
    customers: np.ndarray
    """For a rule through users, how many others bought both the items on either side of the user; else 0."""


def ground(walks: Walks, rule: int, histories: Histories, rows: np.ndarray, items: np.ndarray) -> Grounding:
    """Answer, for the rule at that position, how each of `rows` of the histories leads to its one of `items`."""
    bought, rows, items = as_rows(histories.weights(walks.view)), rows.astype(np.int64), items.astype(np.int64)
    ends, probabilities = _strongest_ends(walks.factors, rule, bought, histories.users, rows, items)
    steps = np.array([walks.graph.step_numbers.get(step, -1) for step in walks.rules[rule].steps])
    cut, found = walks.cuts[rule], ends[:, 0] >= 0
    nodes = np.full((len(items), len(steps) + 1), -1)
    nodes[found, 0], nodes[found, cut], nodes[found, -1] = ends[found, 0], walks.midpoints[ends[found, 1]], items[found]
    if cut > 1 or len(steps) - cut > 1:
        _fill_between(walks.graph.adjacency, steps, cut, nodes)
    customers = np.zeros(len(items), np.int64)
    if walks.rules[rule].user_position:
        askers = np.where(histories.users[rows] < 0, -1, histories.users[rows] + walks.graph.first_user)
        _count_shared(walks.graph.adjacency, steps[cut - 1], nodes[:, cut - 1], nodes[:, cut + 1], askers, customers)
    return Grounding(nodes, probabilities, customers)


@kernel()
def _strongest_ends(
    factors: Factors, rule: int, histories: Rows, users: np.ndarray, rows: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The history item with the highest probability, and its best midpoint."""
    left, right, own = factors.left, factors.right, factors.own
    n_rules, last = len(factors.rule_starts) - 1, factors.rule_starts[rule + 1]
    ends, probabilities = np.full((len(rows), 2), -1), np.zeros(len(rows))
    onward = np.zeros(last, np.float32)
    for at in range(len(rows)):
        row, run = rows[at], items[at] * n_rules + rule
        midpoints = right.columns[right.starts[run] : right.starts[run + 1]]
        onward[midpoints] = right.values[right.starts[run] : right.starts[run + 1]]
        if 0 <= users[row] < len(own.starts) - 1:
            for midpoint in own.columns[own.starts[users[row]] : own.starts[users[row] + 1]]:
                if midpoint < last:
                    onward[midpoint] = 0
        most = 0.0
        for event in range(histories.starts[row], histories.starts[row + 1]):
            source = histories.columns[event]
            total, strongest, best = 0.0, 0.0, -1
            for entry in range(left.starts[source * n_rules + rule], left.starts[source * n_rules + rule + 1]):
                chance = left.values[entry] * onward[left.columns[entry]]
                total += chance
                if chance > strongest:
                    strongest, best = chance, left.columns[entry]
            if source != items[at] and total * histories.values[event] > most:
                most = total * histories.values[event]
                ends[at, 0], ends[at, 1], probabilities[at] = source, best, total
        onward[midpoints] = 0
    return ends, probabilities


@kernel()
def _count_shared(
    graph: Adjacency, step: int, firsts: np.ndarray, seconds: np.ndarray, barred: np.ndarray, counts: np.ndarray
) -> None:
    for at in np.flatnonzero(firsts >= 0):
        others = _neighbours(graph, seconds[at], step)
        for node in _neighbours(graph, firsts[at], step):
            place = np.searchsorted(others, node)
            counts[at] += place < len(others) and others[place] == node and node != barred[at]


@kernel()
def _fill_between(graph: Adjacency, steps: np.ndarray, cut: int, nodes: np.ndarray) -> None:
    """Complete each path, walking from both of its ends towards its midpoint."""
    for path in nodes:
        if path[0] >= 0:
            _connect(graph, steps[:cut].copy(), steps[1:cut].copy(), path, 0, 1)
            _connect(graph, steps[cut:][::-1] ^ 1, steps[cut + 1 :][::-1].copy(), path, len(steps), -1)


@kernel()
def _connect(graph: Adjacency, steps: np.ndarray, leaving: np.ndarray, path: np.ndarray, start: int, way: int) -> None:
    """Write the likeliest nodes between `path[start]` and the node `len(steps)` places away.

    `leaving` is the step by which the rule's own walk leaves each node between.
    """
    if len(steps) < 2:
        return
    reached = [(path[start], -1, 1.0)]  # node, the entry before it, chance
    layer = 0
    for hop in range(len(steps) - 1):
        before, layer = layer, len(reached)
        for entry in range(before, layer):
            for node in _neighbours(graph, reached[entry][0], steps[hop]).astype(np.int64):
                exits = len(_neighbours(graph, node, leaving[hop]))
                if exits:
                    reached.append((node, entry, reached[entry][2] / exits))
    goal, best, strongest = path[start + way * len(steps)], 0, 0.0
    for entry in range(layer, len(reached)):
        if reached[entry][2] > strongest:
            ahead = _neighbours(graph, reached[entry][0], steps[-1])
            place = np.searchsorted(ahead, goal)
            if place < len(ahead) and ahead[place] == goal:
                best, strongest = entry, reached[entry][2]
    for hop in range(len(steps) - 1, 0, -1):
        path[start + way * hop], best = reached[best][0], reached[best][1]


@kernel()
def _neighbours(graph: Adjacency, node: int, step: int) -> np.ndarray:
    for group in range(graph.node_starts[node], graph.node_starts[node + 1]):
        if graph.group_steps[group] == step:
            return graph.neighbours[graph.group_starts[group] : graph.group_starts[group + 1]]
    return graph.neighbours[:0]
