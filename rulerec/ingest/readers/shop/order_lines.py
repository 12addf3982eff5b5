"""The interactions table as typed lines: what was bought, returned, cancelled or looked at, by whom and when."""

import json
from collections.abc import Collection
from typing import get_args

import numpy as np
import pandas as pd

from rulerec.data.cells import among, coded, decoded, sorted_by
from rulerec.data.dataset import BROWSING_KINDS, no_browsing
from rulerec.ingest.readers.columns.headers import UNKNOWN, plain, says
from rulerec.ingest.readers.columns.meanings import (
    BOUGHT,
    CHARGE_LINES,
    NO,
    NO_VALUE,
    PAYMENT_FAILED,
    YES,
    meaning_of,
)
from rulerec.ingest.readers.shop.guests import is_anonymous, is_guest, with_guest_ids
from rulerec.ingest.readers.tables.ids import ROUNDED
from rulerec.ingest.readers.tables.numbers import parse_numbers
from rulerec.ingest.readers.tables.table import Table, counted
from rulerec.ingest.readers.tables.times import times_and_offsets
from rulerec.settings.data import DataSettings, Meaning
from rulerec.support.errors import InputError

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(["valid", "validation", "val", "dev"], "valid")
_OF_THE_ORDER = ("user_id", "email", "timestamp", "status", "payment_status")
_STATUSES = ["line_status", "status", "payment_status"]
_MEANINGS = pd.CategoricalDtype(get_args(Meaning))


def fill_orders(table: Table) -> None:
    """Copy an order's customer, date and status to all its lines. Some shops write them on the first line only."""
    if "order_id" not in table.rows:
        return
    orders = table.rows["order_id"]
    if orders.str.fullmatch(ROUNDED).any():
        table.note(f"did not use the column {table.headers['order_id']}, whose ids were rounded as numbers")
        del table.rows["order_id"]
        return
    orders = orders.mask(orders.str.lower().isin(NO_VALUE), "")
    table.rows["order_id"] = orders
    of_the_order = [*_OF_THE_ORDER]
    if "cancel" in table.headers.get("cancelled", "").lower():  # a return, unlike a cancellation, may be of one line
        of_the_order.append("cancelled")
    for column in table.rows.columns.intersection(of_the_order):
        cells = table.rows[column]
        if (cells == "").any():
            stated = table.rows.loc[(cells != "") & (orders != ""), ["order_id", column]].drop_duplicates()
            only = stated.drop_duplicates("order_id", keep=False).set_index("order_id")[column]
            table.rows[column] = cells.mask(cells == "", only.reindex(orders, fill_value="").array)


def drop_stock_corrections(table: Table) -> None:
    """A line with no customer and a price of zero, in an order of nothing else, records stock lost or found."""
    rows = table.rows
    if {"order_id", "price", "quantity"} <= set(rows):
        free = rows["price"].str.fullmatch(r"0([.,]0+)?") & (rows["user_id"] == "")
        sales = rows["order_id"][~free]
        table.drop(free & ~among(rows["order_id"], sales), "with no customer and no price, as stock corrections")


def drop_charge_lines(table: Table, settings: DataSettings) -> None:
    """Drop the lines that the shop marks as shipping or a fee, before their names can be taken for items' titles."""
    if "event" in table.rows:
        types = table.rows["event"]
        _drop_others(table, "event", types.str.fullmatch(CHARGE_LINES, case=False) & ~types.isin(settings.meanings))


def drop_repeated_variants(table: Table) -> None:
    """Magento writes a variant's sale twice: as a line of its configurable product, and as that line's child."""
    rows = table.rows
    types = [column for column in rows if says(column, "product type") and rows[column].eq("configurable").any()]
    parents = [column for column in rows if says(column, "parent (item|line) id")]
    if "order_id" not in rows or not (types or parents):
        return
    is_child = ~rows[parents[0]].str.lower().isin([*NO_VALUE, "0"]) if parents else rows[types[0]] != "configurable"
    repeats = is_child & (~is_child).groupby([rows["order_id"], rows["item_id"]]).transform("any")
    if types and parents and not repeats.any():  # the two lines have different ids, and the child's is the variant
        repeats = (rows[types[0]] == "configurable") & among(rows["order_id"], rows["order_id"][is_child])
    if repeats.any():
        table.drop(repeats, "repeating the line of a configurable product")
        table.rows = table.rows.drop(columns=[*types, *parents])


