"""What the pipeline and the command print alike: log lines that restyle no terminal, and tables of figures."""

import logging
from collections.abc import Iterable, Mapping

from rulerec.support.escaping import for_terminal


class InertFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(super().format(record))


def table_lines(rows: Mapping[str, Mapping[str, float]], titles: Mapping[str, str]) -> list[str]:
    """A heading, and a line for each of `rows` with those of its figures that have a title."""
    body = [table_line(name, (f"{figures[key]:.4f}" for key in titles)) for name, figures in rows.items()]
    return [table_line("", titles.values()), *body]


def table_line(name: str, cells: Iterable[str]) -> str:
    return f"  {name:20}" + "".join(f"{cell:>13}" for cell in cells)
