"""Gives each column its role, and checks the headers against the values and against the other tables."""

from dataclasses import replace
from itertools import product

import pandas as pd

from rulerec.ingest.readers.columns.graph_shapes import graph_tables
from rulerec.ingest.readers.columns.item_columns import EXPLAINED_OF_TITLES, explained
from rulerec.ingest.readers.columns.roles import ORDERS, columns_of
from rulerec.ingest.readers.columns.shapes import reshape_orders, split_coded_names
from rulerec.ingest.readers.headers import Columns, plain, saying, says
from rulerec.ingest.readers.tables.ids import agreement
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables, with_roles
from rulerec.ingest.readers.vocabulary import THING
from rulerec.settings.data import DataSettings, TableName

CHECKED_ROWS = 50_000
ENOUGH_ROWS = 50
"""In fewer rows, it may be chance that no item recurs, or that every order has the item 1."""
_CLOCK = r"^(\d{5})\d{4,}.*|[ T]+\d\d?:.*"
"""The part of a time that is finer than a day. Five digits of an epoch are about one."""
_TILL = r".*\b(server|cashier|register|till|terminal|dining|tender)\b.*"
_LISTINGS: dict[TableName, str] = {"items": "item_id", "users": "user_id"}


def with_matching_ids(tables: Tables, settings: DataSettings, known_items: pd.Series | None = None) -> Tables:
    """Give roles to the columns of tables that have their own headers. An update joins on `known_items` too."""
    names = None
    if "kg" in tables:
        tables["kg"], names = graph_tables(tables["kg"], columns_of("kg", settings))
    columns = {name: _settled(table, columns_of(name, settings), known_items) for name, table in tables.items()}
    if orders := tables.get("interactions"):
        ours = _without_misfits(orders, columns["interactions"])
        for name, role in _LISTINGS.items():
            if name in tables and (pair := _best_pair(orders.rows, ours, tables[name].rows, columns[name], role)):
                ours = ours.choosing(**{role: pair[0]})
                columns[name] = columns[name].choosing(**{role: pair[1]})
        columns["interactions"] = _with_ties_settled(orders.rows, ours)
    named = {name: with_roles(table, columns[name]) for name, table in tables.items()}
    if orders:
        reshape_orders(named["interactions"], named.get("users"), settings)
    if names:
        named["entities"] = join_tables([named["entities"], names]) if "entities" in named else names
    return named


def _settled(table: Table, columns: Columns, known_items: pd.Series | None) -> Columns:
    """The columns, with the roles that a join or the known items have settled."""
    chosen = dict(columns.chosen)
    if known_items is not None:  # an update may have our names in place of those that the settings give
        chosen = {role: header for role, header in chosen.items() if not header or columns.fitting(role, table.rows)}
    columns = replace(columns, chosen=table.headers | chosen)
    if columns.table == "interactions":
        split_coded_names(table, columns.likeliest("item_id", table.rows))
    fits = [] if known_items is None else columns.fitting("item_id", table.rows)
    shares = {header: agreement(table[header], known_items, 1) for header in fits}
    return columns.choosing(item_id=max(shares, key=shares.__getitem__)) if any(shares.values()) else columns


def item_columns_of(orders: Table, settings: DataSettings) -> list[str]:
    """The headers that are likeliest to hold the item's id."""
    # A published format has our names already.
    columns = ORDERS if orders.headers else columns_of("interactions", settings)
    columns = _without_misfits(replace(orders, notes=[]), columns)
    return columns.tied("item_id", orders.rows)


def _without_misfits(orders: Table, columns: Columns) -> Columns:
    """Set aside each header whose values belie it. The user's choice is trusted, as is our own name if it is alone."""
    rows = orders.rows.head(CHECKED_ROWS)
    for role, belies in (("order_id", _spans_days), ("item_id", _numbers_lines)):
        headers = columns.fitting(role, rows)
        for header in [] if role in columns.chosen or headers == [role] else headers:
            if belies(rows[rows[header] != ""], header, columns):
                orders.note(f"did not take {header} as the {role}, since its values do not fit")
                columns = replace(columns, misfits=[*columns.misfits, header])
    return columns


