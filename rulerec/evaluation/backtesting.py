"""Windows of time that end a dataset, and one table of a model's figures on each of them."""

from collections.abc import Sequence

import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.past import as_of
from rulerec.data.splits import WINDOW_SHARE, Split, split_dataset
from rulerec.evaluation.measuring import MODEL, Evaluation
from rulerec.evaluation.verdict import FEWEST_USERS, NAMES
from rulerec.settings import Settings
from rulerec.settings.method import SplitSettings
from rulerec.support.errors import InputError

TESTED = "ndcg@10"


def window_dates(dataset: Dataset, back: int, days: int | None) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and last day of the window that lies `back` windows before the latest.

    By default a window is as long as the time that the last tenth of the orders took.
    """
    rows = dataset.interactions
    if "timestamp" not in rows:
        raise InputError("Backtest cuts the orders into windows of time, and they have no dates. Use Compare instead.")
    if "split" in rows:
        raise InputError("Backtest chooses its own test rows, and the interactions have a `split` column. Remove it.")
    orders = rows.drop_duplicates(["user_id", "order_id" if "order_id" in rows else "timestamp"])
    order_days = orders["timestamp"].dropna() // SECONDS_PER_DAY
    days = days or int(order_days.max() - order_days.quantile(1 - WINDOW_SHARE, "higher")) + 1
    last = order_days.max() - back * days
    if last - 2 * days < order_days.min():
        span = int(order_days.max() - order_days.min()) + 1
        raise InputError(
            f"The orders span {span:,} days, too few for {back + 1} windows of {days:,} days and more than that length "
            "again to learn from. Lower --windows or --days."
        )
    return pd.Timestamp(last - days + 1, unit="D"), pd.Timestamp(last, unit="D")


def split_at_window(dataset: Dataset, back: int, days: int | None, settings: Settings) -> Split:
    """The window's orders are the test rows, and whatever happened after it is gone."""
    first, last = window_dates(dataset, back, days)
    earlier = as_of(dataset, last.timestamp() + SECONDS_PER_DAY)
    by_date = SplitSettings(method="date", date=first.date(), valid_share=settings.split.valid_share)
    return split_dataset(earlier, by_date, settings.seed)


def backtest_table(dataset: Dataset, evaluations: Sequence[Evaluation], days: int | None) -> pd.DataFrame:
    """A row for each of `evaluations`, which come oldest first, and then their `mean` and standard deviation (`sd`).

    The model's and each baseline's column is NDCG@10. `gain` is over the one baseline with the best mean.
    """
    rows = []
    for number, evaluation in enumerate(evaluations, 1):
        first, last = (f"{day:%Y-%m-%d}" for day in window_dates(dataset, len(evaluations) - number, days))
        metrics = evaluation.metrics
        if not metrics["test"]:
            raise InputError(f"No earlier customer bought from {first} to {last}. Raise --days or lower --windows.")
        scores = {name: own[TESTED] for name, own in {MODEL: metrics["test"], **metrics["baselines"]}.items()}
        window = {"window": str(number), "first_day": first, "last_day": last, "customers": metrics["users"]}
        rows.append(window | scores)
    table = pd.DataFrame(rows)
    best = table.filter(NAMES).mean(skipna=False).idxmax()
    gains = pd.DataFrame(evaluation.metrics[f"{TESTED}_gain_over"][best] for evaluation in evaluations)
    table = table.assign(best_baseline=best, gain=gains["mean"])
    spread = table.select_dtypes(float).agg(["mean", "std"]).assign(window=["mean", "sd"], best_baseline=best)
    intervals = gains.loc[table["customers"] >= FEWEST_USERS, ["low", "high"]].add_prefix("gain_")
    return pd.concat([table.join(intervals), spread], ignore_index=True).astype({"customers": "Int64"})


def backtest_lines(table: pd.DataFrame) -> list[str]:
    """The table's gist, for a summary. The last line is the verdict."""
    windows = table[:-2]
    mean, sd = table[-2:].to_dict("records")
    best = mean["best_baseline"]
    lines = [f"  {'NDCG@10':24}{'Customers':>10}{'Model':>10}{NAMES[best]:>22}{'Gain':>10}"]
    for row in windows.to_dict("records"):
        figures = f"{row['customers']:10,}{row['model']:10.4f}{row[best]:22.4f}{row['gain']:+10.4f}"
        lines.append(f"  {row['first_day']} to {row['last_day']}{figures}")
    spread = f", with a standard deviation of {sd['gain']:.4f}" if len(windows) > 1 else ""
    verdict = (
        f"The gain over {NAMES[best]} is {mean['gain']:+.4f} on average{spread}. The model is clearly ahead in "
        f"{(windows['gain_low'] > 0).sum()} of the {len(windows)} windows, and clearly behind in "
        f"{(windows['gain_high'] < 0).sum()}."
    )
    return [*lines, verdict]
