"""An item's usual price, from the prices on its order lines."""

import numpy as np
import pandas as pd

from rulerec.data.cells import decoded
from rulerec.ingest.readers.columns.headers import says
from rulerec.ingest.readers.tables.numbers import parse_numbers
from rulerec.ingest.readers.tables.table import Table

SPREAD_WITHIN_ITEMS = 0.5
"""An amount is a price if an item's amounts spread at most this much, as a share of the spread of all amounts."""


def is_selling_price(header: str) -> bool:
    return says(header, ".*(price|preis).*") and not says(header, ".*(cost|purchase|buy|supplier|wholesale|compare).*")


def usual_prices(orders: Table, decimal: str | None) -> pd.Series:
    """The median unit price of each item, as text by item id, so that a discount or a mistyped price changes nothing.

    Free lines, refunds and rows marked as test do not count. Empty if the lines give no price.
    """
    rows = orders.rows
    if "price" not in rows:
        return pd.Series(dtype="str")
    amounts = parse_numbers(orders, "price", decimal)
    units = parse_numbers(orders, "quantity", decimal, counts=True).fillna(1) if "quantity" in rows else 1
    usable = (amounts > 0) & (units > 0)
    if "order_id" in rows:  # exports that overlap repeat some lines
        usable &= ~rows.duplicated(["order_id", "user_id", "item_id", "price"])
    if "split" in rows:
        usable &= ~rows["split"].str.lower().str.startswith("test")
    item_ids = decoded(rows["item_id"][usable])
    items = pd.factorize(item_ids)[0]
    # A column may hold the price of one unit or of the whole line. The right reading varies less within an item.
    readings = [amounts[usable], (amounts / units)[usable]]
    is_named_a_price = is_selling_price(orders.headers["price"])
    prices = min(readings if is_named_a_price else readings[::-1], key=lambda reading: _spread(reading, items))
    # A column `amount` may also hold the whole order's total, repeated on each of its lines.
    if not is_named_a_price and _spread(prices, items) > SPREAD_WITHIN_ITEMS * _spread(prices, np.zeros_like(items)):
        return pd.Series(dtype="str")
    # With four decimals, the point cannot be taken for a mark of thousands when the cell is read.
    return prices.groupby(item_ids).quantile(0.5, "lower").map("{:.4f}".format).astype("str")


def _spread(prices: pd.Series, groups: np.ndarray) -> float:
    """The mean distance of a price from the median of its group, in logarithms."""
    logs = np.log(prices)
    return float((logs - logs.groupby(groups).transform("median")).abs().mean())
