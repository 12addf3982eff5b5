"""An item's usual price, from the prices on its order lines."""

import numpy as np
import pandas as pd

from rulerec.data.cells import run_starts, sorted_by
from rulerec.data.dataset import no_rows
from rulerec.ingest.readers.columns.meanings import are
from rulerec.ingest.readers.headers import says
from rulerec.ingest.readers.tables.numbers import parse_numbers
from rulerec.ingest.readers.tables.table import Table

SPREAD_WITHIN_ITEMS = 0.5
"""An amount is a price if an item's amounts spread at most this much, as a share of the spread of all amounts."""


def is_selling_price(header: str) -> bool:
    return says(header, ".*(price|preis).*") and not says(header, ".*(cost|purchase|buy|supplier|wholesale|compare).*")


def unit_prices(orders: Table, decimal: str | None) -> pd.Series:
    """The price of one unit, for the lines that give one. Free lines, refunds and rows marked as test do not."""
    rows = orders.rows
    if "price" not in rows:
        return pd.Series(dtype=float)
    amounts = parse_numbers(orders, "price", decimal)
    units = parse_numbers(orders, "quantity", decimal, counts=True).fillna(1)
    usable = (amounts > 0) & (units > 0)
    if "order_id" in rows:  # exports that overlap repeat some lines
        usable &= ~rows.duplicated(["order_id", "user_id", "item_id", "price"])
    usable &= ~are(orders["split"], "test.*")
    items = pd.factorize(rows["item_id"][usable])[0]
    # A column may hold the price of one unit or of the whole line. The right reading varies less within an item.
    readings = [amounts[usable], (amounts / units)[usable]]
    is_named_a_price = is_selling_price(orders.headers["price"])
    prices = min(readings if is_named_a_price else readings[::-1], key=lambda reading: _spread(reading, items))
    # A column `amount` may also hold the whole order's total, repeated on each of its lines.
    if not is_named_a_price and _spread(prices, items) > SPREAD_WITHIN_ITEMS * _spread(prices, np.zeros_like(items)):
        return prices[:0]
    return prices.round(4)


def usual_prices(prices: pd.Series, item_ids: pd.Series) -> pd.Series:
    """Each item's median price, as text by item id, so that a discount or a mistyped price changes nothing."""
    # With four decimals, the point cannot be taken for a mark of thousands when the cell is read.
    return prices.groupby(item_ids[prices.index]).quantile(0.5, "lower").map("{:.4f}".format).astype("str")


def price_changes(prices: pd.Series, lines: pd.DataFrame) -> pd.DataFrame:
    """`Dataset.prices`: the same median, of the lines so far, wherever it changes."""
    if prices.empty or "timestamp" not in lines:
        return no_rows("item_id")
    rows = lines[["item_id", "timestamp"]].assign(number=prices).dropna()
    rows = sorted_by(rows, list(rows))
    rows["number"] = rows.groupby("item_id")["number"].expanding().quantile(0.5, "lower").to_numpy()
    return rows[run_starts(rows, ["item_id", "number"])].astype({"item_id": "str"}).reset_index(drop=True)


def _spread(prices: pd.Series, groups: np.ndarray) -> float:
    """The mean distance of a price from the median of its group, in logarithms."""
    logs = np.log(prices)
    return float((logs - logs.groupby(groups).transform("median")).abs().mean())
