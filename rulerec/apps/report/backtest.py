"""backtest.html: a chart of the gain in each window, and the figures behind it."""

from pathlib import Path

import pandas as pd

from rulerec.apps.html import render
from rulerec.apps.report.results import LABELS, METHODS, Estimate, plot_of
from rulerec.support.files import records_of, write_text


def write_backtest(table: pd.DataFrame, path: Path) -> None:
    """`table` is that of `backtest_table`."""
    filled = table[:-2].fillna({"gain_low": table["gain"], "gain_high": table["gain"]})
    gains = map(Estimate, "From " + filled["first_day"], filled["gain"], filled["gain_low"], filled["gain_high"])
    rows = records_of(table)
    page = render("rulerec.apps.report", "backtest", plot=plot_of([*gains]), rows=rows, labels=LABELS, methods=METHODS)
    write_text(path, page)
