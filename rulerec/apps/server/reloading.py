"""Follows a model folder, so that a server takes up each model that is saved there."""

import gc
import time
from collections.abc import Callable
from pathlib import Path

from rulerec.apps.server.shop import Shop
from rulerec.model.folder import MANIFEST
from rulerec.model.recommender import Recommender
from rulerec.support.progress import log

SECONDS_BETWEEN_LOOKS = 1.0


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files_tried: set[tuple[Path, int, int, int]] = set()

    def open(self) -> Shop:
        """The folder's model, ready to answer. Files that change meanwhile are noticed at the next look."""
        self.files_tried = self._files()
        return Shop(Recommender.load(self.path), (self.path / MANIFEST).stat().st_mtime)

    def replacement(self) -> Shop | None:
        """The folder's model if its files have changed and it is whole. A half-copied one is tried again later."""
        try:
            return self.open() if self._files() != self.files_tried else None
        except Exception as error:  # whatever is wrong with the new model, the old one must go on answering
            log.warning("Still serving the earlier model. %s", error)
            return None

    def follow(self, take_up: Callable[[Shop], None]) -> None:
        """Hand over each replacement, for ever."""
        while True:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            if shop := self.replacement():
                take_up(shop)
                collect_and_freeze()

    def _files(self) -> set[tuple[Path, int, int, int]]:
        files = {path: path.stat() for path in self.path.rglob("*")}
        return {(path, file.st_ino, file.st_size, file.st_ctime_ns) for path, file in files.items()}


def collect_and_freeze() -> None:
    """Free earlier models, and keep later collections from stalling a request while they walk long-lived objects."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
