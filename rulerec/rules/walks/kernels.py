"""The compiled walks: to chosen items, to every item, and along the strongest edges alone."""

from typing import NamedTuple

import numpy as np

from rulerec.rules.walks.hops import Hops
from rulerec.rules.walks.lanes import LANES, Front, advance, clear, count_moves, gather, start, step
from rulerec.rules.walks.vectors import add_scaled, set_scaled
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows

ITEMS_AT_ONCE = 64
GATHERING_COST = 0.7
"""Reading an edge from its end takes about this share of the time of following it."""


class Queries(NamedTuple):
    """The histories from which the walks start, as the kernels read them."""

    sources: Rows
    """The weight of each item of each history: every row in one view, then every row in the next."""
    first_rows: np.ndarray
    """Where `sources` has each rule's view."""
    own_nodes: np.ndarray
    """The node that stands for each row's user, and that their own walks must avoid; or -1."""


class RuleWeights(NamedTuple):
    """A rule adds `weights[rule, row] * g(gains[rule, item] * F)`. The two masks are by rule."""

    weights: np.ndarray
    gains: np.ndarray
    is_concave: np.ndarray
    needs_support: np.ndarray


@kernel(fastmath=True)
def pair_chances(
    hops: Hops, queries: Queries, starts: np.ndarray, items: np.ndarray, here: Front, there: Front
) -> np.ndarray:
    """Rules by `items`: the weight that arrives at each from its row's history. Row `r` asks from `starts[r]` on."""
    chances = np.zeros((len(queries.first_rows), len(items)), np.float32)
    lanes = np.empty(len(items), np.uint32)
    for row in range(len(queries.own_nodes)):
        for at in range(starts[row], starts[row + 1]):
            lanes[at] = row % LANES
    for rule in range(len(chances)):  # the outer loop, so that one rule's hops stay in the cache
        route = hops.routes[hops.route_starts[rule] : hops.route_starts[rule + 1]]
        for first in range(0, len(queries.own_nodes), LANES):
            barred = queries.own_nodes[first : first + LANES]
            asked = slice(starts[first], starts[first + len(barred)])
            size = start(queries.sources, queries.first_rows[rule] + first, len(barred), here)
            found = meet(hops.onward, hops.back, route, here, size, there, barred, lanes[asked], items[asked])
            for at in range(len(found)):
                chances[rule, starts[first] + at] = found[at]
    return chances


@kernel(fastmath=True, no_cpython_wrapper=True)
def meet(
    onward: Rows,
    back: Rows,
    route: np.ndarray,
    here: Front,
    size: int,
    there: Front,
    barred: np.ndarray,
    lanes: np.ndarray,
    goals: np.ndarray,
) -> np.ndarray:
    """The weight that the route takes from `here` to each `goals[i]`, in the lane `lanes[i]`.

    Each hop is taken from whichever end has fewer edges to follow, so walks meet at a hub and never fan out from it.
    """
    questions = np.arange(len(goals))
    nodes = goals
    shares = np.ones(len(goals), np.float32)
    first = 0
    last = len(route) - 1
    backward = count_moves(back, route[last], nodes)
    reads_last_hop = False
    while first <= last and not reads_last_hop:
        if count_moves(onward, route[first], here.nodes[:size]) <= backward:
            size = advance(onward, route[first], here, size, there, barred)
            here, there = there, here
            first += 1
        elif first == last:
            reads_last_hop = True
        else:
            behind = np.empty(backward, np.int64), np.empty(backward, np.uint32), np.empty(backward, np.float32)
            _step_back(back, route[last], (questions, nodes, shares), lanes, barred, behind)
            questions, nodes, shares = behind
            last -= 1
            backward = count_moves(back, route[last], nodes)

    found = np.zeros(len(goals), np.float32)
    for at, node in enumerate(nodes):
        lane = lanes[questions[at]]
        weight = np.float32(0)
        if reads_last_hop:
            for edge in range(back.starts[route[last] + node], back.starts[route[last] + node + np.uint64(1)]):
                weight += back.values[edge] * here.weights[back.columns[edge], lane]
        else:
            weight = here.weights[node, lane]
        found[questions[at]] += shares[at] * weight
    clear(here, here.nodes[:size])
    return found


