"""Every published result is kept under its checksum and never changes. One small file says which belong together."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rulerec.support.files import drafts_of, replacing, write_text
from rulerec.workflow.output.folder import checksum, delete, read_note

VERSIONS = ".versions"
POINTER = "pointer.json"


class Version(NamedTuple):
    files: dict[str, str]
    """By the name under which it is published, the name of each stored result."""
    about: dict[str, Any]
    """The export behind its model, and the settings and figures of the runs that made it."""

    @property
    def model(self) -> str | None:
        return self.files.get("model")


class Versions:
    """The results that are published, and those that a rollback restores. The top of the folder holds copies."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = output / VERSIONS
        pointer = read_note(self.folder / POINTER)
        self.current = Version(*pointer.get("current", ({}, {})))
        self.previous = Version(*pointer.get("previous", ({}, {})))
        if not pointer and (ledger := read_note(output / ".published.json")):
            self._take_over(ledger)

    @property
    def shown(self) -> Version:
        """The version whose model is at the top. After a kill, that may be the previous one."""
        model = self.output / "model"
        is_behind = model.exists() and self.stored_as(model).name == self.previous.model != self.current.model
        return self.previous if is_behind else self.current

    @property
    def in_use(self) -> set[str]:
        return {*self.current.files.values(), *self.previous.files.values()}

    def stored_as(self, path: Path) -> Path:
        return self.folder / (checksum(path, self.output)[:20] + path.suffix)

    def holds(self, path: Path) -> bool:
        """Whether a run published this very content. Anything else at the top is the user's."""
        return path.exists() and self.stored_as(path).exists()

    def store(self, path: Path) -> str:
        stored = self.stored_as(path)
        if not stored.exists() or self.stored_as(stored) != stored:
            with replacing(stored) as draft:
                copy(path, draft)
        return stored.name

    def point(self, current: Version, previous: Version) -> None:
        write_text(self.folder / POINTER, json.dumps({"current": current, "previous": previous}))
        self.current = current
        self.previous = previous

    def substitute(self, old: Path, new: Path) -> None:
        """Make both versions hold the content of `new` wherever they held that of `old`."""
        renamed = {self.stored_as(old).name: self.store(new)}
        for files, _ in self.current, self.previous:
            files |= {name: renamed.get(stored, stored) for name, stored in files.items()}
        self.point(self.current, self.previous)

    def tidy(self, names: Iterable[str]) -> None:
        """Delete what neither version holds, unless it still lies at the top under one of `names`."""
        kept = {POINTER, *self.in_use}
        for name in names:
            for path in at_the_top(self.output, name):
                kept.add(self.stored_as(path).name)
                delete(drafts_of(path))
        delete(path for path in self.folder.glob("*") if path.name not in kept)

    def _take_over(self, ledger: dict[str, list[str]]) -> None:
        """Release 0.3 listed the checksums of its results in one file, and kept the earlier ones in a folder."""
        current = {
            name: self.store(path)
            for name, checksums in ledger.items()
            for path in at_the_top(self.output, name)
            if checksum(path, self.output) in checksums
        }
        earlier = self.output / ".previous"
        previous = {path.name: self.store(path) for path in earlier.glob("[!.]*")}
        source = ".source.json"
        self.point(Version(current, read_note(self.output / source)), Version(previous, read_note(earlier / source)))
        delete(self.output / name for name in (".previous", ".previous.next", source, ".published.json"))


def at_the_top(output: Path, name: str) -> Iterator[Path]:
    """The result of that name, and any that had to be published beside it."""
    place = output / name
    return filter(Path.exists, [place, *output.glob(f"{place.stem}.latest*{place.suffix}")])


def copy(source: Path, target: Path) -> None:
    """File by file, since `copytree` goes on after a failure, and a full disk would be blamed on the source."""
    if source.is_dir():
        target.mkdir()
        for inner in source.iterdir():
            copy(inner, target / inner.name)
    else:
        shutil.copyfile(source, target)
