"""Interactions in a file per split, as the NCR authors and many benchmarks publish them."""

import re
from collections.abc import Callable
from pathlib import Path

from rulerec.ingest.readers.columns.roles import columns_of
from rulerec.ingest.readers.layout import Files, files_named, is_table
from rulerec.ingest.readers.tables.streams import stem
from rulerec.ingest.readers.tables.table import Table, Tables, join_tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings

SPLIT_NAMES = {"train": "train", "valid": "(valid|validation|val|dev)", "test": "test"}
_NCR_HEADERS = {"user_id": "uid", "item_id": "iid", "rating": "label"}


def find(paths: list[Path]) -> Files:
    """`train.csv` and its siblings, or names that differ only in that word: `ml.train.csv` and `ml.test.csv`."""
    trains = [stem(path) for path in paths if re.search(r"(^|[._-])train$", stem(path)) and is_table(path)]
    start = min(trains, key=len, default="").removesuffix("train")
    files = files_named(paths, {split: f"{re.escape(start)}{form}TABLE" for split, form in SPLIT_NAMES.items()})
    return files if "train" in files and (not start or len(trains) == 1 < len(files)) else {}


def read(files: Files, settings: DataSettings) -> Tables:
    columns = columns_of("interactions", settings)
    tables = read_splits(files, lambda path: read_table(path, columns, encoding=settings.encoding))
    table = tables["interactions"]
    if table.headers == _NCR_HEADERS:
        table["position"] = table.rows.index.astype("str")
        table.headers["position"] = "the order of the rows"
    return tables


def read_splits(files: Files, read: Callable[[Path], Table]) -> Tables:
    """The interactions, with a `split` column, if any of the files is a split's. A train file alone is no split."""
    parts = {split: read(files[split]) for split in SPLIT_NAMES if split in files}
    if len(parts) > 1:
        for split, table in parts.items():
            table["split"] = split
    return {"interactions": join_tables(list(parts.values()))} if parts else {}
