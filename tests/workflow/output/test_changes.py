from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.workflow.output.changes import changes_between

DAY = 86_400
START = 19_000 * DAY
DAYS = 100


@pytest.fixture(scope="module")
def shop():
    """Twenty of 300 customers buy one of 50 items on each of 101 days, and no two purchases are alike."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        (f"u{user}", f"i{rng.integers(50)}", START + day * DAY + 3_600)
        for day in range(DAYS + 1)
        for user in rng.choice(300, 20, replace=False)
    ).set_axis(["user_id", "item_id", "timestamp"], axis="columns")
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(50)], "title": "A thing", "brand": ["Orvo", "Vela"] * 25})
    return Dataset.from_frames(rows, items)


def days_of(shop):
    return (shop.interactions["timestamp"] - START) // DAY


def keeping(shop, rows):
    return replace(shop, interactions=shop.interactions[rows])


def last_night(shop):
    return keeping(shop, days_of(shop) < DAYS)


def test_an_ordinary_night_passes_and_is_counted(shop):
    rows = shop.interactions
    days = days_of(shop)
    erased = rows["user_id"].isin(["u1", "u2", "u3"])
    cancelled = rows.index.isin(rows[days.between(95, 99)].sample(12, random_state=0).index)
    tonight = keeping(shop, ~erased & ~cancelled & (days > 0))
    tonight = replace(tonight, items=shop.items.assign(available=shop.items.index >= 4))
    changes = changes_between(last_night(shop), tonight)
    assert changes.problems == [] and changes.same_shop
    assert changes.figures["new_purchases"] == ((days == DAYS) & ~erased).sum()
    assert (
        changes.figures["lost_purchases"] + changes.figures["aged_out"]
        == ((erased | cancelled | (days == 0)) & (days < DAYS)).sum()
    )
    assert changes.figures["aged_out"] >= 20 and changes.figures["off_sale"] == 4
    assert changes.figures["lost_customers"] == 3


def test_a_window_that_rolls_on_by_a_month_passes(shop):
    days = days_of(shop)
    changes = changes_between(keeping(shop, days < 70), keeping(shop, days >= 30))
    assert changes.problems == [] and changes.figures["aged_out"] == 600 and not changes.figures["lost_purchases"]


@pytest.mark.parametrize(
    ("kept", "problem"),
    [
        (lambda days, users: days < 60, "It lacks 800 of the 2,000 purchases (40%)"),
        (lambda days, users: days < 99, "Its last day is 2022-04-16, and the published one is 2022-04-17"),
        (lambda days, users: days != 50, "most purchases of 1 of the days from 2022-02-27 to 2022-02-27: 20 in all"),
        (lambda days, users: days >= 40, "of the 2,000 purchases"),
        (lambda days, users: users < 240, "of the 2,000 purchases"),
        (lambda days, users: days == DAYS, "rulerec update"),
    ],
    ids=["cut short", "a day back", "a day missing", "newest first and cut", "by customer and cut", "new orders alone"],
)
def test_lost_purchases_are_a_problem(shop, kept, problem):
    tonight = keeping(shop, kept(days_of(shop), shop.interactions["user_id"].str[1:].astype(int)))
    assert problem in " ".join(changes_between(last_night(shop), tonight).problems)


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        (lambda shop: {"items": shop.items.assign(available=shop.items.index < 5)}, "45 of 50 items that were on sale"),
        (lambda shop: {"items": shop.items.assign(title="")}, "lost their titles"),
        (lambda shop: {"item_attributes": shop.item_attributes[:0]}, "lost their attributes"),
        (lambda shop: {"items": shop.items.assign(listing_status="")}, "in no products file"),
    ],
)
def test_a_vanished_catalogue_is_a_problem(shop, changed, problem):
    (found,) = changes_between(last_night(shop), replace(shop, **changed(shop))).problems
    assert problem in found


def test_one_order_with_a_wrong_month_is_a_problem_and_a_shop_that_reopens_is_not(shop):
    rows = shop.interactions
    tonight = rows[days_of(shop) == DAYS]
    for moved, problems in (
        (tonight[:1], ["It has no order for 60 days, and then a few from 2022-06-17 on."]),
        (tonight, []),
    ):
        later = rows.assign(timestamp=rows["timestamp"] + 60 * DAY * rows.index.isin(moved.index))
        assert changes_between(last_night(shop), replace(shop, interactions=later)).problems == problems


def test_another_shop_with_the_same_ids_is_told_apart(shop):
    rows = shop.interactions
    other = replace(shop, interactions=rows.assign(timestamp=rows["timestamp"] + 400 * DAY))
    assert not changes_between(shop, other).same_shop
