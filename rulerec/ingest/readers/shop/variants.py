"""Variants of one product, as Shopify, WooCommerce and Magento list them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from rulerec.data.cells import among, stated
from rulerec.ingest.readers.columns.roles import ITEMS
from rulerec.ingest.readers.headers import plain, saying, says, words
from rulerec.ingest.readers.shop.stock import hidden_items
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.table import Table

_OWN_IDS = r"(.*\b)?(id|sku)"
_OPTION_VALUE = r"option \d+ value"
_NAME_AND_VALUE = r"(?s)(?:^|,)(\w+)=(.*?)(?=,\w+=|\Z)"


def inherit(items: Table) -> None:
    """Fill each variant's blank cells from its parent, whose id `parent_id` then holds."""
    _parents_from_variations(items)
    if "parent_id" not in items:
        return
    rows = items.rows
    parents = bare_ids(rows["parent_id"]).str.removesuffix(".0").replace("0", "")
    parent_lines = _parent_lines(rows, parents)
    inherited = rows.columns.difference(saying(rows, _OWN_IDS))
    if len(parent_lines) or "title" not in rows:
        sources = rows.loc[parent_lines].set_axis(parent_lines.index)
        parents.update(sources["item_id"].replace("", None))
    else:
        # Shopify has no row for the parent: what the variants share stands on the first of them.
        untitled = rows[(rows["title"] == "") & (parents != "")]
        firsts = rows[rows["title"] != ""].drop_duplicates("parent_id").set_index("parent_id")
        sources = firsts.reindex(untitled["parent_id"], fill_value="").set_axis(untitled.index)
        inherited = inherited[untitled[inherited].eq("").all()]
    for column in inherited:
        items.fill(column, sources[column])
    rows["parent_id"] = parents.mask(parents == rows["item_id"], "")
    hidden = hidden_items(sources).reindex(rows.index, fill_value=False)
    if hidden.any():  # whatever status the variants themselves have
        rows["hidden parent"] = np.where(hidden, "true", "")


def clear_shared_ids(items: Table, ordered: pd.Series) -> None:
    """With no SKU at all, a product's handle or title was taken as the id. Its variants need ids of their own."""
    rows = items.rows
    header = items.header("item_id")
    if ordered.empty or not saying(rows, _OPTION_VALUE):
        return
    if says(header, "(url )?handle") and not among(ordered, rows["item_id"]).any():
        rows["parent_id"] = rows["item_id"]
    elif header != items.headers.get("title") or "parent_id" not in rows:
        return
    rows["item_id"] = ""


def names_in_orders(items: Table) -> pd.Series:
    """How Shopify's order lines name each row: `Cap - S / Red`. Empty for a row that only adds a photo."""
    rows = items.rows
    names = rows["title"] + " -"
    for column in sorted(saying(rows, _OPTION_VALUE)):
        names += (" / " + rows[column]).where(rows[column] != "", "")
    is_named = ~names.str.startswith(" -") & ~names.str.endswith(" -")
    return names.str.replace(" - / ", " - ").str.removesuffix(" - Default Title").where(is_named, "")


def drop_store_views(items: Table) -> None:
    """Magento adds a row for each store view that differs from the default one, such as a translation."""
    for column in saying(items, "store view( code)?"):
        views = items.rows.pop(column)
        ids = items["item_id"]
        items.drop((views != "") & among(ids, ids[views == ""]), "of a store view, since the default row stands")


def unpack_attributes(items: Table, ignored: Collection[str]) -> None:
    """Turn Magento's `additional_attributes`, as `color=Red,size="M"`, into a column for each name."""
    for column in saying(items, ".*attributes"):
        cells = items[column]
        if not cells.str.match(r"\w+=|$").all():
            continue
        del items.rows[column]
        pairs = pd.DataFrame(map(dict, cells.str.findall(_NAME_AND_VALUE)), cells.index, dtype="str")
        for name, values in pairs.fillna("").items():
            if plain(name) in map(plain, ignored):
                items.ignored.append(name)
            elif name not in {*items, *ITEMS.roles} and not says(name, r"(.*\b)?cost\b.*"):
                items[name] = values.str.replace(r'^"|"$|"(\|)"', r"\1", regex=True).str.replace('""', '"')


def name_options(items: Table) -> None:
    """Turn `Option1 Name` = Size and `Option1 Value` = Small into a column Size."""
    rows = items.rows
    for names in saying(rows, r"(option|attribute) \d+ name"):
        option = words(names).removesuffix("name")
        for column in saying(rows, f"{option}value s?"):
            for name, values in rows[column].groupby(rows[names]):
                if name not in ("", "Title") and name.casefold() not in ITEMS.roles:
                    items[name] = values.reindex(rows.index).fillna(items[name])
            items.remove(*saying(rows, rf"{option}\D.*"))


def _parent_lines(rows: pd.DataFrame, parents: pd.Series) -> pd.Series:
    """The line of each listed parent, which WooCommerce names by its SKU or as `id:12`."""
    lines = pd.Series(float("nan"), index=rows.index)
    wanted = parents.str.removeprefix("id:")
    for column in ["item_id", *saying(rows, "id|sku|(product|entity) id")]:
        ids = stated(rows[column]).drop_duplicates()
        lines = lines.fillna(wanted.map(pd.Series(ids.index, index=ids.array)))
    return lines[lines != rows.index].dropna().astype(int)


def _parents_from_variations(items: Table) -> None:
    """Magento lists the variants on the parent's row, as `sku=A-S,size=S|sku=A-M,size=M`."""
    if "configurable_variations" in items and "parent_id" not in items:
        ids = items["item_id"]
        children = items.rows.pop("configurable_variations").str.findall(r"(?:^|[|,])sku=([^,|]+)")
        parents = {child: parent for parent, listed in zip(ids, children, strict=True) for child in listed}
        items["parent_id"] = ids.map(parents).fillna("").astype("str")
