"""Brings tables of other shapes into ours: orders that span rows, and properties as rows."""

import pandas as pd

from rulerec.data.cells import among, coded, distinct_sorted, or_else
from rulerec.ingest.readers.columns.attributes import folded
from rulerec.ingest.readers.columns.meanings import NO_VALUE, are, meaning_of
from rulerec.ingest.readers.columns.roles import ITEMS, ORDERS
from rulerec.ingest.readers.headers import saying, share_of
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.table import Table
from rulerec.ingest.readers.tables.times import times_and_offsets
from rulerec.settings.data import DataSettings

MOST_PROPERTIES = 100
_PROPERTY = "(property|attribute|attr|feature|meta|field|spec|characteristic)"
_CODED_NAME = r"^\[(\S+)\] (.+)$"
_NOT_SET = "(not set)"
"""What Google Analytics writes for a missing value."""


def split_coded_names(orders: Table, item: str) -> None:
    """Odoo writes a product as `[RUG_01] Fen Rug`: its id, and its title."""
    cells = orders[item]
    if share_of(cells, _CODED_NAME) > 0.5:
        orders[item] = cells.str.replace(_CODED_NAME, r"\1", regex=True)
        orders["product title"] = cells.str.replace(_CODED_NAME, r"\2", regex=True)


def reshape_orders(orders: Table, users: Table | None, settings: DataSettings) -> None:
    """Bring all that a line needs into the line's own row. The columns have their roles."""
    rows = orders.rows
    # Some marketplaces give a customer a new id with each order, and keep the lasting one in the customers' table.
    if users and (lasting := saying(users, "(customer|user) unique id")):
        ids = or_else(users.rows.pop(lasting[0]), users["user_id"])
        rows["user_id"] = rows["user_id"].map(dict(zip(users["user_id"], ids, strict=True))).fillna(rows["user_id"])
        users["user_id"] = ids
        users.note(f"took {lasting[0]} as the customer of each order")
    for header in saying(rows, "(event )?value"):
        if "rating" not in rows and (is_rating := are(orders["event"], "rat(e|ed|ing)")).any():
            rows["rating"] = rows.pop(header).where(is_rating, "")
    _continue_orders(orders)
    if "event" in rows:
        _spread_refunds(orders, settings)


def _continue_orders(orders: Table) -> None:
    """Give a line with no order, customer or time those of the row above, as Odoo's exports and pivot tables mean."""
    rows = orders.rows
    of_the_order = rows.filter(["order_id", "user_id", "timestamp"])
    goes_on = of_the_order.eq("").all(axis="columns")
    if len(of_the_order.columns) > 1 and goes_on.any():
        goes_on &= ~are(rows["item_id"], "|(grand |sub)?total.*")
        # With an order id, the other cells of an order are filled in later, from any of its lines.
        shared = rows.filter(["order_id"] if "order_id" in rows else [*of_the_order, "status", "event"])
        rows[list(shared)] = shared.mask(goes_on, axis="index").ffill().fillna("")
        orders.tell(goes_on, "took ROWS with no order or customer as lines of the order above")


def _spread_refunds(orders: Table, settings: DataSettings) -> None:
    """A refund that names an order and no item is a refund of each line of that order."""
    rows = orders.rows
    rows["item_id"] = rows["item_id"].replace(_NOT_SET, "")
    meaning = coded(rows["event"]).map(lambda value: meaning_of(value, "event", settings.meanings))
    is_unnamed = (rows["item_id"] == "") & are(orders["title"], NO_VALUE)
    refunds = (meaning == "return") & is_unnamed & ~are(orders["order_id"], NO_VALUE)
    if refunds.any():
        # The lines stay as cancelled ones, so that an update removes them from a model that has them.
        undone = (meaning == "purchase") & among(rows["order_id"], rows["order_id"][refunds])
        rows["cancelled"] = orders["cancelled"].mask(undone, "true")
        orders.drop(refunds, "of a refund with no item, which undoes its whole order")


def property_columns(rows: pd.DataFrame) -> list[str]:
    """The headers of the item, the property and its value, if the table has a row for each property of an item."""
    names = saying(rows, f"{_PROPERTY}( (name|key|code|label|id))?") or saying(rows, "key|name") * (rows.shape[1] < 5)
    pair = names[:1] + saying(rows, f"({_PROPERTY} )?(value|val)")[:1]
    if len(pair) < 2 or not 3 <= rows.shape[1] <= 6 or ORDERS.likeliest("user_id", rows):
        return []
    others = rows.drop(columns=pair)
    return [ITEMS.likeliest("item_id", others) or others.columns[0], *pair]


def from_properties(table: Table, day_first: bool | None) -> Table:
    """A row per item, with a column per property. Of dated values the latest stands; undated ones are a list."""
    if not (headers := property_columns(table.rows)):
        return table
    key, name, value = headers
    names = table[name].str.replace(r"^(\d+)$", r"property \1", regex=True)
    one_spelling = names.groupby(folded(names)).transform("max")
    rows = table.rows.assign(**{key: bare_ids(table[key]), name: one_spelling})
    for dated in (ORDERS.fitting("timestamp", rows) or saying(rows, "(updated|modified|changed|valid).*"))[:1]:
        times = times_and_offsets(table, dated, day_first)["timestamp"].fillna(0)
        rows = rows[times == times.groupby([rows[key], rows[name]]).transform("max")]
    counts = rows[name].value_counts().drop(["", key], errors="ignore").sort_index()
    if len(counts) > MOST_PROPERTIES:
        table.note(f"kept the commonest {MOST_PROPERTIES} of {len(counts):,} properties; data.sql can choose others")
    cells = distinct_sorted(rows.loc[rows[name].isin(counts.nlargest(MOST_PROPERTIES).index), headers])
    wide = ("|" + cells[value]).groupby([cells[key], cells[name]]).sum().str.lstrip("|").unstack(fill_value="")
    table.note(f"took each row as a property of its item, named by {name}")
    rows = wide.rename_axis(columns=None).reset_index().astype("str")
    return Table(table.file_names(), rows, table.notes, "item", query=table.query)
