"""Tells the columns that describe an item from those that describe a customer or an order."""

from dataclasses import replace

import pandas as pd

from rulerec.data.cells import among, decoded, stated
from rulerec.ingest.readers.columns.personal import holds_contact_details
from rulerec.ingest.readers.columns.roles import ITEMS, ORDERS
from rulerec.ingest.readers.headers import says
from rulerec.ingest.readers.tables.table import Table, with_roles

EXPLAINED = 0.9
"""The share of a column's variation that the item must explain. An item may be renamed or repriced now and then."""
EXPLAINED_OF_TITLES = 0.5
"""Titles are edited more often, so less is asked of them."""
VARYING_ITEMS = 0.05
"""A column is no attribute if it has several values for more than this share of the items."""

_ABOUT_ITEMS = (
    r".*\b(product|item|article|title|desc|description|brand|vendor|manufacturer|categor(y|ies)|department|aisle|genre"
    r"|tag|keyword|colou?r|size|material|style|author|artist|actor|director|publisher|series|parent|price)s?\b.*"
)
_ABOUT_PEOPLE = (
    r".*\b(customer|user|buyer|client|member|household|bill|billing|ship|shipping|payment|session|order|invoice|review"
    r"|notes?|comment|message|ip|(first|last|full|sur) name|zip|post(al)? code|total|discount|tax|refund(ed)?)\b.*"
)


def described_items(orders: Table, prices: pd.Series) -> Table:
    """A row per item, from the columns of order lines that depend on the item and not on who bought it.

    `prices`, by item id, take the place of the lines' own column of prices.
    """
    rows = orders.rows
    of_the_line = set(ORDERS.roles) - {"title"} - ({"price"} - orders.headers.keys())
    others = [column for column in rows if column not in of_the_line and orders.has(column)]
    columns = {column: commonest(orders, column) for column in others if _describes_items(orders, column)}
    if unused := [orders.header(column) for column in others if column not in columns]:
        orders.note(f"did not use the columns {', '.join(unused)}")
    if len(prices):
        columns["price"] = prices
    # Errors about a cell then name a line of the file that holds the item.
    ids = decoded(rows["item_id"].drop_duplicates()).sort_values()[: None if columns else 0]
    described = ids.to_frame().assign(**{column: ids.map(cells) for column, cells in columns.items()})
    table = replace(orders, rows=described.fillna("").astype("str"), notes=[], conventions={})
    return with_roles(table, ITEMS.choosing(item_id="item_id"))


def reduce_order_lines(items: Table, ordered: pd.Series) -> None:
    """If the orders were given as the items too, keep a row per item and only the columns that describe it."""
    ids = items["item_id"]
    buyer = ORDERS.likeliest("user_id", items.rows) or ORDERS.likeliest("order_id", items.rows)
    if buyer and (among(ids, ordered).all() or not stated(ids).is_unique):
        lines = with_roles(
            items, replace(ORDERS, optional=["order_id", "title"]).choosing(item_id="item_id", user_id=buyer)
        )
        lines.headers["title"] = items.header("title")
        items.rows = described_items(lines, ids[:0]).rows
        items.notes = lines.notes


def drop_varying_columns(items: Table) -> None:
    """In a table that lists items several times, a column that changes between their rows is about something else."""
    ids = items["item_id"]
    if ids.is_unique:
        return
    for column in items.rows.columns.difference(ITEMS.roles):
        varying = (stated(items[column]).groupby(ids).nunique() > 1).sum() / ids.nunique()
        a_row_per_value = says(column, _ABOUT_ITEMS) and not says(column, _ABOUT_PEOPLE)
        if varying > VARYING_ITEMS and not a_row_per_value:
            items.note(f"column {column} varies within an item, so it is no attribute; put | between an item's values")
            del items.rows[column]


def commonest(rows: Table, column: str) -> pd.Series:
    """Each item's most frequent filled cell, by item id. Of equally frequent ones, the longest."""
    cells = stated(rows[column].set_axis(decoded(rows["item_id"])))
    if cells.index.is_unique:
        return cells
    counts = cells.rename("cell").reset_index().value_counts().reset_index()
    ranked = counts.assign(length=counts["cell"].str.len()).sort_values(["count", "length", "cell"])
    return ranked.drop_duplicates("item_id", keep="last").set_index("item_id")["cell"]


def _describes_items(orders: Table, column: str) -> bool:
    """Whether the item predicts the column's value, and does so better than the buyer does."""
    header = orders.header(column)
    is_title = column == "title"
    if header.isdecimal() or (not is_title and says(header, _ABOUT_PEOPLE)):
        return is_title
    rows = orders.rows
    # Each guest's order stands for a buyer.
    guests = orders["order_id"].where(rows["user_id"] == "", "")
    cells = rows[["item_id", "user_id", column]].assign(guest=guests)[(rows[column] != "") | (not is_title)]
    cells = cells.apply(lambda ids: pd.factorize(ids)[0]).drop_duplicates()
    by_item = explained(cells["item_id"], cells[column])
    if by_item is not None and by_item < (EXPLAINED_OF_TITLES if is_title else EXPLAINED):
        return False
    if says(header, _ABOUT_ITEMS):
        return True
    by_buyer = explained(cells.groupby(["user_id", "guest"]).ngroup(), cells[column])
    is_better = by_item is not None and by_buyer is not None and by_buyer < by_item
    return is_better and not holds_contact_details(header, rows[column].drop_duplicates())


def explained(owners: pd.Series, values: pd.Series) -> float | None:
    """The share of wrong guesses of a value that knowing its owner avoids (Goodman and Kruskal's lambda).

    Only owners with several rows count. None if those rows all have the same value.
    """
    values = values[owners.duplicated(keep=False)]
    if values.nunique() < 2:
        return None
    errors = len(values) - values.groupby([owners, values]).size().groupby(level=0).max().sum()
    return float(1 - errors / (len(values) - values.value_counts().max()))