def typed_lines(
    table: Table, settings: DataSettings, known_users: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The order lines, and the rows of `Dataset.browsing`.

    The lines have the columns of `Dataset.interactions`, `payment_failed` and `units`, which is negative for a return
    and 0 for a cancelled line. Their `user_id` and `item_id` are `coded`.
    """
    table.rows = table.rows.drop(columns=[role for role in table.headers if _is_unused(table, role)])
    meanings = pd.DataFrame({role: _meanings(table, role, settings) for role in ("event", *_STATUSES)})
    for role, meaning in meanings.items():
        _drop_others(table, role, meaning.reindex(table.rows.index) == "other")

    lines = _who_what_and_when(table, settings)
    meanings = meanings.reindex(lines.index)
    is_browsing = meanings.isin(BROWSING_KINDS).any(axis="columns")
    browsing = lines[is_browsing].assign(kind=_kinds(meanings[is_browsing]))
    browsing = browsing.fillna(lines.filter(["timestamp", "position"]).min())
    if len(browsing):
        table.note(f"took {counted(len(browsing), 'row')} as browsing and no purchase ({tally(browsing['kind'])})")
        lines = lines[~is_browsing]
        table.rows = table.rows[~is_browsing]

    rows = table.rows
    lines["user_id"] = with_guest_ids(table, lines.get("timestamp"), known_users)
    if "order_id" in rows:
        lines["order_id"] = rows["order_id"]
    for column in ("quantity", "rating"):
        if column in rows:
            lines[column] = _numbers(table, column, settings)
    lines["units"] = _units(table, lines, meanings.reindex(rows.index) == "return", settings)
    lines["payment_failed"] = False
    for role in rows.columns.intersection(_STATUSES):
        lines["payment_failed"] |= rows[role].str.fullmatch(PAYMENT_FAILED)

    if {"order_id", "quantity"} <= set(lines):
        # Overlapping exports repeat whole rows, which must not double a quantity.
        table.drop(rows.duplicated(), "repeating another in every cell")
    table.drop(lines["user_id"].reindex(table.rows.index) == "", "with no user_id")
    lines = lines.reindex(table.rows.index)
    if len(browsing):
        anonymous = is_anonymous(browsing["user_id"], {*known_users, *lines["user_id"].unique()})
        if anonymous.any():
            table.note(f"left out the browsing of {counted(anonymous.sum(), 'row')} with no customer")
        browsing = browsing[~anonymous]
    return lines.assign(guest=is_guest(lines["user_id"])), sorted_browsing(browsing)


def sorted_browsing(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of `Dataset.browsing`, by user and time. Repeats stay."""
    if rows.empty:
        return no_browsing()
    clock = [column for column in ("timestamp", "position") if column in rows]
    split = ["split"] if "split" in rows else []
    rows = rows[["user_id", "item_id", "kind", *clock, *split]]
    return sorted_by(rows, ["user_id", *clock, "item_id", "kind", *split]).apply(decoded)


def _who_what_and_when(table: Table, settings: DataSettings) -> pd.DataFrame:
    """The columns that browsing shares with orders.

    They are read together, so that all dates help to settle the format.
    """
    rows = table.rows
    lines = rows[["user_id", "item_id"]]
    if "timestamp" in rows:
        lines[["timestamp", "utc_offset"]] = times_and_offsets(table, "timestamp", settings.day_first)
    if "position" in rows:
        lines["position"] = _numbers(table, "position", settings)
    if "split" in rows:
        lines["split"] = rows["split"].str.lower().map(_SPLITS)
        if lines["split"].isna().any():
            raise table.error(lines["split"].isna().idxmax(), "split", "is not a split. Write train, valid or test.")
    return lines


def _kinds(meanings: pd.DataFrame) -> pd.Series:
    """Each row's kind of browsing. The event column usually names it, but `data.meanings` may give one to a status."""
    kinds = meanings["event"]
    for role in _STATUSES:
        kinds = kinds.where(kinds.isin(BROWSING_KINDS), meanings[role])
    return decoded(kinds)


def _is_unused(table: Table, role: str) -> bool:
    return role in table.rows and role not in ("user_id", "item_id") and bool(table.rows[role].eq("").all())


def _meanings(table: Table, role: str, settings: DataSettings) -> pd.Series:
    """The `Meaning` of each row's cell in that column. A blank cell says nothing against a purchase."""
    if role not in table.rows:
        return pd.Series("purchase", index=table.rows.index, dtype=_MEANINGS)
    cells = table.rows[role]
    if says(table.headers.get(role, ""), BOUGHT):
        return cells.str.lower().isin(YES).map({True: "purchase", False: "other"}).astype(_MEANINGS)
    meanings = {value: meaning_of(value, role, settings.meanings) if value else "purchase" for value in cells.unique()}
    if role != "event" and _is_magento(table, meanings) and "closed" not in map(plain, settings.meanings):
        meanings |= {value: "return" for value in meanings if plain(value) == "closed"}
    if None in meanings.values():
        raise _unsorted(table, role, meanings)
    return coded(cells).map(meanings).astype(_MEANINGS)


def _is_magento(table: Table, statuses: Collection[str]) -> bool:
    """Magento calls a refunded order "closed", and a finished one "complete". Elsewhere "closed" is finished."""
    headers = [*table.headers.values(), *table.rows]
    if "complete" in map(plain, statuses) or any(says(header, "increment id|qty ordered") for header in headers):
        table.conventions["shop"] = "Magento"
    return table.conventions.get("shop") == "Magento"


def _unsorted(table: Table, role: str, meanings: dict[str, Meaning | None]) -> InputError:
    """Only the shop knows what its own words mean, so the setting leaves each one open."""
    unknown = [json.dumps(value, ensure_ascii=False) for value, meaning in sorted(meanings.items()) if not meaning][:30]
    setting = "\n".join(f'{value} = "{UNKNOWN}"' for value in unknown)
    return InputError(
        f"{table.source}, column {table.headers[role]}: it is not known whether these are purchases: "
        f'{", ".join(unknown)}. If the column says something else, set data.columns.interactions.{role} to "". '
        'Otherwise mark each value as "purchase", "return", "view", "cart", "wish" or "other" in the settings file:'
        f"\n\n[data.meanings]\n{setting}"
    )


def _drop_others(table: Table, role: str, other: pd.Series) -> None:
    if other.any():
        counts = tally(table.rows[role][other])
        table.drop(other, f"whose {role.replace('_', ' ')} is no purchase ({counts}); data.meanings can say otherwise")


def tally(values: pd.Series) -> str:
    """`2 cart, 7 view`."""
    return ", ".join(f"{count:,} {value}" for value, count in values.value_counts().sort_index().items())


def _units(table: Table, lines: pd.DataFrame, undone: pd.DataFrame, settings: DataSettings) -> pd.Series:
    """`undone` says which rows each of the event and status columns calls returned or cancelled."""
    rows = table.rows
    units = lines["quantity"].fillna(1.0) if "quantity" in lines else pd.Series(1.0, index=lines.index)
    returned = (units < 0) | undone["event"]
    if "price" in rows:
        returned |= rows["price"].str.match(r"[^\d]*[-−(][^\d]*[\d.,]*[1-9]")
    for column in rows.columns.intersection(["returned_quantity", "cancelled_quantity"]):
        units = (units.abs() - _numbers(table, column, settings).fillna(0).abs()).clip(lower=0)
    cancelled = undone[_STATUSES].any(axis="columns")
    if "cancelled" in rows:
        cancelled |= ~rows["cancelled"].str.lower().str.fullmatch("|".join([*NO, r"[0 :.,-]*", "null", "n/?a", "none"]))
    units = pd.Series(np.select([returned, cancelled], [-units.abs(), 0.0], units), index=lines.index)
    if count := (units == 0).sum():
        table.note(f"left out {counted(count, 'row')} cancelled, refunded or with a quantity of 0")
    return units


def _numbers(table: Table, column: str, settings: DataSettings) -> pd.Series:
    numbers = parse_numbers(table, column, settings.decimal, counts=column != "rating")
    words = table.rows[column][numbers.isna()].str.lower()
    unread = ~words.isin([*NO_VALUE, *YES, *NO])
    if unread.any():
        raise table.error(unread.idxmax(), column, "is not a number. Correct it or leave the cell empty.")
    return numbers.fillna(words.map(dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)).astype(float))
