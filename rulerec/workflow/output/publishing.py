"""Copies results to the top of the output folder: all of them or none, and never over the user's files."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Any

from rulerec.model.folder import checked_manifest
from rulerec.support.errors import InputError
from rulerec.support.files import replacing
from rulerec.support.progress import log
from rulerec.workflow.output.folder import COMMAND_LOCK, is_output, locked
from rulerec.workflow.output.history import add_to_history
from rulerec.workflow.output.versions import Version, Versions, at_the_top, copy
from rulerec.workflow.stages import STAGES

SERVED = ("model", "recommendations.parquet", "related.parquet")
"""Servers and nightly jobs read these, so they stay until new ones replace them."""
RESULTS = [*dict.fromkeys(name for stage in STAGES.values() for name in stage.publishes), "report.html"]
"""The names of all that describes one model."""


class Publication:
    """Shows `sources` under their names. Other results under `names` are withdrawn, unless they are served.

    `rules` is the edited rules.csv that the run was given, which is never touched.
    """

    def __init__(self, output: Path, sources: dict[str, Path], names: Collection[str], rules: Path | None) -> None:
        self.output = output
        self.sources = sources
        self.names = names
        self.rules = rules
        self.versions = Versions(output)
        self.places = {name: self._place(name) for name in sources}
        self.missing = [name for name, place in self.places.items() if not self._holds(place, name)]
        self.withdrawn = [
            path
            for name in names
            for path in at_the_top(output, name)
            if name not in SERVED and path != self.places.get(name) and self._may_replace(path)
        ]

    @classmethod
    def of_version(
        cls, versions: Versions, version: Version, names: Collection[str], rules: Path | None
    ) -> "Publication":
        sources = {name: versions.folder / stored for name, stored in version.files.items() if name in names}
        return cls(versions.output, sources, names, rules)

    def publish(self, about: dict[str, Any]) -> None:
        """Store the results as the current version, and show them. After an error, all is as it was."""
        versions = self.versions
        before = versions.current, versions.previous
        shown = versions.shown
        try:
            files = {name: stored for name, stored in shown.files.items() if name in SERVED or name not in self.names}
            files |= {name: versions.store(source) for name, source in self.sources.items()}
            version = Version(files, shown.about | about)
            versions.point(version, versions.previous if version.model == shown.model else shown)
            self.show()
        except OSError:
            versions.tidy(RESULTS)  # a full disk needs room for the way back
            if (versions.current, versions.previous) != before:
                versions.point(*before)
                self.of_version(versions, shown, self.names, self.rules).show()
            raise
        finally:
            versions.tidy(RESULTS)

    def show(self) -> None:
        """Copy everything first, so that it then takes only renames.

        What describes the old model goes before the model does, and what describes the new one comes after it.
        """
        with ExitStack() as renames:  # they run last to first
            for name in sorted(self.missing, key=lambda name: (name == "model", name in SERVED)):
                copy(self.sources[name], renames.enter_context(replacing(self.places[name])))
            for name in self.missing:
                place = self.places[name]
                if place.exists() and not self.versions.holds(place):
                    _set_aside(place)
                elif name not in SERVED:
                    place.unlink(missing_ok=True)
            for path in self.withdrawn:
                path.unlink()

    def notes(self) -> Iterator[str]:
        """Which results went, and which had to be published under another name."""
        if gone := [path.name for path in self.withdrawn if path.name in self.names]:
            yield f"Withdrawn, as they belong to an earlier run: {', '.join(gone)}"
        for name, place in self.places.items():
            usual = self.output / name
            if place != usual:
                is_open = not _movable(usual)
                state = "is open in another program" if is_open else "is left as you saved it"
                yield f"{usual} {state}. This run's own is {place.name}."
                if name == "rules.csv" and not (is_open or self.rules):
                    yield f"To use your edits, add: --rules {usual}"

    def earlier(self, names: Collection[str]) -> list[Path]:
        """The results of earlier runs, under one of `names`, that this publication leaves in place."""
        places = [self.output / name for name in names if name not in self.sources]
        return [*filter(self.versions.holds, places)]

    def _place(self, name: str) -> Path:
        """If the user has edited or opened the CSV file of that name, the result takes the next free name."""
        place = self.output / name
        if place.suffix != ".csv":
            return place
        paths = chain([place], _renamed(place, "latest"))
        return next(path for path in paths if not path.exists() or self._holds(path, name) or self._may_replace(path))

    def _holds(self, place: Path, name: str) -> bool:
        return place.exists() and self.versions.stored_as(place) == self.versions.stored_as(self.sources[name])

    def _may_replace(self, path: Path) -> bool:
        return self.versions.holds(path) and not (self.rules and path.samefile(self.rules)) and _movable(path)


def roll_back(output: Path) -> Publication:
    """Show the previous version. The pointer moves last, so after a kill the same call finishes the same rollback."""
    if not is_output(output):
        raise InputError(f"{output} is not an output folder. Give the folder that holds model/ and the lists.")
    with locked(output, COMMAND_LOCK):
        versions = Versions(output)
        if not versions.previous.model:
            raise InputError(f"There are no earlier results in {output}: no run has replaced its model yet.")
        checked_manifest(versions.folder / versions.previous.model)
        publication = Publication.of_version(versions, versions.previous, RESULTS, None)
        publication.show()
        versions.tidy(RESULTS)
        add_to_history(output, "rollback", "rolled back")
        versions.point(versions.previous, versions.current)
    return publication


def _movable(path: Path) -> bool:
    """Windows refuses to rename a file that a spreadsheet holds open, even to its own name."""
    try:
        if path.suffix == ".csv":
            path.rename(path)
    except PermissionError:
        return False
    return True


def _set_aside(place: Path) -> None:
    aside = next(path for path in _renamed(place, "yours") if not path.exists())
    log.warning("%s was not as a run wrote it, so it is kept as %s", place, aside.name)
    place.rename(aside)


def _renamed(path: Path, word: str) -> Iterator[Path]:
    """rules.latest.csv, rules.latest-2.csv, ..."""
    return (path.with_stem(f"{path.stem}.{word}{f'-{n}' if n > 1 else ''}") for n in count(1))
