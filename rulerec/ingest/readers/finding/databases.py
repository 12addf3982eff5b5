"""Reads SQLite and DuckDB files and SQLAlchemy URLs: read-only, a batch of rows at a time."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import pandas as pd

from rulerec.ingest.readers.layout import database_kind, with_password
from rulerec.support.errors import InputError

BATCH_ROWS = 50_000
NO_EXTENSIONS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SELECT = re.compile(r"(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with|from|(un)?pivot|values)\b", re.IGNORECASE | re.DOTALL)
_CATALOGUES = ("information_schema", "sys", "mysql", "performance_schema")


class Database(ABC):
    label: str
    """The path, or the URL without its password."""
    knows_limit = True
    """Whether its SQL has LIMIT."""

    @abstractmethod
    def tables(self) -> dict[str, str]:
        """Each table or view: its name, with its schema unless that is the default, and the same quoted for SQL."""

    @abstractmethod
    def batches(self, query: str, size: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
        """The result in frames of `size` rows. The last may be empty."""


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self.label = str(path)
        self.uri = f"{path.resolve().as_uri()}?mode=ro"

    def tables(self) -> dict[str, str]:
        listing = "select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite%'"
        return {name: quoted(name) for batch in self.batches(listing) for name in batch["name"]}

    def batches(self, query: str, size: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
        with _reported(self.label, sqlite3.Error), closing(sqlite3.connect(self.uri, uri=True, timeout=60)) as db:
            db.execute("pragma query_only = on")
            cursor = db.execute(query)
            yield from _fetched(cursor, [column[0] for column in cursor.description], size)


class Duckdb(Database):
    def __init__(self, path: Path) -> None:
        self.label = str(path)

    def tables(self) -> dict[str, str]:
        listing = "select table_schema, table_name from information_schema.tables"
        return {
            name if schema == "main" else f"{schema}.{name}": f"{quoted(schema)}.{quoted(name)}"
            for batch in self.batches(listing)
            for schema, name in batch.to_numpy()
        }

    def batches(self, query: str, size: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
        config = NO_EXTENSIONS | {"enable_external_access": False}
        with _reported(self.label, duckdb.Error), duckdb.connect(self.label, read_only=True, config=config) as db:
            yield from duckdb_batches(db, query, size)


class Server(Database):
    """Whatever SQLAlchemy has a driver for. No transaction is ever committed."""

    def __init__(self, shown_url: str) -> None:
        self.label = shown_url
        self.knows_limit = not shown_url.startswith(("mssql", "oracle"))
        self.url, self.secrets = with_password(shown_url)

    def tables(self) -> dict[str, str]:
        found = {}
        with self._connection() as connection:
            import sqlalchemy

            inspector = sqlalchemy.inspect(connection)
            quote = connection.dialect.identifier_preparer.quote_identifier
            is_postgres = connection.dialect.name == "postgresql"  # elsewhere another schema is another database
            for schema in inspector.get_schema_names() if is_postgres else [inspector.default_schema_name]:
                names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
                names += inspector.get_materialized_view_names(schema) if is_postgres else []
                for name in [] if schema in _CATALOGUES else names:
                    is_default = schema == inspector.default_schema_name
                    parts = [name] if is_default else [schema, name]
                    found[".".join(parts)] = ".".join(map(quote, parts))
        return found

    def batches(self, query: str, size: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
        with self._connection() as connection:
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            with streaming.exec_driver_sql(query) as result:
                yield from _fetched(result, list(result.keys()), size)

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        try:
            import sqlalchemy
        except ImportError:
            raise InputError("A database's URL needs SQLAlchemy: pip install 'rulerec[sql]'") from None
        url = re.sub("^postgres(ql)?:", "postgresql+psycopg:", self.url)
        with _reported(self.label, Exception, self.secrets):  # each driver has errors of its own
            engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
            with engine.connect() as connection:
                if engine.dialect.name in ("postgresql", "mysql", "mariadb", "oracle"):
                    connection.exec_driver_sql("set transaction read only")
                yield connection


def database_in(path: Path) -> Database | None:
    kind = database_kind(path)
    return Sqlite(path) if kind == "sqlite" else Duckdb(path) if kind == "duckdb" else None


def database_at(shown_url: str) -> Database:
    """A file's URL is opened as the file, because SQLAlchemy would create a missing one."""
    if file := re.fullmatch(r"(?:sqlite|duckdb)[\w+]*:///([^?]*).*", shown_url):
        if database := database_in(Path(unquote(file[1])).expanduser()):
            return database
        raise InputError(f"{shown_url}: {file[1]} is not a SQLite or DuckDB file.")
    return Server(shown_url)


def single_select(query: str, setting: str) -> str:
    """The query without its closing semicolon. Anything but one SELECT is refused."""
    query = query.strip().rstrip(";")
    outside_quotes = re.sub(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", "", query, flags=re.DOTALL)
    if not _SELECT.match(query) or ";" in outside_quotes:
        raise InputError(f"{setting} is not one SELECT. The dataset is only read, never changed.")
    return query


def duckdb_batches(db: duckdb.DuckDBPyConnection, query: str, size: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
    reader = db.sql(query).to_arrow_reader(size)
    for batch in reader:
        yield batch.to_pandas(integer_object_nulls=True, maps_as_pydicts="lossy")
    yield pd.DataFrame(columns=reader.schema.names)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _fetched(cursor: Any, headers: list[str], size: int) -> Iterator[pd.DataFrame]:
    while rows := cursor.fetchmany(size):
        yield pd.DataFrame(map(tuple, rows), columns=headers, dtype=object)
    yield pd.DataFrame(columns=headers)


@contextmanager
def _reported(label: str, errors: type[Exception], secrets: list[str] | None = None) -> Iterator[None]:
    """Turn a driver's error into ours. The original is not chained, since it may quote the password."""
    try:
        yield
    except errors as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        for secret in secrets or []:
            cause = cause.replace(secret, "***").replace(unquote(secret), "***")
        fix = " Install that driver with pip." if isinstance(error, ImportError) else ""
        raise InputError(f"{label} cannot be read: {cause.rstrip('.')}.{fix}") from None
