"""The interactions table as typed lines: what was bought, returned, cancelled or looked at, by whom and when."""

import re
from functools import reduce
from itertools import filterfalse
from typing import get_args

import pandas as pd

from rulerec.data.cells import among, coded, decoded, sorted_by
from rulerec.data.dataset import BROWSING_KINDS, PAIR, no_rows
from rulerec.ingest.readers.advice import UNKNOWN, Advice
from rulerec.ingest.readers.columns.meanings import CHARGE_LINES, NO, NO_VALUE, PAYMENT_FAILED, YES, are, meaning_of
from rulerec.ingest.readers.headers import saying, says
from rulerec.ingest.readers.shop.feedback import CLOCKS
from rulerec.ingest.readers.shop.guests import is_anonymous, is_guest, with_guest_ids
from rulerec.ingest.readers.tables.ids import ROUNDED
from rulerec.ingest.readers.tables.numbers import parse_numbers
from rulerec.ingest.readers.tables.table import Table
from rulerec.ingest.readers.tables.times import times_and_offsets
from rulerec.ingest.readers.vocabulary import VOCABULARY
from rulerec.settings.data import DataSettings, Meaning

_SPLITS = "train(ing)?|test(ing)?|val(id(ation)?)?|dev"
_OF_THE_ORDER = ["user_id", "email", "timestamp", "status", "payment_status"]
_STATUSES = ["line_status", "status", "payment_status"]
_MEANINGS = pd.CategoricalDtype(get_args(Meaning))


def fill_orders(table: Table) -> None:
    """Copy an order's customer, date and status to all its lines. Some shops write them on the first line only."""
    if table["order_id"].str.fullmatch(ROUNDED).any():
        table.note(f"did not use the column {table.header('order_id')}, whose ids were rounded as numbers")
        table.remove("order_id")
    if "order_id" not in table:
        return
    rows = table.rows
    orders = rows["order_id"] = rows["order_id"].mask(are(rows["order_id"], NO_VALUE), "")
    # A return, unlike a cancellation, may be of one line.
    is_cancellation = "cancel" in table.headers.get("cancelled", "").lower()
    shared = [*_OF_THE_ORDER, "cancelled"] if is_cancellation else _OF_THE_ORDER
    for column, cells in rows.filter(shared).items():
        if cells.eq("").any():
            written = rows.loc[(cells != "") & (orders != ""), ["order_id", column]].drop_duplicates()
            only = written.drop_duplicates("order_id", keep=False).set_index("order_id")[column]
            table.fill(column, only.reindex(orders).array)


def drop_stock_corrections(table: Table) -> None:
    """A line with no customer and a price of zero, in an order of nothing else, records stock lost or found."""
    if {"order_id", "price", "quantity"}.issubset(table):
        free = table["price"].str.fullmatch(r"0([.,]0+)?") & (table["user_id"] == "")
        sales = table["order_id"][~free]
        table.drop(free & ~among(table["order_id"], sales), "with no customer and no price, as stock corrections")


def drop_charge_lines(table: Table, settings: DataSettings) -> None:
    """Drop the lines that the shop marks as shipping or a fee, before their names can be taken for items' titles."""
    types = table["event"]
    _drop_others(table, "event", are(types, CHARGE_LINES) & ~types.isin(settings.meanings))


def drop_repeated_variants(table: Table) -> None:
    """Magento writes a variant's sale twice: as a line of its configurable product, and as that line's child."""
    rows = table.rows
    types = [column for column in saying(rows, "product type") if rows[column].eq("configurable").any()]
    parents = saying(rows, "parent (item|line) id")
    if "order_id" not in rows or not types + parents:
        return
    is_child = ~are(rows[parents[0]], f"{NO_VALUE}|0") if parents else rows[types[0]] != "configurable"
    repeats = is_child & (~is_child).groupby([rows["order_id"], rows["item_id"]]).transform("any")
    if types and parents and not repeats.any():  # the two lines have different ids, and the child's is the variant
        repeats = (rows[types[0]] == "configurable") & among(rows["order_id"], rows["order_id"][is_child])
    if repeats.any():
        table.drop(repeats, "repeating the line of a configurable product")
        table.remove(*types, *parents)


