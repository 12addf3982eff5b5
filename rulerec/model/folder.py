"""The model folder as a whole: a manifest with a format version and checksums, written and read as one."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from rulerec.errors import InputError

FORMAT = 1
MANIFEST = "model.json"
T = TypeVar("T")


def write_folder(folder: Path, manifest: dict[str, Any], write: Callable[[Path], None]) -> None:
    """Replace `folder` with the files that `write` puts into a draft."""
    with _replacing(folder) as draft:
        write(draft)
        checksums = {name: _checksum(draft / name) for name in _files(draft)}
        (draft / MANIFEST).write_text(json.dumps({"format": FORMAT, **manifest, "sha256": checksums}, indent=2) + "\n")


def read_folder(folder: Path, read: Callable[[Path, dict[str, Any]], T]) -> T:
    """What `read` makes of a checked folder and its manifest."""
    return read(folder, _checked_manifest(folder))


def _checked_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}. A run writes one to output/model.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MANIFEST} cannot be read") from error
    if version > FORMAT:
        raise InputError(
            f"{folder} has model format {version}, and this rulerec reads up to {FORMAT}. Upgrade rulerec."
        )
    kinds = {"settings": dict, "trained_items": int, "timed": bool, "sha256": dict}
    if not all(isinstance(manifest.get(key), kind) for key, kind in kinds.items()) or not manifest["sha256"]:
        raise _damaged(folder, f"{MANIFEST} is incomplete")
    present = _files(folder)
    for name, checksum in manifest["sha256"].items():
        if name not in present or _checksum(folder / name) != checksum:
            raise _damaged(folder, f"{name} is missing or has changed")
    return manifest


def _damaged(folder: Path, problem: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {problem}. Copy the folder again, or retrain.")


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Yield a draft folder that takes the place of `folder` once it is whole. Only a model is ever replaced."""
    folder = folder.resolve()
    if folder.is_file() or (folder.exists() and set(_files(folder)) - _own_files(folder)):
        raise InputError(f"{folder} holds files that are no part of a model. Save to a new or empty folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    try:
        (scratch / "new").mkdir()
        yield scratch / "new"
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)
    finally:
        shutil.rmtree(scratch)


def _own_files(folder: Path) -> set[str]:
    try:
        return {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["sha256"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
