"""GroupLens's MovieLens. The 100K edition has its own files; the later ones are ordinary tables."""

from pathlib import Path

import pandas as pd

from rulerec.ingest.readers.columns.roles import columns_of
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.table import Tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings, TableName

DAT_HEADERS: dict[TableName, list[str]] = {
    "interactions": ["user_id", "item_id", "rating", "timestamp"],
    "items": ["item_id", "title", "genres"],
    "users": ["user_id", "gender", "age", "occupation", "zip_code"],
}
_GENRES = "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical"
_GENRES += " Mystery Romance Sci-Fi Thriller War Western"
_HEADERS_100K: dict[TableName, list[str]] = {
    "interactions": DAT_HEADERS["interactions"],
    "items": ["item_id", "title", "release_year", "video_release", "url", "unknown", *_GENRES.split()],
    "users": ["user_id", "age", "gender", "occupation", "zip_code"],
}


def find(paths: list[Path]) -> Files:
    return files_named(paths, {"interactions": r"u\.data", "items": r"u\.item", "users": r"u\.user"})


def read(files: Files, settings: DataSettings) -> Tables:
    tables = {
        name: read_table(files[name], columns_of(name, settings), encoding=settings.encoding, headers=headers)
        for name, headers in _HEADERS_100K.items()
        if name in files
    }
    if films := tables.get("items"):
        flags = films.rows[_GENRES.split()] == "1"
        genres = pd.Series(["|".join(flags.columns[row]) for row in flags.to_numpy()], flags.index, dtype="str")
        films.rows = films.rows[["item_id", "title", "release_year"]].assign(genres=genres)
    return tables