def typed_lines(table: Table, settings: DataSettings, known_users: set[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The order lines, and the rows of `Dataset.browsing`.

    The lines have the columns of `Dataset.interactions`, `payment_failed` and `units`, which is negative for a return
    and 0 for a cancelled line. Their `user_id` and `item_id` are `coded`.
    """
    table.remove(*filterfalse(table.has, table.headers.keys() - PAIR))
    roles = ["event", *table.rows.filter(_STATUSES)]
    meanings = pd.DataFrame({role: _meanings(table, role, settings) for role in roles})
    for role, meaning in meanings.items():
        _drop_others(table, role, meaning[table.rows.index] == "other")

    lines = _who_what_and_when(table, settings)
    meanings = meanings.reindex(lines.index)
    # The event column usually names a kind of browsing, but `data.meanings` may give one to a status.
    kinds = reduce(pd.Series.fillna, (meaning.where(meaning.isin(BROWSING_KINDS)) for _, meaning in meanings.items()))
    browsing = lines.assign(kind=kinds)[kinds.notna()].fillna(lines.filter(CLOCKS).min())
    table.tell(kinds.notna(), f"took ROWS as browsing and no purchase ({tally(decoded(browsing['kind']))})")
    rows = table.rows = table.rows[kinds.isna()]

    lines = lines[kinds.isna()].join(rows.filter(["order_id"]))
    lines["user_id"] = with_guest_ids(table, lines.get("timestamp"), known_users)
    for column in rows.filter(["quantity", "rating"]):
        lines[column] = _numbers(table, column, settings)
    lines["units"] = _units(table, lines, meanings[kinds.isna()] == "return", settings)
    lines["payment_failed"] = rows.filter(_STATUSES).apply(are, args=(PAYMENT_FAILED,)).any(axis="columns")
    if {"order_id", "quantity"}.issubset(table):
        # Overlapping exports repeat whole rows, which must not double a quantity.
        table.drop(rows.duplicated(), "repeating another in every cell")
    table.drop(lines["user_id"][table.rows.index] == "", "with no user_id")
    lines = lines.reindex(table.rows.index)
    anonymous = is_anonymous(browsing["user_id"], {*known_users, *lines["user_id"].unique()})
    table.tell(anonymous, "left out the browsing of ROWS with no customer")
    return lines.assign(guest=is_guest(lines["user_id"])), sorted_browsing(browsing[~anonymous])


def sorted_browsing(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of `Dataset.browsing`, by user and time. Repeats stay."""
    if rows.empty:
        return no_rows(*PAIR, "kind")
    rows = rows.filter([*PAIR, "kind", *CLOCKS, "split"]).assign(kind=decoded(rows["kind"]))
    return sorted_by(rows, list(rows.filter(["user_id", *CLOCKS, "item_id", "kind", "split"]))).apply(decoded)


def _who_what_and_when(table: Table, settings: DataSettings) -> pd.DataFrame:
    """The columns that browsing shares with orders. They are read together, so that all dates settle the format."""
    lines = table.rows[PAIR]
    if "timestamp" in table:
        lines[["timestamp", "utc_offset"]] = times_and_offsets(table, "timestamp", settings.day_first)
    if "position" in table:
        lines["position"] = _numbers(table, "position", settings)
    if "split" in table:
        table.refuse(~are(table["split"], _SPLITS), "split", "is not a split. Write train, valid or test.")
        lines["split"] = table["split"].str.lower().str[:2].map({"tr": "train", "te": "test"}).fillna("valid")
    return lines


def _meanings(table: Table, role: str, settings: DataSettings) -> pd.Series:
    """The `Meaning` of each row's cell in that column. A blank cell says nothing against a purchase."""
    cells = coded(table[role])
    given: dict[str, Meaning] = {"": "purchase", **_own_meanings(table, role, cells), **settings.meanings}
    meanings = {value: meaning_of(value, role, given) for value in cells.cat.categories}
    if unknown := [value for value in meanings if not meanings[value]][:30]:
        raise Advice(
            f"{table.source}, column {table.header(role)}: only you can know whether these are purchases: {unknown}. "
            f'If the column says something else, set data.columns.interactions.{role} to "". '
            'Otherwise mark each value as "purchase", "return", "view", "cart", "wish" or "other"',
            {"meanings": dict.fromkeys(unknown, UNKNOWN)},
        )
    return cells.map(meanings).astype(_MEANINGS)


def _own_meanings(table: Table, role: str, cells: pd.Series) -> dict[str, Meaning]:
    """Yes and no, under a header such as `purchased`. And Magento's "closed", which is refunded and not finished."""
    if says(table.header(role), VOCABULARY["terms"]["BOUGHT"]):
        return {value: "purchase" if re.fullmatch(YES, value.lower()) else "other" for value in cells.cat.categories}
    headers = [*table.headers.values(), *table]
    if saying(headers, "increment id|qty ordered") or (role != "event" and are(cells, "complete").any()):
        table.conventions["shop"] = "Magento"
    return {"closed": "return"} if role != "event" and table.conventions.get("shop") else {}


def _drop_others(table: Table, role: str, other: pd.Series) -> None:
    if other.any():
        counts = tally(table[role][other])
        table.drop(other, f"whose {role.replace('_', ' ')} is no purchase ({counts}); data.meanings can say otherwise")


def tally(values: pd.Series) -> str:
    """`2 cart, 7 view`."""
    return ", ".join(f"{count:,} {value}" for value, count in values.value_counts().sort_index().items())


def _units(table: Table, lines: pd.DataFrame, undone: pd.DataFrame, settings: DataSettings) -> pd.Series:
    """`undone` says which rows each of the event and status columns calls returned or cancelled."""
    units = pd.Series(lines.get("quantity", 1.0), lines.index).fillna(1.0)
    returned = (units < 0) | undone["event"] | table["price"].str.match(r"[^\d]*[-−(][^\d]*[\d.,]*[1-9]")
    units = units.abs()
    for column in table.rows.filter(["returned_quantity", "cancelled_quantity"]):
        units = (units - _numbers(table, column, settings).fillna(0).abs()).clip(lower=0)
    cancelled = undone.filter(_STATUSES).any(axis="columns") | ~are(table["cancelled"], f"{NO}|[0 :.,-]*|{NO_VALUE}")
    units = units.mask(cancelled, 0.0).mask(returned, -units)
    table.tell(units == 0, "left out ROWS cancelled, refunded or with a quantity of 0")
    return units


def _numbers(table: Table, column: str, settings: DataSettings) -> pd.Series:
    numbers = parse_numbers(table, column, settings.decimal, counts=column != "rating")
    words = table[column][numbers.isna()]
    table.refuse(~are(words, f"{NO_VALUE}|{YES}|{NO}"), column, "is not a number. Correct it or leave the cell empty.")
    return numbers.fillna(are(words, YES)[~are(words, NO_VALUE)].astype(float))
