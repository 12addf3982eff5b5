"""Copies stages' results to the top of the output folder: all of them or none, and never over the user's files."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path

from rulerec.model.folder import checked_manifest
from rulerec.support.errors import InputError
from rulerec.support.files import drafts_of, latest_whole, replacing, write_text
from rulerec.support.progress import log
from rulerec.workflow.output.folder import COMMAND_LOCK, checksum, locked, read_note, scratch, stages_of
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.stages import STAGES

LEDGER = ".published.json"
SERVED = ("model", "recommendations.parquet", "related.parquet")
"""Servers and nightly jobs read these, so they stay until new ones replace them."""
RESULTS = [*dict.fromkeys(name for stage in STAGES.values() for name in stage.publishes), "report.html"]
"""The names of all that describes one model."""
SOURCE = ".source.json"
"""Which export the published model was made from."""
PREVIOUS = ".previous"
"""A copy of the results that the published model replaced, for a rollback."""
NEXT_PREVIOUS = ".previous.next"
"""Where that copy waits until the model has been replaced, so that a failed publication leaves `PREVIOUS` alone."""


class Publication:
    """`sources` are shown under their own names. Other results under `names` are withdrawn, unless they are served.

    `rules` is the edited rules.csv that the run was given, which is never touched.
    """

    def __init__(self, output: Path, sources: list[Path], names: Iterable[str], rules: Path | None = None) -> None:
        self.output = output
        self.rules = rules
        self.names = sorted(names)
        self.written: dict[str, list[str]] = read_note(output / LEDGER)
        """By name, the checksums of what runs have put at the top. It lies outside stages/, which may be deleted."""
        self.places = {self._place(source): source for source in sources}

    def is_current(self) -> bool:
        return not self._missing() and not self._outdated()

    def replaces(self, name: str) -> bool:
        return self.output / name in self._missing()

    def publish(self, origin: dict[str, str]) -> None:
        """Copy first, so that it then takes only renames. After a failed one, all that was there is put back.

        `origin` says which export the sources were made from.
        """
        with scratch(self.output, "publishing") as folder, ExitStack() as undo:
            missing = self._missing()
            outdated = self._outdated()
            new = {place: _copy(source, folder / f"new {place.name}") for place, source in missing.items()}
            old = {place: _copy(place, folder / f"old {place.name}") for place in outdated}
            if self.replaces("model"):
                self._copy_for_rollback()
            self._write_ledger()
            for place in outdated:
                if place.name not in SERVED:
                    place.unlink()
                    undo.callback(_move, old[place], place)
            for place in sorted(missing, key=lambda place: place.name not in SERVED):
                if place.exists() and place not in outdated:
                    undo.callback(_move, _set_aside(place), place)
                replaced = place.exists()
                _move(new[place], place)
                if replaced:
                    undo.callback(_move, old[place], place)
                else:
                    undo.callback(place.rename, new[place])
            undo.pop_all()
            _settle_rollback_copy(self.output)
            if (model := self.output / "model") in self.places:
                write_text(self.output / SOURCE, json.dumps(origin | {"model": self._checksum(model)}))
            for name in [LEDGER, SOURCE, PREVIOUS, NEXT_PREVIOUS, *(place.name for place in self.places)]:
                for left_by_a_kill in drafts_of(self.output / name):
                    shutil.rmtree(left_by_a_kill, ignore_errors=True)

    def notes(self) -> list[str]:
        """A line for each file that had to be published under another name."""
        lines = []
        for place, source in self.places.items():
            if place.name == source.name:
                continue
            usual = place.with_name(source.name)
            if self._is_ours(usual, source.name):
                lines.append(f"{usual} is open in another program. This run's own is {place.name}.")
                continue
            lines.append(f"{usual} is left as you saved it. This run's own is {place.name}.")
            if source.name == "rules.csv" and not self.rules:
                lines.append(f"To use your edits, add: --rules {usual}")
        return lines

    def earlier(self, names: Iterable[str]) -> list[Path]:
        """The files of earlier runs, under one of `names`, that this publication leaves in place."""
        shown = {source.name for source in self.places.values()}
        return [place for name in names if name not in shown and self._is_ours(place := self.output / name, name)]

    def _place(self, source: Path) -> Path:
        """Where `source` goes. If the user has edited or opened the CSV file there, it takes the next free name."""
        place = self.output / source.name
        if source.suffix != ".csv":
            return place
        return next(
            path
            for path in chain([place], _renamed(place, "latest"))
            if not path.exists() or self._same(path, source) or (self._is_ours(path, source.name) and _movable(path))
        )

    def _missing(self) -> dict[Path, Path]:
        return {place: source for place, source in self.places.items() if not self._same(place, source)}

    def _outdated(self) -> list[Path]:
        """Our earlier results that must go, or be replaced."""
        outdated = []
        for path, name in self._at_the_top(self.names):
            stays = self._same(path, self.places[path]) if path in self.places else name in SERVED
            if not stays and self._is_ours(path, name) and (path.suffix != ".csv" or _movable(path)):
                outdated.append(path)
        return outdated

    def _at_the_top(self, names: Iterable[str]) -> Iterator[tuple[Path, str]]:
        for name in names:
            place = self.output / name
            for path in (place, *self.output.glob(f"{place.stem}.latest*{place.suffix}")):
                yield path, name

    def _copy_for_rollback(self) -> None:
        """If a killed run has copied this model already, its copy stays: the other files may since have changed."""
        model = latest_whole(self.output / "model")
        if not model.exists() or self._same(self.output / NEXT_PREVIOUS / "model", model):
            return
        shown = {name: path for path, name in self._at_the_top(RESULTS) if self._was_published(path, name)}
        shown |= {name: self.output / name for name in (*SERVED, SOURCE)} | {"model": model}
        with replacing(self.output / NEXT_PREVIOUS) as draft:
            draft.mkdir()
            for name, path in shown.items():
                if path.exists():
                    _copy(path, draft / name)

    def _write_ledger(self) -> None:
        """List both the old files and the new ones, so that after a kill neither is mistaken for the user's."""
        ours = [(path, name) for path, name in self._at_the_top(self.names) if self._was_published(path, name)]
        ours += [(source, source.name) for source in self.places.values()]
        for name in self.names:
            self.written[name] = sorted({self._checksum(path) for path, its_name in ours if its_name == name})
        write_text(self.output / LEDGER, json.dumps(self.written, sort_keys=True))

    def _is_ours(self, path: Path, name: str) -> bool:
        return self._was_published(path, name) and not (self.rules and path.samefile(self.rules))

    def _was_published(self, path: Path, name: str) -> bool:
        """Whether a run wrote this very content. The ledger or the stage shows it, and either may be gone."""
        if path.exists() and self._checksum(path) in self.written.get(name, ()):
            return True
        return any(self._same(path, made) for made in stages_of(self.output).glob(f"[!.]*/{name}"))

    def _same(self, place: Path, source: Path) -> bool:
        return place.exists() and self._checksum(place) == self._checksum(source)

    def _checksum(self, path: Path) -> str:
        return checksum(path, self.output)


