"""Turns rows that each hold a whole order into a row per line."""

import json
import re
from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd

from rulerec.data.cells import as_text, column_as_text
from rulerec.ingest.readers.headers import Columns, saying
from rulerec.ingest.readers.tables.records import python_literal

_THING = "(item|product|article|sku)"
_LINES = rf"(.*\b)?({_THING}( id| name| code)?s|{_THING} list|lines|basket|cart)( (bought|ordered|purchased))?"
_BARE_ORDER_ID = "id|tid|order|transaction|invoice|basket|receipt"
_OF_A_LINE = f"({_THING} )?(id|sku|name|qty|quantity)"
_NESTED_TEXT = r"""(?s)\s*(\[\s*([{"'\d].*)?\]|\{\s*["'].*\})\s*"""
_NUMBERED = rf"(line )?{_THING}( id)? \d+"
_FIELD = r"(?:^|[,;|\n])\s*([A-Za-z][\w ]{0,40}):(?!//)"
"""Starts a field of a record that is written as text: `Product ID: 11, Qty: 2` or `sku:A1|quantity:2`."""


def unnested(rows: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """`rows` holds raw values. A line keeps its row's index, and a row with no lines stays as one with no item.

    The lines may be a list of records or of ids, that list as JSON text, ids between commas, or numbered columns.
    """
    if rows.empty or not rows.columns.is_unique:
        return rows
    if "variants" in rows and "parent_id" in columns.roles and _is_list(_first(rows["variants"])):
        return _by_variant(rows)
    if "order_id" not in columns.roles or "variants" in rows:
        return rows
    rows = _flattened(rows)
    lists, used = _listed_lines(rows, columns)
    if not used:
        return rows
    orders = rows.drop(columns=used)
    elements = pd.Series(lists).explode()
    lines = _as_rows(elements, "item_id")
    if not _has(columns, "item_id", lines):
        lines = lines.rename(columns={"id": "item_id"})

    is_log = _has(columns, "timestamp", lines) and not _has(columns, "timestamp", orders)
    if is_log and len(orders.columns) == 1:  # a visitor's events
        orders.columns = ["user_id"]
    elif not is_log and not _has(columns, "order_id", orders):
        ids = [header for header in saying(orders, _BARE_ORDER_ID) if orders[header].is_unique]
        orders["order_id"] = orders.pop(ids[0]) if ids else _made_up_ids(orders, lists)
    if not is_log and len(orders.columns) == 1 + _has(columns, "timestamp", orders):
        orders["user_id"] = orders[columns.likeliest("order_id", _text(orders))]  # a till, which knows no customers
    orders = orders.take(elements.index)
    lines = lines.set_axis(orders.index)
    for header in lines:  # an event about one item has the fields of a line beside the list
        if (beside := f"{used[0].rpartition('.')[0]}.{header}") in orders:
            lines[header] = np.where(lines[header].isna(), orders.pop(beside), lines[header])
    if {"title", "item_name"}.isdisjoint(lines):  # a bare `name` might be taken for the customer's
        lines = lines.rename(columns={"name": "item_name", "Name": "item_name"})
    orders = orders.rename(columns={header: f"order {header}" for header in lines})
    return pd.concat([orders, lines], axis="columns")


def _by_variant(products: pd.DataFrame) -> pd.DataFrame:
    """A row for each of a product's `variants`, with the product as its parent."""
    elements = pd.Series(_lists(products["variants"])).explode()
    parents = products.drop(columns="variants").rename(columns={"id": "parent_id"}).take(elements.index)
    variants = _as_rows(elements, "sku").rename(columns={"id": "variant_id"}).set_axis(parents.index)
    return pd.concat([parents, variants.drop(columns=[*parents, "product_id"], errors="ignore")], axis="columns")


def _as_rows(elements: pd.Series, header: str) -> pd.DataFrame:
    """An element that is no record goes under `header`."""
    records = [one if isinstance(one, dict) else {header: one} for one in elements]
    return _flattened(pd.DataFrame(records, dtype=object)).dropna(axis="columns", how="all")


def _flattened(rows: pd.DataFrame) -> pd.DataFrame:
    """A column of records becomes a column for each field, such as `customer.id`."""
    flat: dict[str, pd.Series] = {}
    for header, cells in rows.items():
        cells = _parsed(cells)
        if isinstance(_first(cells), dict):
            fields = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in cells], rows.index, dtype=object)
            flat |= dict(_flattened(fields).add_prefix(f"{header}.").items())
        else:
            flat[as_text(header)] = cells
    return pd.DataFrame(flat, index=rows.index, copy=False)


