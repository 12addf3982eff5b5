"""Where a table can come from: a file, a folder of parts, a workbook's sheets or a database."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import pandas as pd

from rulerec.ingest.readers.columns.roles import ORDERS
from rulerec.ingest.readers.columns.shapes import from_properties
from rulerec.ingest.readers.finding.databases import Database
from rulerec.ingest.readers.finding.table_names import series_of
from rulerec.ingest.readers.formats.plain import plain_cells
from rulerec.ingest.readers.headers import Clue, Columns
from rulerec.ingest.readers.tables.streams import is_parquet, stem
from rulerec.ingest.readers.tables.table import Table, as_cells, join_tables
from rulerec.ingest.readers.tables.table_files import (
    SAMPLE_ROWS,
    parquet_cells,
    partitions_of,
    read_cells,
    sheets_of,
    workbook_cells,
)
from rulerec.support.errors import InputError

_CLUES = {**ORDERS.clues, "key": [Clue("(.* )?id|id .*")]}
_ANY_TABLE = Columns([], list(_CLUES), _CLUES)
NOT_ORDERS = Columns([], [role for role in _CLUES if role != "order_id"], _CLUES)
"""These two find the header of a table of unknown kind. The second does not unnest an order's lines."""


@dataclass(eq=False)
class Source:
    name: str
    """As `data.files` names it."""
    stem: str
    """The name without its suffix or schema."""
    read: Callable[[Columns, bool], Table]
    """Gives the table under its own headers, or just a sample. The columns help to find the header."""
    paths: Sequence[Path] = ()
    database: Database | None = None
    references: dict[str, str] = field(default_factory=dict)
    """For each column with a declared foreign key, the `table.column` that it refers to, in lower case."""
    parts: Sequence["Source"] = ()
    form: str = ""
    """How it differs from the table of that name as it is stored."""

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The first rows, which tell what the table holds. One that cannot be read holds nothing."""
        try:
            return self.read(_ANY_TABLE, True).rows.reset_index(drop=True)
        except InputError:
            return pd.DataFrame()

    @cached_property
    def whole(self) -> Table:
        return self.read(_ANY_TABLE, False)

    @property
    def alias(self) -> str:
        """Its name in a query."""
        return self.stem + self.form

    def take(self, columns: Columns) -> None:
        """Read it as the table whose `columns` these are."""
        self.whole = self.read(columns, False)
        self.sample = self.whole.rows.iloc[:: 1 + len(self.whole.rows) // (10 * SAMPLE_ROWS)]

    def column_for(self, role: str, columns: Columns = ORDERS) -> str:
        """The likeliest header for the role, or none. A declared key to `customers` counts as `customer_id`."""
        declared = {re.sub(r"s?\..*", " id", to): column for column, to in self.references.items() if to}
        return columns.likeliest(role, self.sample) or declared.get(
            columns.likeliest(role, pd.DataFrame(columns=list(declared))), ""
        )


def file_source(name: str, paths: list[Path], root: Path, encoding: str | None) -> Source:
    """Folders below `root` with names such as `day=2025-03-01` give columns."""

    def part(path: Path, columns: Columns, sample: bool) -> Table:
        if columns.table:
            table = plain_cells(path, columns, encoding)
        else:
            table = read_cells(path, columns, encoding=encoding, sample=sample)
        return replace(table, rows=table.rows.assign(**partitions_of(path, root)))

    def read(columns: Columns, sample: bool) -> Table:
        if (root / "_delta_log").exists():
            raise InputError(f"{root} is a Delta table, whose files hold deleted rows too. Export it as Parquet.")
        wanted = paths[:1] if sample else paths
        if all(map(is_parquet, wanted)):
            table = parquet_cells(wanted, root, columns, sample)
        else:
            table = join_tables([part(path, columns, sample) for path in wanted])
        # A folder's day is a coarser copy of the time, if the rows have one.
        folders = table.rows.filter(partitions_of(paths[0], root))
        day = columns.likeliest("timestamp", folders)
        if day and columns.likeliest("timestamp", table.rows.drop(columns=list(folders))):
            del table.rows[day]
        return table

    return Source(name, root.absolute().name[: len(stem(root.absolute()))], read, paths)


def tables_in_workbook(path: Path) -> list[Source]:
    """A source for each header that the sheets have. Sheets with no column that we know, such as a cover, give none."""
    by_header: dict[tuple[str, ...], list[str]] = {}
    for name in sheets_of(path, None, sample=True):
        header = tuple(Source(name, name, partial(workbook_cells, path, names=[name])).sample)
        if len(header) > 1 and _ANY_TABLE.count_in(header):
            by_header.setdefault(header, []).append(name)
    return [Source(names[0], names[0], partial(workbook_cells, path, names=names)) for names in by_header.values()]


def tables_of(database: Database) -> list[Source]:
    """A table of another schema goes by its bare name, unless the default schema has that name too."""

    def read(name: str, columns: Columns, sample: bool) -> Table:
        limit = f" limit {SAMPLE_ROWS}" if sample and database.dialect not in ("mssql", "oracle") else ""
        batches = database.batches(f"select * from {database.tables[name]}{limit}")
        return table_from(name, islice(batches, 2 if sample else None), columns)

    sources = []
    for name in sorted(database.tables):
        bare = name.rpartition(".")[2]
        keys = {column: to.lower() for table, column, to in database.foreign_keys if table == bare}
        sources.append(Source(name, name if bare in database.tables else bare, partial(read, name), (), database, keys))
    return sources


def table_from(source: str, batches: Iterable[pd.DataFrame], columns: Columns) -> Table:
    """Each batch becomes compact text before the next is fetched."""
    parts = [as_cells(Table(source, batch), columns).rows for batch in batches]
    rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True).fillna("")
    return Table(source, rows.set_axis(rows.index + 1), unit="row")


def with_parts_merged(sources: list[Source]) -> list[Source]:
    """Tables whose names differ only in numbers or months are one, under the name of the first.

    `Sheet1` and `Sheet2` are named so too, and are told apart by their headers.
    """
    series: dict[str, list[Source]] = {}
    for source in sources:
        series.setdefault(series_of(source.name), []).append(source)
    return [source for parts in series.values() for source in (parts if _differ(parts) else [_merged(parts)])]


def widened(source: Source, day_first: bool | None) -> Source:
    """A table of properties as rows, with a column for each. Which those are, only the whole table tells."""

    def read(columns: Columns, sample: bool) -> Table:
        table = from_properties(source.read(columns, sample), day_first)
        return replace(table, rows=table.rows.iloc[:, :1]) if sample else table

    return replace(source, read=read, form=f"{source.form} by item")


def named_in(query: str, sources: list[Source]) -> list[Source]:
    return [source for source in sources if re.search(rf"(?i)(?<!\w){re.escape(source.alias)}(?!\w)", query)]


def _differ(parts: list[Source]) -> bool:
    if len(parts) == 1:
        return True
    headers = [set(part.sample) for part in parts[:12] if _ANY_TABLE.count_in(list(part.sample))]
    return any(2 * len(header & headers[0]) <= min(len(header), len(headers[0])) for header in headers)


def _merged(parts: list[Source]) -> Source:
    def read(columns: Columns, sample: bool) -> Table:
        return join_tables([part.read(columns, sample) for part in parts[: 1 if sample else None]])

    return replace(
        parts[0], read=read, paths=[path for part in parts for path in part.paths], parts=parts, form=" in parts"
    )
