"""Settles which columns hold the ids that join a dataset's tables, by the values that the tables share."""

from dataclasses import replace
from itertools import chain, product

import pandas as pd

from rulerec.data.cells import among
from rulerec.ingest.readers.columns.headers import Columns, plain, sample_of, says
from rulerec.ingest.readers.columns.roles import columns_of
from rulerec.ingest.readers.columns.shapes import continue_orders, graph_tables, spread_refunds
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables, with_roles
from rulerec.settings.data import DataSettings, TableName

NEARLY_AS_GOOD = 0.9
"""Among pairs of columns that match this nearly as well as the best pair, one with equal headers wins.

Row numbers match any small ids by chance, so the best match alone may be the wrong one.
"""
_JOINS: dict[TableName, str] = {"items": "item_id", "users": "user_id"}


def with_matching_ids(tables: Tables, settings: DataSettings, known_items: pd.Series | None = None) -> Tables:
    """Give roles to the columns of tables that have their own headers. An update joins on `known_items` too."""
    names = None
    if "kg" in tables:
        triples, names = graph_tables(tables["kg"], columns_of("kg", settings))
        tables = {**tables, "kg": triples}
    columns = {name: _settled(name, table, settings) for name, table in tables.items()}
    if known_items is not None:
        for name, table in tables.items():
            fits = chain(*columns[name].candidates("item_id", table.rows))
            shares = {header: share_listed(table.rows[header], known_items) for header in fits}
            if any(shares.values()):
                columns[name] = _choosing(columns[name], "item_id", max(shares, key=shares.__getitem__))
    if orders := tables.get("interactions"):
        for name, role in _JOINS.items():
            if name in tables and (
                pair := _best_pair(orders, columns["interactions"], tables[name], columns[name], role)
            ):
                columns["interactions"] = _choosing(columns["interactions"], role, pair[0])
                columns[name] = _choosing(columns[name], role, pair[1])
        dates = columns["interactions"].candidates("timestamp", orders.rows)
        if dates and orders.rows[dates[0][0]].ne("").any():
            columns["interactions"] = _choosing(columns["interactions"], "position", "")
        if header := _item_of_order_lines(orders.rows, columns["interactions"]):
            columns["interactions"] = _choosing(columns["interactions"], "item_id", header)
    named = {name: with_roles(table, columns[name]) for name, table in tables.items()}
    if "interactions" in named and "users" in named:
        _to_unique_customers(named["interactions"], named["users"])
    if "interactions" in named:
        continue_orders(named["interactions"])
        named["interactions"] = spread_refunds(named["interactions"], settings)
    if names:
        named["entities"] = join_tables([named["entities"], names]) if "entities" in named else names
    return named


def item_columns_of(orders: Table, settings: DataSettings) -> list[str]:
    """The headers that are likeliest to hold the item's id."""
    if "item_id" in orders.headers:  # a published format, which has our names already
        return ["item_id"]
    return next(iter(columns_of("interactions", settings).candidates("item_id", orders.rows)), [])


def listing_key(orders: Table, items: Table, settings: DataSettings) -> str | None:
    """The header under which `items` lists the ordered items, if it does."""
    pair = _best_pair(
        orders, columns_of("interactions", settings), items, _settled("items", items, settings), "item_id"
    )
    return pair[1] if pair else None


def as_keys(ids: pd.Series) -> pd.Series:
    """Ids as they are compared, without what an exporter put around them."""
    return bare_ids(ids).str.removesuffix(".0")


def share_listed(ids: pd.Series, listed: pd.Series) -> float:
    counts = ids.value_counts(sort=False)
    distinct = counts.index.to_series()
    found = among(as_keys(distinct), as_keys(listed)) & (distinct != "")
    return float(counts[found.to_numpy()].sum() / max(len(ids), 1))


def _settled(name: TableName, table: Table, settings: DataSettings) -> Columns:
    """The table's columns, with the roles that the settings or its joins have settled."""
    columns = columns_of(name, settings)
    return replace(columns, chosen={**table.headers, **columns.chosen})


def _to_unique_customers(orders: Table, users: Table) -> None:
    """Some marketplaces give a customer a new id with each order, and keep the lasting one in the customers' table."""
    for header in [header for header in users.rows if says(header, "(customer|user) unique id")][:1]:
        lasting = users.rows.pop(header).replace("", None).fillna(users.rows["user_id"])
        by_order = dict(zip(users.rows["user_id"], lasting, strict=True))
        orders.rows["user_id"] = orders.rows["user_id"].map(by_order).fillna(orders.rows["user_id"])
        users.rows["user_id"] = lasting
        users.note(f"took {header} as the customer of each order")


def _choosing(columns: Columns, role: str, header: str) -> Columns:
    return replace(columns, chosen={**columns.chosen, role: header})


def _best_pair(orders: Table, ours: Columns, listing: Table, theirs: Columns, role: str) -> tuple[str, str] | None:
    """The header in `orders` and the header in `listing` that hold the same ids, if any do.

    `ours` and `theirs` are the columns that are looked for in each of the two.
    """
    left = next(iter(ours.candidates(role, orders.rows)), [])  # a name never displaces an id, however well it matches
    right = list(dict.fromkeys(chain(*theirs.candidates(role, listing.rows))))
    likely = list(product(left, right))
    # If the likely columns do not match, try the others whose values could not match by chance.
    others = (
        (first, second)
        for first, second in product(left or orders.rows, right if role in theirs.chosen else listing.rows)
        if listing.rows[second].nunique() > len(listing.rows) / 2
        and (plain(first) == plain(second) or not sample_of(listing.rows[second]).str.isdigit().all())
    )
    for pairs, enough in ((likely, 0.5), (others, 0.5), (likely, 0.0)):
        shares = {pair: share_listed(orders.rows[pair[0]], listing.rows[pair[1]]) for pair in pairs}
        best = max(shares.values(), default=0.0)
        if best > enough:
            good = [pair for pair, share in shares.items() if share >= NEARLY_AS_GOOD * best]
            return max(good, key=lambda pair: (plain(pair[0]) == plain(pair[1]), shares[pair]))
    return None


def _item_of_order_lines(rows: pd.DataFrame, columns: Columns) -> str | None:
    """A shop's order lines often carry a SKU, a product id and a line id. The SKU is the thing that was sold."""
    fits = next(iter(columns.candidates("item_id", rows)), [])
    if len(fits) < 2 or not columns.candidates("order_id", rows):
        return None
    fits = [header for header in fits if not rows[header].is_unique] or fits
    return max(
        fits,
        key=lambda header: (round(rows[header].ne("").mean(), 1), says(header, ".*sku"), says(header, "product.*")),
    )
