"""Reads a file of any kind as a table."""

import io
import os
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from rulerec.data.cells import as_text
from rulerec.ingest.readers.headers import Columns
from rulerec.ingest.readers.tables.delimited import HEADER_WITHIN_LINES, positions, read_delimited
from rulerec.ingest.readers.tables.records import records_in
from rulerec.ingest.readers.tables.streams import (
    JSON_SUFFIXES,
    check_growth,
    first_lines,
    format_suffix,
    is_parquet,
    most_unpacked_bytes,
    read_bytes,
    read_text,
    unpacked_name,
)
from rulerec.ingest.readers.tables.table import Table, as_cells, frame_cells, join_tables, with_roles
from rulerec.support.errors import InputError

SAMPLE_ROWS = 1_000


def read_table(path: Path, columns: Columns, *, encoding: str | None = None, headers: Sequence[str] = ()) -> Table:
    """Read CSV and its relatives, JSON Lines, Parquet or xlsx. Pass `headers` for a text file that has none."""
    return with_roles(join_tables([read_cells(path, columns, encoding=encoding, headers=headers)]), columns)


def read_cells(
    path: Path, columns: Columns, *, encoding: str | None = None, headers: Sequence[str] = (), sample: bool = False
) -> Table:
    """The table under its own headers, or with `sample` its first rows. `columns` only helps to find the header."""
    suffix = format_suffix(path)
    if is_parquet(path):
        return parquet_cells([path], path, columns, sample)
    if suffix == ".xlsx":
        return workbook_cells(path, columns, sample)
    if suffix in JSON_SUFFIXES or re.match(r'[\s\[]*\{\s*"', first_lines(path)):
        records = records_in(read_text(path, encoding, sample and suffix != ".json"), path)
        rows = pd.DataFrame(records.values(), list(records), dtype=object)
        return as_cells(Table(str(path), rows.head(SAMPLE_ROWS) if sample else rows), columns)
    text = read_text(path, encoding, sample)
    if sample:  # a quoted cell may span lines, and must not be cut
        ends = (end.start() for end in islice(re.finditer("\n", text), SAMPLE_ROWS, 2 * SAMPLE_ROWS))
        text = text[: next((end for end in ends if text.count('"', 0, end) % 2 == 0), None)]
    table = read_delimited(text, columns, headers, str(path))
    del text  # as large as the file, and trimming the cells copies them
    return as_cells(table, columns)


def parquet_cells(paths: list[Path], root: Path, columns: Columns, sample: bool = False) -> Table:
    """The parts as one table, with the columns that their folders below `root` name."""
    parts = []
    for path in paths:
        part = _parquet(path, sample)
        for header, value in partitions_of(path, root).items():
            if header not in part.column_names:
                part = part.append_column(header, pa.repeat(value, len(part)))
        parts.append(part)
    source = str(root if paths[1:] else paths[0])
    with suppress(pa.ArrowException):  # a column may be text in one part and numbers in another
        parts = [pa.concat_tables(parts, promote_options="permissive")]
    return join_tables([frame_cells(as_frame(part), source, columns) for part in parts])


def as_frame(rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    return rows.to_pandas(integer_object_nulls=True, maps_as_pydicts="lossy")


def partitions_of(path: Path, root: Path) -> dict[str, str]:
    """`{"day": "2025-03-01"}` for `root/day=2025-03-01/part-0.parquet`. A year, a month and a day become one date."""
    pairs = re.findall("([^/=]+)=([^/]*)/", Path(os.path.relpath(path, root)).as_posix())
    values = {unquote(header): unquote(value).removeprefix("__HIVE_DEFAULT_PARTITION__") for header, value in pairs}
    if all(values.get(header, "").isdecimal() for header in ("year", "month", "day")):
        values["day"] = "{year:0>4}-{month:0>2}-{day:0>2}".format_map(values)
    return values


def _parquet(path: Path, sample: bool) -> pa.Table:
    try:
        file = parquet.ParquetFile(path if path.name.lower() == unpacked_name(path) else io.BytesIO(read_bytes(path)))
        groups = [file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)]
        check_growth(path, sum(groups))
        # A dictionary or a run stores a value once for any number of rows, so the rows are weighed as they unpack.
        batches = []
        size = 0
        rows = min(SAMPLE_ROWS if sample else 2**16, most_unpacked_bytes(path) // max([1, *groups]))
        for batch in islice(file.iter_batches(rows), 1 if sample else None):
            batches.append(batch)
            size += batch.nbytes + sum(map(_text_in_dictionary, batch.columns))
            check_growth(path, size)
        return pa.Table.from_batches(batches, file.schema_arrow).combine_chunks()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Export it again.") from error


def _text_in_dictionary(column: pa.Array) -> int:
    return column.dictionary_decode().nbytes if isinstance(column, pa.DictionaryArray) else 0


def sheets_of(path: Path, names: list[str] | None, sample: bool) -> dict[str, pd.DataFrame]:
    """The raw cells of the named sheets, or of all."""
    content = io.BytesIO(read_bytes(path))
    rows = SAMPLE_ROWS if sample else None
    try:
        check_growth(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        return pd.read_excel(content, names, header=None, nrows=rows, dtype=object, na_filter=False, engine="openpyxl")
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} is not a whole xlsx workbook ({error}). Save it again.") from error


def workbook_cells(path: Path, columns: Columns, sample: bool, names: list[str] | None = None) -> Table:
    """The rows under the header that names most of the columns, from every sheet that has that very header."""
    sheets = sheets_of(path, names, sample)
    tops = {
        (name, at): list(map(as_text, cells))
        for name, sheet in sheets.items()
        for at, cells in sheet.head(HEADER_WITHIN_LINES).iterrows()
    }
    if not tops:
        raise InputError(f"{path} is empty. Fill it or remove it.")

    def merit(top: tuple[str, int]) -> tuple[int, bool, bool]:
        return columns.count_in(tops[top]), sum(map(bool, tops[top])) > 1, top[0].lower() == columns.table

    best, at = max(tops, key=merit)
    header = tops[best, at]
    read = [best] if best.lower() == columns.table else [name for name in sheets if tops.get((name, at)) == header]
    is_missing = columns.lacks_header(header)
    source = f"{path}, sheet {best}" if names else str(path)
    parts = []
    for name in read:
        rows = sheets[name][at + (not is_missing) :].set_axis(positions(len(header)) if is_missing else header, axis=1)
        parts.append(as_cells(Table(source, rows.set_axis(rows.index + 1), unit=f"sheet {name}, row"), columns))
    table = join_tables(parts)
    if is_missing:
        columns.require_positions(table.rows, str(path))
    unread = ", ".join(name for name in sheets if name not in read and len(sheets[name]))
    if unread or len(read) > 1:
        table.note(f"read the sheet {' and '.join(read)}" + (unread and f" and not {unread}"))
    return table
