"""Joins new order lines and browsing to those of a known dataset, so that exports may overlap."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.cells import among, decoded, lacking
from rulerec.data.dataset import PAIR, Dataset
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.ingest.readers.shop.feedback import CLOCKS, UNNUMBERED, Feedback, order_columns, settle, with_whole_orders
from rulerec.ingest.readers.shop.order_lines import sorted_browsing
from rulerec.ingest.readers.tables.table import Table

SHARED_ORDER_IDS = 0.01
"""If more of the order ids have several customers, the shop numbers each customer's orders separately."""
_ORDER = ["user_id", "order_id"]
_CANCELS_LINES = {"line_status", "returned_quantity", "cancelled_quantity"}


def with_lines(known: Dataset, lines: pd.DataFrame, table: Table, min_rating: float | None) -> Feedback:
    """The known purchases and the new `lines`, settled together. Notes go to `table`, from which the lines were read.

    An order that is sent again replaces the earlier one, except that what was cancelled stays cancelled. A return, and
    a line with no order id, replaces only an earlier copy of the same line.
    """
    if lines.empty:
        return Feedback(known.interactions, known.dislikes, known.returns, [])
    stored = _stored_lines(known)
    lines = lines.apply(decoded)
    new = _placed_like(stored, _learnable(lines, stored), table)
    again = pd.Series(False, index=stored.index)
    if "order_id" in stored:
        stored = _with_corrected_customers(stored, new)
        cancelled = _is_cancelled(new, stored)
        table.tell(cancelled, "left out ROWS that an earlier export cancelled")
        new = new[~cancelled]
        if "order_id" in lines:
            again = (stored["units"] > 0) & _matches(stored, _whole_orders(new, table), _ORDER)

    key = [*PAIR, *order_columns(stored), "return_time"]
    stored = _with_return_times(stored)
    new = _with_return_times(new)
    again |= _matches(stored, new, key)
    if "split" in stored:
        new["split"] = new.get("split", _looked_up(new, stored, key, "split")).fillna("train")
    table.tell(again, "replaced ROWS that the dataset had already")
    lines = pd.concat([stored[~again], new], ignore_index=True)
    return settle(lines.fillna({"utc_offset": 0.0}), min_rating)


def with_browsing(known: Dataset, new: pd.DataFrame) -> pd.DataFrame:
    """The known browsing and the new. Identical rows count as often as in whichever of the two has more of them."""
    if new.empty:
        return known.browsing
    new = _learnable(new, known.interactions)
    usual = known.interactions.filter(CLOCKS).max().to_dict()
    if "split" in known.interactions:
        usual["split"] = "train"
    new = new.filter([*PAIR, "kind"]).assign(**{column: new.get(column, value) for column, value in usual.items()})
    numbered = (rows.assign(repeat=rows.groupby(list(rows)).cumcount()) for rows in (known.browsing, new))
    return sorted_browsing(pd.concat(numbered).drop_duplicates())


def with_later_events(known: Dataset, other: Dataset, since: float, min_rating: float | None) -> Dataset:
    """`known` with the orders, returns and browsing that `other` has after the time `since`, and with their items."""
    lines = _stored_lines(other)
    lines = lines[lines["timestamp"] > since]
    browsing = other.browsing[other.browsing["timestamp"] > since] if len(other.browsing) else other.browsing
    feedback = with_lines(known, lines, Table("", lines), min_rating)
    new_ids = lacking(pd.concat([lines["item_id"], browsing["item_id"]]), known.items["item_id"])
    items, attributes = (rows[among(rows["item_id"], new_ids)] for rows in (other.items, other.item_attributes))
    return replace(
        known,
        **vars(feedback),
        browsing=with_browsing(known, browsing),
        items=pd.concat([known.items, items], ignore_index=True),
        item_attributes=pd.concat([known.item_attributes, attributes], ignore_index=True),
    )


