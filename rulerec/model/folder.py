"""The model folder as a whole: a manifest with a format version and checksums, written and read as one."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from rulerec.settings import Settings
from rulerec.settings.wording import upgraded_templates
from rulerec.support.errors import InputError
from rulerec.support.files import files_in, is_litter, latest_whole, replacing, sha256

FORMAT = 4
MANIFEST = "model.json"
_MOUNT_THE_PARENT = "Each save replaces the model folder itself, so a container must mount the folder's parent."
T = TypeVar("T")


def write_folder(folder: Path, manifest: dict[str, Any], write: Callable[[Path], None]) -> None:
    """Replace `folder` with the files that `write` puts into a draft. Only a model is ever replaced."""
    if folder.is_file() or not all(map(is_litter, set(files_in(folder)) - _own_files(folder))):
        raise InputError(f"{folder} holds files that are no part of a model. Save to a new or empty folder.")
    if os.path.ismount(folder):
        raise InputError(f"{folder} is a mount point. {_MOUNT_THE_PARENT}")
    with replacing(folder) as draft:
        draft.mkdir()
        write(draft)
        checksums = {name: sha256(draft / name) for name in files_in(draft)}
        (draft / MANIFEST).write_text(json.dumps({"format": FORMAT, **manifest, "sha256": checksums}, indent=2) + "\n")


def read_folder(folder: Path, read: Callable[[Path, dict[str, Any]], T]) -> T:
    """What `read` makes of a checked folder and its manifest. If a save replaces it meanwhile, it is read again."""
    while True:
        before = _identity(folder)
        try:
            whole = latest_whole(folder)
            model = read(whole, checked_manifest(whole))
            if _identity(folder) == before:
                return model
        except Exception:
            if _identity(folder) == before:
                raise


def _identity(folder: Path) -> tuple[int, int] | None:
    """Each save writes a new manifest."""
    try:
        manifest = (latest_whole(folder) / MANIFEST).stat()
    except OSError:
        return None
    return manifest.st_ino, manifest.st_ctime_ns


def checked_manifest(folder: Path) -> dict[str, Any]:
    """The folder's model.json. Raises `InputError` unless the format is known and every file's checksum is right."""
    if folder.is_dir() and (folder.stat().st_nlink == 0 or (os.path.ismount(folder) and not files_in(folder))):
        raise InputError(f"{folder} is mounted, and is empty. {_MOUNT_THE_PARENT}")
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
    kinds = {"settings": dict, "trained_items": int, "sha256": dict}
    if not all(isinstance(manifest.get(key), kind) for key, kind in kinds.items()) or not manifest["sha256"]:
        raise _damaged(folder, f"{MANIFEST} is incomplete")
    present = files_in(folder)
    for name, checksum in manifest["sha256"].items():
        if name not in present or sha256(folder / name) != checksum:
            raise _damaged(folder, f"{name} is missing or has changed")
    return manifest


def stored_settings(manifest: dict[str, Any], folder: Path) -> Settings:
    """A model's settings, with its templates brought up to date."""
    values = manifest["settings"]
    wording = upgraded_templates(values.get("wording", {}))
    return Settings.from_values(values | {"wording": wording}, str(folder / MANIFEST))


def _damaged(folder: Path, problem: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {problem}. Copy the folder again, or retrain.")


def _own_files(folder: Path) -> set[str]:
    try:
        return {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["sha256"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
