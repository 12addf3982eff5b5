"""Opens a database as it is at one moment, and only to read it."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import sqlalchemy

from rulerec.ingest.readers.layout import database_kind, secrets_in, with_password
from rulerec.ingest.readers.tables.table_files import as_frame
from rulerec.support.errors import InputError

BATCH_ROWS = 50_000
NO_EXTENSIONS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_SQLITE = sqlalchemy.URL.create("sqlite")
_FIRST_STATEMENTS = {
    "postgresql": "set transaction isolation level repeatable read, read only\nset datestyle = iso",
    "mysql": "set time_zone = '+00:00'\nset session transaction isolation level repeatable read, read only\n"
    "start transaction with consistent snapshot",
    "oracle": "set transaction read only",
    "sqlite": "pragma query_only = on",
}
_SELECT = r"(?is)(\s|\(|(--|#)[^\n]*\n|/\*(?!M?!)((?!\*/).)*\*/)*(select|with|from|(un)?pivot|values)\b"
_QUOTED = r"""(?s)'[^']*'|"[^"]*"|(--|#)[^\n]*|/\*.*?\*/"""


@dataclass(eq=False)
class Database:
    dialect: str
    batches: Callable[[str], Iterator[pd.DataFrame]]
    """Gives the result of a query in parts. The last is empty."""
    tables: dict[str, str] = field(default_factory=dict)
    """Each table or view: its name, with its schema unless that is the default, and the same quoted for SQL."""
    foreign_keys: list[Any] = field(default_factory=list)
    """For each declared key of one column: the table, the column, and the `table.column` that it refers to."""


@contextmanager
def opened(location: Path | str) -> Iterator[Database]:
    """`location` is a SQLite or DuckDB file, or a URL without its password."""
    label = str(location)
    url = with_password(location) if isinstance(location, str) else _SQLITE.set(database=label)
    path = Path(url.database or "").expanduser()
    with ExitStack() as stack:
        if url.get_backend_name() not in ("sqlite", "duckdb"):
            url = url.set(drivername=_DRIVERS.get(url.drivername))
        elif database_kind(path) == "sqlite":
            url = _SQLITE.set(database=_copy_of(path, stack.enter_context(TemporaryDirectory(prefix="rulerec-"))))
        elif not database_kind(path):
            raise InputError(f"{label}: {path} is not a SQLite or DuckDB file.")
        else:
            yield _duckdb(path, label, stack)
            return
        yield _connected(url, label, stack)


def single_select(query: str, dialect: str) -> str:
    """The query without its closing semicolon. Anything but one SELECT is refused."""
    query = query.strip().rstrip(";")
    if dialect == "duckdb":  # which runs a PIVOT as several statements of its own
        is_one = [statement.type.name for statement in duckdb.extract_statements(query)] in (["SELECT"], ["MULTI"])
    else:  # their drivers take one statement, and a read-only transaction stops all writing but that to a file
        is_one = ";" not in re.sub(_QUOTED, "", query) and not re.search(r"(?i)(out|dump)file\b", query)
    if not is_one or not re.match(_SELECT, query):
        raise InputError("It is not one SELECT. The dataset is only read, never changed.")
    return query


def duckdb_batches(db: duckdb.DuckDBPyConnection, label: str, query: str) -> Iterator[pd.DataFrame]:
    with _reported(label, duckdb.Error):
        reader = db.sql(query).to_arrow_reader(BATCH_ROWS)
        yield from map(as_frame, reader)
    yield pd.DataFrame(columns=reader.schema.names)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _duckdb(path: Path, label: str, stack: ExitStack) -> Database:
    with _reported(label, duckdb.Error):
        db = stack.enter_context(
            duckdb.connect(path, read_only=True, config=NO_EXTENSIONS | {"enable_external_access": False})
        )
    tables = db.sql(
        """select concat(nullif(table_schema, 'main') || '.', table_name),
        format('"{}"."{}"', replace(table_schema, '"', '""'), replace(table_name, '"', '""'))
        from information_schema.tables"""
    ).fetchall()
    keys = db.sql(
        """select table_name, constraint_column_names[1], referenced_table || '.' || referenced_column_names[1]
        from duckdb_constraints() where len(referenced_column_names) = 1"""
    ).fetchall()
    return Database("duckdb", partial(duckdb_batches, db, label), dict(tables), keys)


