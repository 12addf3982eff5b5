"""Compares a new export with the data behind the published model, so that a broken one is not published."""

from dataclasses import dataclass

import pandas as pd

from rulerec.data.cells import among
from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY, customers_of, events_of
from rulerec.data.vocabulary import Vocabulary

MOST_LOST_PURCHASES = 0.05
"""An export may lack this share of the published purchases. A night's cancellations and erasures take less."""
MANY_CUSTOMERS = 10
"""A loss that touches fewer may be a few large accounts that were erased."""
WINDOW_SLACK = 0.1
"""A rolling window may be cut back now and then, so its start may run ahead of its end by this share of its length."""
LONG_SILENCE = 30
"""A few orders after a silence of this many days, twice as long as any before, probably have a wrong date."""
MOST_LOST_ITEMS = 0.3
MANY_ITEMS = 5


@dataclass(frozen=True)
class Changes:
    figures: dict[str, int]
    """`new_purchases`, `lost_purchases`, `aged_out`, `new_customers`, `lost_customers`, `new_on_sale` and
    `off_sale`. `aged_out` counts the oldest purchases that a rolling window dropped, which are not lost."""
    problems: list[str]
    """Why the export should not be published, a sentence each."""
    same_shop: bool
    """Whether at least half of the purchases on one side are on the other too."""


def changes_between(published: Dataset, new: Dataset) -> Changes:
    before = _purchases(published)
    after = _purchases(new)
    key = ["buyer", "item_id", *(["day"] if "day" in before and "day" in after else [])]
    gone = _only_in(before, after, key)
    added = _only_in(after[after["learned"]], before, key)
    lost = gone[~_has_aged_out(gone, before, after)] if "day" in key else gone

    problems = []
    share = len(lost) / max(len(before), 1)
    customers = lost["user_id"].nunique()
    if len(gone) > len(before) / 2:
        problems.append(
            f"It lacks {len(gone):,} of the {len(before):,} purchases, and must hold the whole history. "
            "To add only new orders, use `rulerec update`."
        )
    elif share > MOST_LOST_PURCHASES and customers >= MANY_CUSTOMERS:
        problems.append(
            f"It lacks {len(lost):,} of the {len(before):,} purchases ({share:.0%}), of {customers:,} buyers."
        )
    if "day" in key:
        problems += _missing_days(lost, before, after) + _early_orders(before, after)
    elif "day" in before:
        problems.append("Its purchases have no dates, and the published ones have.")
    problems += _catalogue_losses(published, new)

    figures = {
        "new_purchases": len(added),
        "lost_purchases": len(lost),
        "aged_out": len(gone) - len(lost),
        "new_customers": _count_missing(_accounts(after), _accounts(before)),
        "lost_customers": _count_missing(_accounts(before), _accounts(after)),
        "new_on_sale": _count_missing(_on_sale(new), _on_sale(published)),
        "off_sale": _count_missing(_on_sale(published), _on_sale(new)),
    }
    return Changes(figures, problems, len(before) - len(gone) >= min(len(before), len(after)) / 2)


def _purchases(dataset: Dataset) -> pd.DataFrame:
    """A row per purchase, dated by its order as in a model. `buyer` is blank for guests, whose ids are made up."""
    customers = customers_of(dataset)
    items = dataset.items["item_id"]
    events = events_of(dataset, Vocabulary(customers["user_id"], "user"), Vocabulary(items, "item"), seed=0)
    events = events[events["liked"]].reset_index(drop=True)
    rows = customers.take(events["user"]).reset_index(drop=True)
    rows["buyer"] = rows["user_id"].mask(rows["guest"], "")
    rows["item_id"] = items.array.take(events["item"].to_numpy())
    rows["learned"] = events["split"] != "test" if "split" in events else True
    if "timestamp" in events:
        rows["day"] = events["timestamp"] // SECONDS_PER_DAY
    return rows


