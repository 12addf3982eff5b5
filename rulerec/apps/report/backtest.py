"""backtest.html: a chart of the gain in each window, and the figures behind it."""

from pathlib import Path

import pandas as pd

from rulerec.apps.html import render
from rulerec.apps.report.charts import Axis
from rulerec.apps.report.results import LABELS, Estimate, Plot
from rulerec.evaluation.backtesting import backtest_lines
from rulerec.support.files import write_text


def write_backtest(table: pd.DataFrame, path: Path) -> None:
    """`table` is that of `backtest_table`."""
    filled = table.fillna({"gain_low": table["gain"], "gain_high": table["gain"]})
    *windows, mean, sd = filled.to_dict("records")
    gains = [Estimate(f"From {row['first_day']}", row["gain"], row["gain_low"], row["gain_high"]) for row in windows]
    if len(windows) > 1:
        gains.append(Estimate("Mean ± SD", mean["gain"], mean["gain"] - sd["gain"], mean["gain"] + sd["gain"]))
    page = render(
        "rulerec.apps.report",
        "backtest",
        verdict=backtest_lines(table)[-1],
        best=LABELS[mean["best_baseline"]],
        plot=Plot(gains, Axis.over([0, *(end for gain in gains for end in (gain.low, gain.high))])),
        columns={"model": "Model"} | {name: label for name, label in LABELS.items() if name in table},
        rows=table.astype(object).where(table.notna(), None).to_dict("records"),
    )
    write_text(path, page)
