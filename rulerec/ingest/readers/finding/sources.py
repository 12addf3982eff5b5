"""Where a table can come from: a file, a folder of parts, a database's table, or a query over those."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import duckdb
import pandas as pd

from rulerec.ingest.readers.columns.headers import Clue, Columns, says
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.finding.databases import (
    NO_EXTENSIONS,
    Database,
    database_in,
    duckdb_batches,
    literal,
    quoted,
    single_select,
)
from rulerec.ingest.readers.formats.plain import plain_cells
from rulerec.ingest.readers.layout import QUOTED_FILE, is_table, parts_in
from rulerec.ingest.readers.tables.streams import JSON_SUFFIXES, format_suffix, is_parquet, stem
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

_CLUES = {**COLUMNS["interactions"].clues, "key": [Clue("(.* )?id|id .*")]}
_ANY_TABLE = Columns([], list(_CLUES), _CLUES)
_NOT_ORDERS = Columns([], [role for role in _CLUES if role != "order_id"], _CLUES)
"""These two find the header of a table of unknown kind. The second does not unnest an order's lines."""


@dataclass(eq=False)
class Source(ABC):
    name: str
    """As `data.files` names it."""
    stem: str
    """The name without its suffix or schema."""

    @abstractmethod
    def cells(self, columns: Columns, sample: bool = False) -> list[Table]:
        """Its parts under their own headers, or with `sample` its first rows. `columns` helps to find the header."""

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The first rows, which tell what the table holds. One that cannot be read holds nothing."""
        try:
            return self.cells(_ANY_TABLE, sample=True)[0].rows.reset_index(drop=True)
        except InputError:
            return pd.DataFrame()

    @property
    def has_header(self) -> bool:
        return _ANY_TABLE.count_in(list(self.sample)) > 0

    def has(self, role: str, columns: Columns) -> bool:
        """Whether some column could take the role."""
        return bool(columns.candidates(role, self.sample))

    @cached_property
    def whole(self) -> Table:
        return join_tables(self.cells(_NOT_ORDERS))

    def for_query(self, db: duckdb.DuckDBPyConnection) -> object:
        """What DuckDB can register as a view."""
        return self.whole.rows.reset_index(drop=True).apply(_typed)


@dataclass(eq=False)
class FileSource(Source):
    paths: list[Path]
    root: Path
    """Folders below it with names such as `day=2025-03-01` give columns."""
    encoding: str | None

    def cells(self, columns: Columns, sample: bool = False) -> list[Table]:
        if (self.root / "_delta_log").exists():
            raise InputError(f"{self.root} is a Delta table, whose files hold deleted rows too. Export it as Parquet.")
        paths = self.paths[:1] if sample else self.paths
        if all(map(is_parquet, paths)):
            parts = [parquet_cells(paths, self.root, columns, sample)]
        else:
            parts = [self._part(path, columns, sample) for path in paths]
        # A folder's day is a coarser copy of the time, if the rows have one.
        folders = parts[0].rows.columns.intersection(list(partitions_of(paths[0], self.root)))
        if len(folders) and columns.candidates("timestamp", parts[0].rows.drop(columns=folders)):
            days = [header for group in columns.candidates("timestamp", parts[0].rows[folders]) for header in group]
            parts = [replace(part, rows=part.rows.drop(columns=days, errors="ignore")) for part in parts]
        return parts

    def _part(self, path: Path, columns: Columns, sample: bool) -> Table:
        if columns.table:
            part = plain_cells(path, columns, self.encoding)
        else:
            part = read_cells(path, columns, encoding=self.encoding, sample=sample)
        return replace(part, rows=part.rows.assign(**partitions_of(path, self.root)))

    def for_query(self, db: duckdb.DuckDBPyConnection) -> object:
        """DuckDB reads Parquet and JSON itself, so that a query can filter them early and unnest them."""
        is_json = format_suffix(self.paths[0]) in JSON_SUFFIXES
        if not is_json and not is_parquet(self.paths[0]):
            return super().for_query(db)
        files = ", ".join(literal(path.resolve()) for path in self.paths)
        options = f"union_by_name = true, hive_partitioning = {bool(partitions_of(self.paths[0], self.root))}"
        return db.sql(f"from read_{'json' if is_json else 'parquet'}([{files}], {options})")


@dataclass(eq=False)
class SheetSource(Source):
    path: Path
    sheets: list[str]

    def cells(self, columns: Columns, sample: bool = False) -> list[Table]:
        return [workbook_cells(self.path, columns, sample, self.sheets)]


@dataclass(eq=False)
class DatabaseSource(Source):
    database: Database
    in_sql: str

    def cells(self, columns: Columns, sample: bool = False) -> list[Table]:
        query = f"select * from {self.in_sql}"
        if sample:
            query += f" limit {SAMPLE_ROWS}" if self.database.knows_limit else ""
            return [_table(self.name, islice(self.database.batches(query, SAMPLE_ROWS), 1), columns)]
        return [_table(self.name, self.database.batches(query), columns)]


def sources_in(entry: Path, encoding: str | None) -> list[Source]:
    """The tables of a file, a folder of parts or a database file."""
    if database := database_in(entry):
        return tables_of(database)
    paths = parts_in(entry) or ([entry] if is_table(entry) else [])
    return [file_source(entry, paths, encoding)] if paths else []


def tables_in_workbook(path: Path) -> list[Source]:
    """A source for each header that the sheets have. Sheets with no column that we know, such as a cover, give none."""
    by_header: dict[tuple[str, ...], SheetSource] = {}
    names = list(sheets_of(path, None, sample=True))
    for name in names if len(names) > 1 else []:
        sheet = SheetSource(name, name, path, [name])
        if len(sheet.sample.columns) > 1 and sheet.has_header:
            by_header.setdefault(tuple(sheet.sample), SheetSource(name, name, path, [])).sheets.append(name)
    return list(by_header.values())


def file_source(entry: Path, paths: list[Path], encoding: str | None) -> FileSource:
    name = entry.absolute().name
    return FileSource(name, name[: len(stem(Path(name)))], paths, entry, encoding)


def tables_of(database: Database) -> list[Source]:
    """A table of another schema goes by its bare name, unless the default schema has that name too."""
    tables = database.tables()
    return [
        DatabaseSource(name, name if name.rpartition(".")[2] in tables else name.rpartition(".")[2], database, in_sql)
        for name, in_sql in sorted(tables.items())
    ]


def named_in(query: str, sources: list[Source]) -> list[Source]:
    return [source for source in sources if re.search(rf"(?<!\w){re.escape(source.stem)}(?!\w)", query, re.IGNORECASE)]


def queried(query: str, sources: list[Source], home: Path, columns: Columns) -> Table:
    """The result of a query in `data.sql`. A dataset that is one database runs it itself; otherwise DuckDB does."""
    setting = f"data.sql.{columns.table}"
    query = single_select(query, setting)
    databases = {getattr(source, "database", None) for source in sources}
    try:
        if len(databases) == 1 and (database := databases.pop()):
            return _table(setting, database.batches(query), columns)
        with duckdb.connect(config=NO_EXTENSIONS | {"temp_directory": ""}) as db:
            db.execute("set allowed_directories = ?", [[str(home.resolve())]])
            linked = [str(path.resolve()) for source in sources for path in getattr(source, "paths", [])]
            db.execute("set allowed_paths = ?", [linked])
            db.execute("set enable_external_access = false; set enable_progress_bar = false; set TimeZone = 'UTC'")
            query = QUOTED_FILE.sub(lambda file: _file_in_sql(file, sources, home), query)
            for source in named_in(re.sub("'[^']*'", "", query), sources):
                db.register(source.stem, source.for_query(db))
            return _table(setting, duckdb_batches(db, query), columns)
    except (duckdb.Error, InputError) as error:
        names = ", ".join(source.stem if source.stem.isidentifier() else quoted(source.stem) for source in sources[:40])
        cause = re.split(r"\n\n|\nLINE", str(error))[0].rstrip(".")
        raise InputError(f"{setting}: {cause}. A query can read only the dataset, whose tables are {names}.") from None


def _file_in_sql(file: re.Match[str], sources: list[Source], home: Path) -> str:
    """`from 'orders.csv'` is that table as we read it. A file given to one of DuckDB's readers gets its whole path."""
    stems = {source.name: source.stem for source in sources}
    before = file.string[: file.start()].rstrip().lower()
    if before.endswith(("from", "join")) and file[1] in stems:
        return quoted(stems[file[1]])
    return literal((home / file[1]).resolve()) if before.endswith(("from", "join", "(", "[", ",")) else file[0]


def _table(source: str, batches: Iterator[pd.DataFrame], columns: Columns) -> Table:
    """Each batch becomes compact text before the next is fetched."""
    parts: list[Table] = []
    start = 1
    for batch in batches:
        rows = batch.set_axis(pd.RangeIndex(start, start + len(batch)))
        start += len(batch)
        if len(rows) or not parts:
            parts.append(as_cells(Table(source, rows, unit="row"), columns))
    return replace(parts[0], rows=pd.concat([part.rows for part in parts]).fillna(""))


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers as numbers and blanks as NULL, for a query to compare. Ids that a number would respell stay text."""
    values = cells.mask(cells == "")
    filled = values.dropna()
    if len(filled) and filled.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return values.astype("int64[pyarrow]")
    is_id = says(str(cells.name), r".*\b(id|sku|code|number|no)")
    if len(filled) and not is_id and filled.str.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d{1,6})?").all():
        return values.astype("double[pyarrow]")
    return values
