"""Reads a shop's two tables together, since each says things about the other."""

from dataclasses import dataclass

import pandas as pd

from rulerec.data.cells import among, coded, decoded
from rulerec.data.dataset import Dataset
from rulerec.data.past import PAIR
from rulerec.ingest.readers.columns.headers import says
from rulerec.ingest.readers.columns.item_columns import commonest, described_items, reduce_order_lines
from rulerec.ingest.readers.columns.meanings import NO_VALUE
from rulerec.ingest.readers.columns.roles import COLUMNS, THING
from rulerec.ingest.readers.shop.catalogue import charges_among, completed, tidy_listing, title_from_description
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
from rulerec.ingest.readers.tables.table import Table, counted, samples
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

    For an update, `known` is the dataset so far. Its customers are never taken for guests, nor its items for charges.
    """
    for column in orders.rows.columns.intersection(["user_id", "order_id"]):
        orders.rows[column] = bare_ids(orders.rows[column])
    fill_orders(orders)
    drop_charge_lines(orders, settings)
    _name_lines_without_id(orders)
    check_ids(orders, "item_id")
    for column in PAIR:
        orders.rows[column] = coded(orders.rows[column])
        refuse_rounded_ids(orders, column)
    drop_stock_corrections(orders)
    drop_repeated_variants(orders)

    ordered = decoded(orders.rows["item_id"].drop_duplicates())
    reduce_order_lines(items, ordered)
    tidy_listing(items, pd.concat([ordered, known.items["item_id"]]) if known else ordered, settings)
    prices = unit_prices(orders, settings.decimal)
    if any(is_selling_price(column) and items.rows[column].ne("").any() for column in items.rows):
        prices = prices[:0]
    described = described_items(orders, usual_prices(prices, decoded(orders.rows["item_id"])))
    tidy_listing(described, ordered, settings)
    products = completed(items, described)
    if products is described:
        described.notes = orders.notes
    if known is None or known.items["description"].eq("").all():
        title_from_description(products)

    is_shop = bool({"order_id", "quantity"} & set(orders.rows))
    if known is not None:
        is_shop |= bool({"order_id", "quantity"} & set(known.interactions))
    charges = charges_among(ordered, products, is_shop, settings, set(known.items["item_id"]) if known else ())
    _drop_charges(orders, products, charges)
    customers = set(known.interactions["user_id"].unique()) if known else set()
    lines, browsing = typed_lines(orders, settings, customers)
    if len(views.rows):
        views.rows = views.rows.filter(COLUMNS["browsing"].roles).assign(event=views.rows.get("event", "view"))
        viewed = typed_lines(views, settings, {*customers, *lines["user_id"].unique()})[1]
        clocks = [column for column in ("timestamp", "position") if column not in lines or column not in viewed]
        browsing = sorted_browsing(pd.concat([browsing, viewed]).drop(columns=clocks, errors="ignore"))
    _note_repeated_titles(products)
    is_shop |= bool({"status", "price"} & set(orders.headers))
    return Sales(lines, browsing, products, price_changes(prices, lines), charges, is_shop)


def _name_lines_without_id(orders: Table) -> None:
    """Let a product's name stand for a missing SKU. A column headed just `Name` may be the customer's, so not that."""
    if "order_id" in orders.rows and says(orders.headers.get("title", ""), f"{THING}.*"):
        orders.rows["item_id"] = bare_ids(orders.rows["item_id"])
        titles = orders.rows["title"]
        unnumbered = (orders.rows["item_id"] == "") & ~titles.str.lower().isin(NO_VALUE)
        if unnumbered.any():
            orders.rows["item_id"] = orders.rows["item_id"].mask(unnumbered, titles)
            orders.note(f"took the title as the item_id of {counted(unnumbered.sum(), 'row')} with none")


def _drop_charges(orders: Table, products: Table, charges: list[str]) -> None:
    titles = commonest(products.rows, "title") if charges and "title" in products.rows else {}
    listed = ", ".join(f"{item} ({titles[item]})" if item in titles else item for item in charges[:20])
    unwanted = pd.Series(charges, dtype="str")
    orders.drop(among(orders.rows["item_id"], unwanted), f"of no product: {listed}; data.is_product can say otherwise")
    products.rows = products.rows[~among(products.rows["item_id"], unwanted)]


def _note_repeated_titles(products: Table) -> None:
    """A library's barcodes stand for copies, which share a title and are better taken as one item."""
    if "title" in products.rows and "parent_id" not in products.rows:
        titles = products.rows.drop_duplicates("item_id")["title"].replace("", None).dropna()
        if titles.duplicated().mean() > REPEATED_TITLES:
            products.note(
                f"titles such as {samples(titles[titles.duplicated()])} repeat under several ids. If those are copies "
                "of one item, give the column of titles as item_id under data.columns"
            )