def _copy_of(path: Path, folder: str) -> str:
    """A copy of a SQLite file, so that a long read never holds up the program that writes it."""
    copy = f"{folder}/{path.name}"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=2)) as live:
            live.execute("vacuum into ?", [copy])
    except sqlite3.Error:  # its owner keeps it locked, or the index of its log cannot be written beside it
        for file in filter(os.path.exists, [str(path), f"{path}-wal", f"{path}-journal"]):
            shutil.copyfile(file, Path(folder, Path(file).name))
    return copy


def _connected(url: sqlalchemy.URL, label: str, stack: ExitStack) -> Database:
    """Everything is read in one transaction, which is never committed."""

    def batches(query: str) -> Iterator[pd.DataFrame]:
        options = {"stream_results": True, "no_parameters": True}
        # Without a savepoint, one table that may not be read would end PostgreSQL's transaction.
        with reported(), connection.begin_nested(), connection.exec_driver_sql(query, None, options) as result:
            for rows in chain(result.partitions(BATCH_ROWS), [[]]):
                yield pd.DataFrame(map(tuple, rows), columns=list(result.keys()), dtype=object)

    reported = partial(_reported, label, Exception, secrets_in(url))  # each driver has errors of its own
    with reported():
        connection = stack.enter_context(sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect())
        database = Database(connection.dialect.name.replace("mariadb", "mysql"), batches)
        for statement in _FIRST_STATEMENTS.get(database.dialect, "").splitlines():
            connection.exec_driver_sql(statement)
        _inspect(connection, database)
    return database


def _inspect(connection: Any, database: Database) -> None:
    inspector = sqlalchemy.inspect(connection)
    schemas = [inspector.default_schema_name]
    partitions = []
    if is_postgres := database.dialect == "postgresql":  # elsewhere another schema is another database
        schemas = [schema for schema in inspector.get_schema_names() if schema != "information_schema"]
        children = "select relnamespace::regnamespace::text, relname from pg_class join pg_inherits on oid = inhrelid"
        partitions = connection.exec_driver_sql(children).all()
    if connection.dialect.driver == "psycopg":  # as text, since Python has no time for `infinity`
        from psycopg.types.string import TextLoader

        for kind in ("date", "timestamp", "timestamptz"):
            connection.connection.adapters.register_loader(kind, TextLoader)
    for schema in schemas:
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        for name in names + (inspector.get_materialized_view_names(schema) if is_postgres else []):
            parts = [name] if schema == inspector.default_schema_name else [schema, name]
            if (schema, name) not in partitions:
                database.tables[".".join(parts)] = ".".join(map(inspector.dialect.identifier_preparer.quote, parts))
        database.foreign_keys += [
            (name, *key["constrained_columns"], "{referred_table}.{referred_columns[0]}".format_map(key))
            for (_, name), keys in inspector.get_multi_foreign_keys(schema).items()
            for key in keys
            if len(key["referred_columns"]) == 1
        ]


@contextmanager
def _reported(label: str, errors: type[Exception], secrets: tuple[str, ...] = ()) -> Iterator[None]:
    """Turn a driver's error into ours. The original is not chained, since it may quote the password."""
    try:
        yield
    except errors as error:
        cause = re.split(r"\n\n|\nLINE", str(getattr(error, "orig", None) or error))[0]
        for secret in secrets:
            cause = cause.replace(secret, "***")
        fix = " Install its driver: pip install 'rulerec[sql]' has two." if isinstance(error, ImportError) else ""
        raise InputError(f"{label} cannot be read: {' '.join(cause.split()).rstrip('.')}.{fix}") from None
