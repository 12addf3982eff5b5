"""Ids as spreadsheets, pandas and the publishers of graphs spell them."""

import pandas as pd

from rulerec.data.cells import among, lacking, stated
from rulerec.ingest.readers.tables.table import Table, samples

ROUNDED = r"\d(?:[.,]\d+)?[eE]\+\d\d"
_FREEBASE_ID = r"^(?:<?https?://rdf\.freebase\.com/ns/|ns:|/)([mg])[./]([0-9a-z_]+)>?$"


def canonical_ids(ids: pd.Series) -> pd.Series:
    """Write `/m/012rkqx`, `ns:m.012rkqx` and the full Freebase IRI as `m.012rkqx`. Other ids stay as they are."""
    return ids.astype("str").str.replace(_FREEBASE_ID, r"\1.\2", regex=True)


def check_ids(table: Table, column: str) -> None:
    """Drop the rows with no id, and leave the other ids bare."""
    table.drop(table[column] == "", f"with no {column}")
    table[column] = bare_ids(table[column])


def bare_ids(ids: pd.Series) -> pd.Series:
    """The ids without what an exporter put around them.

    pandas writes the integers of a column with a gap as `42.0`. Shops write `'042` or `="042"`, so that a spreadsheet
    keeps the id as text.
    """
    if (ids.str.endswith(".0") | (ids == "")).all() and ids.str.fullmatch(r"(-?\d+\.0)?").all():
        return ids.str.removesuffix(".0")
    if ids.str.startswith(("'", "=")).any():
        return ids.str.replace(r"""^'([-+]?\d\S*)$|^="(.*)"$""", r"\1\2", regex=True)
    return ids


def refuse_rounded_ids(table: Table, column: str) -> None:
    table.refuse(
        table[column].str.fullmatch(ROUNDED), column, "is an id that was rounded as a number. Export it as text."
    )


def drop_rounded_ids(table: Table, column: str, needed: pd.Series) -> None:
    """Drop a few rows whose id was rounded, unless one of the `needed` ids may be what was meant."""
    ids = table[column]
    rounded = ids.str.fullmatch(ROUNDED)
    if not rounded.any():
        return
    unlisted = lacking(needed[needed.str.isdecimal()], ids)
    # A spreadsheet shows six significant digits, so compare the ids at that precision.
    meant, written = ({f"{float(id.replace(',', '.')):.5e}" for id in some} for some in (unlisted, ids[rounded]))
    if meant & written or rounded.mean() > 0.5:
        refuse_rounded_ids(table, column)
    table.drop(rounded, f"whose {column} was rounded as a number, such as {samples(ids[rounded])}")


def agreement(ids: pd.Series, keys: pd.Series, naming: int) -> float:
    """How surely two columns hold the same ids, given how surely their names say so. 0 if they do not.

    Half of either must be in the other, since a feed may list far more items than were sold, and a side table only a
    few. Numbers match any table's by chance, so they need a `naming`, which otherwise decides only a close call.
    """
    ids, keys = (bare_ids(stated(cells).drop_duplicates()) for cells in (ids, keys))
    found, used = among(ids, keys).mean(), among(keys, ids).mean()
    if not (found >= 0.5 or used >= 0.5) or (not naming and keys.str.fullmatch(r"[\d.]+").all()):
        return 0
    return (found + used / 10) * (1 + naming / 25 if naming else 0.5)
