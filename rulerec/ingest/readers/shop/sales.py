"""Reads a shop's two tables together, since each says things about the other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import filterfalse

import pandas as pd

from rulerec.data.cells import coded, decoded, lacking, stated
from rulerec.data.dataset import PAIR, Dataset
from rulerec.ingest.readers.columns.item_columns import commonest, described_items, reduce_order_lines
from rulerec.ingest.readers.columns.meanings import NO_VALUE, are, is_charge
from rulerec.ingest.readers.headers import says
from rulerec.ingest.readers.shop.add_ons import add_ons
from rulerec.ingest.readers.shop.catalogue import completed, tidy_listing, title_from_description
from rulerec.ingest.readers.shop.order_lines import (
    drop_charge_lines,
    drop_repeated_variants,
    drop_stock_corrections,
    fill_orders,
    sorted_browsing,
    typed_lines,
)
from rulerec.ingest.readers.shop.prices import is_selling_price, price_changes, unit_prices, usual_prices
from rulerec.ingest.readers.tables.ids import bare_ids, check_ids, refuse_rounded_ids
from rulerec.ingest.readers.tables.table import Table, samples
from rulerec.ingest.readers.vocabulary import THING
from rulerec.settings.data import DataSettings

REPEATED_TITLES = 0.15


@dataclass(frozen=True)
class Sales:
    lines: pd.DataFrame
    """As `typed_lines` gives them."""
    browsing: pd.DataFrame
    items: Table
    """All that either table says of the products."""
    prices: pd.DataFrame
    not_products: list[str]
    is_shop: bool
    """Whether the rows are a shop's orders, and not a benchmark's ratings or clicks."""


def read_sales(
    orders: Table, items: Table, views: Table, settings: DataSettings, known: Dataset | None = None
) -> Sales:
    """Both tables lose the rows that are not about a product, and gain notes that say so.

    The users' and items' ids in `orders` are left `coded`.

    Titles mark charges only in a shop's orders, since in a table of ratings "Delivery" may be a film.
    For an update, `known` is the dataset so far. Its customers are never taken for guests, nor its items for charges.
    """
    for column in orders.rows.filter([*PAIR, "order_id"]):
        orders[column] = bare_ids(orders[column])
    fill_orders(orders)
    drop_charge_lines(orders, settings)
    _name_lines_without_id(orders)
    check_ids(orders, "item_id")
    for column in PAIR:
        orders[column] = coded(orders[column])
        refuse_rounded_ids(orders, column)
    drop_stock_corrections(orders)
    drop_repeated_variants(orders)

    ordered = decoded(orders["item_id"].drop_duplicates())
    reduce_order_lines(items, ordered)
    known_items = known.items["item_id"] if known else ordered[:0]
    tidy_listing(items, pd.concat([ordered, known_items]), settings)
    prices = unit_prices(orders, settings.decimal)
    if any(map(items.has, filter(is_selling_price, items))):
        prices = prices[:0]
    described = described_items(orders, usual_prices(prices, decoded(orders["item_id"])))
    tidy_listing(described, ordered, settings)
    products = completed(items, described)
    if products is described:
        described.notes = orders.notes
    if known is None or known.items["description"].eq("").all():
        title_from_description(products)

    is_shop = not {"order_id", "quantity"}.isdisjoint([*orders, *(known.interactions if known else ())])
    charges = _drop_charges(orders, products, lacking(ordered, known_items) if is_shop else ordered[:0], settings)
    customers = set(known.interactions["user_id"].unique()) if known else set()
    lines, browsing = typed_lines(orders, settings, customers)
    if len(views.rows):
        views.rows = views.rows.filter([*PAIR, "timestamp"]).assign(event=views["event"].replace("", "view"))
        viewed = typed_lines(views, settings, {*customers, *lines["user_id"].unique()})[1]
        browsing = sorted_browsing(pd.concat([browsing, viewed]).filter([*lines, "kind"]).dropna(axis="columns"))
    if known is None and "order_id" in lines:  # one night's orders are too few to tell
        added = _drop_add_ons(lines, orders, products, settings)
        lines, browsing = (rows[~rows["item_id"].isin(added)] for rows in (lines, browsing))
        charges += added
    _note_repeated_titles(products)
    is_shop |= bool({"status", "price"} & set(orders.headers))
    return Sales(lines, browsing, products, price_changes(prices, lines), charges, is_shop)


def _name_lines_without_id(orders: Table) -> None:
    """Let a product's name stand for a missing SKU. A column headed just `Name` may be the customer's, so not that."""
    if "order_id" in orders and says(orders.header("title"), f"{THING}.*"):
        unnumbered = (orders["item_id"] == "") & ~are(orders["title"], NO_VALUE)
        orders["item_id"] = orders["item_id"].mask(unnumbered, orders["title"])
        orders.tell(unnumbered, "took the title as the item_id of ROWS with none")


def _drop_charges(orders: Table, products: Table, doubtful: pd.Series, settings: DataSettings) -> list[str]:
    """Drop postage, fees and discounts, and give their ids. Only the `doubtful` ids are judged by their titles."""
    titles = commonest(products, "title")
    names = doubtful.map(titles).astype("str").fillna(doubtful.mask(doubtful.str.contains(r"\d"), ""))
    found = [item for item, name in zip(doubtful, names, strict=True) if is_charge(name)]
    return _drop_items(orders, products, {*found, *settings.is_product}, "of no product", settings)


def _drop_add_ons(lines: pd.DataFrame, orders: Table, products: Table, settings: DataSettings) -> list[str]:
    """Drop what the checkout adds, and give its ids."""
    prices = [(table, column) for table in (orders, products) for column in table if is_selling_price(column)]
    free = {item for table, column in prices for item in table["item_id"][are(table[column], "0([.,]0+)?")].unique()}
    found = add_ons(lines.filter(["order_id", "item_id", "timestamp"])[lines["order_id"] != ""], free)
    return _drop_items(orders, products, found, "of what the checkout seems to add", settings)


def _drop_items(orders: Table, products: Table, found: Iterable[str], why: str, settings: DataSettings) -> list[str]:
    """Drop the items that were `found`, unless the settings call them products, and give their ids."""
    ids = sorted(filterfalse(settings.is_product.get, found))
    is_dropped = products["item_id"].isin(ids)
    titles = commonest(replace(products, rows=products.rows[is_dropped]), "title")
    listed = ", ".join(f"{item} ({titles[item]})" if item in titles else item for item in ids[:20])
    orders.drop(orders["item_id"].isin(ids), f"{why}: {listed}; data.is_product can say otherwise")
    products.rows = products.rows[~is_dropped]
    return ids


def _note_repeated_titles(products: Table) -> None:
    """A library's barcodes stand for copies, which share a title and are better taken as one item."""
    if "title" in products and "parent_id" not in products:
        titles = stated(products.rows.drop_duplicates("item_id")["title"])
        if titles.duplicated().mean() > REPEATED_TITLES:
            products.note(
                f"titles such as {samples(titles[titles.duplicated()])} repeat under several ids. If those are copies "
                "of one item, give the column of titles as item_id under data.columns"
            )
