"""Compares a new export with the data behind the published model, so that a broken one is not published.

What both hold must agree, and what is new must be plausible beside the usual days.
"""

import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.data.cells import among
from rulerec.data.dataset import Dataset

DAY = 86_400
QUARTER_HOUR = 900
"""Time zones differ by multiples of this, so a change of zone leaves the rest of a time as it was."""
MOST_CHANGED = 0.05
"""This share of the published purchases may go or come. A night's cancellations, erasures and late orders are less."""
MANY_BUYERS = 10
MANY_PURCHASES = 100
LATE_DAYS = 3
"""An order may reach the export this many days after its date."""
WINDOW_SLACK = 0.1
"""A rolling window may be cut back now and then, so its start may run ahead of its end by this share of its length."""
SHORT_SILENCE = 14
LONGEST_CLOSURE = 100
MOST_CHANGED_ITEMS = 0.3
MANY_ITEMS = 5
MOST_REPRICING = 8
"""No sale multiplies or divides a price by more."""
_BY_ONE_BUYER = "orders by one account, or by guests,"
_COUNTS: dict[str, tuple[Callable[[Dataset], int], float]] = {
    "items on sale": (lambda data: data.items["available"].sum(), MOST_CHANGED_ITEMS),
    "items on sale that anyone has bought": (lambda data: _on_sale(data).index.isin(data.ordered_items).sum(), 0.9),
    "associations": (lambda data: len(data.associations), 0.5),
    "triples": (lambda data: len(data.triples), 0.5),
    "browsing events": (lambda data: len(data.browsing), 0.5),
}
"""How each is counted, and the share of it that may go."""


class Comparison(NamedTuple):
    figures: dict[str, int]
    """For history.csv. `aged_out` counts the oldest purchases that a rolling window dropped, which are not lost."""
    problems: list[str]
    """Why the export should not be published, a sentence each."""
    shares_purchases: bool
    """Whether at least half of the purchases on one side are on the other too."""


def changes_between(published: Dataset, new: Dataset) -> Comparison:
    rows = pd.concat(
        [_purchases(published).assign(is_new=False), _purchases(new).assign(is_new=True)], ignore_index=True
    )
    rows["pair"] = rows.groupby(["buyer", "item_id"]).ngroup()
    rows["is_shared"] = ~rows.index.isin(_unmatched(rows).index)
    before, after = rows[~rows["is_new"]], rows[rows["is_new"]]
    gone = before[~before["is_shared"]]
    lost = gone[~_has_aged_out(gone, before, after)]
    added = after[~after["is_shared"] & after["is_learned"]]

    # To lose what should never have been published is no loss.
    wrong = lost[lost["day"].isin([*_implausible_days(after, lost)])].index
    before = before.drop(wrong)
    problems = [*_disagreements(before, after, lost.drop(wrong), added)]
    problems += [*_implausible_days(before, added).values()][:1]
    problems += _catalogue_changes(published, new)

    old_accounts, accounts = (set(side["buyer"].unique()) - {""} for side in (before, after))
    old_on_sale, on_sale = (set(_on_sale(dataset).index) for dataset in (published, new))
    figures = {
        "new_purchases": len(added),
        "lost_purchases": len(lost),
        "aged_out": len(gone) - len(lost),
        "new_customers": len(accounts - old_accounts),
        "lost_customers": len(old_accounts - accounts),
        "new_on_sale": len(on_sale - old_on_sale),
        "off_sale": len(old_on_sale - on_sale),
    }
    return Comparison(figures, problems, bool(2 * before["is_shared"].sum() >= min(len(before), len(after))))


def _purchases(dataset: Dataset) -> pd.DataFrame:
    """A row per purchase, dated by its order as in a model. `buyer` is blank for guests, whose ids are made up."""
    rows = dataset.interactions
    given = rows.reindex(columns=["timestamp", "order_id", "guest", "split"])
    moment = given["timestamp"].mask(given["order_id"].notna() & (given["order_id"] != ""))
    order = rows.groupby(["user_id", given["order_id"], moment], dropna=False).ngroup()
    times = given["timestamp"].groupby(order).transform("min")
    return rows[["user_id", "item_id"]].assign(
        buyer=rows["user_id"].mask(given["guest"].eq(True), ""),
        order=order,
        time=times,
        day=times // DAY,
        is_learned=given["split"] != "test",
    )


