"""Copies stages' results to the top of the output folder, never beside another run's and never over the user's."""

import json
import shutil
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from pipeline.folder import checksum, draft, stages_of
from pipeline.job import Job
from rulerec.files import write_text
from rulerec.progress import log


class Publication:
    """`sources` are shown under their own names. Earlier results under the other `names` are withdrawn."""

    def __init__(self, job: Job, sources: list[Path], names: set[str]) -> None:
        self.job, self.names = job, names
        self.ledger = stages_of(job.output) / "published.json"
        self.written: dict[str, list[str]] = json.loads(self.ledger.read_text()) if self.ledger.exists() else {}
        """By name, the checksum of everything ever published. Anything else is the user's."""
        self.places = {self._place(source): source for source in sources}

    def is_current(self) -> bool:
        return not self._missing() and not self._outdated()

    def publish(self) -> None:
        """Copy first; then it takes only renames. All the old goes before any of the new comes."""
        with draft(self.job.output, "publishing") as folder:
            missing, outdated = self._missing(), self._outdated()
            for place, source in missing.items():
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / place.name)
                self.written[source.name] = sorted({*self.written.get(source.name, ()), self._checksum(source)})
            write_text(self.ledger, json.dumps(self.written))
            for place in missing:
                if place.exists() and place not in outdated:
                    aside = next(path for path in _renamed(place, "yours") if not path.exists())
                    log.warning("%s was not as a run wrote it, so it is kept as %s", place, aside.name)
                    place.rename(aside)
            for place in outdated:
                place.rename(folder / f"old {place.name}")
            for place in missing:
                (folder / place.name).rename(place)

    def notes(self) -> list[str]:
        lines = []
        for place, source in self.places.items():
            if place.name != source.name:
                yours = place.with_name(source.name)
                lines.append(f"{yours} is left as you saved it. This run's own is {place.name}.")
                if source.name == "rules.csv" and not self.job.rules:
                    lines.append(f"To use your edits, add: --rules {yours}")
        return lines

    def _place(self, source: Path) -> Path:
        """A sheet that the user has edited stays where it is, and ours takes the next free name."""
        place = self.job.output / source.name
        if source.suffix != ".csv":
            return place
        return next(
            path
            for path in chain([place], _renamed(place, "latest"))
            if not path.exists() or self._is_ours(path, source.name) or self._same(path, source)
        )

    def _missing(self) -> dict[Path, Path]:
        return {place: source for place, source in self.places.items() if not self._same(place, source)}

    def _outdated(self) -> list[Path]:
        return [
            path
            for name in map(Path, self.names)
            for path in (self.job.output / name, *self.job.output.glob(f"{name.stem}.latest*{name.suffix}"))
            if self._is_ours(path, name.name) and not (path in self.places and self._same(path, self.places[path]))
        ]

    def _is_ours(self, path: Path, name: str) -> bool:
        if not path.exists() or (self.job.rules and path.samefile(self.job.rules)):
            return False
        return self._checksum(path) in self.written.get(name, ())

    def _same(self, place: Path, source: Path) -> bool:
        return place.exists() and self._checksum(place) == self._checksum(source)

    def _checksum(self, path: Path) -> str:
        return checksum(path, self.job.output)


def _renamed(path: Path, word: str) -> Iterator[Path]:
    """rules.latest.csv, rules.latest-2.csv, ..."""
    return (path.with_stem(f"{path.stem}.{word}{f'-{n}' if n > 1 else ''}") for n in count(1))
