"""A dataset as it stood at an earlier time, so that later returns and prices cannot reach what is learned."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.bins import bin_labels
from rulerec.data.dataset import PAIR, Dataset


def as_of(dataset: Dataset, time: float) -> Dataset:
    """What an export made just before `time` would have held. The catalogue, which has no dates, stays as it is."""
    tables = {name: rows for name, rows in vars(dataset).items() if isinstance(rows, pd.DataFrame)}
    earlier = {name: rows[rows["timestamp"] < time] for name, rows in tables.items() if "timestamp" in rows}
    if "returns" in earlier:
        lines = earlier["returns"].query("units != 0")
        others = earlier["interactions"].merge(lines[PAIR].drop_duplicates(), how="left_anti")
        kept = lines.assign(quantity=kept_units(lines)[0]).query("quantity > 0")
        earlier["interactions"] = pd.concat([others, kept[others.columns]], ignore_index=True)
    return replace(dataset, **earlier, item_attributes=attributes_as_of(dataset, time))


def with_returned_purchases(dataset: Dataset, time: float) -> Dataset:
    """The dataset with the purchases that stood at `time` and were returned later. The column `returned` marks them."""
    rows = dataset.interactions
    before = as_of(dataset, time).interactions
    key = [*PAIR, "timestamp"]
    marked = before.merge(rows[key].drop_duplicates().assign(returned=False), how="left")
    rows = pd.concat([marked, rows[rows["timestamp"] >= time].assign(returned=False)], ignore_index=True)
    return replace(dataset, interactions=rows.assign(returned=rows["returned"].isna()))


def attributes_as_of(dataset: Dataset, time: float) -> pd.DataFrame:
    """`Dataset.item_attributes`, in which a price that comes from order lines rests on those before `time` alone."""
    attributes = dataset.item_attributes
    if dataset.prices.empty:
        return attributes
    is_price = attributes["attribute"].str.lower() == "price"
    prices = dataset.prices[dataset.prices["timestamp"] < time].drop_duplicates("item_id", keep="last")
    prices = attributes.loc[is_price, ["item_id", "attribute"]].merge(prices[["item_id", "number"]])
    rows = pd.concat([attributes[~is_price], prices.assign(value=bin_labels(prices["number"]))])
    return rows.sort_values(list(attributes), ignore_index=True)


def kept_units(lines: pd.DataFrame) -> tuple[np.ndarray, int]:
    """The units left of each line, and how many returns found no purchase. `lines` are sorted by time within a pair.

    A return undoes its own order if it names one, and else the latest purchases.
    """
    units = lines["units"].to_list()
    orders = lines["order_id"].to_list() if "order_id" in lines else range(len(lines))
    bought_in: dict[tuple[object, object], int] = {}
    earlier: dict[object, list[int]] = {}
    unmatched = 0
    for line, (pair, order) in enumerate(zip(lines[PAIR].itertuples(index=False), orders, strict=True)):
        standing = earlier.setdefault(pair, [])
        if units[line] > 0:
            standing.append(line)
            bought_in[pair, order] = line
            continue
        if (pair, order) in bought_in:
            standing = [bought_in[pair, order]]
        unmatched += not standing
        while standing and units[line] < 0:
            taken = min(units[standing[-1]], -units[line])
            units[line] = round(units[line] + taken, 9)
            units[standing[-1]] = round(units[standing[-1]] - taken, 9)
            if not units[standing[-1]]:
                standing.pop()
    return np.array(units), unmatched
