"""Progress on long loops: a bar on a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("rulerec")
SECONDS_BETWEEN_LINES = 10


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `steps`, reporting progress if the `rulerec` logger is at INFO."""
    if total is None and isinstance(steps, Sized):
        total = len(steps)
    if not log.isEnabledFor(logging.INFO):
        yield from steps
    elif sys.stderr.isatty():
        from rich import console, markup, progress

        terminal = console.Console(stderr=True)
        yield from progress.track(steps, markup.escape(description), total, console=terminal, transient=True)
    else:
        reported = time.monotonic()
        for done, step in enumerate(steps):
            if time.monotonic() - reported > SECONDS_BETWEEN_LINES:
                log.info("%s: %s", description, f"{done:,} of {total:,}" if total else f"{done:,}")
                reported = time.monotonic()
            yield step
