import time
from dataclasses import replace
from functools import cache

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
    assert changes.problems == [] and changes.shares_purchases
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
        (lambda days, users: days != 50, "most purchases of 1 of the days from 2022-02-27 on"),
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
        (lambda shop: {"items": shop.items.assign(available=shop.items.index < 5)}, "items on sale fell from 50 to 5"),
        (lambda shop: {"items": shop.items.assign(title="")}, "lost their titles"),
        (lambda shop: {"item_attributes": shop.item_attributes[:0]}, "lost their attributes"),
        (lambda shop: {"items": shop.items.assign(listing_status="")}, "in no products file"),
    ],
)
def test_a_vanished_catalogue_is_a_problem(shop, changed, problem):
    (found,) = changes_between(last_night(shop), replace(shop, **changed(shop))).problems
    assert problem in found


def test_another_shop_with_the_same_ids_is_told_apart(shop):
    rows = shop.interactions
    other = replace(shop, interactions=rows.assign(timestamp=rows["timestamp"] + 400 * DAY))
    assert not changes_between(shop, other).shares_purchases


def orders_of(days, per_day=40, guests=0.2, items=range(60), seed=0):
    """An export's lines: orders of one to four items, at any second of the day, by 400 accounts and by guests."""
    rng = np.random.default_rng(seed)
    times = np.concatenate([START + day * DAY + rng.integers(DAY, size=per_day) for day in days])
    users = np.where(
        rng.random(len(times)) < guests, "", np.char.add("u", rng.integers(400, size=len(times)).astype(str))
    )
    orders = pd.DataFrame(
        {"user_id": users, "timestamp": times, "order_id": [f"{seed}-{n}" for n in range(len(times))]}
    )
    lines = orders.loc[orders.index.repeat(rng.integers(1, 5, len(orders)))]
    lines["item_id"] = np.char.add("i", rng.choice(items, len(lines)).astype(str))
    return lines.drop_duplicates(["order_id", "item_id"], ignore_index=True)


def export(*lines, items=None):
    return Dataset.from_frames(pd.concat(lines, ignore_index=True), CATALOGUE if items is None else items)


def catalogue(numbers):
    return pd.DataFrame([(f"i{n}", f"Thing {n}", 5.0 + n) for n in numbers], columns=["item_id", "title", "price"])


def later(lines, seconds):
    return lines.assign(timestamp=lines["timestamp"] + seconds)


def renamed(lines):
    return lines.assign(order_id=lines["order_id"] + "b")


def flood(user):
    return orders_of([60], 3_000, items=range(5), seed=9).drop_duplicates("order_id").assign(user_id=user)


