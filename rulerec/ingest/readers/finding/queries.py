"""Runs a query over a dataset's tables."""

import re
from pathlib import Path

import duckdb
import pandas as pd

from rulerec.ingest.readers.finding.databases import NO_EXTENSIONS, duckdb_batches, literal, quoted, single_select
from rulerec.ingest.readers.finding.sources import NOT_ORDERS, Source, named_in, table_from, widened, with_parts_merged
from rulerec.ingest.readers.headers import Columns, says
from rulerec.ingest.readers.layout import QUOTED_FILE
from rulerec.ingest.readers.tables.ids import bare_ids
from rulerec.ingest.readers.tables.streams import JSON_SUFFIXES, format_suffix, is_parquet
from rulerec.ingest.readers.tables.table import Table
from rulerec.support.errors import InputError

AS_READ = "-- tables as read\n"
"""A query that starts so is run by DuckDB, over the tables as text, each also in the forms that `Source` has."""
_FILE_TO_READ = rf"(?i)((?:from|join|[(\[,])\s*){QUOTED_FILE}"
LINE = "#line"
"""The column in which such a query finds each row's place in its table."""


def queried(query: str, sources: list[Source], home: Path, columns: Columns, day_first: bool | None = None) -> Table:
    """A dataset that is one database runs the query itself. Otherwise DuckDB does."""
    setting = f"data.sql.{columns.table}"
    is_as_read = query.lstrip().startswith(AS_READ.strip())
    databases = {source.database for source in sources}
    try:
        if len(databases) == 1 and (database := databases.pop()) and not is_as_read:
            return table_from(setting, database.batches(single_select(query, database.dialect)), columns)
        with duckdb.connect(config=NO_EXTENSIONS | {"temp_directory": ""}) as db:
            db.execute("set allowed_directories = ?", [[str(home.resolve())]])
            db.execute("set allowed_paths = ?", [[str(path.resolve()) for source in sources for path in source.paths]])
            db.execute("set enable_external_access = false; set enable_progress_bar = false; set TimeZone = 'UTC'")
            for source in sources:  # `from 'orders.csv'` is that table as we read it
                query = re.sub(rf"(?i)(from|join)\s+'{re.escape(source.name)}'", rf"\1 {quoted(source.stem)}", query)
            query = re.sub(_FILE_TO_READ, lambda file: file[1] + literal((home / file[2]).resolve()), query)
            if is_as_read:
                merged = with_parts_merged(sources)
                for source in named_in(query, [*sources, *merged, *(widened(one, day_first) for one in merged)]):
                    db.register(source.alias, _as_read(source))
            for source in [] if is_as_read else named_in(re.sub("'[^']*'", "", query), sources):
                db.register(source.alias, _typed_table(source, db))
            return table_from(setting, duckdb_batches(db, "It", single_select(query, "duckdb")), columns)
    except (duckdb.Error, InputError) as error:
        names = ", ".join(quoted(source.stem) for source in sources[:40])
        raise InputError(f"{setting}: {error} A query can read only the dataset, whose tables are {names}.") from None


def _as_read(source: Source) -> pd.DataFrame:
    return source.whole.rows.apply(bare_ids).apply(_with_nulls).reset_index(names=LINE)


def _typed_table(source: Source, db: duckdb.DuckDBPyConnection) -> object:
    """DuckDB reads Parquet and JSON itself, so that a query can filter them early and unnest them."""
    is_json = any(format_suffix(path) in JSON_SUFFIXES for path in source.paths)
    if is_json or any(map(is_parquet, source.paths)):
        files = ", ".join(literal(path.resolve()) for path in source.paths)
        return db.sql(f"from read_{'json' if is_json else 'parquet'}([{files}], union_by_name = true)")
    return source.read(NOT_ORDERS, False).rows.apply(_with_nulls).apply(_typed)


def _with_nulls(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.isin(["", "NULL", "\\N"]))


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers as numbers, for a query to compare. Ids that a number would respell stay text."""
    filled = cells.dropna()
    if len(filled) and filled.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return cells.astype("int64[pyarrow]")
    is_id = says(str(cells.name), r".*\b(id|sku|code|number|no)")
    if len(filled) and not is_id and filled.str.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d{1,6})?").all():
        return cells.astype("double[pyarrow]")
    return cells
