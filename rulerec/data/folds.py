"""Moments of the past to learn from: what was known then, and what was bought next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.data.splits import Split

MOST_FOLDS = 5
"""What is in fashion at one moment is a few items, and weights fitted to that moment alone would follow their luck."""
LINES_IN_ALL_FOLDS = 2_000_000
"""Each fold counts its past anew, so a larger shop gets fewer."""
ENOUGH_CUSTOMERS = 3_000
"""Without dates there are no fashions, so folds are added only until they have this many customers to ask."""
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
        return _by_time(split.train_and_valid, split.valid, count, folds[0])
    if split.sequential and split.train.browsing is None:
        past = split.train
        while len(folds) < count and sum(np.count_nonzero(fold.future.lengths) for fold in folds) < ENOUGH_CUSTOMERS:
            is_last = (past.ages == 0) & (past.ages[past.starts[past.rows]] > 0)
            if not 0 < is_last.mean() < 0.25:
                break
            folds.insert(0, Fold(partial(past.keep, ~is_last), past.keep(is_last)))
            past = past.keep(~is_last)
    return folds


def later_folds(split: Split, several: bool = True) -> list[Fold]:
    """The folds of the test rows, from which the published model learns too."""
    whole = Fold(lambda: split.train_and_valid, split.test)
    is_by_time = several and split.by_time and split.cut is not None and len(split.test.items) > 0
    return _by_time(split.everything, split.test, min(_count(split), 2), whole) if is_by_time else [whole]


def _count(split: Split) -> int:
    return int(np.clip(LINES_IN_ALL_FOLDS // len(split.train.items), 1, MOST_FOLDS))


def _by_time(rows: Histories, window: Histories, count: int, whole: Fold) -> list[Fold]:
    """Cuts that go back by half a window at a time from the middle of `window`, the last part of `rows`."""
    start = window.times.min() // SECONDS_PER_DAY * SECONDS_PER_DAY
    half = (window.last_time - start) / 2 // SECONDS_PER_DAY * SECONDS_PER_DAY
    if count == 1 or not half:
        return [Fold(whole.get_past, window.first_orders(NEXT_ORDERS))]
    folds = []
    for cut in start + half * np.arange(2 - count, 2):
        if cut >= start or np.mean(rows.times < cut) > 1 / 3:  # an earlier past is too unlike today's
            future = rows.between(cut, cut + 2 * half + SECONDS_PER_DAY).first_orders(NEXT_ORDERS)
            folds.append(Fold(whole.get_past if cut == start else partial(rows.between, -np.inf, cut), future))
    return folds