def roll_back(output: Path) -> Publication:
    """Publish the copy of the earlier results. Those that they replace become the copy."""
    require_results(output)
    with locked(output, COMMAND_LOCK):
        _settle_rollback_copy(output)
        previous = latest_whole(output / PREVIOUS)
        if not (previous / "model").exists():
            raise InputError(f"There are no earlier results in {output}: no run has replaced its model yet.")
        checked_manifest(previous / "model")
        sources = [previous / name for name in RESULTS if (previous / name).exists()]
        publication = Publication(output, sources, RESULTS)
        publication.publish(read_note(previous / SOURCE))
        add_to_history(output, "rollback", "rolled back")
    return publication


def require_results(output: Path) -> None:
    if not (output / LEDGER).exists() and not stages_of(output).is_dir() and not (output / "model").is_dir():
        raise InputError(f"{output} is not an output folder. Give the folder that holds model/ and the lists.")


@contextmanager
def rewriting(output: Path, path: Path) -> Iterator[None]:
    """Wrap a change to a published file in this, so that later runs do not take it for a user's edit."""
    before = checksum(path, output)
    yield
    written: dict[str, list[str]] = read_note(output / LEDGER)
    for checksums in written.values():
        if before in checksums:
            checksums.append(checksum(path, output))
    write_text(output / LEDGER, json.dumps(written, sort_keys=True))


def _settle_rollback_copy(output: Path) -> None:
    """Once its model has been replaced, the waiting copy becomes the one that a rollback restores."""
    waiting = output / NEXT_PREVIOUS
    model = latest_whole(output / "model")
    if waiting.exists() and model.exists() and checksum(waiting / "model", output) != checksum(model, output):
        _move(waiting, output / PREVIOUS)


def _copy(source: Path, target: Path) -> Path:
    """File by file, since `copytree` goes on after a failure, and a full disk would be blamed on the source."""
    if source.is_dir():
        target.mkdir()
        for inner in source.iterdir():
            _copy(inner, target / inner.name)
        return target
    try:
        return shutil.copyfile(source, target)
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror} while copying {source.name}", str(target)) from error


def _move(source: Path, place: Path) -> None:
    with replacing(place) as draft:
        shutil.move(source, draft)


def _movable(path: Path) -> bool:
    """Windows refuses to rename a file that a spreadsheet holds open, even to its own name."""
    try:
        path.rename(path)
    except PermissionError:
        return False
    return True


def _set_aside(place: Path) -> Path:
    aside = next(path for path in _renamed(place, "yours") if not path.exists())
    log.warning("%s was not as a run wrote it, so it is kept as %s", place, aside.name)
    return place.rename(aside)


def _renamed(path: Path, word: str) -> Iterator[Path]:
    """rules.latest.csv, rules.latest-2.csv, ..."""
    return (path.with_stem(f"{path.stem}.{word}{f'-{n}' if n > 1 else ''}") for n in count(1))
