"""A dataset's purchases and dislikes as a numbered sequence of orders for each customer, and its browsing."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.cells import run_starts, sorted_by
from rulerec.data.dataset import BROWSING_KINDS, Dataset
from rulerec.data.vocabulary import Vocabulary
from rulerec.support.errors import InputError

SECONDS_PER_DAY = 86_400
CARRIED = ("timestamp", "order_id", "position", "quantity", "split", "utc_offset", "returned")
"""Columns that stay with an event, where the data has them."""
STRAY_SHARE = 0.01
STRAY_DAYS = 365
"""Late dates are stray if at most `STRAY_SHARE` of the rows have them, and they follow a long gap.

The gap must be longer than `STRAY_DAYS`, and than the span of all the other rows.
"""


@dataclass(frozen=True)
class Timeline:
    """What the data tells of when things were bought."""

    baskets: bool = False
    """Whether it says which items were ordered together."""
    ordered: bool = False
    """Whether it says which order came first."""
    dated: bool = False

    @classmethod
    def of(cls, events: pd.DataFrame) -> Self:
        dated = "timestamp" in events
        ordered = dated or "position" in events
        return cls(baskets=ordered or "order_id" in events, ordered=ordered, dated=dated)


def customers_of(dataset: Dataset, known: pd.DataFrame | None = None) -> pd.DataFrame:
    """`user_id` and `guest` of everyone who bought or browsed. The `known` customers come first, in their order."""
    tables = (dataset.interactions, dataset.dislikes, dataset.browsing)
    customers = pd.concat([rows.filter(["user_id", "guest"])[run_starts(rows, ["user_id"])] for rows in tables])
    customers = customers.reindex(columns=["user_id", "guest"]).drop_duplicates("user_id").sort_values("user_id")
    customers = pd.concat([known, customers]).drop_duplicates("user_id", ignore_index=True)
    return customers.assign(guest=customers["guest"].eq(True)).astype({"user_id": str})


def events_of(dataset: Dataset, users: Vocabulary, items: Vocabulary, seed: int) -> pd.DataFrame:
    """`user`, `item`, `liked`, `rating` and `order`, with the `CARRIED` columns, sorted by user and order.

    An order is the rows of one order id, or else of one time or position. With none of those, each row is its own.
    `order` counts each user's orders from 0.
    """
    _refuse_stray_dates(dataset)
    numbered = (
        pd.DataFrame(
            {
                "user": users.find(rows["user_id"]),
                "item": items.find(rows["item_id"]),
                "liked": liked,
                "rating": pd.Series(rows.get("rating", np.nan), rows.index).astype(np.float32),
                **{column: rows.get(column, np.nan) for column in CARRIED if column in dataset.interactions},
            },
            copy=False,
        )
        for rows, liked in ((dataset.interactions, True), (dataset.dislikes, False))
        if liked or len(rows)
    )
    events = pd.concat(numbered, ignore_index=True).query("item >= 0")

    clock = [column for column in ("timestamp", "position") if column in events]
    if "order_id" in events:
        named = events["order_id"].fillna("") != ""
        for column in clock:  # an order happens at once, however long its lines took to enter
            starts = order_starts(events[column], events["user"], events["order_id"])
            events[column] = starts.where(named, events[column])
    order_keys = [*clock, *(["order_id"] if "order_id" in events else [])]
    # Break ties by a hash of the seed and the row, so that adding other rows never changes their sequence.
    events["shuffled_order"] = _shuffled(events, ["user", *(order_keys or ["item"])], seed)
    events["shuffled_line"] = _shuffled(events, ["user", "item"], seed)
    events = sorted_by(events, ["user", *clock, "shuffled_order", "shuffled_line"])
    begins = run_starts(events, ["shuffled_order"])
    events["order"] = (begins.groupby(events["user"]).cumsum() - 1).astype(np.int32)
    return events.drop(columns=["shuffled_order", "shuffled_line"])


def order_starts(times: pd.Series, users: pd.Series, order_ids: pd.Series) -> pd.Series:
    """For each row, the earliest of `times` among the rows with its user and its order id."""
    orders = pd.factorize(order_ids, use_na_sentinel=False)[0] * len(users) + pd.factorize(users)[0]
    return times.groupby(orders, sort=False).transform("min")


def browsing_of(dataset: Dataset, users: Vocabulary, items: Vocabulary) -> pd.DataFrame:
    """`Dataset.browsing` with the numbers `user` and `item` in place of the ids, sorted by user and time."""
    rows = dataset.browsing
    numbered = rows.drop(columns=["user_id", "item_id"]).astype({"kind": pd.CategoricalDtype(BROWSING_KINDS)})
    numbered.insert(0, "user", users.find(rows["user_id"]))
    numbered.insert(1, "item", items.find(rows["item_id"]))
    return numbered.sort_values("user", kind="stable", ignore_index=True)


def no_browsing_events() -> pd.DataFrame:
    """What `browsing_of` gives for a dataset with no browsing."""
    kinds = {"user": np.int32, "item": np.int32, "kind": pd.CategoricalDtype(BROWSING_KINDS)}
    return pd.DataFrame(columns=list(kinds)).astype(kinds)


def _refuse_stray_dates(dataset: Dataset) -> None:
    """Trends and ages count back from the last day, so one mistyped year would put every real order in the far past."""
    tables = (dataset.interactions, dataset.dislikes, dataset.browsing)
    dated = [table["timestamp"] for table in tables if "timestamp" in table and len(table)]
    if not dated:
        return
    times = pd.concat(dated)
    # A whole night's orders may have the wrong year, so dates in the future are stray however many they are.
    usual_end = np.fmin(times.quantile(1 - STRAY_SHARE, "higher"), times[times.between(1, time.time())].max())
    stray = times > usual_end + max(usual_end - times.min(), STRAY_DAYS * SECONDS_PER_DAY)
    if stray.any():
        first = pd.Timestamp(int(times[stray].min()), unit="s")
        raise InputError(
            f"{stray.sum():,} of {len(times):,} interactions are dated {first.date()} or later, long after the others. "
            "Lists are made as of the last day, so correct those dates or remove the rows."
        )


def _shuffled(events: pd.DataFrame, columns: list[str], seed: int) -> pd.Series:
    """In blocks, since pandas makes a Python object of each text that it hashes."""
    blocks = (events[columns][start : start + 2**20] for start in range(0, max(len(events), 1), 2**20))
    return pd.concat(pd.util.hash_pandas_object(block.assign(seed=seed), index=False) for block in blocks)
