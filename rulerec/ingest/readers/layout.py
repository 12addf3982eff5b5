"""The files of a dataset, or its database's URL. It imports nothing heavy, because the pipeline asks on every run."""

import glob
import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from rulerec.ingest.readers.advice import Advice
from rulerec.ingest.readers.tables.streams import (
    first_bytes,
    format_suffix,
    is_parquet,
    unpacked_name,
)
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_TABLE_SUFFIX = r"\.(?:csv|tsv|txt|dat|jsonl?|ndjson|parquet|xlsx)"
RDF_SYNTAXES = {
    ".nt": "nt",
    ".nq": "nquads",
    ".ttl": "turtle",
    ".n3": "turtle",
    ".trig": "trig",
    ".rdf": "xml",
    ".owl": "xml",
    ".jsonld": "json-ld",
}
QUOTED_FILE = rf"'((?i:[^']+{_TABLE_SUFFIX}(?:\.gz)?))'"
"""A file's name or pattern in an SQL query."""
JOURNALS = ("-wal", "-shm", "-journal", ".wal")
"""The endings of the files that a database keeps beside itself."""

_PUBLISHED = r"\.(inter|item|user|kg|link|data)$"
_PROSE = r"(readme|licen[sc]e|notes?|requirements|(run.?)?log|out(put)?)\.txt"
_SECRET = "(?i:pass|pwd|secret|token|odbc_connect)"
_MAY_BE_SECRET = rf"(?s)(?<=:)(?!//|\w+://).*(?=@)|(?<![^?&; ])\w*{_SECRET}\w*=.*"

Files = dict[str, Path]


def dataset_files(dataset: str | Path, settings: DataSettings) -> list[Path]:
    """Every file that `read_dataset` may read. Tables are found by their content, so it may pass over some."""
    dataset = Path(dataset)
    listed = [part for entry in entries_of(dataset) for part in parts_in(entry) or [entry]]
    files = [path for path in listed if is_table(path) or is_rdf(path) or re.search(_PUBLISHED, unpacked_name(path))]
    patterns = [*settings.files.values(), *re.findall(QUOTED_FILE, " ".join(settings.sql.values()))]
    files += [path for pattern in patterns for path in matching(home_of(dataset), pattern)]
    files += [dataset] if dataset.is_file() else other_half_of_release(dataset)
    # A database's log holds its newest rows.
    logs = (
        Path(f"{database}{ending}") for database in filter(database_kind, listed) for ending in ("", "-wal", ".wal")
    )
    return sorted({*files, *filter(first_bytes, logs)})


def home_of(dataset: Path) -> Path:
    """The folder to which the settings' file names are relative."""
    return dataset if dataset.is_dir() else dataset.parent


def entries_of(dataset: Path) -> list[Path]:
    """The dataset's files, and those of its folders that are each one table."""
    if not dataset.exists():
        fix = "Give the shop's export, the folder that holds it, or a database's URL."
        raise InputError(f"{without_password(str(dataset))} is not a folder or a file. {fix}")
    if dataset.is_file():
        return [dataset]
    if _is_marked(dataset) and (parts := parts_in(dataset)):
        return [dataset, *(path for path in _visible(dataset) if path.is_file() and path not in parts)]
    return [path for path in _visible(dataset) if path.is_file() or parts_in(path)]


def parts_in(folder: Path) -> list[Path]:
    """The files of a folder that holds one table in parts, as pandas, Spark and Hive write it. Otherwise none."""
    entries = _visible(folder)
    files = [path for entry in entries if re.search(r"=|^\d+$", entry.name) for path in entry.glob("**/*")] or entries
    visible = (path for path in files if not re.search(r"(^|/)[._]", path.relative_to(folder).as_posix()))
    parts = sorted(filter(first_bytes, visible))
    if len({format_suffix(path) for path in parts}) != 1 or not is_table(parts[0]):
        return []
    names = {re.sub(r"[\da-f-]{8,}|\d+", "", part.name) for part in parts}
    is_numbered = len(names) == 1 and (len(parts) > 1 or parts[0].name.startswith(("part", "data", "0")))
    return parts if _is_marked(folder) or folder.suffix == ".parquet" or (is_numbered and is_parquet(parts[0])) else []


