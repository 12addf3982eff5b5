"""RecBole's atomic files: tab-separated tables whose headers carry a type, as in `genre:token_seq`."""

from pathlib import Path
from typing import get_args

from rulerec.ingest.readers.columns.roles import columns_of
from rulerec.ingest.readers.formats.split_files import SPLIT_NAMES, read_splits
from rulerec.ingest.readers.headers import without_type
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.table import Table, Tables, with_roles
from rulerec.ingest.readers.tables.table_files import read_cells
from rulerec.settings.data import DataSettings, TableName

_FILES = {
    "interactions": r"(?!.*\.(train|val\w*|dev|test)\.inter).*\.inter",
    "items": r".*\.item",
    "users": r".*\.user",
    "kg": r".*\.kg",
    "links": r".*\.link",
} | {split: rf"(.*\.)?{form}\.inter" for split, form in SPLIT_NAMES.items()}


def find(paths: list[Path]) -> Files:
    return files_named(paths, _FILES)


def read(files: Files, settings: DataSettings) -> Tables:
    tables = {name: _atomic(name, files[name], settings) for name in get_args(TableName) if name in files}
    return tables | read_splits(files, lambda path: _atomic("interactions", path, settings))


def _atomic(name: TableName, path: Path, settings: DataSettings) -> Table:
    columns = columns_of(name, settings)
    raw = read_cells(path, columns, encoding=settings.encoding)
    table = with_roles(raw, columns)
    headers = {without_type(header): header for header in raw.rows} | table.headers
    for column, header in headers.items():
        cells = table[column]
        if header.endswith(":float_seq"):
            table.note(f"did not use the vectors in column {column}")
            table.remove(column)
        elif header.endswith(":token_seq") and column in {*table} - {"title", "description"}:
            quoted = cells.str.fullmatch("""['"].*['"]""")  # RecBole's Amazon files have 'Toys & Games', 'Puzzles'
            phrases = cells.str[1:-1].str.replace("""['"], ['"]""", "|", regex=True)
            table[column] = phrases.where(quoted, cells.str.replace(" ", "|"))
    return table
