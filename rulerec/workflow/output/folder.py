"""The output folder's working parts: locks and checksums."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from rulerec.support.files import is_litter, sha256, write_text
from rulerec.support.progress import log

LARGE_FILE = 8 << 20
COMMAND_LOCK = "command"
"""Held by whichever command may change what is published."""


def stages_of(output: Path) -> Path:
    return output / "stages"


def is_output(folder: Path) -> bool:
    return stages_of(folder).is_dir() or (folder / "model").is_dir()


def work_path(output: Path, name: str) -> Path:
    """A place for locks, notes and checkpoints."""
    folder = stages_of(output) / ".work"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def take_lock(output: Path, name: str) -> BaseFileLock:
    """Wait for a lock, which the system releases if its holder is killed."""
    lock = FileLock(work_path(output, f"{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another run that is using %s", output)
        lock.acquire()
    return lock


@contextmanager
def locked(output: Path, name: str) -> Iterator[None]:
    lock = take_lock(output, name)
    try:
        yield
    finally:
        lock.release()


def delete(paths: Iterable[Path]) -> None:
    for path in [*paths]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def read_note(path: Path) -> dict[str, Any]:
    """One of the pipeline's own JSON files. It is empty if the file is missing or damaged."""
    try:
        note = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return note if isinstance(note, dict) else {}


def hash_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def checksum(path: Path, output: Path) -> str:
    """Of a file's content, or of a folder's files. A file is read again only once it has been touched."""
    if path.is_dir():
        parts = [inner for inner in path.iterdir() if inner.name[0] != "." and not is_litter(inner.name)]
        return hash_of({inner.name: checksum(inner, output) for inner in parts})
    status = path.stat()
    state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if status.st_size < LARGE_FILE:
        return _sha256_in_this_process(path.resolve(), state)
    memo = work_path(output, f"{hash_of(str(path.resolve()))}.json")
    if state not in read_note(memo):
        write_text(memo, json.dumps({state: sha256(path)}))
    return read_note(memo)[state]


@lru_cache(maxsize=4096)
def _sha256_in_this_process(path: Path, state: str) -> str:
    return sha256(path)
