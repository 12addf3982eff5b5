"""Gives each guest an id of their own, the same on every read."""

import hashlib
from collections.abc import Collection

import pandas as pd

from rulerec.data.cells import coded, decoded
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.ingest.readers.tables.table import Table, counted

_MADE_UP = "guest:[0-9a-f]{16}"
_NO_ACCOUNT = "(guest|anonymous|walk.?in|cash)( customer| user| checkout| sale)?|not logged in"
_MAYBE_NO_ACCOUNT = ("0", "-1", "NULL", "null", "\\N", "None", "nan", "NaN", "NA", "N/A", "(not set)")
"""Ids that often mean "no account", but that one real customer could also have."""


def is_guest(user_ids: pd.Series) -> pd.Series:
    return user_ids.str.fullmatch(_MADE_UP)


def is_anonymous(user_ids: pd.Series, customers: Collection[str]) -> pd.Series:
    """A mask of the ids that stand for "not logged in". An id among the known `customers` never does."""
    distinct = user_ids.drop_duplicates()
    marks = distinct[distinct.str.fullmatch(_NO_ACCOUNT, case=False) | distinct.isin(["", *_MAYBE_NO_ACCOUNT])]
    return user_ids.isin([mark for mark in marks if mark not in customers])


def with_guest_ids(table: Table, times: pd.Series | None, known_users: Collection[str] = ()) -> pd.Series:
    """The `coded` user ids, with guests told apart by e-mail address, else by order, else left empty."""
    rows = table.rows.filter(["user_id", "item_id", "email", "order_id"])
    blank = pd.Series("", rows.index, dtype="str")
    rows = rows.assign(email=rows.get("email", blank).str.lower(), order_id=rows.get("order_id", blank))
    has_no_account = rows["user_id"].isin(["", *_guest_marks(table, rows, known_users)])
    if not has_no_account.any():
        return rows["user_id"]
    guests = rows[has_no_account].apply(decoded)

    keys = guests["email"].mask(guests["email"] == "", guests["order_id"])
    if times is not None:
        # With no order id, lines with the same time of day are one order. A bare date is too coarse to join them.
        moments = times[guests.index].dropna()
        by_time = moments.astype("str") + guests["item_id"].where(times % SECONDS_PER_DAY == 0, "")[moments.index]
        keys = keys.mask(keys == "", by_time).fillna("")
    made_up = {key: f"guest:{hashlib.sha256(key.encode()).hexdigest()[:16]}" for key in keys.unique() if key}
    holders = rows.loc[~has_no_account & (rows["email"] != ""), ["email", "user_id"]].drop_duplicates()
    accounts = decoded(holders["user_id"]).groupby(holders["email"]).min()
    ids = guests["email"].map(accounts).astype("str").fillna(keys.map(made_up).astype("str")).fillna("")
    if count := is_guest(ids).sum():
        table.note(
            f"took {counted(count, 'row')} as guests' orders, which count for baskets and trends but get no lists"
        )
    return coded(decoded(rows["user_id"]).mask(has_no_account, ids))


def _guest_marks(table: Table, rows: pd.DataFrame, known_users: Collection[str]) -> list[str]:
    """The ids that a shop writes for "no account". In a benchmark, which has no orders, they are ordinary ids."""
    if not {"order_id", "email", "status"} & set(table.headers):
        return []
    users = rows["user_id"]
    marks = [*users[users.str.fullmatch(_NO_ACCOUNT, case=False)].unique()]
    for mark in users[users.isin(_MAYBE_NO_ACCOUNT)].unique():
        if len(known_users) or _is_many_people(rows, mark):
            marks.append(mark)
    return [mark for mark in marks if mark not in known_users]


def _is_many_people(rows: pd.DataFrame, user: str) -> bool:
    """Whether an id has several e-mail addresses or none, or else more orders than one customer is likely to place."""
    own = rows[rows["user_id"] == user]
    if rows["email"].ne("").any():
        return bool(own["email"].nunique() > 1 or own["email"].eq("").all())
    orders = rows.groupby("user_id")["order_id"].nunique().drop("", errors="ignore")
    if user not in ("0", "-1") and orders.index.drop(user).astype("str").str.isdecimal().all():
        return True  # a word among numbers
    if user in ("0", "-1") and "1" not in orders.index:  # the ids are not counted from zero
        return bool(orders[user] >= 2)
    return bool(orders[user] >= max(5, 3 * orders.drop(user).max()))
