"""How every file is written: whole or not at all, and CSV so that a spreadsheet runs none of its text."""

import errno
import glob
import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rulerec.support.escaping import for_spreadsheet

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield an unused path. The file or folder made there takes the place of `path` when the block ends.

    After an error or an interrupt, `path` is as it was. An error of the system names the file being written.
    """
    path = Path(path).resolve()
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    draft = scratch / path.name
    old = scratch / f"{path.name}.old"
    try:
        scratch.mkdir(parents=True)
        yield draft
        if draft.is_dir() and path.is_dir():  # no rename replaces a folder that holds files
            path.rename(old)
        draft.replace(path)
    except OSError as error:
        failed = _failed_file(error, draft, path)
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(failed)) from error
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def drafts_of(path: Path) -> list[Path]:
    """The hidden folders of the processes that are replacing `path`, or were killed while they did."""
    return sorted(path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.draft"))


def latest_whole(folder: Path) -> Path:
    """Where to read `folder`. `replacing` moves the old one aside first, and a kill may leave it there."""
    if not folder.exists():
        for scratch in drafts_of(folder):
            if (scratch / folder.name).exists() and (old := scratch / f"{folder.name}.old").exists():
                return old
    return folder


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def write_csv(table: "pd.DataFrame", path: str | Path, float_format: str | None = None) -> None:
    """The file starts with a byte order mark, without which Excel garbles accents."""
    write_text(path, "\N{BYTE ORDER MARK}" + csv_text(table, float_format))


def csv_text(table: "pd.DataFrame", float_format: str | None = None, line_end: str = "\r\n") -> str:
    """The table as CSV, in which no text is a formula."""
    texts = table.select_dtypes(["str", "object", "category"])
    inert = {name: cells.map(_inert, na_action="ignore") for name, cells in texts.items()}
    return table.assign(**inert).to_csv(index=False, float_format=float_format, lineterminator=line_end)


def records_of(table: "pd.DataFrame") -> list[dict]:
    """The rows for JSON or a page, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def files_in(folder: Path) -> list[str]:
    """The relative path of every file in a folder or below it."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def is_litter(name: str) -> bool:
    """Whether a file is one that Finder or Explorer leaves in any folder that it shows."""
    name = Path(name).name
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inert(cell: object) -> object:
    return for_spreadsheet(cell) if isinstance(cell, str) else cell


def _failed_file(error: OSError, draft: Path, path: Path) -> Path:
    """The file that `error` is about, under the name that it was to have."""
    if error.filename is None:  # a full disk names no file, but it is the one written last
        failed = max(filter(Path.is_file, draft.rglob("*")), key=lambda file: file.stat().st_mtime_ns, default=draft)
    else:
        failed = Path(error.filename2 or error.filename)
    if failed.is_relative_to(draft):
        return path / failed.relative_to(draft)
    return path if failed.is_relative_to(draft.parent) else failed
