"""What `forget` keeps in hidden files beside a model folder: whom to keep out, and where its updates were saved."""

import hashlib
import json
import os
import secrets
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rulerec.support.files import latest_whole, write_text
from rulerec.workflow.output.folder import read_note

if TYPE_CHECKING:
    from rulerec.data.dataset import Dataset


class Forgotten:
    """The customers whose rows every later reading drops. Only a salted hash of each id is kept."""

    def __init__(self, model: Path) -> None:
        self.path = _beside(model, "forgotten")
        note = read_note(self.path)
        self.salt: str = note.get("salt") or secrets.token_hex()
        self.hashes = set(note.get("hashes", ()))

    def among(self, ids: Iterable[str]) -> set[str]:
        return {user for user in ids if self._hash(user) in self.hashes} if self.hashes else set()

    def add(self, ids: Iterable[str]) -> None:
        self.hashes.update(map(self._hash, ids))
        self._save()

    def lift(self, ids: Iterable[str]) -> set[str]:
        if lifted := self.among(ids):
            self.hashes -= set(map(self._hash, lifted))
            self._save()
        return lifted

    def dropped_from(self, dataset: "Dataset") -> "Dataset":
        if not (found := self.among(customer_ids(dataset))):
            return dataset
        note = f"Forgotten customers whose rows were dropped: {len(found):,}. `rulerec forget --lift` lets one back in."
        notes = [own for own in dataset.notes if not any(repr(user) in own for user in found)]
        return replace(without_customers(dataset, found), notes=[note, *notes])

    def _save(self) -> None:
        write_text(self.path, json.dumps({"salt": self.salt, "hashes": sorted(self.hashes)}))

    def _hash(self, user: str) -> str:
        return hashlib.sha256((self.salt + user).encode()).hexdigest()


def customer_ids(dataset: "Dataset") -> Iterable[str]:
    return (user for rows in _tables_of_customers(dataset).values() for user in rows["user_id"].unique())


def without_customers(dataset: "Dataset", ids: Collection[str]) -> "Dataset":
    tables = _tables_of_customers(dataset).items()
    return replace(dataset, **{name: rows[~rows["user_id"].isin(ids)].reset_index(drop=True) for name, rows in tables})


def updates_of(model: Path) -> list[Path]:
    """The folders to which `update` and `add-items` have saved this model."""
    folders = [(model.parent / name).resolve() for name in read_note(_beside(model, "updates"))]
    return [folder for folder in folders if latest_whole(folder).exists()]


def note_update(model: Path, folder: Path) -> None:
    """The path is relative where it can be, so that both folders may move together."""
    home = model.resolve().parent
    folder = folder.resolve()
    name = os.path.relpath(folder, home) if folder.anchor == home.anchor else str(folder)
    path = _beside(model, "updates")
    write_text(path, json.dumps(read_note(path) | {name: True}))


def _beside(model: Path, kind: str) -> Path:
    model = model.resolve()
    return model.with_name(f".{model.name}.{kind}.json")


def _tables_of_customers(dataset: "Dataset") -> dict:
    return {name: rows for name, rows in vars(dataset).items() if "user_id" in getattr(rows, "columns", ())}
