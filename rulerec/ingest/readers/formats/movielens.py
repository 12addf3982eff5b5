"""GroupLens's MovieLens. The 100K edition has its own files; the later ones are ordinary tables."""

from pathlib import Path

from rulerec.ingest.readers.columns.roles import columns_of
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.table import Tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings, TableName

_GENRES = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical Mystery "
    "Romance Sci-Fi Thriller War Western"
)
_HEADERS: dict[TableName, str] = {
    "interactions": "user_id item_id rating timestamp",
    "items": f"item_id title release_year video_release url unknown {_GENRES}",
    "users": "user_id age gender occupation zip_code",
}


def find(paths: list[Path]) -> Files:
    return files_named(paths, {"interactions": r"u\.data", "items": r"u\.item", "users": r"u\.user"})


def read(files: Files, settings: DataSettings) -> Tables:
    tables = {
        name: read_table(files[name], columns_of(name, settings), encoding=settings.encoding, headers=headers.split())
        for name, headers in _HEADERS.items()
        if name in files
    }
    if films := tables.get("items"):
        flags = films.rows[_GENRES.split()] == "1"
        genres = ["|".join(flags.columns[row]) for row in flags.to_numpy()]
        films.rows = films.rows[["item_id", "title", "release_year"]].assign(genres=genres)
    return tables