def _parsed(cells: pd.Series) -> pd.Series:
    """Databases and CSV exports hold nested values as JSON text, and pandas writes them as Python would."""
    first = _first(cells)
    if not isinstance(first, str):
        return cells
    if re.fullmatch(_NESTED_TEXT, first):
        parse = python_literal if re.match(r"[\s\[{]*'", first) else json.loads
    elif re.match(_FIELD, first) and len(saying(re.findall(_FIELD, first), _OF_A_LINE)) > 1:
        parse = _written_records
    else:
        return cells
    try:
        values = [parse(cell) if isinstance(cell, str) and cell.strip() else None for cell in cells]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cells
    return pd.Series(values, index=cells.index, dtype=object)


def _written_records(text: str) -> list[dict[str, str]]:
    """The next record begins where the first one's first field comes again."""
    _, *parts = re.split(_FIELD, text)
    records: list[dict[str, str]] = []
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if name == parts[0]:
            records.append({})
        records[-1].setdefault(name, value)
    return records


def _listed_lines(rows: pd.DataFrame, columns: Columns) -> tuple[list[list[Any]], list[str]]:
    """Each row's lines, and the columns that they replace."""
    records = {header: first[0] for header in rows if _is_list(first := _first(rows[header]))}
    plurals = saying(rows, _LINES)
    flat = rows.drop(columns=[*records, *plurals])
    has_items = _has(columns, "item_id", flat)
    if not has_items and len(numbered := saying(rows, _NUMBERED)) > 1:
        cells = rows[numbered].map(lambda cell: cell[0] if _is_list(cell) else cell).to_numpy(object)
        return [list(filter(as_text, row)) for row in cells], numbered + saying(rows, "item s")
    of_items = [
        header
        for header, first in records.items()
        if _has(columns, "item_id", _flattened(pd.DataFrame([first])) if isinstance(first, dict) else rows[[header]])
    ]
    listing = of_items or saying(records, f"{_LINES}|events|actions|history")
    for header in sorted(listing, key=lambda header: (header not in plurals, len(header))):
        lists = _lists(rows[header])
        # Where a row names an item and has a list as well, the list is of something else, such as related items.
        listed = _text(flat[list(map(bool, lists))])
        if listed[columns.fitting("item_id", listed)].eq("").all(axis=None):
            return lists, list(dict.fromkeys([header, *records]))
    for header in [] if has_items else plurals:
        cells = column_as_text(rows[header]).str.strip("[]{}")
        for mark in [mark for mark in "|;," if cells.str.contains(mark, regex=False).any()]:
            return [list(filter(None, (id.strip(" '\"") for id in cell.split(mark)))) for cell in cells], [header]
    return [], []


def _lists(cells: pd.Series) -> list[list[Any]]:
    return [list(cell) if _is_list(cell) else [] for cell in cells]


def _made_up_ids(orders: pd.DataFrame, lists: list[list[Any]]) -> pd.Series:
    """An id from each order's content, so that it does not depend on where the row stands."""
    content = orders.apply(column_as_text).assign(lines=list(map(as_text, lists)))
    hashes = pd.util.hash_pandas_object(content, index=False)
    return "basket:" + hashes.map("{:016x}".format) + "-" + hashes.groupby(hashes).cumcount().astype("str")


def _has(columns: Columns, role: str, rows: pd.DataFrame) -> bool:
    return bool(columns.candidates(role, _text(rows)))


def _text(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({header: column_as_text(cells.head(100)) for header, cells in rows.items()})


def _first(cells: pd.Series) -> Any:
    """The first filled cell of a column that can hold text or nested values."""
    if cells.dtype == object:
        return next((cell for cell in cells.dropna() if not isinstance(cell, Sized) or len(cell)), None)
    return next(iter(cells.array[cells.array > ""]), None) if isinstance(cells.dtype, pd.StringDtype) else None


def _is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) and len(cell) > 0
