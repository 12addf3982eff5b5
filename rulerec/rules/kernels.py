"""The compiled kernels over factored rules: features of chosen pairs, and scores of every item that a rule reaches."""

import numpy as np

from rulerec.compiling import kernel
from rulerec.rules.lanes import LANES, cost_per_row, empty_lanes, spread_together
from rulerec.rules.spreading import NO_LIMIT, Factors, Rows, clear, from_the_others, gather, spread

SPREADING_COST = 2
"""Following an edge onward takes about this many times as long as reading an entry of the right factor."""


@kernel(fastmath=True)
def pair_features(factors: Factors, histories: Rows, users: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """Set `out[row, place, rule]`, which is 0, to `F_rule(row's history, items[row, place])`. An item of -1 is padding.

    `histories` holds the weight of each item of each row. Each row takes the cheapest of three ways: reading the
    chosen items' factors, spreading the rule to every item, or doing that together with the rows that follow.
    """
    starts, columns, values = factors.right
    n_rules = len(factors.hops)
    mass, feature, queue, scratch = _work_arrays(factors)
    lanes = np.empty((0, LANES), np.float32)
    weight_of = np.zeros(len(feature), np.float32)
    for rule in range(n_rules):  # the outer loop, so that one rule's factors stay in the cache
        first_row = -LANES
        for row in range(len(users)):
            history = range(histories.starts[row], histories.starts[row + 1])
            for entry in history:
                weight_of[histories.columns[entry]] = histories.values[entry]
            to_read = 0
            asks_for_own = False
            for place in range(items.shape[1]):
                target = items[row, place]
                if target >= 0:
                    asks_for_own |= weight_of[target] > 0
                    to_read += np.int64(starts[target * n_rules + rule + 1] - starts[target * n_rules + rule])

            begin, end, listed = -1, 0, True
            if to_read and row >= first_row + LANES:
                together = cost_per_row(factors, rule, len(users) - row)
                size = gather(factors, histories, row, users[row], rule, NO_LIMIT, mass, queue)
                budget = min(to_read // SPREADING_COST, together)
                begin, end, listed = spread(factors, rule, size, NO_LIMIT, budget, mass, queue, np.int64(0))
                if begin < 0 and to_read // SPREADING_COST > together:
                    clear(mass, queue[:end])
                    end = 0
                    first_row = row
                    lanes = lanes if len(lanes) else empty_lanes(factors, len(feature))
                    spread_together(factors, histories, row, users, rule, NO_LIMIT, mass, queue, lanes)
            in_lanes = row < first_row + LANES
            if in_lanes and asks_for_own:
                end = gather(factors, histories, row, users[row], rule, NO_LIMIT, mass, queue)

            for place in range(items.shape[1] if in_lanes or end else 0):
                target = items[row, place]
                run = target * n_rules + rule
                if target < 0:
                    continue
                if weight_of[target]:
                    out[row, place, rule] = from_the_others(factors, run, weight_of[target], mass, scratch)
                elif in_lanes:
                    out[row, place, rule] = lanes[target, row - first_row]
                elif begin >= 0:
                    out[row, place, rule] = feature[target]
                else:
                    total = np.float32(0)
                    for at in range(starts[run], starts[run + 1]):
                        total += mass[columns[at]] * values[at]
                    out[row, place, rule] = total
            clear(mass, queue[:end])
            if begin >= 0 and not listed:
                feature[:] = 0
            for entry in history:
                weight_of[histories.columns[entry]] = 0


@kernel(fastmath=True)
def add_rule_scores(
    factors: Factors,
    histories: Rows,
    users: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    concave: bool,
    widest: int,
    own: bool,
    scores: np.ndarray,
) -> None:
    """Add `weights[rule] * g(gains[rule, item] * F_rule)` to `scores[row, item]` for every item that a rule reaches.

    From the midpoints on, nodes of more than `widest` edges are passed over.
    Without `own`, what is added to the items of a row's history means nothing.
    """
    mass, feature, queue, scratch = _work_arrays(factors)
    first_item = len(mass) - len(feature)
    lanes = np.empty((0, LANES), np.float32)
    for rule in range(len(weights)):
        weight = weights[rule]
        gain = gains[rule]
        first_row = -LANES
        for row in range(len(users) if weight else 0):
            if row >= first_row + LANES:
                together = cost_per_row(factors, rule, len(users) - row) + len(feature)
                size = gather(factors, histories, row, users[row], rule, NO_LIMIT, mass, queue)
                begin, end, listed = spread(factors, rule, size, widest, together, mass, queue, np.int64(0))
                if begin < 0:
                    clear(mass, queue[:end])
                    first_row = row
                    lanes = lanes if len(lanes) else empty_lanes(factors, len(feature))
                    spread_together(factors, histories, row, users, rule, widest, mass, queue, lanes)
            if row < first_row + LANES:
                for at in range(len(feature)):
                    feature[at] = lanes[at, np.uint64(row - first_row)]
                begin = end = gather(factors, histories, row, users[row], rule, NO_LIMIT, mass, queue) if own else 0
                listed = False

            for entry in range(histories.starts[row], histories.starts[row + 1]):
                item = histories.columns[entry]
                if own and feature[item]:
                    run = item * len(weights) + rule
                    feature[item] = from_the_others(factors, run, histories.values[entry], mass, scratch)
            for at in range(begin, end):
                reached = queue[at] - first_item
                scores[row, reached] += weight * _g(feature[reached] * gain[reached], concave)
            if not listed:
                _sweep(feature, gain, weight, concave, scores[row])
            clear(mass, queue[:end])


@kernel(fastmath=True)
def reached_scores(
    factors: Factors,
    histories: Rows,
    users: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    concave: bool,
    beam: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of a CSR matrix, rows by items, with an entry for each item that each rule reaches.

    It only finds candidates: an item of the history counts as evidence for itself, one with more than `beam` midpoints
    is passed over, and each later hop follows at most `beam` edges.
    """
    mass, feature, queue, _scratch = _work_arrays(factors)
    first_item = len(mass) - len(feature)
    starts = np.zeros(len(users) + 1, np.int64)
    items = np.empty(0, np.int32)
    scores = np.empty(0, np.float32)
    filled = 0
    for row in range(len(users)):
        for rule in range(len(weights)):
            size = gather(factors, histories, row, users[row], rule, beam, mass, queue)
            begin, end, _ = spread(factors, rule, size, NO_LIMIT, NO_LIMIT, mass, queue, beam)
            if filled + end - begin > len(items):
                items = np.concatenate((items, np.empty(filled + end - begin, np.int32)))
                scores = np.concatenate((scores, np.empty(filled + end - begin, np.float32)))
            for at in range(begin, end):
                reached = queue[at] - first_item
                items[filled] = reached
                scores[filled] = weights[rule] * _g(feature[reached] * gains[rule, reached], concave)
                filled += 1
            clear(mass, queue[:end])
        starts[row + 1] = filled
    return scores[:filled], items[:filled], starts


@kernel()
def _work_arrays(factors: Factors) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The weight at each node, the items' part of that, a list of nodes, and a spare weight for each midpoint."""
    first_item = len(factors.onward.starts) - 1
    mass = np.zeros(first_item + (len(factors.left.starts) - 1) // len(factors.hops), np.float32)
    return mass, mass[first_item:], np.empty(len(mass) + 1, np.uint32), np.zeros(factors.rule_starts[-1], np.float32)


@kernel(fastmath=True, error_model="numpy")
def _sweep(feature: np.ndarray, gain: np.ndarray, weight: np.float32, concave: bool, total: np.ndarray) -> None:
    """Where a rule reaches much of the catalogue, one vectorised pass beats visiting the items reached."""
    for item in range(len(feature)):
        total[item] += weight * _g(feature[item] * gain[item], concave)
    feature[:] = 0


@kernel(fastmath=True, error_model="numpy", inline="always")
def _g(x: np.float32, concave: bool) -> np.float32:
    """`log1p(x)` to single precision, in arithmetic that the compiler can vectorise."""
    bits = np.float32(x + np.float32(1)).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # leaves a mantissa between 0.71 and 1.41
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + s * s * (np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7)))
    return np.float32(exponent) * np.float32(np.log(2)) + s * series if concave else x