def _learnable(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Test rows stay out of a dataset that could not mark them."""
    return new.query("split != 'test'").drop(columns="split") if "split" in new and "split" not in stored else new


def _stored_lines(known: Dataset) -> pd.DataFrame:
    """`known` as order lines again: its purchases, dislikes, returns and cancellations."""
    returns = known.returns.assign(disliked=False, units=known.returns.get("units", 0.0))
    bought = known.interactions.merge(returns.loc[returns["units"] != 0, PAIR].drop_duplicates(), how="left_anti")
    lines = pd.concat([bought.assign(disliked=False), known.dislikes.assign(disliked=True)])
    lines = pd.concat([lines.assign(units=lines.get("quantity", 1.0)), returns], ignore_index=True)
    return lines.assign(guest=lines["guest"].eq(True) if "guest" in lines else False, payment_failed=False)


def _placed_like(stored: pd.DataFrame, lines: pd.DataFrame, table: Table) -> pd.DataFrame:
    """New lines with just the columns that place the stored ones in time. A line with no time is the latest."""
    lines = lines.reset_index(drop=True)
    if "timestamp" in stored:
        given = pd.Series(lines.get("timestamp"), lines.index, float)
        if "order_id" in stored and "order_id" in lines:  # a correction need not repeat its order's time
            earlier = _looked_up(lines, stored.query("units >= 0"), _ORDER, "timestamp")
            given = given.fillna(earlier.where(lines["units"] >= 0))
        table.tell(given.isna(), "gave the dataset's last time to ROWS without one")
        lines["timestamp"] = given.fillna(stored["timestamp"].max())
    if "position" in stored and "position" not in lines:
        last = stored[stored["position"] == stored.groupby("user_id")["position"].transform("max")]
        following = _looked_up(lines, last, ["user_id"], "position").fillna(0) + 1
        lines["position"] = _looked_up(lines, last, PAIR, "position").fillna(following)
    if "order_id" in stored and "order_id" not in lines:
        lines["order_id"] = _looked_up(lines, stored, list(stored.filter(PAIR + CLOCKS)), "order_id").fillna("")
    unplaced = [column for column in (*CLOCKS, "order_id") if column not in stored]
    if "timestamp" in unplaced:
        unplaced.append("utc_offset")
    lines = lines.drop(columns=unplaced, errors="ignore")
    return with_whole_orders(lines.assign(disliked=lines.get("disliked", False)), [])


def _with_corrected_customers(stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Move each stored order that comes again under another customer, with its returns, to that customer."""
    orders = stored[_is_numbered(stored) & (stored["units"] >= 0)].drop_duplicates(_ORDER)
    if orders["order_id"].duplicated().mean() > SHARED_ORDER_IDS:
        return stored
    resent = new.query("units >= 0").drop_duplicates(_ORDER).drop_duplicates("order_id", keep=False)
    both = resent.merge(orders.drop_duplicates("order_id", keep=False), on="order_id", suffixes=("", "_before"))
    if "timestamp" in stored:  # a till that starts counting again gives an old number to another day's order
        undated = both["timestamp"] == stored["timestamp"].max()
        both = both[undated | ((both["timestamp"] - both["timestamp_before"]).abs() <= SECONDS_PER_DAY)]
    owners = both[both["user_id"] != both["user_id_before"]].set_index("order_id")[["user_id", "guest"]]
    stored.update(stored[["order_id"]].join(owners, on="order_id", how="inner"))
    return stored


def _whole_orders(new: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The new lines that replace their whole stored order. A line that is cancelled by itself does not."""
    roles = set(table.headers)
    cancels_orders = roles & {"status", "payment_status", "cancelled"} and not roles & _CANCELS_LINES
    return new[_is_numbered(new) & ((new["units"] >= 0) if cancels_orders else (new["units"] > 0))]


def _is_cancelled(new: pd.DataFrame, stored: pd.DataFrame) -> pd.Series:
    """A mask of the new sales whose line, or whose whole order, is stored as cancelled."""
    cancelled = stored[(stored["units"] == 0) & _is_numbered(stored)]
    whole_orders = cancelled[~_matches(cancelled, stored.query("units > 0"), _ORDER)]
    return (new["units"] > 0) & (_matches(new, cancelled, [*_ORDER, "item_id"]) | _matches(new, whole_orders, _ORDER))


def _is_numbered(lines: pd.DataFrame) -> pd.Series:
    return ~lines["order_id"].str.startswith(UNNUMBERED)


def _matches(rows: pd.DataFrame, others: pd.DataFrame, key: list[str]) -> pd.Series:
    """A mask of the `rows` that agree with one of the `others` in every column of `key`."""
    return _looked_up(rows, others, key, "units").notna()


def _looked_up(rows: pd.DataFrame, others: pd.DataFrame, key: list[str], column: str) -> pd.Series:
    """For each row, that column of the first of the `others` that has the same `key`."""
    return rows[key].merge(others[[*key, column]].drop_duplicates(key), how="left")[column].set_axis(rows.index)


def _with_return_times(lines: pd.DataFrame) -> pd.DataFrame:
    """One order may have a purchase of an item and several returns of it, each at its own time."""
    return lines.assign(return_time=np.where(lines["units"] < 0, lines.get("timestamp", 0.0), -np.inf))
