"""`Backtest`: the model trained and measured on each of the last windows of time."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.caching import StageTask, task_of
from pipeline.checks import Changes
from pipeline.command import Flag, Study
from rulerec.settings import Settings
from rulerec.support.errors import InputError
from rulerec.support.files import write_csv
from rulerec.workflow.stage import Stage
from rulerec.workflow.stages import Window

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset
    from rulerec.evaluation.measuring import Evaluation

MOST_WINDOWS = 100


def backtest(dataset: "Dataset", compared: "list[tuple[Settings, Evaluation]]", window: Window) -> "pd.DataFrame":
    from rulerec.evaluation.backtesting import backtest_table

    return backtest_table(dataset, [evaluation for _, evaluation in compared], window.days)


def _write(table: "pd.DataFrame", folder: Path) -> None:
    from rulerec.apps.report.backtest import write_backtest

    write_csv(table, folder / "backtest.csv", float_format="%.5g")
    write_backtest(table, folder / "backtest.html")


TABULATE = Stage(backtest, "TabulateWindows", publishes=("backtest.csv", "backtest.html"), writes=_write)


class Backtest(Study):
    """Each window's model learns from the orders before it. The published results stay as they are."""

    windows: Any = Flag("How many windows, which follow one another up to the last day; 4 by default.", "4")
    days: Any = Flag("The length of a window. By default, that of the last tenth of the orders.")

    def goals(self) -> list[StageTask]:
        compared = tuple(self.job.model_copy(update={"window": window}) for window in self._oldest_first())
        return [task_of(TABULATE, compared[-1].model_copy(update={"compared": compared}))]

    def check_dataset(self, reading: StageTask) -> Changes:
        """The oldest window has the least to learn from, so data that is too short fails before any training."""
        from rulerec.evaluation.backtesting import window_dates

        window_dates(reading.load(), *self._oldest_first()[0])
        return Changes()

    def _oldest_first(self) -> list[Window]:
        days = None if self.days == "" else _count(self.days, "--days", 100_000)
        return [Window(back, days) for back in reversed(range(_count(self.windows, "--windows", MOST_WINDOWS)))]


def _count(typed: Any, flag: str, most: int) -> int:
    if not str(typed).isdecimal() or not 1 <= int(typed) <= most:
        raise InputError(f"{flag} is {typed!r}. It takes a whole number from 1 to {most:,}.")
    return int(typed)
