"""Delimited text as a grid of cells. We find the header, and DuckDB reads the rows."""

import csv
import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

from rulerec.data.cells import filled
from rulerec.ingest.readers.headers import Columns
from rulerec.ingest.readers.tables.streams import BLOCK_BYTES, MAX_LINE_BYTES
from rulerec.ingest.readers.tables.table import Table, counted
from rulerec.support.errors import InputError

DELIMITERS = ["\t", ",", ";", "::", "|", " "]
HEADER_WITHIN_LINES = 50
SPARE_CELLS = 2
"""How many empty cells a row may have beyond the header's, since some programs end rows with a delimiter."""
_QUOTES_AND_ESCAPES = [('"', '"'), ('"', "\\"), ("", "")]
"""Tried in turn. Left to guess, DuckDB would take the apostrophes of `'70s` and `Lovin'` for quotes."""
_READ_CSV = f"""
    SET enable_progress_bar = false;
    FROM read_csv(?, sep = ?, quote = ?, escape = ?, columns = ?, header = false, auto_detect = false,
        null_padding = true, parallel = false, store_rejects = true, rejects_limit = 1,
        max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false)  -- or a folder named `x=1` would add a column
"""


def read_delimited(text: str, columns: Columns, headers: Sequence[str], source: str) -> Table:
    """The rows under the header, or under `headers` if the text has none. With neither, the headers are 1, 2, ..."""
    lines = text[: 2**18].split("\n")[:HEADER_WITHIN_LINES]
    is_missing = False
    skipped = 0
    if headers:
        delimiter = max(DELIMITERS, key=lambda mark: sum(len(_split(line, mark)) == len(headers) for line in lines))
    else:
        at, delimiter = _find_header(lines, columns)
        headers = _split(lines[at], delimiter)
        if is_missing := columns.lacks_header(headers):
            headers = positions(len(headers))
        skipped = at if is_missing else at + 1
    with TemporaryDirectory(prefix="rulerec-") as folder:
        path = Path(folder, "rows.csv")
        filled_lines = _write_rows("".join(text.split("\n", skipped)[skipped:]), delimiter, path) + skipped
        grid = _numbered(_read_grid(path, delimiter, len(headers), skipped, source), filled_lines)
    table = Table(source, grid.iloc[:, : len(headers)].set_axis(list(headers), axis="columns"), delimiter=delimiter)
    if is_missing:
        columns.require_positions(table.rows, source)
    too_wide = grid.index[grid.iloc[:, len(headers) :].apply(lambda cells: cells.str.strip() != "").any(axis="columns")]
    if len(too_wide) and all(":" in header for header in headers):  # RecBole's files have such rows, and it reads them
        table.note(f"left out the extra cell of {counted(len(too_wide), 'row')}, the first on line {too_wide[0]}")
    elif len(too_wide):
        raise _too_wide(source, too_wide[0], len(headers))
    return table


def positions(count: int) -> list[str]:
    """The headers of a table that has none."""
    return list(map(str, range(1, count + 1)))


def split_lines(text: str) -> list[list[str]]:
    """The cells of each line, for a file that may have no header and lines of any length. Top comments are blank."""
    texts = re.sub(r"\A(sep=.\n|#.*\n)+", lambda top: "\n" * top[0].count("\n"), text).split("\n")
    delimiter = max(" \t;,|", key=lambda mark: sum(mark in line for line in texts[:1000]) * (mark != " "))
    lines = [_split(line, delimiter) for line in texts]
    if all(len(line) <= 1 for line in lines):  # a spreadsheet's one column, in which each cell is a list
        lines = [line[0].split(delimiter) if line else [] for line in lines]
    return [[cell.strip() for cell in line] for line in lines]


def _find_header(lines: list[str], columns: Columns) -> tuple[int, str]:
    """The header's line, from 0, and its delimiter: the pair under which most of the known columns appear."""

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        at, delimiter = choice
        cells = [cell for cell in _split(lines[at], delimiter) if cell.strip()]
        known = columns.count_in(cells)
        # A title line has spaces too, so a space parts cells only where each is a known header or a number.
        is_title = delimiter == " " and not (known == len(cells) > 1 or "".join(cells).isdecimal())
        if is_title or len(cells) == 1 < len(columns.required):
            known = -1
        return known, len(cells) > 1, -at if cells else -len(lines), len(cells)

    return max(product(range(len(lines)), DELIMITERS), key=merit)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "::":
        return line.split(delimiter)
    return next(csv.reader([line[:100_000].strip(" ")], delimiter=delimiter, skipinitialspace=True), [])


def _write_rows(text: str, delimiter: str, path: Path) -> np.ndarray:
    """Write the text for DuckDB, and return the numbers of its lines that are not empty."""
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?= |$)", "", text)
    if '"' in text:  # a cell such as `"Weird Al" live` starts with a quote but is not quoted
        mark = re.escape(delimiter[0])
        stray = rf'"(?<![^{mark}\n]")[^"\\{mark}\n]+" *[^" {mark}\n][^{mark}\n]*'
        text = re.sub(stray, lambda cell: '"' + cell[0].replace('"', '""') + '"', text)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(text[start : start + BLOCK_BYTES] for start in range(0, len(text), BLOCK_BYTES))
        file.write("\n")
    line_ends = np.flatnonzero(np.memmap(path, mode="r") == ord("\n"))
    return np.flatnonzero(np.diff(line_ends, prepend=-1) > 1) + 1


def _read_grid(path: Path, delimiter: str, width: int, skipped: int, source: str) -> pd.DataFrame:
    """A row per record, under the first way of quoting that reads them all."""
    bad_line = 1
    for quote, escape in _QUOTES_AND_ESCAPES:
        with scratch_database().cursor() as db:
            cells = dict.fromkeys(positions(width + SPARE_CELLS), "VARCHAR")
            rows = db.sql(_READ_CSV, params=[str(path), delimiter, quote, escape, cells])
            grid = rows.to_arrow_table().to_pandas().astype("str").apply(filled)
            rejected = [line for (line,) in db.execute("SELECT line FROM reject_errors").fetchall()]
        # Tab-separated files often quote nothing, so what spans both cells and lines lies between two stray quotes.
        is_stray = delimiter == "\t" and any(grid[at].str.contains(r"(?s)\t.*\n|\n.*\t").any() for at in grid)
        if not rejected and not is_stray:
            return grid if quote else grid.apply(_unquoted)
        bad_line = max([bad_line, *rejected])
    raise _too_wide(source, bad_line + skipped, width)


def _unquoted(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.fullmatch('"(?:[^"]|"")*"'), cells.str[1:-1].str.replace('""', '"'))


def _numbered(grid: pd.DataFrame, filled_lines: np.ndarray) -> pd.DataFrame:
    """Index each record by the line on which it starts."""
    if len(grid) == len(filled_lines):
        return grid.set_axis(filled_lines)
    lengths = 1 + grid.apply(lambda cells: cells.str.count("\n+")).sum(axis="columns")
    return grid.set_axis(filled_lines[lengths.cumsum() - lengths])


@cache
def scratch_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def _too_wide(source: str, line: int, width: int) -> InputError:
    fix = "Put quotes around any cell that holds the delimiter, and close every quote."
    return InputError(f"{source}, line {line}: more than the {width} cells expected. {fix}")
