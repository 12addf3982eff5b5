"""Compares a new export with the data behind the published model, so that a broken one is not published.

What both hold must agree, and what is new must be plausible beside the usual days.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.workflow.output.catalogue_changes import catalogue_changes, on_sale
from rulerec.workflow.output.new_days import LATE_DAYS, MANY_BUYERS, MANY_PURCHASES, date_of, implausible_days

QUARTER_HOUR = 900
"""Time zones differ by multiples of this, so a change of zone leaves the rest of a time as it was."""
MORE_THAN_ANY_DAY = 10**6
MOST_CHANGED = 0.05
"""This share of the published purchases may go or come. A night's cancellations, erasures and late orders are less."""
WINDOW_SLACK = 0.1
"""A rolling window may be cut back now and then, so its start may run ahead of its end by this share of its length."""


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
    rows["pair"] = rows.groupby(["buyer", rows.pop("item_id")]).ngroup()
    rows["buyer"] = rows["buyer"].astype("category")
    rows["is_shared"] = ~rows.index.isin(_unmatched(rows))
    before, after = rows[~rows["is_new"]], rows[rows["is_new"]]
    gone = before[~before["is_shared"]]
    lost = gone[~_has_aged_out(gone, before, after)]
    added = after[~after["is_shared"] & after["is_learned"]]

    # To lose what should never have been published is no loss.
    wrong = lost[lost["day"].isin([*implausible_days(after, lost)])].index
    before = before.drop(wrong)
    problems = [*_disagreements(before, after, lost.drop(wrong), added)]
    problems += [*implausible_days(before, added).values()][:1]
    problems += catalogue_changes(published, new)

    old_accounts, accounts = (set(side["buyer"].unique()) - {""} for side in (before, after))
    old_items, items = (set(on_sale(dataset).index) for dataset in (published, new))
    figures = {
        "new_purchases": len(added),
        "lost_purchases": len(lost),
        "aged_out": len(gone) - len(lost),
        "new_customers": len(accounts - old_accounts),
        "lost_customers": len(old_accounts - accounts),
        "new_on_sale": len(items - old_items),
        "off_sale": len(old_items - items),
    }
    return Comparison(figures, problems, bool(2 * before["is_shared"].sum() >= min(len(before), len(after))))


def _purchases(dataset: Dataset) -> pd.DataFrame:
    """A row per purchase, dated by its order as in a model. `buyer` is blank for guests, whose ids are made up."""
    rows = dataset.interactions
    given = rows.reindex(columns=["timestamp", "order_id", "guest", "split"])
    moment = given["timestamp"].mask(given["order_id"].notna() & (given["order_id"] != ""))
    order = rows.groupby(["user_id", given["order_id"], moment], dropna=False).ngroup()
    times = given["timestamp"].groupby(order).transform("min")
    return rows[["item_id"]].assign(
        user=pd.factorize(rows["user_id"])[0],
        buyer=rows["user_id"].mask(given["guest"].eq(True), ""),
        order=order,
        time=times,
        day=times // SECONDS_PER_DAY,
        is_learned=given["split"] != "test",
    )


def _unmatched(rows: pd.DataFrame) -> pd.Index:
    """Pairs off the two sides' purchases by buyer, item and day. A change of time zone may move one by a day."""
    rows = rows[["pair", "time", "is_new"]].fillna(0).astype({"time": int})
    for tick, days_apart in product([QUARTER_HOUR, 1], [0, 1, -1]):
        day = rows["time"] // SECONDS_PER_DAY + days_apart * rows["is_new"]
        key = (rows["pair"] * MORE_THAN_ANY_DAY + day) * tick + rows["time"] % tick
        # Of each key, the side that has more keeps as many as it has more.
        surplus = (2 * rows["is_new"] - 1).groupby(key, sort=False).transform("sum")
        rows = rows[surplus.where(rows["is_new"], -surplus) > 0]
        rows = rows[rows.groupby(key).cumcount() < surplus[rows.index].abs()]
    return rows.index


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
    buyers = lost["user"].nunique()
    if before["is_shared"].mean() < 0.5:
        yield (
            f"It lacks {(~before['is_shared']).sum():,} of the {len(before):,} purchases or their dates, and must hold "
            "the whole history. To add only new orders, use `rulerec update`."
        )
    elif share > MOST_CHANGED and buyers >= MANY_BUYERS:  # fewer may be large accounts that were erased
        yield f"It lacks {len(lost):,} of the {len(before):,} purchases ({share:.0%}), of {buyers:,} buyers."

    # In a quiet shop, one cancellation may take the last day with it.
    if lost.loc[lost["day"] > after["day"].max(), "user"].nunique() > 1:
        yield f"Its last day is {date_of(after['day'].max())}, and the published one is {date_of(last)}."
    emptied = lost[lost["day"].map(lost["day"].value_counts() / before["day"].value_counts()) > 0.5]
    if emptied["user"].nunique() >= MANY_BUYERS:
        days = emptied["day"]
        yield f"It lacks most purchases of {days.nunique():,} of the days from {date_of(days.min())} on."

    old = before[before["is_shared"]]
    new = pd.concat([after[after["is_shared"]], added[added["day"].between(first, last - LATE_DAYS)]])
    for noun, counted in ("purchases", len), ("orders", lambda rows: rows["order"].nunique()):
        count, new_count = counted(old), counted(new)
        if abs(new_count - count) > max(MOST_CHANGED * count, MANY_PURCHASES):
            yield f"The days that are published with {count:,} {noun} now have {new_count:,}."