CATALOGUE = catalogue(range(60))
PAST = orders_of(range(60))
TODAY = orders_of([60], seed=1)
BAD_NIGHTS = {
    "every line twice": (lambda: export(PAST, renamed(PAST), TODAY), "purchases now have"),
    "the history again today": (
        lambda: export(PAST, renamed(PAST).assign(timestamp=TODAY["timestamp"].max())),
        "purchases on 2022-03-09",
    ),
    "an order id for each line": (
        lambda: export(PAST.assign(order_id=PAST.index.astype(str)), TODAY),
        "2,400 orders now have",
    ),
    "a flood by one account": (lambda: export(PAST, TODAY, flood("u1")), "orders by one account, or by guests, on"),
    "a flood by guests": (lambda: export(PAST, TODAY, flood("")), "orders by one account, or by guests, on"),
    "a day five months ahead": (lambda: export(PAST, later(TODAY, 150 * DAY)), "151 days after the ones before"),
    "one order 29 days ahead": (lambda: export(PAST, TODAY, renamed(later(TODAY[:1], 29 * DAY))), "29 days after"),
    "prices times 100": (
        lambda: export(PAST, TODAY, items=CATALOGUE.assign(price=CATALOGUE["price"] * 100)),
        "60 of 60 items on sale have a price",
    ),
    "shuffled titles": (
        lambda: export(PAST, TODAY, items=CATALOGUE.assign(title=np.roll(CATALOGUE["title"], 1))),
        "another item's",
    ),
    "other ids in the products file": (
        lambda: export(PAST, TODAY, items=pd.concat([CATALOGUE[:3], catalogue(range(100, 157))])),
        "fell from",
    ),
    "no dates": (lambda: export(PAST.drop(columns="timestamp")), "or their dates"),
}
GOOD_NIGHTS = {
    "an ordinary one": lambda: export(PAST, TODAY),
    "a Black Friday": lambda: export(
        PAST,
        orders_of([60], 400, seed=2),
        orders_of([60], 200, items=[7], seed=3),
        items=CATALOGUE.assign(price=CATALOGUE["price"] * 0.3),
    ),
    "a closure of a month": lambda: export(PAST, later(TODAY, 30 * DAY)),
    "a closure of two months": lambda: export(PAST, later(TODAY, 60 * DAY)),
    "a long closure that ends today": lambda: export(PAST, TODAY[:3].assign(timestamp=int(time.time()))),
    "a season's new range": lambda: export(
        PAST, orders_of([60], 80, items=range(60, 100), seed=2), items=catalogue(range(40, 100))
    ),
    "a zone further east": lambda: export(later(PAST, 9.5 * 3_600), later(TODAY, 9.5 * 3_600)),
    "a zone further west, with summer time": lambda: export(later(PAST, -3_600 * (8 - (PAST.index > 3_000))), TODAY),
    "renumbered orders": lambda: export(renamed(PAST), TODAY),
    "longer titles": lambda: export(PAST, TODAY, items=CATALOGUE.assign(title=CATALOGUE["title"] + " | Our Shop")),
    "a longer history": lambda: export(orders_of(range(-40, 0), seed=4), PAST, TODAY),
}


@pytest.fixture(scope="module")
def published():
    return export(PAST)


@pytest.fixture(scope="module")
def corrected():
    return export(PAST, TODAY, orders_of([61], seed=5))


@cache
def bad_export(night):
    return BAD_NIGHTS[night][0]()


@pytest.mark.parametrize("night", BAD_NIGHTS)
def test_a_night_that_adds_or_distorts_is_a_problem(published, night):
    assert BAD_NIGHTS[night][1] in " ".join(changes_between(published, bad_export(night)).problems)


@pytest.mark.parametrize("night", GOOD_NIGHTS)
def test_an_unusual_but_real_night_passes(published, night):
    changes = changes_between(published, GOOD_NIGHTS[night]())
    assert changes.problems == [] and changes.figures["lost_purchases"] == 0


def test_doubled_purchases_are_counted_in_full(published):
    assert changes_between(published, export(PAST, renamed(PAST))).figures["new_purchases"] == len(PAST)


@pytest.mark.parametrize("night", ["the history again today", "a flood by guests", "a day five months ahead"])
def test_to_lose_what_was_implausible_is_no_problem(corrected, night):
    assert changes_between(bad_export(night), corrected).problems == []


def test_a_date_that_has_not_come_yet_is_a_problem():
    now = later(PAST, (time.time() // DAY - 60) * DAY - START)
    tomorrows = renamed(later(now.tail(100), 5 * DAY))
    assert "days after" in " ".join(changes_between(export(now), export(now, tomorrows)).problems)


def test_a_till_with_no_customers_tells_a_new_time_zone_from_a_lost_day_and_a_flood():
    lines = orders_of(range(30), 100, guests=1, items=range(8))
    till = export(lines)
    assert changes_between(till, export(later(lines, 8 * 3_600))).problems == []
    assert changes_between(till, export(lines, orders_of([30], 1_000, guests=1, items=range(8), seed=1))).problems == []
    assert changes_between(till, export(lines[(lines["timestamp"] - START) // DAY != 12])).problems
    assert changes_between(till, export(lines, later(flood(""), -30 * DAY))).problems
