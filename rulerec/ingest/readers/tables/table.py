"""The one form of every table: trimmed text cells, under our names for the columns that we know."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from rulerec.data.cells import among, as_text, column_as_text, distinct_sorted, filled, or_else
from rulerec.ingest.readers.headers import Columns, plain, without_type
from rulerec.ingest.readers.tables.nested import unnested
from rulerec.settings.data import TableName
from rulerec.support.errors import InputError


@dataclass
class Table:
    """Text cells, empty where a value is missing. The index of `rows` holds each row's line number."""

    source: str
    rows: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    unit: str = "line"
    headers: dict[str, str] = field(default_factory=dict)
    """The header of each column that took a role, as it was written. A join may settle some roles in advance."""
    ignored: list[str] = field(default_factory=list)
    """The headers that the settings left out."""
    delimiter: str = ""
    conventions: dict[str, str] = field(default_factory=dict)
    """What its cells showed of how they are written. For an update, this starts as what the dataset's table showed."""
    parts: list["Table"] = field(default_factory=list)
    """If it was read in several parts, their tables without the cells. The index then counts on through them."""
    joined: list[str] = field(default_factory=list)
    """The names of the other tables whose columns it took."""
    query: str = ""
    """The query that reading arrived at for it, if it took one."""

    def refuse(self, wrong: pd.Series, column: str, problem: str) -> None:
        """Raise the `error` for the first row that is `wrong`, if there is one."""
        if wrong.any():
            raise self.error(wrong.idxmax(), column, problem)

    def error(self, line: int, column: str, problem: str) -> InputError:
        """An error about one cell; `problem` continues the sentence that starts with its value."""
        value = self.rows.at[line, column][:80]
        part = self
        for part in self.parts:
            if line < len(part.rows):
                line = part.rows.index[line]
                break
            line -= len(part.rows)
        return InputError(f"{part.source}, {part.unit} {line}, column {self.header(column)}: {value!r} {problem}")

    def header(self, column: str) -> str:
        return self.headers.get(column, column)

    def __getitem__(self, column: str) -> pd.Series:
        """The column, or blanks if there is none."""
        return self.rows[column] if column in self.rows else pd.Series("", self.rows.index, dtype="str")

    def __setitem__(self, column: str, cells: object) -> None:
        self.rows[column] = cells

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows.columns)

    def has(self, column: str) -> bool:
        """Whether the column is there, and says anything."""
        return column in self.rows and (self[column].array != "").any()

    def fill(self, column: str, others: object) -> None:
        """Put the cells of `others` in place of the column's blank ones."""
        self[column] = or_else(self[column], others)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.file_names()}: {text}.")

    def tell(self, rows: pd.Series, text: str) -> None:
        """Note what became of the marked rows, if there are any. `text` has ROWS for their number."""
        if rows.any():
            self.note(text.replace("ROWS", counted(rows.sum(), "row"), 1))

    def drop(self, unwanted: pd.Series, reason: str) -> None:
        """Remove rows and say so; `reason` continues "dropped 3 rows"."""
        self.tell(unwanted, f"dropped ROWS {reason}")
        if unwanted.any():
            self.rows = self.rows[~unwanted]

    def remove(self, *columns: str) -> None:
        self.rows = self.rows.drop(columns=list(columns), errors="ignore")

    def require_some(self, ids: pd.Series, others: pd.Series, problem: str) -> None:
        """Refuse the table if none of its `ids` is among the `others`, since they are then of another kind."""
        if len(ids) and not among(ids, others).any():
            raise InputError(
                f"{self.source}: {problem}. Its ids are such as {samples(ids)}; the others are such as "
                f"{samples(others) or 'none'}. Use the same ids in both, or name the column in data.columns."
            )

    def distinct(self) -> pd.DataFrame:
        """The rows, sorted and each once."""
        rows = distinct_sorted(self.rows) if len(self.rows) else self.rows
        if repeats := len(self.rows) - len(rows):
            self.note(f"dropped {counted(repeats, 'repeated row')}")
        return rows

    def origin(self) -> str:
        """The file, its size, and which column took which role."""
        roles = ", ".join(
            role if role == header else f"{role} from {header!r}" for role, header in self.headers.items()
        )
        names = self.file_names() + (f" with {', '.join(self.joined)}" if self.joined else "")
        return f"{names}, {counted(len(self.rows), 'row')}" + (f" ({roles})" if roles else "")

    def file_names(self) -> str:
        names = list(dict.fromkeys(Path(part.source).name for part in self.parts or [self]))
        return ", ".join(names) if len(names) <= 6 else f"{names[0]} and {len(names) - 1:,} more"


Tables = dict[TableName, Table]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def samples(ids: pd.Series) -> str:
    return ", ".join(repr(sample[:60]) for sample in ids.drop_duplicates().sort_values().head(3))


def frame_table(frame: pd.DataFrame, columns: Columns, source: str) -> Table:
    return with_roles(frame_cells(frame, source, columns), columns)


def frame_cells(frame: pd.DataFrame, source: str, columns: Columns | None = None) -> Table:
    """A frame as a table that still has its own headers. A named index is a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} is a {type(frame).__name__}. Pass a pandas DataFrame.")
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    table = Table(source, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), unit="row")
    return join_tables([as_cells(table, columns)])


def join_tables(parts: list[Table]) -> Table:
    if len(parts) == 1 and parts[0].rows.index.is_unique:
        return replace(parts[0], notes=[*parts[0].notes])
    rows = pd.concat([part.rows for part in parts], ignore_index=True).apply(filled)
    notes = [note for part in parts for note in part.notes]
    return replace(parts[0], rows=rows, notes=notes, parts=[replace(part, rows=part.rows[[]]) for part in parts])


def as_cells(table: Table, columns: Columns | None = None) -> Table:
    """Make the cells trimmed text and the headers distinct, and drop blank rows and columns with no header.

    Given `columns`, a row that holds the lines of an order, or the variants of a product, becomes
    several rows with the same index.
    """
    raw = unnested(table.rows, columns) if columns else table.rows
    texts: dict[str, pd.Series] = {}
    for position, (label, values) in enumerate(raw.items(), 1):
        header = as_text(label).strip()
        cells = column_as_text(values).str.strip()
        if header and not header.startswith("Unnamed: "):
            texts[f"{header} ({position})" if header in texts else header] = cells
        elif cells.ne("").any():
            table.note(f"did not use column {position}, which has no header")
    rows = pd.DataFrame(texts, copy=False)
    table.rows = rows[rows.ne("").any(axis="columns")]
    return table


def with_roles(table: Table, columns: Columns) -> Table:
    """A copy with our names for the columns that take a role, and without repeats of the header."""
    ignored = [header for header in table if plain(header) in map(plain, columns.ignored)]
    rows = table.rows.drop(columns=ignored)
    headers = columns.find(rows, table.source)
    named = {role: rows[header] for role, header in headers.items()}
    for header in rows.columns.drop(list(set(headers.values()))):
        name = without_type(header)
        while name in columns.roles or name in named:  # a header that did not get its role must not pass for it
            name += " (2)"
        named[name] = rows[header]
    table = replace(table, rows=pd.DataFrame(named, copy=False), notes=[*table.notes], headers=headers, ignored=ignored)
    repeats = pd.DataFrame({role: table[role].isin([role, headers[role]]) for role in columns.required})
    table.drop(repeats.all(axis="columns"), "repeating the header")
    return table
