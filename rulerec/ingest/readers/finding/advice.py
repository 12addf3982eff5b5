"""What to tell the user when a table is not read. A refusal ends in the settings that settle it, as TOML."""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rulerec.ingest.readers.columns.headers import UNKNOWN, Columns
from rulerec.ingest.readers.columns.roles import COLUMNS, columns_of
from rulerec.ingest.readers.finding.databases import literal, quoted
from rulerec.ingest.readers.finding.sources import FileSource, Source
from rulerec.ingest.readers.layout import TEXT_SUFFIXES
from rulerec.ingest.readers.tables.delimited import split_lines
from rulerec.ingest.readers.tables.streams import format_suffix, read_text
from rulerec.settings import merged_values
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

MOST_TRIALS = 6
_Result = TypeVar("_Result")
_MARKS = r"-?\d*[.,]?\d*|(?i:true|false|yes|no|x|t|f|y|n|\?|na|nan)"
_UNMARKED = ("", "false", "no", "f", "n", "?", "na", "nan")


def with_all_advice(read: Callable[[DataSettings], _Result], settings: DataSettings) -> _Result:
    """Call `read`. If it refuses, try the settings that it suggests, so that one message has all that is needed."""
    try:
        return read(settings)
    except InputError as error:
        first = error
    problem, advised = _parted(first)
    problems = [problem]
    for _ in range(MOST_TRIALS if advised else 0):
        try:
            if json.dumps(UNKNOWN) not in json.dumps(advised):
                read(DataSettings.model_validate(merged_values(settings.model_dump(), advised)))
            break
        except InputError as error:
            problem, more = _parted(error)
        problems.append(problem)
        if merged_values(advised, more) == advised:
            break
        advised = merged_values(advised, more)
    if len(problems) == 1:
        raise first
    *earlier, last = problems
    earlier = [re.sub(":$", " as below.", problem) for problem in earlier]
    raise InputError("\nWith that settled: ".join([*earlier, last]) + _as_toml("data", advised))


def no_table(
    dataset: str, table: TableName, sources: list[Source], files: list[Path], settings: DataSettings
) -> InputError:
    names = dict.fromkeys([*(source.name for source in sources), *(path.name for path in files)])
    held = ", ".join(list(names)[:20]) or "no tables"
    likely = [source for source in sources if source.stem.lower() not in COLUMNS and not source.sample.empty]
    if not likely:
        forms = "CSV, JSON Lines, Parquet, xlsx, SQLite and DuckDB can be read"
        return InputError(f"{dataset} has no {table} table. It holds {held}. {forms}; call the file {table}.csv.")
    columns = columns_of("interactions", settings)
    guess = max(likely, key=lambda source: (bool(columns.candidates("timestamp", source.sample)), len(source.sample)))
    setting = _as_toml("data", {"files": {table: guess.name}})
    return InputError(f"{dataset} has no {table} table. It holds {held}. Name it in the settings file:{setting}")


def how_to_read(source: Source, present: Collection[str]) -> str:
    """The setting that would read a table that was passed over."""
    rows = source.sample.drop(columns=["id", "ID"], errors="ignore")  # which would pass for any table's key
    tables: list[TableName] = ["interactions", "associations", "links", "kg", "entities", "items", "users"]
    fits = [name for name in tables if all(COLUMNS[name].candidates(role, rows) for role in COLUMNS[name].required)]
    table = next(iter(fits), "items")
    setting = f"data.files.{table} = {json.dumps(source.name, ensure_ascii=False)}"
    query = f"a query in data.sql can read it as {getattr(source, 'in_sql', quoted(source.stem))}"
    if table not in present:
        return f"{setting} would read it"
    return f"{setting} would read it instead, and {query}" if fits else query