def _spans_days(rows: pd.DataFrame, order: str, columns: Columns) -> bool:
    """An order is placed at one time, which a receipt's number that restarts each day is not."""
    time, item, user = (columns.likeliest(role, rows) for role in ("timestamp", "item_id", "user_id"))
    if not (time and item):
        return False
    rows = rows[rows[time] != ""].drop_duplicates([order, item])  # a return or a later status repeats an item
    days = rows[time].str.replace(_CLOCK, r"\1", regex=True)
    spans = days.groupby(rows[order]).nunique() > 1
    # Where each customer's orders are numbered from 1, the number and the customer together are the order.
    return (
        len(spans) > 2 and spans.mean() > 0.3 and days.groupby([rows[order], rows[user or order]]).nunique().max() > 1
    )


def _numbers_lines(rows: pd.DataFrame, item: str, columns: Columns) -> bool:
    """An item's id goes with its title, and recurs across orders."""
    ids = rows[item]
    order, title = (columns.likeliest(role, rows) for role in ("order_id", "title"))
    titles = rows[title] if title and says(title, f"(.* )?{THING}.*") else None
    is_count = says(item, "(.* )?(item|line).*") and len(ids) > 1 and ids.str.isdecimal().all()
    if titles is not None and (fit := explained(ids, titles)) is not None:
        # A product's variants may each have a title, and so may each of its lines. Then a title gives the id.
        converse = explained(titles, ids)
        return max(fit, (not is_count) if converse is None else converse) < EXPLAINED_OF_TITLES
    if not is_count:
        return False
    is_long = len(ids) >= ENOUGH_ROWS
    if ids.is_unique:
        is_recurring = is_long if titles is None else titles.nunique() < 0.8 * len(titles)
        return is_recurring or says(item, "(order|invoice) .*")
    return bool(is_long and order and ids.isin(["0", "1", "10"]).groupby(rows[order]).any().mean() > 0.95)


def _best_pair(
    orders: pd.DataFrame, ours: Columns, listing: pd.DataFrame, theirs: Columns, role: str
) -> tuple[str, str] | None:
    """The header in `orders` and the header in `listing` that hold the same ids, if any do.

    `ours` and `theirs` are the columns that are looked for in each of the two.
    """
    left = ours.tied(role, orders)  # a name never displaces an id, however well it matches
    right = theirs.fitting(role, listing)
    others = [key for key in listing if role not in theirs.chosen and listing[key].nunique() > len(listing) / 2]
    ids = {header: orders[header].drop_duplicates() for header in left or orders.columns.drop(list(ours.misfits))}
    strengths = {
        (header, key): agreement(
            ids[header], listing[key], (header in left and key in right) + 2 * (plain(header) == plain(key))
        )
        for header, key in product(ids, right + others)
    }
    return max(filter(strengths.get, strengths), key=strengths.__getitem__, default=None)


def _with_ties_settled(rows: pd.DataFrame, columns: Columns) -> Columns:
    """Dates make a position needless, and at a till the receipt stands for the customer.

    Of a line's SKU, product id and own id, the SKU is the thing that was sold.
    """
    if rows[columns.tied("timestamp", rows)].ne("").any(axis=None):
        columns = columns.choosing(position="")
    if not columns.candidates("user_id", rows) and (order := columns.likeliest("order_id", rows)):
        known = {columns.likeliest(role, rows) for role in columns.roles}
        if set(rows) <= known or saying(rows, _TILL):
            columns = columns.choosing(user_id=order, order_id=order)

    def merit(header: str) -> tuple[float, ...]:
        cells = rows[header]
        return not cells.is_unique, round(cells.ne("").mean(), 1), says(header, ".*sku"), says(header, "product.*")

    fits = columns.tied("item_id", rows)
    has_tie = len(fits) > 1 and columns.candidates("order_id", rows)
    return columns.choosing(item_id=max(fits, key=merit)) if has_tie else columns
