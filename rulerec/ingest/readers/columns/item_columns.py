"""Tells the columns that describe an item from those that describe a customer or an order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.cells import among, decoded
from rulerec.ingest.readers.columns.headers import says
from rulerec.ingest.readers.columns.personal import holds_contact_details
from rulerec.ingest.readers.columns.roles import COLUMNS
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


def described_items(orders: Table, prices: pd.Series | None = None) -> Table:
    """A row per item, from the columns of order lines that depend on the item and not on who bought it.

    `prices`, by item id, take the place of the lines' own column of prices.
    """
    rows = orders.rows
    of_the_line = set(COLUMNS["interactions"].roles) - {"title"}
    if prices is None:
        of_the_line.remove("price")
    others = [column for column in rows if column not in of_the_line and rows[column].ne("").any()]
    has_prices = prices is not None and not prices.empty
    # Errors about a cell then name a line of the file that holds the item.
    ids = decoded(rows["item_id"].drop_duplicates()).sort_values()[: None if others or has_prices else 0]
    described = pd.DataFrame(index=pd.Index(ids, dtype="str", name="item_id"))
    unused = []
    for column in others:
        header = orders.headers.get(column, column)
        if _describes_items(rows, column, header):
            described[column] = commonest(rows, column)
        elif column != "price":
            unused.append(header)
    if unused:
        orders.note(f"did not use the columns {', '.join(unused)}")
    if has_prices:
        described["price"] = prices
    table = replace(orders, rows=described.fillna("").reset_index().set_axis(ids.index), notes=[], conventions={})
    return with_roles(table, replace(COLUMNS["items"], chosen={"item_id": "item_id"}))


def reduce_order_lines(items: Table, ordered: pd.Series) -> None:
    """If the orders were given as the items too, keep a row per item and only the columns that describe it."""
    ids = items.rows["item_id"]
    roles = [role for role in ("user_id", "order_id") if COLUMNS["interactions"].candidates(role, items.rows)]
    is_catalogue = ids[ids != ""].is_unique and not among(ids, ordered).all()
    if roles and not is_catalogue:
        columns = replace(COLUMNS["interactions"], required=["item_id"], optional=[*roles, "title"])
        lines = with_roles(items, replace(columns, chosen={"item_id": "item_id"}))
        lines.rows["user_id"] = lines.rows[roles[0]]
        lines.headers["title"] = items.headers.get("title", "title")
        items.rows = described_items(lines).rows
        items.notes = lines.notes


def drop_varying_columns(items: Table) -> None:
    """In a table that lists items several times, a column that changes between their rows is about something else."""
    ids = items.rows["item_id"]
    if ids.is_unique:
        return
    for column in items.rows.columns.difference(COLUMNS["items"].roles):
        stated = items.rows.loc[items.rows[column] != "", ["item_id", column]].drop_duplicates()
        varying = stated["item_id"][stated["item_id"].duplicated()].nunique() / ids.nunique()
        a_row_per_value = says(column, _ABOUT_ITEMS) and not says(column, _ABOUT_PEOPLE)
        if varying > VARYING_ITEMS and not a_row_per_value:
            items.note(f"column {column} varies within an item, so it is no attribute; put | between an item's values")
            del items.rows[column]


def commonest(rows: pd.DataFrame, column: str) -> pd.Series:
    """Each item's most frequent filled cell, by item id. Of equally frequent ones, the longest."""
    cells = rows[column].set_axis(pd.Index(decoded(rows["item_id"])))
    cells = cells[cells != ""]
    if cells.index.is_unique:
        return cells
    counts = cells.rename("cell").reset_index().value_counts().reset_index()
    ranked = counts.assign(length=counts["cell"].str.len()).sort_values(["count", "length", "cell"])
    return ranked.drop_duplicates("item_id", keep="last").set_index("item_id")["cell"]


def _describes_items(rows: pd.DataFrame, column: str, header: str) -> bool:
    """Whether the item predicts the column's value, and does so better than the buyer does."""
    about_items = says(header, _ABOUT_ITEMS)
    if header.isdecimal() or (column != "title" and says(header, _ABOUT_PEOPLE)):
        return column == "title"
    stated = rows[rows[column] != ""] if column == "title" else rows
    buyers = pd.factorize(stated["user_id"])[0]
    if "order_id" in stated:  # each guest's order stands for a buyer, under a number that no customer has
        buyers = np.where(stated["user_id"] == "", -1 - pd.factorize(stated["order_id"])[0], buyers)
    cells = pd.DataFrame({"item": stated["item_id"], "buyer": buyers, "value": stated[column]})
    cells = cells.apply(lambda ids: pd.factorize(ids)[0]).drop_duplicates()
    by_item = explained(cells["item"], cells["value"])
    if by_item is None:
        depends = about_items
    elif by_item < (EXPLAINED_OF_TITLES if column == "title" else EXPLAINED):
        depends = False
    else:
        by_buyer = explained(cells["buyer"], cells["value"])
        depends = about_items or (by_buyer is not None and by_buyer < by_item)
    return depends and (about_items or not holds_contact_details(header, stated[column].drop_duplicates()))


def explained(owners: pd.Series, values: pd.Series) -> float | None:
    """The share of wrong guesses of a value that knowing its owner avoids (Goodman and Kruskal's lambda).

    Only owners with several rows count. None if those rows all have the same value.
    """
    values = values[owners.duplicated(keep=False)]
    if values.nunique() < 2:
        return None
    errors = len(values) - values.groupby([owners, values]).size().groupby(level=0).max().sum()
    return float(1 - errors / (len(values) - values.value_counts().max()))