def _unmatched(rows: pd.DataFrame) -> pd.DataFrame:
    """Pairs off the two sides' purchases by buyer, item and day. A change of time zone may move one by a day."""
    for tick, days_apart in product([QUARTER_HOUR, 1], [0, 1, -1]):
        key = rows[["pair"]].assign(day=rows["day"] + days_apart * rows["is_new"], rest=rows["time"] // 1 % tick)
        key["nth"] = rows.groupby(["is_new", *(key[column] for column in key)], dropna=False).cumcount()
        rows = rows[~key.duplicated(keep=False)]
    return rows


def _has_aged_out(gone: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    """Which purchases a rolling window has dropped: its start moves on only about as far as its end does."""
    first, last = before["day"].min(), before["day"].max()
    latest_start = first + max(after["day"].max() - last, 0) + WINDOW_SLACK * (last - first)
    start = min(after["day"].min(), latest_start)
    return (gone["day"] <= start) & (start > first)


def _disagreements(before: pd.DataFrame, after: pd.DataFrame, lost: pd.DataFrame, added: pd.DataFrame) -> Iterator[str]:
    """How the days that both exports hold differ."""
    first, last = before["day"].min(), before["day"].max()
    share = len(lost) / max(len(before), 1)
    buyers = lost["user_id"].nunique()
    if before["is_shared"].mean() < 0.5:
        yield (
            f"It lacks {(~before['is_shared']).sum():,} of the {len(before):,} purchases or their dates, and must hold "
            "the whole history. To add only new orders, use `rulerec update`."
        )
    elif share > MOST_CHANGED and buyers >= MANY_BUYERS:  # fewer may be large accounts that were erased
        yield f"It lacks {len(lost):,} of the {len(before):,} purchases ({share:.0%}), of {buyers:,} buyers."

    # In a quiet shop, one cancellation may take the last day with it.
    if lost.loc[lost["day"] > after["day"].max(), "user_id"].nunique() > 1:
        yield f"Its last day is {_date(after['day'].max())}, and the published one is {_date(last)}."
    emptied = lost[lost["day"].map(lost["day"].value_counts() / before["day"].value_counts()) > 0.5]
    if emptied["user_id"].nunique() >= MANY_BUYERS:
        days = emptied["day"]
        yield f"It lacks most purchases of {days.nunique():,} of the days from {_date(days.min())} on."

    old = before[before["is_shared"]]
    new = pd.concat([after[after["is_shared"]], added[added["day"].between(first, last - LATE_DAYS)]])
    for noun, counted in ("purchases", len), ("orders", lambda rows: rows["order"].nunique()):
        count, new_count = counted(old), counted(new)
        if abs(new_count - count) > max(MOST_CHANGED * count, MANY_PURCHASES):
            yield f"The days that are published with {count:,} {noun} now have {new_count:,}."


def _implausible_days(usual: pd.DataFrame, rows: pd.DataFrame) -> dict[float, str]:
    """The days on which `rows` are far from anything in `usual`, each with a sentence."""
    found = {}
    days = _daily(usual)
    own = _daily(rows)
    record = days.max()
    # A Black Friday may be many times the busiest day, but it is not the whole history again, nor one buyer's doing.
    most_times = {_BY_ONE_BUYER: 15, "purchases": np.clip(0.8 * len(usual) / record["purchases"], 5, 30)}
    for noun, times in most_times.items():
        for day, count in own.loc[own[noun] > max(times * record[noun], MANY_PURCHASES), noun].items():
            found[day] = f"It has {count:,} {noun} on {_date(day)}. No other day has over {record[noun]:,}."

    # Lists are made as of the last day, so a wrong date there would make every real order look old.
    today = time.time() // DAY
    last = days.index.max()
    last_year = days[days.index > last - 366]
    later = own[own.index > last]
    for day, silence in zip(later.index, np.diff(later.index, prepend=last), strict=True):
        orders = later.loc[day:, "orders"].sum()
        is_long = silence > max(SHORT_SILENCE, np.diff(last_year.index).max(initial=0) + 1)
        is_reopening = silence < LONGEST_CLOSURE and orders >= min(last_year["orders"].median() / 2, MANY_BUYERS)
        if last <= today + 1 < day or (is_long and not is_reopening and abs(day - today) > LATE_DAYS):
            found[day] = f"It has orders on {_date(day)}, {silence:,.0f} days after the ones before."
    return found


def _daily(rows: pd.DataFrame) -> pd.DataFrame:
    by_buyer = rows.drop_duplicates("order").groupby(["day", "buyer"]).size().groupby("day")
    columns = {"orders": by_buyer.sum(), _BY_ONE_BUYER: by_buyer.max(), "purchases": rows["day"].value_counts()}
    return pd.DataFrame(columns).sort_index()


def _catalogue_changes(published: Dataset, new: Dataset) -> Iterator[str]:
    """A season's new range replaces items, so those that stay are compared one by one and the rest by their number."""
    for noun, (counted, most_lost) in _COUNTS.items():
        count, new_count = counted(published), counted(new)
        if count - new_count > max(most_lost * count, min(MANY_ITEMS, count) - 1):
            yield f"Its {noun} fell from {count:,} to {new_count:,}."

    old, now = _on_sale(published).align(_on_sale(new), join="inner", axis=0)
    ids = old.index.to_series()
    attributes = published.item_attributes.dropna(subset="number").merge(
        new.item_attributes, on=["item_id", "attribute"]
    )
    ratios = attributes["number_y"] / attributes["number_x"]
    changes = {
        "are in no products file": (old["listing_status"] == "active") & (now["listing_status"] == ""),
        "have lost their titles, or have another item's": (now["title"] != old["title"])
        & ((now["title"] == "") | among(now["title"], old["title"][old["title"] != ""])),
        "have lost their attributes": among(ids, published.item_attributes["item_id"])
        & ~among(ids, new.item_attributes["item_id"]),
        f"have a price or another measure that changed over {MOST_REPRICING}-fold": among(
            ids, attributes["item_id"][(ratios > MOST_REPRICING) | (ratios < 1 / MOST_REPRICING)]
        ),
    }
    for change, marks in changes.items():
        if marks.sum() > max(MOST_CHANGED_ITEMS * len(ids), min(MANY_ITEMS, len(ids)) - 1, 0):
            yield f"{marks.sum():,} of {len(ids):,} items on sale {change}."


def _on_sale(dataset: Dataset) -> pd.DataFrame:
    return dataset.items[dataset.items["available"]].set_index("item_id")


def _date(day: float) -> str:
    return str(pd.Timestamp(day * DAY, unit="s").date())