def _only_in(rows: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    return rows.merge(others[key].drop_duplicates(), how="left_anti")


def _has_aged_out(gone: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    """Which purchases a rolling window has dropped: its start moves on only about as far as its end does."""
    first, last = before["day"].min(), before["day"].max()
    latest_start = first + max(after["day"].max() - last, 0) + WINDOW_SLACK * (last - first)
    start = min(after["day"].min(), latest_start)
    return (gone["day"] <= start) & (start > first)


def _missing_days(lost: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    problems = []
    last, new_last = before["day"].max(), after["day"].max()
    # In a quiet shop, one cancellation may take the last day with it.
    if before.loc[before["day"] > new_last, "user_id"].nunique() > 1:
        problems.append(f"Its last day is {_date(new_last)}, and the published one is {_date(last)}.")
    share_by_day = lost["day"].value_counts() / before["day"].value_counts()
    emptied = lost[lost["day"].map(share_by_day) > 0.5]
    if emptied["user_id"].nunique() >= MANY_CUSTOMERS:
        days = emptied["day"]
        problems.append(
            f"It lacks most purchases of {days.nunique():,} of the days from {_date(days.min())} "
            f"to {_date(days.max())}: {len(emptied):,} in all."
        )
    return problems


def _early_orders(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """Lists are made as of the last day, so one order with a wrong month would make every real one look old."""
    silences = _silences(after)
    longest_usual = max(LONG_SILENCE, 2 * _silences(before).max())
    first = silences[(silences > longest_usual) & (silences.index > before["day"].max())].index.min()
    buyers = after.loc[after["day"] >= first, "user_id"].nunique()
    if 0 < buyers < MANY_CUSTOMERS:
        return [f"It has no order for {silences[first]:,.0f} days, and then a few from {_date(first)} on."]
    return []


def _silences(purchases: pd.DataFrame) -> pd.Series:
    """For each day with purchases, how many days have passed since the one before."""
    days = purchases["day"].dropna().drop_duplicates().sort_values()
    return days.diff().fillna(0).set_axis(days)


def _catalogue_losses(published: Dataset, new: Dataset) -> list[str]:
    problems = []
    losses = (
        (_on_sale, "are sold out, withdrawn or gone"),
        (_listed, "are in no products file"),
        (_titled, "have lost their titles"),
        (_described, "have lost their attributes"),
    )
    for ids_of, loss in losses:
        before = ids_of(published)
        before = before[among(before, _on_sale(published))]
        lost = _count_missing(before, ids_of(new))
        if lost > MOST_LOST_ITEMS * len(before) and lost >= min(MANY_ITEMS, len(before)):
            problems.append(f"{lost:,} of {len(before):,} items that were on sale {loss}.")
    for table, rows in (("associations", "associations"), ("triples", "triples"), ("browsing", "browsing events")):
        count, new_count = len(getattr(published, table)), len(getattr(new, table))
        if new_count < count / 2:
            problems.append(f"It has {new_count:,} {rows}, where there were {count:,}.")
    return problems


def _on_sale(dataset: Dataset) -> pd.Series:
    return dataset.items.loc[dataset.items["available"], "item_id"]


def _listed(dataset: Dataset) -> pd.Series:
    return dataset.items.loc[dataset.items["listing_status"].isin(["active", "withdrawn"]), "item_id"]


def _titled(dataset: Dataset) -> pd.Series:
    return dataset.items.loc[dataset.items["title"] != "", "item_id"]


def _described(dataset: Dataset) -> pd.Series:
    return dataset.item_attributes["item_id"].drop_duplicates()


def _accounts(purchases: pd.DataFrame) -> pd.Series:
    return purchases.loc[~purchases["guest"], "user_id"].drop_duplicates()


def _count_missing(ids: pd.Series, others: pd.Series) -> int:
    return int((~among(ids, others)).sum())


def _date(day: float) -> str:
    return str(pd.Timestamp(day * SECONDS_PER_DAY, unit="s").date())
