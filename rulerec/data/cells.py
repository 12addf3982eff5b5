"""Typed values as the text that a CSV file would hold, and quick ways to match and sort millions of such cells."""

import html
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|</?[a-z][^<>]*>", re.DOTALL | re.IGNORECASE)
_REFERENCE = re.compile(r"&#?\w+;")


def plain_text(markup: str) -> str:
    """HTML without its tags, character references and runs of spaces."""
    return " ".join(_REFERENCE.sub(_character, _MARKUP.sub(" ", markup)).split())


def without_markup(cells: pd.Series) -> pd.Series:
    marked = cells.str.contains("<[A-Za-z/!]")
    return unescaped(cells).mask(marked, cells[marked].map(plain_text)).astype("str")


def unescaped(cells: pd.Series) -> pd.Series:
    """`&amp;` as `&`. Only a reference with its semicolon counts, so `Barnes&notebook` stays."""
    escaped = cells.str.contains(_REFERENCE.pattern)
    if not escaped.any():
        return cells
    return cells.mask(escaped, cells[escaped].str.replace(_REFERENCE, _character, regex=True)).astype("str")


def _character(reference: re.Match[str]) -> str:
    return html.unescape(reference[0])


def column_as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return filled(column.astype("str"))
    if pd.api.types.is_integer_dtype(column):
        return filled(column.astype("uint64[pyarrow]" if column.dtype.kind == "u" else "int64[pyarrow]").astype("str"))
    if column.dtype.kind == "O":
        if pd.api.types.infer_dtype(column) in ("integer", "string"):
            with suppress(OverflowError, UnicodeError, pa.ArrowException):  # those go cell by cell
                text = pa.array(column, from_pandas=True).cast(pa.large_string()).fill_null("")
                return pd.Series(pd.array(text, dtype="str"), index=column.index)
        return pd.Series([as_text(value) for value in column], index=column.index, dtype="str")
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = values.astype("str").fillna("") if column.dtype.kind == "M" else [as_text(value) for value in values.array]
    return pd.Series(pd.array(texts, dtype="str").take(codes), index=column.index)


def filled(cells: pd.Series) -> pd.Series:
    """`fillna("")`, which would copy the text even if nothing is missing."""
    return cells.fillna("") if cells.hasnans else cells


def stated(cells: pd.Series) -> pd.Series:
    """The cells that are not blank."""
    return cells[cells.array != ""]


def or_else(cells: pd.Series, others: object) -> pd.Series:
    """The cells, with those of `others` in place of the blank ones."""
    return filled(cells.mask(cells == "", others))


def coded(ids: pd.Series) -> pd.Series:
    """Ids as a categorical, which holds each text once. It sorts as the text does, and `.str` reads each text once."""
    return ids.astype("category")


def decoded(ids: pd.Series) -> pd.Series:
    """The reverse of `coded`. pandas' own `astype` would make a Python object of every row."""
    if not isinstance(ids.dtype, pd.CategoricalDtype):
        return ids
    texts = ids.cat.categories.astype("str").array.take(ids.cat.codes.to_numpy())
    return pd.Series(texts, ids.index, name=ids.name)


def sorted_by(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """A stable `sort_values` with a new index and NaN first, in a fraction of its time and memory."""
    keys = pa.table({column: _comparable(rows[column]) for column in columns})
    order = compute.sort_indices(keys, [(column, "ascending") for column in columns])
    return rows.take(order.to_numpy()).reset_index(drop=True)


def run_starts(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """A mask of the rows that differ from the row above in any of `columns`. In sorted rows, those are no repeats."""
    starts = np.arange(len(rows)) == 0
    for column in columns:
        values = _comparable(rows[column]).array
        starts[1:] |= np.asarray(values[1:] != values[:-1])
    return pd.Series(starts, rows.index)


def _comparable(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes
    return column.fillna(-np.inf) if column.dtype.kind == "f" and column.hasnans else column


def distinct_sorted(rows: pd.DataFrame) -> pd.DataFrame:
    """`drop_duplicates` and `sort_values` by every column, hashing each column once."""
    return rows.groupby(list(rows)).size().index.to_frame(index=False)


def among(ids: pd.Series, known: pd.Series) -> pd.Series:
    """`ids.isin(known)`, which for text would loop over `known` in Python."""
    if isinstance(ids.dtype, pd.CategoricalDtype):
        return pd.Series(among(ids.cat.categories.to_series(), known).to_numpy()[ids.cat.codes], index=ids.index)
    found = compute.is_in(pa.array(ids, pa.large_string()), pa.array(known, pa.large_string()))
    return pd.Series(np.asarray(found), index=ids.index)


def lacking(ids: pd.Series, known: pd.Series) -> pd.Series:
    """The `ids` that are not among the `known`."""
    return ids[~among(ids, known)]


def as_text(value: object) -> str:
    """42.0 is `42`, a list is its values between `|`, and a missing value is empty."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON allows half characters
    if isinstance(value, float | np.floating):
        if 2**53 <= abs(float(value)) < math.inf:  # too large to be exact, which must show if it is an id
            return np.format_float_scientific(value, trim="-")
        return "" if math.isnan(value) else np.format_float_positional(value, trim="-")
    if isinstance(value, Decimal):  # warehouses give an integer id the type DECIMAL(38, 9)
        return "" if value.is_nan() else re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", f"{value:f}")
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return "|".join(sorted(map(as_text, value)) if isinstance(value, set | frozenset) else map(as_text, value))
    if isinstance(value, dict):
        return "|".join(f"{key}: {text}" for key, inner in value.items() if (text := as_text(inner)))
    if isinstance(value, bytes):
        return _binary_as_text(value)
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _binary_as_text(value: bytes) -> str:
    """Text if it is that. A database also gives its flags as bits, and its UUIDs and hashes as bytes."""
    text = value.decode(errors="replace")
    if not re.search("[\0-\b\x0e-\x1f\ufffd]", text):
        return text
    return str(int.from_bytes(value) if len(value) <= 8 else UUID(bytes=value) if len(value) == 16 else value.hex())
