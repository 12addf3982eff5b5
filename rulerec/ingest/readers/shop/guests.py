"""Gives each guest an id of their own, the same on every read."""

import hashlib

import pandas as pd

from rulerec.data.cells import coded, decoded, or_else
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.ingest.readers.tables.table import Table

_MADE_UP = "guest:[0-9a-f]{16}"
_NO_ACCOUNT = "|(?i:(guest|anonymous|walk.?in|cash)( customer| user| checkout| sale)?|not logged in)"
_MAYBE_NO_ACCOUNT = r"0|-1|NULL|null|\\N|None|nan|NaN|NA|N/A|\(not set\)"
"""Ids that often mean "no account", but that one real customer could also have."""


def is_guest(user_ids: pd.Series) -> pd.Series:
    return user_ids.str.fullmatch(_MADE_UP)


def is_anonymous(user_ids: pd.Series, customers: set[str]) -> pd.Series:
    """A mask of the ids that stand for "not logged in". An id among the known `customers` never does."""
    return user_ids.isin(_marks(user_ids, f"{_NO_ACCOUNT}|{_MAYBE_NO_ACCOUNT}") - customers)


def with_guest_ids(table: Table, times: pd.Series | None, known_users: set[str]) -> pd.Series:
    """The `coded` user ids, with guests told apart by e-mail address, else by order, else left empty."""
    users = table["user_id"]
    emails, orders = table["email"].str.lower(), table["order_id"]
    marks = set()
    if table.headers.keys() & {"order_id", "email", "status"}:  # in a benchmark all are ordinary ids
        doubtful = _marks(users, _MAYBE_NO_ACCOUNT)
        marks = _marks(users, _NO_ACCOUNT) | {
            id for id in doubtful if known_users or _is_many(id, users, emails, orders)
        }
    has_no_account = users.isin({""} | marks - known_users)
    if not has_no_account.any():
        return users

    keys = or_else(emails, orders)[has_no_account]
    if times is not None:
        # With no order id, lines with the same time of day are one order. A bare date is too coarse to join them.
        moments = times[has_no_account].dropna()
        items = decoded(table["item_id"][moments.index]).where(moments % SECONDS_PER_DAY == 0, "")
        keys = or_else(keys, moments.astype("str") + items)
    made_up = {key: f"guest:{hashlib.sha256(key.encode()).hexdigest()[:16]}" for key in keys.unique() if key}
    accounts = decoded(users[~has_no_account & (emails != "")]).groupby(emails).min()
    ids = emails[has_no_account].map(accounts).astype("str").fillna(keys.map(made_up).astype("str")).fillna("")
    table.tell(is_guest(ids), "took ROWS as guests' orders, which count for baskets and trends but get no lists")
    return coded(decoded(users).mask(has_no_account, ids))


def _marks(user_ids: pd.Series, pattern: str) -> set[str]:
    return set(user_ids[user_ids.str.fullmatch(f"(?:{pattern})")].unique())


def _is_many(user: str, users: pd.Series, emails: pd.Series, orders: pd.Series) -> bool:
    """Whether an id has several e-mail addresses or none, or else more orders than one customer is likely to place."""
    if emails.ne("").any():
        own = set(emails[users == user])
        return len(own) > 1 or "" in own
    counts = orders.groupby(decoded(users)).nunique()
    others = counts.drop([user, ""], errors="ignore")
    if user not in ("0", "-1") and others.index.str.isdecimal().all():  # a word among numbers
        return True
    is_apart = user in ("0", "-1") and "1" not in others  # the ids are not counted from zero
    return counts[user] >= (2 if is_apart else max(5, 3 * others.max()))
