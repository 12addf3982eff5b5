"""No fold's past holds anything of its future, and no validation fold holds a test row."""

import numpy as np
import pytest

import rulerec
from rulerec.data.folds import last_fold, validation_folds
from tests.shops import order_lines

LINES = order_lines(lambda rng, *_: rng.choice(40, 2), customers=60, orders=12, days=400)
SHOPS = {
    "dated": LINES,
    "in sequence": LINES[["user_id", "item_id"]].assign(position=LINES.groupby("user_id")["timestamp"].rank("dense")),
    "in no sequence": LINES.drop(columns="timestamp"),
}


def orders_of(histories):
    return set(zip(histories.rows, histories.orders, strict=True))


@pytest.mark.parametrize("shop", SHOPS)
def test_a_fold_s_past_ends_before_its_future(shop):
    split = rulerec.Run(rulerec.Dataset.from_frames(SHOPS[shop])).split
    earlier = validation_folds(split)
    assert (len(earlier) > 1) == (shop != "in no sequence")
    for fold in earlier:
        assert not (orders_of(fold.get_past()) | orders_of(fold.future)) & orders_of(split.test)

    folds = [*earlier, last_fold(split)]
    for fold in folds:
        past = fold.get_past()
        latest = dict(sorted(orders_of(past)))
        assert len(fold.future.items) and not orders_of(past) & orders_of(fold.future)
        if shop == "dated":
            assert past.last_time < fold.future.times.min()
        if shop != "in no sequence":
            assert all(order > latest.get(row, -1) for row, order in orders_of(fold.future))
    # The backbone learns on from fold to fold, so no past may be longer than a later one.
    assert (np.diff([len(fold.get_past().items) for fold in folds]) > 0).all()