def matrix(source: Source, settings: DataSettings) -> InputError | None:
    """If the table has a row per user and a column per item, a refusal with the query that reads it."""
    columns = columns_of("interactions", settings)
    grid, is_text = _grid(source)
    if columns.chosen or len(grid.columns) < 4 or len(grid) < 2:
        return None
    has_header = not re.match(r"-?\d", grid.iat[0, 0])
    rows = grid[1:] if has_header else grid
    cells = rows.iloc[:, 1:].stack().str.lower()
    numbers = pd.to_numeric(cells, errors="coerce")
    markers = [marker for marker in (99, -1) if (numbers == marker).mean() > 0.2 and numbers.nunique() > 2]
    unmarked = cells.isin(_UNMARKED) | numbers.isin(markers or [0])  # Jester writes 99 for "not rated"
    # Most cells of a matrix are gaps, all over it. A table of ids and times has larger numbers, and no gaps.
    is_sparse = unmarked.groupby(level=1).any().mean() > 0.5 and unmarked.mean() >= 0.2
    is_wide = len(grid.columns) >= 10 and columns.count_in(list(grid.iloc[0])) < 2 and numbers.abs().max() <= 100
    if not cells.str.fullmatch(_MARKS).all() or not (is_sparse or is_wide):
        return None

    problem = f"{source.name} is a matrix, with a row per user and a column per item."
    if not has_header and not is_text:
        return InputError(f"{problem} Add a first row with the items' ids, to be shown the query that reads it.")
    query, is_rating = _unpivoting(source, grid, unmarked, has_header, is_text, columns)
    counts = " If its numbers are amounts, write quantity for rating." if is_rating else ""
    return InputError(
        f"{problem}{counts} This query in the settings file reads it:\n\n[data.sql]\ninteractions = '''\n{query}\n'''"
    )


def _unpivoting(
    source: Source, grid: pd.DataFrame, unmarked: pd.Series, has_header: bool, is_text: bool, columns: Columns
) -> tuple[str, bool]:
    """The query for a matrix, and whether its cells are ratings. `unmarked` says which cells are gaps.

    The first column may hold the users' ids, the count of each row's ratings, or the first item.
    """
    rows = grid[1:] if has_header else grid
    cells = rows.iloc[:, 1:].stack().str.lower()
    first = rows[0]
    is_count = first.tolist() == [str(count) for count in (~unmarked).groupby(level=0).sum()]
    corner = grid.iat[0, 0]
    is_named = has_header and (corner == "" or columns.candidates("user_id", first.to_frame(corner)))
    has_ids = is_named or (
        first.is_unique and not is_count and not first.str.lower().isin([*cells, *_UNMARKED, "0"]).all()
    )
    table = quoted(source.stem)
    leading = quoted(corner)
    if is_text:
        leading = "first"
        names = ", names = ['first']" if has_ids or is_count else ""
        table = f"read_csv({literal(source.name)}, header = {str(has_header).lower()}, all_varchar = true{names})"
    others = f"* exclude ({leading})" if has_ids or is_count else "*"
    # Without a header DuckDB calls the columns column0, column1 and so on, and the items are numbered from 1.
    item = "item_id" if has_header else f"substr(item_id, 7)::int{'' if has_ids or is_count else ' + 1'} as item_id"
    is_rating = pd.to_numeric(cells[~unmarked], errors="coerce").nunique() > 1
    query = (
        f"select user_id, {item}{', cell as rating' if is_rating else ''}\n"
        f"from (unpivot (select {leading if has_ids else 'row_number() over ()'} as user_id, {others} from {table})\n"
        "      on columns(* exclude user_id)::text into name item_id value cell)\n"
        f"where lower(trim(cell)) not in ({', '.join(map(literal, sorted({'', *cells[unmarked]})))})"
    )
    return query, is_rating


def _grid(source: Source) -> tuple[pd.DataFrame, bool]:
    """The first rows with the header among them, since it may be missing, and whether the source is a text file."""
    if source.sample.empty:
        return pd.DataFrame(), False
    if isinstance(source, FileSource) and format_suffix(source.paths[0]) in TEXT_SUFFIXES:
        rows = split_lines(read_text(source.paths[0], source.encoding, start_only=True))[:200]
        return pd.DataFrame([row for row in rows if any(row)], dtype="str").fillna(""), True
    return pd.DataFrame([list(source.sample), *source.sample.to_numpy().tolist()], dtype="str"), False


def _parted(error: InputError) -> tuple[str, dict[str, Any]]:
    """The sentences of a refusal, and the `[data]` settings in which it ends."""
    problem, mark, settings = str(error).partition("\n\n[data")
    try:
        return problem, tomllib.loads(mark + settings).get("data", {})
    except tomllib.TOMLDecodeError:
        return str(error), {}


def _as_toml(section: str, values: dict[str, Any]) -> str:
    def written(text: object) -> str:
        return json.dumps(text, ensure_ascii=False)

    plain = {key: value for key, value in values.items() if not isinstance(value, dict)}
    lines = [f"{key if re.fullmatch('[a-z_]+', key) else written(key)} = {written(plain[key])}" for key in plain]
    inner = [_as_toml(f"{section}.{key}", value) for key, value in values.items() if isinstance(value, dict)]
    return ("\n".join([f"\n\n[{section}]", *lines]) if lines else "") + "".join(inner)