def matching(home: Path, pattern: str) -> list[Path]:
    """The files that a name, a folder of parts or a pattern with `*` and `**` stands for."""
    names = [pattern] if (home / pattern).exists() else glob.glob(pattern, root_dir=home, recursive=True)
    paths = {part for name in names for part in parts_in(home / name) or [home / name]}
    return sorted(path for path in paths if path.is_file() and (path.name[0] != "_" or len(paths) == 1))


def other_half_of_release(folder: Path) -> list[Path]:
    """The RuleRec authors keep each dataset in two folders, RecData/NAME and KGData/NAME."""
    folder = folder.resolve()
    other = folder.parent.parent / "KGData" / folder.name
    return [path for path in _visible(other) if path.is_file()] if folder.parent.name == "RecData" else []


def is_table(path: Path) -> bool:
    is_prose = re.fullmatch(_PROSE, path.name, re.IGNORECASE)
    return bool(re.fullmatch(_TABLE_SUFFIX, format_suffix(path)) and not is_prose) or is_parquet(path)


def is_rdf(path: Path) -> bool:
    """Freebase's dump, `freebase-rdf-latest.gz`, says so in its name and has no suffix for it."""
    return format_suffix(path) in RDF_SYNTAXES or bool(re.fullmatch(r"[^.]*\brdf\b[^.]*", unpacked_name(path)))


def database_kind(path: Path) -> str | None:
    start = first_bytes(path)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def is_url(dataset: str | Path) -> bool:
    return isinstance(dataset, str) and bool(re.match(r"(jdbc:)?[\w+]+://", dataset))


def without_password(url: str) -> str:
    """The URL as it may be shown and stored. The whole one stays in the environment, where workers find it too.

    Of a text that is neither a URL nor a path, all that may be a password is hidden.
    """
    if not re.search(_MAY_BE_SECRET, url) or os.path.exists(url):
        return url
    try:
        parsed = with_password(url)
    except InputError:
        return re.sub(_MAY_BE_SECRET, "***", url)
    if not secrets_in(parsed):
        return url
    shown = str(parsed.update_query_dict({name: "***" for name in parsed.query if re.search(_SECRET, name)}))
    if shown != url:
        os.environ[_variable_for(shown)] = url
    return shown


def with_password(url: str) -> "URL":
    """The URL that `without_password` was given, parsed."""
    import sqlalchemy

    text = os.environ.get(_variable_for(url), url)
    # SQLAlchemy ends the password at the first @, though that may be a part of it, or of a parameter.
    text = re.sub(r"\?\w+=.*", lambda parameters: parameters[0].replace("@", "%40"), text)
    try:
        return sqlalchemy.make_url(re.sub("@(?=.*@)", "%40", text))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("The database's URL is not of the form postgresql://user:password@host/name.") from None


def secrets_in(url: "URL") -> tuple[str, ...]:
    parameters = (
        value for name, values in url.normalized_query.items() if re.search(_SECRET, name) for value in values
    )
    return tuple(filter(None, [url.password, *parameters]))


def files_named(paths: list[Path], forms: dict[str, str]) -> Files:
    """For each part of a published format, the one file whose name fits its pattern, in which TABLE is any suffix."""
    files = {}
    for part, form in forms.items():
        fits = [path for path in paths if re.fullmatch(form.replace("TABLE", _TABLE_SUFFIX), unpacked_name(path))]
        if len(fits) > 1:
            raise ambiguity(str(fits[0].parent), [path.name for path in fits], part)
        if fits:
            files[part] = fits[0]
    return files


def ambiguity(dataset: str, names: list[str], table: str) -> InputError:
    problem = f"{dataset}: {' and '.join(names)} could each hold the {table} table."
    if table in get_args(TableName):
        return Advice(f"{problem} Name the right one", {"files": {table: names[0]}})
    return InputError(f"{problem} Keep one in the folder.")


def _visible(folder: Path) -> list[Path]:
    """Without hidden files, Office's lock files, Spark's marks and a database's journals."""
    return sorted(path for path in folder.glob("[!.~]*") if not path.name.endswith((*JOURNALS, "_SUCCESS")))


def _is_marked(folder: Path) -> bool:
    """Whether the folder has partitions, such as `day=2025-03-01`, or Spark's mark of a finished table."""
    return (folder / "_SUCCESS").exists() or any(map(Path.is_dir, folder.glob("*=*")))


def _variable_for(shown: str) -> str:
    return f"RULEREC_URL_{hashlib.sha256(shown.encode()).hexdigest()[:16]}"
