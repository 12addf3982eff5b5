"""What to tell the user when a table is not read."""

import re
from collections.abc import Callable, Container
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rulerec.ingest.readers.advice import UNKNOWN, Advice, written
from rulerec.ingest.readers.columns.roles import COLUMNS, ORDERS
from rulerec.ingest.readers.finding.databases import literal, quoted
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.layout import TEXT_SUFFIXES
from rulerec.ingest.readers.tables.delimited import split_lines
from rulerec.ingest.readers.tables.streams import format_suffix, read_text
from rulerec.settings import merged_values
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

MOST_TRIALS = 6
_Result = TypeVar("_Result")
_DISTINCTIVE_FIRST: list[TableName] = ["interactions", "associations", "links", "kg", "entities", "items", "users"]
_MARK = r"-?\d*[.,]?\d*|true|yes|x|t|y"
_GAP = r"|false|no|f|n|\?|na|nan"


def with_all_advice(read: Callable[[DataSettings], _Result], settings: DataSettings) -> _Result:
    """Call `read`. If it refuses, try the settings that it suggests, so that one message has all that is needed."""
    problems: list[str] = []
    advised: dict[str, Any] = {}
    while len(problems) <= MOST_TRIALS and written(UNKNOWN) not in written(advised):
        try:
            result = read(DataSettings.model_validate(merged_values(settings.model_dump(), advised)))
        except Advice as error:
            problems.append(error.args[0])
            advised = merged_values(advised, error.args[1])
            continue
        except InputError:
            if not problems:
                raise
        if not problems:
            return result
        break
    raise Advice(", as below.\nWith that settled: ".join(dict.fromkeys(problems)), advised)


def no_table(dataset: str, table: TableName, sources: list[Source], files: list[Path]) -> InputError:
    names = list(dict.fromkeys([source.name for source in sources] + [path.name for path in files]))
    problem = f"{dataset} has no {table} table. It holds {', '.join(names[:20]) or 'no tables'}."
    likely = [source for source in sources if source.stem.lower() not in COLUMNS and len(source.sample)]
    if not likely:
        return InputError(
            f"{problem} CSV, JSON Lines, Parquet, xlsx, SQLite and DuckDB can be read; call the file {table}.csv."
        )
    guess = max(likely, key=lambda source: (bool(source.column_for("timestamp")), len(source.sample)))
    return Advice(f"{problem} Name it", {"files": {table: guess.name}})


def how_to_read(source: Source, present: Container[TableName]) -> str:
    """The setting that would read a table that was passed over. One is named only if the table has its columns."""
    rows = source.sample.drop(columns=["id", "ID"], errors="ignore")  # which would pass for any table's key
    how = f"a query in data.sql can read it as {quoted(source.stem)}"
    for name in _DISTINCTIVE_FIRST:
        if all(COLUMNS[name].candidates(role, rows) for role in COLUMNS[name].required):
            instead = " instead" if name in present else ""
            how = f"data.files.{name} = {written(source.name)} would read it as the {name}{instead}, and {how}"
            break
    return f"{source.name} was passed over; {how}"


def refuse_matrix(source: Source, encoding: str | None) -> None:
    """If the table has a row per user and a column per item, refuse it with the query that reads it."""
    lines = [list(source.sample), *source.sample.to_numpy()]
    is_text = len(lines) > 1 and any(format_suffix(path) in TEXT_SUFFIXES for path in source.paths)
    if is_text:  # its first row may be no header
        lines = list(filter(any, split_lines(read_text(source.paths[0], encoding, start_only=True))[:200]))
    grid = pd.DataFrame(zip_longest(*lines, fillvalue=""), dtype="str").T
    if len(grid.columns) < 4 or len(grid) < 2:
        return
    corner = grid.iat[0, 0]
    has_header = not re.match(r"-?\d", corner)
    rows = grid[1:] if has_header else grid
    cells = rows.iloc[:, 1:].stack().str.lower()
    numbers = pd.to_numeric(cells, errors="coerce")
    markers = [marker for marker in (99, -1) if (numbers == marker).mean() > 0.2 and numbers.nunique() > 2]
    gaps = cells.str.fullmatch(_GAP) | numbers.isin(markers or [0])  # Jester writes 99 for "not rated"
    # Most cells of a matrix are gaps, all over it. A table of ids and times has larger numbers, and no gaps.
    is_sparse = gaps.groupby(level=1).any().mean() > 0.5 and gaps.mean() >= 0.2
    is_wide = len(grid.columns) >= 10 and numbers.abs().max() <= 100
    if not cells.str.fullmatch(f"{_GAP}|{_MARK}").all() or not (is_sparse or is_wide):
        return
    problem = f"{source.name} is a matrix, with a row per user and a column per item."
    if not has_header and not is_text:
        raise InputError(f"{problem} Add a first row with the items' ids, to be shown the query that reads it.")

    # The first column may hold the users' ids, the count of each row's ratings, or the first item.
    is_count = rows[0].tolist() == (~gaps).groupby(level=0).sum().astype("str").tolist()
    is_unlike = rows[0].is_unique and not is_count and not rows[0].str.lower().isin([*cells, "0"]).all()
    has_ids = is_unlike or not corner or ORDERS.count_in([corner])
    table = (
        f"read_csv({literal(source.name)}, header = {has_header}, all_varchar = true)"
        if is_text
        else quoted(source.stem)
    )
    is_item = not (has_ids or is_count)
    others = f"* from {table}" if is_item else f"* exclude id from {table} t(id)"
    # Without a header DuckDB calls the columns column0, column1 and so on, and the items are numbered from 1.
    item = "item_id" if has_header else f"substr(item_id, 7)::int + {is_item:d} as item_id"
    rating = ", cell as rating" if numbers[~gaps].nunique() > 1 else ""
    raise InputError(
        f"{problem} If its numbers are amounts, write quantity for rating. This query in the settings file reads it:"
        f"\n\n[data.sql]\ninteractions = '''\nselect user_id, {item}{rating}\nfrom (unpivot "
        f"(select {'id' if has_ids else 'row_number() over ()'} as user_id, {others})\n"
        "      on columns(* exclude user_id)::text into name item_id value cell)\n"
        f"where lower(trim(cell)) not in ({', '.join(map(literal, sorted({'', *cells[gaps]})))})\n'''"
    )
