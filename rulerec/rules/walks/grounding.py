"""Finds the real paths behind a rule's feature."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.rules.walks.kernels import meet
from rulerec.rules.walks.lanes import LANES, Front, count_moves, start, step
from rulerec.rules.walks.walks import Walks
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows, as_rows

DETOUR = 1e-6
"""The factor for a path that passes through one of its own ends, so that it is shown only if there is no other."""


class Search(NamedTuple):
    """The nodes reached from both ends of a path, a layer after another, each with the likeliest way there."""

    nodes: np.ndarray
    parents: np.ndarray
    chances: np.ndarray
    places: np.ndarray
    """Where `nodes` has each node of the layer in hand. For any other node it holds rubbish."""


def ground(
    walks: Walks,
    histories: Histories,
    rows: np.ndarray,
    items: np.ndarray,
    sources: sparse.csr_array | None = None,
) -> np.ndarray:
    """For each pair of `rows[i]` and `items[i]`, the likeliest path from the history item that adds most to it.

    `walks` has one rule. The result has the shape (pairs, nodes of a path), with a row of -1 where there is no path.
    `sources`, rows by items, replaces the weights that the rule's view gives the histories.
    """
    onward, back, routes, (first, last) = walks.hops
    route = routes[first:last]
    weights = as_rows(histories.weights(walks.views[0]) if sources is None else sources)
    barred = walks.own_nodes(histories)[rows]
    ends = Rows(np.arange(len(items) + 1, dtype=np.uint32), items.astype(np.uint32), np.ones(len(items), np.float32))
    paths = np.full((len(items), len(route) + 1), -1)
    with walks.fronts() as fronts:
        paths[:, 0] = _best_sources(onward, back, route[::-1].copy(), weights, rows.astype(int), ends, barred, *fronts)
    paths[:, -1] = items

    size = len(route) * walks.graph.n_nodes + 2
    places = np.empty(walks.graph.n_nodes, np.int32)
    search = Search(np.empty(size, np.uint32), np.empty(size, np.int32), np.empty(size), places)
    _connect(onward, back, route, barred, search, paths)
    return paths


@kernel(fastmath=True)
def _best_sources(
    onward: Rows,
    back: Rows,
    way_back: np.ndarray,
    histories: Rows,
    rows: np.ndarray,
    ends: Rows,
    barred: np.ndarray,
    here: Front,
    there: Front,
) -> np.ndarray:
    """Walk back from each end to its row's items, and return the one of the highest weighted probability, or -1."""
    starts, columns, values = histories
    best = np.full(len(rows), -1)
    most = np.zeros(len(rows), np.float32)
    for first in range(0, len(rows), LANES):
        block = rows[first : first + LANES]
        n_events = 0
        for row in block:
            n_events += np.int64(starts[row + 1] - starts[row])
        goals = np.empty(n_events, np.uint32)
        lanes = np.empty(n_events, np.uint32)
        weights = np.empty(n_events, np.float32)
        filled = 0
        has_choice = False
        for lane, row in enumerate(block):
            has_choice |= starts[row + 1] - starts[row] > 1
            for event in range(starts[row], starts[row + 1]):
                goals[filled] = columns[event]
                lanes[filled] = lane
                weights[filled] = values[event]
                filled += 1

        chances = np.ones(n_events, np.float32)
        if has_choice:
            size = start(ends, first, len(block), here)
            chances = meet(back, onward, way_back, here, size, there, barred[first : first + LANES], lanes, goals)
        for at in range(n_events):
            question = first + lanes[at]
            if goals[at] != ends.columns[question] and chances[at] * weights[at] > most[question]:
                most[question] = chances[at] * weights[at]
                best[question] = goals[at]
    return best


@kernel(fastmath=True, _nrt=False)
def _connect(
    onward: Rows, back: Rows, route: np.ndarray, barred: np.ndarray, search: Search, paths: np.ndarray
) -> None:
    for question in range(len(paths)):
        path = paths[question]
        if path[0] < 0 or not _fill_path(onward, back, route, barred[question], search, path):
            for at in range(len(path)):
                path[at] = -1


@step
def _fill_path(onward: Rows, back: Rows, route: np.ndarray, barred: int, search: Search, path: np.ndarray) -> bool:
    """Fill in the nodes between the path's ends, if any join them. The end with fewer edges to follow moves first."""
    nodes, parents, chances, _places = search
    nodes[0] = path[0]
    nodes[1] = path[-1]
    chances[0] = chances[1] = 1
    ahead = np.int64(0), np.int64(1)  # with plain numbers, numba would compile each step again for those values
    behind = np.int64(1), np.int64(2)
    first = 0
    last = len(route) - 1
    while True:
        forward = count_moves(onward, route[first], nodes[ahead[0] : ahead[1]])
        goes_forward = forward <= count_moves(back, route[last], nodes[behind[0] : behind[1]])
        if first == last:
            break
        free = max(ahead[1], behind[1])
        if goes_forward:
            ahead = _next_layer(onward, route[first], search, ahead, free, barred)
            first += 1
        else:
            behind = _next_layer(back, route[last], search, behind, free, barred)
            last -= 1

    if goes_forward:
        before, after = _best_move(onward, route[first], search, ahead, behind)
    else:
        after, before = _best_move(back, route[first], search, behind, ahead)
    if before < 0:
        return False
    for at in range(first, 0, -1):
        path[at] = nodes[before]
        before = parents[before]
    for at in range(first + 1, len(route)):
        path[at] = nodes[after]
        after = parents[after]
    return True


@step
def _next_layer(moves: Rows, hop: np.uint64, search: Search, layer: tuple, free: int, barred: int) -> tuple[int, int]:
    """The places of the nodes that one more hop reaches, which begin at `free`."""
    nodes, parents, chances, places = search
    end = free
    for entry in range(layer[0], layer[1]):
        for edge in range(moves.starts[hop + nodes[entry]], moves.starts[hop + nodes[entry] + np.uint64(1)]):
            node = moves.columns[edge]
            if node == barred:
                continue
            if not (free <= places[node] < end and nodes[places[node]] == node):
                places[node] = end
                nodes[end] = node
                chances[end] = -1
                end += 1
            chance = chances[entry] * moves.values[edge] * (DETOUR if node == nodes[0] or node == nodes[1] else 1.0)
            if chance > chances[places[node]]:
                chances[places[node]] = chance
                parents[places[node]] = entry
    return free, end


@step
def _best_move(moves: Rows, hop: np.uint64, search: Search, layer: tuple, goals: tuple) -> tuple[int, int]:
    """The places in two layers that the likeliest path joins by one move, or -1 twice."""
    nodes, _parents, chances, places = search
    for entry in range(goals[0], goals[1]):
        places[nodes[entry]] = entry
    best = (-1, -1)
    most = 0.0
    for entry in range(layer[0], layer[1]):
        for edge in range(moves.starts[hop + nodes[entry]], moves.starts[hop + nodes[entry] + np.uint64(1)]):
            goal = places[moves.columns[edge]]
            if goals[0] <= goal < goals[1] and nodes[goal] == moves.columns[edge]:
                chance = chances[entry] * moves.values[edge] * chances[goal]
                if chance > most:
                    most = chance
                    best = (entry, goal)
    return best
