"""What the pipeline and the `rulerec` command share as programs in a terminal."""

import atexit
import gc
import logging
from collections.abc import Iterable, Mapping

from rulerec.support.escaping import for_terminal

COLLECTIONS_BETWEEN_FULL_ONES = 1_000


def collect_seldom() -> None:
    """A full collection walks every object of torch and pandas, which costs seconds in a run and again at its exit."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, COLLECTIONS_BETWEEN_FULL_ONES)
    atexit.register(gc.freeze)


class InertFormatter(logging.Formatter):
    """Users' text in a log line cannot restyle the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(super().format(record))


def table_lines(rows: Mapping[str, Mapping[str, float]], titles: Mapping[str, str]) -> list[str]:
    """A heading, and a line for each of `rows` with those of its figures that have a title."""
    body = [table_line(name, (f"{figures[key]:.4f}" for key in titles)) for name, figures in rows.items()]
    return [table_line("", titles.values()), *body]


def table_line(name: str, cells: Iterable[str]) -> str:
    return f"  {name:20}" + "".join(f"{cell:>13}" for cell in cells)