@step
def _step_back(back: Rows, hop: np.uint64, paths: tuple, lanes: np.ndarray, barred: np.ndarray, longer: tuple) -> None:
    """Lengthen paths that end at a goal by one move. Each has its question, its first node, and its chance."""
    questions, nodes, shares = paths
    filled = np.uint64(0)
    for at, node in enumerate(nodes):
        avoided = barred[lanes[questions[at]]]
        for edge in range(back.starts[hop + node], back.starts[hop + node + np.uint64(1)]):
            longer[0][filled] = questions[at]
            longer[1][filled] = back.columns[edge]
            longer[2][filled] = shares[at] * back.values[edge] * np.float32(back.columns[edge] != avoided)
            filled += np.uint64(1)


@kernel(fastmath=True)
def add_rule_scores(
    hops: Hops,
    queries: Queries,
    rules: RuleWeights,
    is_supported: np.ndarray,
    items: np.ndarray,
    columns: np.ndarray,
    here: Front,
    there: Front,
    scores: np.ndarray,
) -> None:
    """Add the rules' parts to each row of `scores`, for each of `items`.

    `is_supported` has the shape of `scores`, or is empty.
    `columns` has each item's column of `scores`, or -1 for an item that is not among `items`.
    """
    totals = np.zeros((2, scores.shape[1], LANES), np.float32)  # of the rules that need no support, and of the others
    scaled = np.zeros((ITEMS_AT_ONCE, LANES), np.float32)
    weights = np.zeros(scaled.size, np.float32)
    last_hops = hops.routes[hops.route_starts[1:] - 1]
    edges_into_items = [count_moves(hops.back, hop, items) for hop in last_hops]
    for first in range(0, len(scores), LANES):
        barred = queries.own_nodes[first : first + LANES]
        for rule, last in enumerate(last_hops):
            size = start(queries.sources, queries.first_rows[rule] + first, len(barred), here)
            for hop in hops.routes[hops.route_starts[rule] : hops.route_starts[rule + 1] - 1]:
                size = advance(hops.onward, hop, here, size, there, barred)
                here, there = there, here
            if count_moves(hops.onward, last, here.nodes[:size]) > GATHERING_COST * edges_into_items[rule]:
                size = gather(hops.back, last, here, size, there, items)
            else:
                size = advance(hops.onward, last, here, size, there, barred)
            for at in range(len(weights)):
                weights[at] = rules.weights[rule, min(first + at % LANES, len(scores) - 1)]
            own_totals = totals[1 if rules.needs_support[rule] and len(is_supported) else 0]
            _add_to_totals(there, size, weights, rules.gains[rule], rules.is_concave[rule], columns, scaled, own_totals)
        _hand_over(totals, is_supported[first : first + LANES], scores[first : first + LANES])


