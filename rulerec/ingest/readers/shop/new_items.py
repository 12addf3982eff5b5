"""Joins new and changed rows of `items` to a known catalogue, in its spellings and its bins."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.bins import named_bins
from rulerec.data.cells import among, or_else
from rulerec.data.dataset import Dataset
from rulerec.ingest.readers.columns.attributes import attribute_columns, categories_of, folded, measures_of
from rulerec.ingest.readers.headers import plain
from rulerec.ingest.readers.shop.catalogue import catalogue_of
from rulerec.ingest.readers.shop.stock import with_availability
from rulerec.ingest.readers.tables.table import Table
from rulerec.settings.data import DataSettings
from rulerec.support.progress import log


def with_items(
    known: Dataset,
    products: Table,
    listed: pd.Series,
    ordered: pd.Series,
    browsing: pd.DataFrame,
    settings: DataSettings,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The known items and attributes, with the rows of `products` and any other item of the events. New ones come last.

    The `listed` ids are those of the products file. Their rows change known items, in the cells that they fill.
    The other rows come from order lines, and describe only new items.
    """
    ids = products["item_id"]
    products = replace(products, rows=products.rows[among(ids, listed) | ~among(ids, known.items["item_id"])])
    fresh = catalogue_of(products, ordered, browsing["item_id"])
    is_new = ~among(fresh["item_id"], known.items["item_id"])
    # A row that describes an item lists it, or lists it again. A row of stock alone does not, nor does any row
    # bring back an item that the shop withdrew, unless its status says so.
    withdrawn = known.items["item_id"][known.items["listing_status"] == "withdrawn"]
    relisted = among(fresh["item_id"], listed) & (is_new | (fresh["title"] != "")) & ~among(fresh["item_id"], withdrawn)
    fresh["listing_status"] = fresh["listing_status"].mask(relisted & (fresh["listing_status"] == ""), "active")
    added, attributes = _with_known_parents(known, fresh[is_new], _attributes_like(known, products, listed, settings))

    items = known.items.set_index("item_id")
    changes = fresh[~is_new].set_index("item_id")
    items.update(changes[["title", "description", "parent_id", "listing_status"]].replace("", None))
    stated = products["item_id"][products["sold_out"] != ""]
    items.update(changes.loc[changes.index.intersection(stated), ["sold_out"]])
    kept = known.item_attributes.merge(attributes[["item_id", "attribute"]].drop_duplicates(), how="left_anti")
    items = with_availability(pd.concat([items.reset_index(), added], ignore_index=True), ordered)
    return items, _with_true_bins(pd.concat([kept, attributes], ignore_index=True))


def _attributes_like(known: Dataset, table: Table, listed: pd.Series, settings: DataSettings) -> pd.DataFrame:
    """The table's values for the attributes that `known` has."""
    parts = [known.item_attributes[:0]]
    existing = {plain(name): rows for name, rows in known.item_attributes.groupby("attribute")}
    for column in attribute_columns(table, "item_id"):
        if (old := existing.get(plain(column))) is None:
            if len(listed):
                log.warning("The new items' column %r is not used: the model has no such attribute.", column)
            continue
        if old["number"].count():
            values = measures_of(table, column, settings)
            bins = _nearest_bins(values["number"], old)
            values["value"] = values["value"].mask(values["number"].notna(), bins)
        else:
            values = _known_spellings(table, column, old)
        parts.append(
            values.assign(item_id=table["item_id"], attribute=old["attribute"].iat[0]).astype({"value": "str"})
        )
    return pd.concat(parts).drop_duplicates()


def _with_known_parents(
    known: Dataset, items: pd.DataFrame, attributes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """New variants take the text and the attributes that they lack from a parent in the known catalogue."""
    for column in ("title", "description"):
        theirs = items["parent_id"].map(known.items.set_index("item_id")[column])
        items[column] = or_else(items[column], theirs)
    theirs = items[["item_id", "parent_id"]].merge(known.item_attributes.rename(columns={"item_id": "parent_id"}))
    lacking = theirs.merge(attributes[["item_id", "attribute"]], how="left_anti")
    return items, pd.concat([attributes, lacking.drop(columns="parent_id")])


def _with_true_bins(attributes: pd.DataFrame) -> pd.DataFrame:
    """Name the bins again by their ends, since a new number may lie outside the bin that it joined."""
    measures = attributes.dropna(subset="number")
    bins = measures.groupby(["attribute", "value"]).ngroup()
    attributes.loc[measures.index, "value"] = named_bins(measures["number"], bins)
    return attributes


def _nearest_bins(numbers: pd.Series, old: pd.DataFrame) -> np.ndarray:
    ranked = old.dropna(subset="number").sort_values("number")
    ends = ranked["number"].to_numpy()
    return ranked["value"].to_numpy()[np.searchsorted((ends[1:] + ends[:-1]) / 2, numbers)]


def _known_spellings(table: Table, column: str, old: pd.DataFrame) -> pd.DataFrame:
    spellings = old["value"].drop_duplicates()
    was_list = old["item_id"].duplicated().any() and not spellings.str.contains("[,;]").any()
    values = categories_of(table, column, at_commas=was_list)
    usual = folded(values["value"]).map(dict(zip(folded(spellings), spellings, strict=True)))
    return values.assign(value=usual.where(usual.notna(), values["value"].array))
