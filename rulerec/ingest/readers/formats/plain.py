"""A table in our own form, or one of the kinds that come without a header: ratings, triples and baskets."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, dropwhile
from pathlib import Path

import pandas as pd

from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.headers import Columns, saying
from rulerec.ingest.readers.layout import TEXT_SUFFIXES
from rulerec.ingest.readers.tables.delimited import HEADER_WITHIN_LINES, positions, split_lines
from rulerec.ingest.readers.tables.streams import first_lines, format_suffix, is_parquet, read_text
from rulerec.ingest.readers.tables.table import Table, as_cells, frame_cells, with_roles
from rulerec.ingest.readers.tables.table_files import read_cells
from rulerec.ingest.readers.vocabulary import DATE
from rulerec.settings.data import TableName
from rulerec.support.errors import InputError

_KNOWN_STARTS = {
    r"\s*\d+::": {  # MovieLens
        "interactions": "user_id item_id rating timestamp",
        "items": "item_id title genres",
        "users": "user_id gender age occupation zip_code",
    },
    r"/a/\[": {"kg": "edge relation head tail weight"},  # ConceptNet
}
"""The headers of published tables that come with none."""


def plain_cells(path: Path, columns: Columns, encoding: str | None) -> Table:
    """The table under its own headers."""
    start = first_lines(path) if format_suffix(path) in TEXT_SUFFIXES and not is_parquet(path) else ""
    for form, tables in _KNOWN_STARTS.items():
        if re.match(form, start) and columns.table in tables:
            return read_cells(path, columns, encoding=encoding, headers=tables[columns.table].split())
    if start and not columns.chosen and not re.match(r"\s*[{[]", start):
        top = list(_filled_cells(start.rpartition("\n")[0] or start).values())
        if columns.table == "kg" and columns.count_in(re.split(r"[\s,;|]", start)) < 2:
            width = max(map(len, top), default=3)
            full = list(dropwhile(lambda row: len(row) < min(width, 3), top))  # without the title lines
            if not _has_header(full):
                return _bare_triples(path, columns, encoding, width)
            columns = replace(columns, chosen={"head": full[0][0], "tail": full[0][-1]})  # only to find that header
        if columns.table == "interactions" and all(columns.count_in(row) < 2 for row in top[:HEADER_WITHIN_LINES]):
            lines = _filled_cells(read_text(path, encoding, start_only=True))
            if _are_baskets(list(lines.values())[:1000]):
                return _baskets(path, columns, encoding)
    return read_cells(path, columns, encoding=encoding)


def _filled_cells(text: str) -> dict[int, list[str]]:
    """By the number of each line that has any."""
    return {at: list(filter(None, line)) for at, line in enumerate(split_lines(text), 1) if any(line)}


def _has_header(top: list[list[str]]) -> bool:
    """Whether the first row is a header: words in one style that no later row repeats, as a relation would be."""
    later = {cell for row in top[1:] for cell in row}
    first = top[0] if top and (len(top) > 1 or len(top[0]) != 3) else []
    are_words = all(re.fullmatch(r"[?:]?[A-Za-z][A-Za-z_ ]*\d?", cell) and cell not in later for cell in first)
    return bool(first) and are_words and (len(first) != 3 or len({cell[0].isupper() for cell in first}) == 1)


def _bare_triples(path: Path, columns: Columns, encoding: str | None, width: int) -> Table:
    table = read_cells(path, columns, encoding=encoding, headers=positions(max(width, 3)))
    if len(filled := table.rows.columns[table.rows.ne("").any()]) > 3:
        columns.require_positions(table.rows[filled], str(path))
    table.rows = table.rows.iloc[:, :3].set_axis(list(columns.required), axis="columns")
    kinds = table.rows.nunique()
    if kinds["relation"] > kinds[["head", "tail"]].min():
        raise InputError(
            f"{path} has no header, and its middle column does not look like relations. "
            "Add a first line that names the columns head, relation and tail in their order."
        )
    table.note("found no header, and took the columns as head, relation, tail")
    return table


def _are_baskets(lines: list[list[str]]) -> bool:
    """Whether each line is a basket. Unlike a table's cells, an item occurs at any position, and once in a line."""
    places = Counter(cell for cell, _ in {(cell, at) for line in lines for at, cell in enumerate(line)})
    moving = sum(places[cell] > 1 for line in lines for cell in line) / max(1, sum(map(len, lines)))
    lengths = Counter(map(len, lines))
    are_words = not any(re.match(r"-?\d", cell) for cell in places)
    is_ragged = len(lengths) > 2 and max(lengths.values()) < 0.9 * len(lines)
    has_repeats = sum(len(set(line)) < len(line) for line in lines) > len(lines) / 3
    is_numbered = saying(chain(*lines[:1]), "(item|product) 1")
    enough = 0 if is_ragged and are_words else 0.25
    return moving > enough and (is_ragged or are_words) and not has_repeats and not is_numbered


def _baskets(path: Path, columns: Columns, encoding: str | None) -> Table:
    """A basket on each line. A line may start with its date, or with a customer, who is never among the items."""
    lines = _filled_cells(read_text(path, encoding))
    if (first := lines[min(lines)]) == ["0", *positions(len(first) - 1)]:  # pandas' numbers for columns
        del lines[min(lines)]
    rows = pd.DataFrame({"items": pd.Series(lines, dtype=object)})
    for _ in ("timestamp", "user_id"):
        starts = rows["items"].str[0].astype("str")
        others = rows["items"].str[1:]
        are_numbered = starts.is_unique and starts.str.isdecimal().all()
        if others.map(len).all() and (are_numbered or not starts.isin(set(others.explode())).any()):
            role = "timestamp" if starts.str.fullmatch(DATE).all() else "user_id"
            if role not in rows:
                rows = rows.assign(items=others, **{role: starts})
    table = as_cells(Table(str(path), rows), columns)
    table.note("found no header, and took each line as a basket")
    return table


def rows_table(rows: Iterable[Sequence[object]], name: TableName, source: object, *optional: str) -> Table:
    """The table of that name, from rows that have its required columns and then the `optional` ones."""
    columns = COLUMNS[name]
    frame = pd.DataFrame(rows, columns=[*columns.required, *optional], dtype=object)
    return with_roles(frame_cells(frame, str(source)), columns)
