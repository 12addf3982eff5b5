"""The columns of each table, with the clues that vocabulary.toml gives for them."""

from dataclasses import replace
from typing import Any

from rulerec.ingest.readers.columns.meanings import are_events, are_statuses, mix_views_and_purchases
from rulerec.ingest.readers.headers import Clue, Columns
from rulerec.ingest.readers.vocabulary import VOCABULARY
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

_TESTS = {"events": are_events, "statuses": are_statuses, "views and purchases": mix_views_and_purchases}


def _columns(required: list[str], clues: dict[str, list[Any]]) -> Columns:
    by_role = {role: list(map(_clue, entries)) for role, entries in clues.items()}
    return Columns(required, list(clues)[len(required) :], by_role)


def _clue(entry: Any) -> Clue:
    clue = Clue(entry) if isinstance(entry, str) else Clue(**entry)
    return replace(clue, test=_TESTS.get(clue.values))


COLUMNS: dict[TableName, Columns] = {name: _columns(**table) for name, table in VOCABULARY["tables"].items()}
ORDERS = COLUMNS["interactions"]
ITEMS = COLUMNS["items"]
COLUMNS["browsing"] = replace(ORDERS, optional=["timestamp", "event"])


def columns_of(table: TableName, settings: DataSettings) -> Columns:
    columns = COLUMNS[table]
    chosen = {role: str(header) for role, header in settings.columns.get(table, {}).items()}
    for role in chosen.keys() - columns.roles:
        raise InputError(f"data.columns.{table} names {role!r}, but that table has only {', '.join(columns.roles)}.")
    return replace(columns, table=table, chosen=chosen, ignored=settings.ignore_columns)
