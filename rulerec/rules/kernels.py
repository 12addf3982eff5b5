"""The two compiled kernels over factored rules: features of chosen pairs, and scores of a whole catalogue."""

from typing import NamedTuple

import numpy as np

from rulerec.compiling import kernel

ROUNDING = 1e-6
"""What is left of a sum below this share of it is rounding."""


class Rows(NamedTuple):
    """A CSR matrix. Unsigned indices spare the kernels a check for negative ones."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Factors(NamedTuple):
    """`P(b|a,R)` is the sum over R's midpoints `m` of `left[a, m] * right[b, m]`; rules lie side by side."""

    left: Rows
    right: Rows
    """Both have the row `item * n_rules + rule`, so that an item's part in one rule is one run of the arrays."""
    own: Rows
    """The midpoints that stand for each user, which that user's own walks must avoid."""
    rule_starts: np.ndarray
    """Where each rule's midpoints begin."""


@kernel(fastmath=True)
def pair_features(factors: Factors, histories: Rows, users: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """Set `out[row, place, rule]` to `F_rule(row's history, items[row, place])`. An item of -1 is padding.

    `histories` holds the weight of each item of each row.
    """
    left = factors.left
    starts, columns, values = factors.right
    n_rules = len(factors.rule_starts) - 1
    profile = np.zeros(factors.rule_starts[-1], np.float32)
    scratch = np.zeros(factors.rule_starts[-1], np.float32)
    weight_of = np.zeros(len(left.starts) // n_rules, np.float32)
    for row in range(len(users)):
        history = histories.columns[histories.starts[row] : histories.starts[row + 1]]
        for entry in range(histories.starts[row], histories.starts[row + 1]):
            item = histories.columns[entry]
            weight_of[item] = histories.values[entry]
            for at in range(left.starts[item * n_rules], left.starts[(item + 1) * n_rules]):
                profile[left.columns[at]] += weight_of[item] * left.values[at]
        _avoid_own(factors, users[row], profile)

        for place in range(items.shape[1]):
            target = items[row, place]
            for rule in range(n_rules if target >= 0 else 0):
                run = target * n_rules + rule
                if weight_of[target]:
                    out[row, place, rule] = _from_the_others(factors, run, weight_of[target], profile, scratch)
                    continue
                total = np.float32(0)
                for at in range(starts[run], starts[run + 1]):
                    total += profile[columns[at]] * values[at]
                out[row, place, rule] = total
        _clear(factors, history, profile)
        for item in history:
            weight_of[item] = 0


@kernel(fastmath=True)
def add_rule_scores(
    factors: Factors,
    reach: Rows,
    histories: Rows,
    users: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    concave: bool,
    widest: int,
    scores: np.ndarray,
) -> None:
    """Add `weights[rule] * g(gains[rule, item] * F_rule)` to `scores[row, item]` for every item that a rule reaches.

    Midpoints that lead to more than `widest` items are passed over.
    """
    left = factors.left
    starts, columns, values = reach
    n_rules = len(weights)
    profile = np.zeros(factors.rule_starts[-1], np.float32)
    scratch = np.zeros(factors.rule_starts[-1], np.float32)
    feature = np.zeros(scores.shape[1], np.float32)
    midpoints = np.empty(len(profile) + 1, np.uint32)
    for rule in range(n_rules):  # the outer loop, so that one rule's factors stay in the cache
        weight = weights[rule]
        gain = gains[rule]
        for row in range(len(users) if weight else 0):
            history = range(histories.starts[row], histories.starts[row + 1])
            size = 0
            for entry in history:
                run = histories.columns[entry] * n_rules + rule
                for at in range(left.starts[run], left.starts[run + 1]):
                    midpoints[size] = left.columns[at]
                    size += profile[left.columns[at]] == 0
                    profile[left.columns[at]] += histories.values[entry] * left.values[at]
            _avoid_own(factors, users[row], profile)

            pushed = 0
            for midpoint in midpoints[:size]:
                first = starts[midpoint]
                last = starts[midpoint + np.uint32(1)]
                if last - first <= widest:
                    mass = profile[midpoint]
                    pushed += int(np.int64(last - first))
                    for edge in range(first, last):
                        feature[columns[edge]] += mass * values[edge]
            for entry in history:
                item = histories.columns[entry]
                if feature[item]:
                    feature[item] = _from_the_others(
                        factors, item * n_rules + rule, histories.values[entry], profile, scratch
                    )
            for midpoint in midpoints[:size]:
                profile[midpoint] = 0

            total = scores[row]
            if pushed * 8 > len(feature):
                _sweep(feature, gain, weight, concave, total)
                continue
            for midpoint in midpoints[:size]:
                if starts[midpoint + 1] - starts[midpoint] <= widest:
                    for reached in columns[starts[midpoint] : starts[midpoint + 1]]:
                        total[reached] += weight * _g(feature[reached] * gain[reached], concave)
                        feature[reached] = 0


@kernel(fastmath=True)
def _from_the_others(factors: Factors, run: int, weight: float, profile: np.ndarray, scratch: np.ndarray) -> float:
    """The feature of an item of the history, less what it put into `profile`: an item is no evidence for itself."""
    left = factors.left
    right = factors.right
    for at in range(left.starts[run], left.starts[run + 1]):
        scratch[left.columns[at]] = weight * left.values[at]
    total = np.float32(0)
    for at in range(right.starts[run], right.starts[run + 1]):
        rest = profile[right.columns[at]] - scratch[right.columns[at]]
        if rest > ROUNDING * profile[right.columns[at]]:
            total += rest * right.values[at]
    for at in range(left.starts[run], left.starts[run + 1]):
        scratch[left.columns[at]] = 0
    return total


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


@kernel()
def _avoid_own(factors: Factors, user: int, profile: np.ndarray) -> None:
    if 0 <= user < len(factors.own.starts) - 1:
        for at in range(factors.own.starts[user], factors.own.starts[user + 1]):
            profile[factors.own.columns[at]] = 0


@kernel()
def _clear(factors: Factors, history: np.ndarray, profile: np.ndarray) -> None:
    starts, columns, _ = factors.left
    n_rules = len(factors.rule_starts) - 1
    entries = 0.0
    for item in history:
        entries += starts[(item + 1) * n_rules] - starts[item * n_rules]
    if entries * 16 > len(profile):  # then one plain fill is quicker
        profile[:] = 0
        return
    for item in history:
        for at in range(starts[item * n_rules], starts[(item + 1) * n_rules]):
            profile[columns[at]] = 0
