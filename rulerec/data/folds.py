"""Moments of the past to learn from: what was known then, and what was bought next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.data.splits import Split

MOST_FOLDS = 5
USUAL_WINDOWS = 3
"""What is in fashion at one moment is a few items, and weights fitted to that moment alone would follow their luck."""
LINES_IN_ALL_FOLDS = 2_000_000
"""Each fold counts its past anew, so a larger shop gets fewer."""
ENOUGH_CUSTOMERS = 3_000
"""Beyond the usual windows of time, folds are added only until they have this many customers to ask."""
NEXT_ORDERS = 10
"""A customer's later orders are no labels, since their history is out of date by then."""


@dataclass(frozen=True)
class Fold:
    """Both histories have a row for every user. The past is made when it is asked for, as it is large."""

    get_past: Callable[[], Histories]
    future: Histories


def validation_folds(split: Split, several: bool = True) -> list[Fold]:
    """The folds that need no test row, the earliest first. Without `several`, only that of the validation rows."""
    folds = [Fold(lambda: split.train, split.valid)]
    count = _count(split) if several else 1
    if split.by_time:
        wanted = ENOUGH_CUSTOMERS // max(int(np.count_nonzero(split.valid.lengths)), 1)
        return _by_time(split, min(count, max(USUAL_WINDOWS, wanted)))
    if split.sequential and split.train.browsing is None:
        past = split.train
        while len(folds) < count and sum(np.count_nonzero(fold.future.lengths) for fold in folds) < ENOUGH_CUSTOMERS:
            is_last = (past.ages == 0) & (past.ages[past.starts[past.rows]] > 0)
            if not 0 < is_last.mean() < 0.25:
                break
            folds.insert(0, Fold(partial(past.keep, ~is_last), past.keep(is_last)))
            past = past.keep(~is_last)
    return folds


def last_fold(split: Split) -> Fold:
    """The fold of the test rows, from which the published model learns too."""
    return Fold(lambda: split.train_and_valid, split.test.first_orders(NEXT_ORDERS) if split.by_time else split.test)


def _count(split: Split) -> int:
    return int(np.clip(LINES_IN_ALL_FOLDS // len(split.train.items), 1, MOST_FOLDS))


def _by_time(split: Split, count: int) -> list[Fold]:
    """The validation window, and those of the same length before it."""
    rows = split.train
    start = split.valid.times.min() // SECONDS_PER_DAY * SECONDS_PER_DAY
    window = (split.valid.last_time - start) // SECONDS_PER_DAY * SECONDS_PER_DAY + SECONDS_PER_DAY
    earlier = [
        Fold(partial(rows.between, -np.inf, cut), rows.between(cut, cut + window).first_orders(NEXT_ORDERS))
        for cut in start - window * np.arange(count - 1, 0, -1)
        if np.mean(rows.times < cut) > 1 / 3  # an earlier past is too unlike today's
    ]
    return [*earlier, Fold(lambda: rows, split.valid.first_orders(NEXT_ORDERS))]
