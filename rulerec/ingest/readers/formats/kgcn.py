"""The layout of KGCN and RippleNet: ordinary ratings and triples, and a list that gives each item its entity."""

from pathlib import Path

from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.layout import Files, files_named
from rulerec.ingest.readers.tables.table import Tables
from rulerec.ingest.readers.tables.table_files import read_table
from rulerec.settings.data import DataSettings


def find(paths: list[Path]) -> Files:
    return files_named(paths, {"links": "item_index2entity_id(_rehashed)?TABLE"})


def read(files: Files, settings: DataSettings) -> Tables:
    return {"links": read_table(files["links"], COLUMNS["links"], headers=COLUMNS["links"].required)}