@step
def _add_to_totals(
    front: Front,
    size: int,
    weights: np.ndarray,
    gains: np.ndarray,
    concave: bool,
    columns: np.ndarray,
    scaled: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add one rule's scores for the items that it has reached, and leave `front` empty. `scaled` is work space."""
    wanted = np.uint64(0)
    for at in range(size):
        item = front.nodes[at]
        front.nodes[at] = front.nodes[wanted]
        front.nodes[wanted] = item
        wanted += np.uint64(columns[item] >= 0)
    for begin in range(0, wanted, ITEMS_AT_ONCE):
        items = front.nodes[begin : min(begin + ITEMS_AT_ONCE, np.int64(wanted))]
        for at, item in enumerate(items):
            set_scaled(scaled, at, front.weights, item, gains[item])
        _apply_g(scaled.reshape(-1), weights, concave)
        for at, item in enumerate(items):
            add_scaled(totals, columns[item], scaled, at, np.float32(1))
    clear(front, front.nodes[:size])


@step
def _hand_over(totals: np.ndarray, is_supported: np.ndarray, scores: np.ndarray) -> None:
    """Add each lane to its row of `scores`, and leave `totals` at 0."""
    for column in range(scores.shape[1]):
        for lane in range(len(scores)):
            scores[lane, column] += totals[0, column, lane]
        for lane in range(len(is_supported)):
            scores[lane, column] += totals[1, column, lane] * is_supported[lane, column]
    totals.fill(0)


@kernel(fastmath=True)
def reached_scores(
    hops: Hops,
    queries: Queries,
    rules: RuleWeights,
    beam: int,
    here: Front,
    there: Front,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of a CSR matrix, rows by items, with an entry for each item that each rule reaches.

    Each hop follows at most `beam` edges. Rows then seldom meet, so they go one at a time.
    """
    sources = queries.sources
    mass = here.weights.reshape(-1), there.weights.reshape(-1)
    nodes = here.nodes, there.nodes
    starts = np.zeros(len(queries.own_nodes) + 1, np.int64)
    items = np.empty(0, np.int32)
    scores = np.empty(0, np.float32)
    filled = 0
    for row, avoided in enumerate(queries.own_nodes):
        for rule in range(len(rules.gains)):
            size = 0
            history = queries.first_rows[rule] + row
            for entry in range(sources.starts[history], sources.starts[history + 1]):
                mass[0][sources.columns[entry]] = sources.values[entry]
                nodes[0][size] = sources.columns[entry]
                size += 1
            for hop in hops.routes[hops.route_starts[rule] : hops.route_starts[rule + 1]]:
                size = _advance_in_beam(hops.onward, hop, beam, mass[0], nodes[0][:size], mass[1], nodes[1])
                mass = mass[1], mass[0]
                nodes = nodes[1], nodes[0]
                if avoided >= 0:
                    mass[0][avoided] = 0

            if filled + size > len(items):
                items = np.concatenate((items, np.empty(filled + size, np.int32)))
                scores = np.concatenate((scores, np.empty(filled + size, np.float32)))
            for item in nodes[0][:size]:
                items[filled] = item
                scores[filled] = rules.weights[rule, row] * _g(
                    mass[0][item] * rules.gains[rule, item], rules.is_concave[rule]
                )
                mass[0][item] = 0
                filled += 1
        starts[row + 1] = filled
    return scores[:filled], items[:filled], starts


@step
def _advance_in_beam(
    moves: Rows, hop: np.uint64, beam: int, mass: np.ndarray, nodes: np.ndarray, onto: np.ndarray, reached: np.ndarray
) -> int:
    """Where a hop has more than `beam` edges, those of a node must each carry `1 / beam` of the hop's weight."""
    starts, columns, values = moves
    least = np.float32(0)
    if count_moves(moves, hop, nodes) > beam:
        for node in nodes:
            least += mass[node] / np.float32(beam)
    size = np.uint64(0)
    for node in nodes:
        first = starts[hop + node]
        last = starts[hop + node + np.uint64(1)]
        weight = mass[node]
        mass[node] = 0
        if weight and weight >= least * np.float32(last - first):
            for edge in range(first, last):
                reached[size] = columns[edge]
                size += np.uint64(onto[columns[edge]] == 0)
                onto[columns[edge]] += weight * values[edge]
    return np.int64(size)


@kernel(fastmath=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True)
def _apply_g(values: np.ndarray, weights: np.ndarray, concave: bool) -> None:
    for at in range(len(values)):
        values[at] = weights[at] * _g(values[at], concave)


@kernel(fastmath=True, error_model="numpy", inline="always")
def _g(x: np.float32, concave: bool) -> np.float32:
    """`log1p(x)` to single precision, in arithmetic that the compiler can vectorise."""
    bits = np.float32(x + np.float32(1)).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # leaves a mantissa between 0.71 and 1.41
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + s * s * (np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7)))
    return np.float32(exponent) * np.float32(np.log(2)) + s * series if concave else x
