"""What an experiment's two groups bought, and how far chance alone could have set them apart."""

import datetime
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.evaluation.verdict import FEWEST_USERS
from rulerec.ingest.readers.shop.prices import is_selling_price
from rulerec.model.experiment import in_holdout
from rulerec.settings.experiment import ExperimentSettings
from rulerec.support.errors import InputError

WEEK = 7 * SECONDS_PER_DAY
HORIZONS = (2, 4, 8, 13, 26)
"""The lengths of experiment, in weeks, for which a read-out says what gain they could detect."""
DETECTABLE = 2.8
"""A gain of this many standard errors is found four times in five, at the 5% level."""
UNEVEN = 0.001
"""Groups whose sizes are less likely than this were not drawn as the settings say."""


class Effect(NamedTuple):
    """The model's gain per customer, with its 95% interval."""

    holdout: float
    gain: float
    low: float
    high: float


def read_out(dataset: Dataset, experiment: ExperimentSettings, since: datetime.date) -> Iterator[str]:
    """The lines of `rulerec read-out`. `since` starts at midnight, UTC.

    Only those who had ordered before count, since whether anyone else shows up at all may depend on their group.
    """
    orders = orders_of(dataset)
    start = pd.Timestamp(since).timestamp()
    end = orders["time"].max()
    measures = ["revenue", "orders"] if orders["revenue"].any() else ["orders"]
    outcomes = {name: adjusted(orders, name, start) for name in measures}
    held = in_holdout(outcomes["orders"].index, experiment)
    if min(held.sum(), (~held).sum()) < FEWEST_USERS or end < start:
        raise InputError(
            f"A read-out needs orders since {since}, and {FEWEST_USERS} earlier customers in each group. The holdout "
            f"has {held.sum():,} of {len(held):,}, and the last order is of {pd.Timestamp(end, unit='s').date()}."
        )
    yield f"{(~held).sum():,} customers got the model's lists and {held.sum():,} the baseline's, since {since}."
    if stats.binomtest(held.sum(), len(held), experiment.holdout).pvalue < UNEVEN:
        yield f"Do not trust what follows: that is too far from a holdout of {experiment.holdout:.0%} to be chance."

    effects = {name: effect_of(values.to_numpy(), held) for name, values in outcomes.items()}
    if min(effect.holdout for effect in effects.values()) <= 0:
        raise InputError(f"The holdout has bought too little since {since} to compare with. Try again later.")
    yield f"  {'Per customer':12}{'Holdout':>11}{'Model':>11}   Gain (95% interval)"
    for name, (usual, gain, low, high) in effects.items():
        figures = f"{usual:11,.2f}{usual + gain:11,.2f}   {gain:+,.2f} ({low:+,.2f} to {high:+,.2f})"
        yield f"  {name:12}{figures:57} {_chart(low, gain, high)}"

    usual, gain, low, high = effects[measures[0]]
    verdict = "The gain is clear" if low > 0 else "The loss is clear" if high < 0 else "There is no clear difference"
    yield f"{verdict}: {measures[0]} per customer {gain / usual:+.0%} ({low / usual:+.0%} to {high / usual:+.0%})."
    for weeks in HORIZONS:
        # The shop's own latest weeks show the noise. It falls slowly with time, as big spenders stay big.
        values = adjusted(orders, measures[0], end - weeks * WEEK)
        if end - 2 * weeks * WEEK >= orders["time"].min() and values.any():
            error = values.std() / values.mean() * np.sqrt(1 / held.sum() + 1 / (~held).sum())
            yield f"  In {weeks:2} weeks, groups of this size can detect a gain of about {DETECTABLE * error:.0%}."


def orders_of(dataset: Dataset) -> pd.DataFrame:
    """The `user_id`, `time` and `revenue` of each order of a customer. A line counts at its item's usual price."""
    lines = dataset.interactions
    if "timestamp" not in lines:
        raise InputError("The dataset has no dates, so there is no telling what was bought since.")
    lines = lines.reindex(columns=["user_id", "item_id", "order_id", "timestamp", "quantity", "guest"])
    lines["revenue"] = lines["item_id"].map(selling_prices(dataset.item_attributes)) * lines["quantity"].fillna(1)
    by_order = lines[lines["guest"].ne(True)].groupby(["user_id", lines["order_id"].fillna(lines["timestamp"])])
    return by_order.agg(time=("timestamp", "min"), revenue=("revenue", "sum")).assign(orders=1).reset_index("user_id")


def selling_prices(item_attributes: pd.DataFrame) -> pd.Series:
    """By item id, for the items that have one."""
    measures = item_attributes.dropna(subset="number")
    priced = [*filter(is_selling_price, measures["attribute"].unique())]
    return measures[measures["attribute"].isin(priced)].groupby("item_id")["number"].min()


def adjusted(orders: pd.DataFrame, measure: str, start: float) -> pd.Series:
    """Each earlier customer's total since `start`, less what their earlier totals predict of it. The mean stays.

    This is CUPED. The earlier totals are those of all time and of a period as long as the one since.
    """
    times = orders["time"]
    periods = {
        "since": times >= start,
        "ever": ~(times >= start),
        "lately": (start - times).between(1, times.max() - start),
    }
    customers = orders["user_id"][periods["ever"]].unique()
    totals = pd.DataFrame(periods).mul(orders[measure], axis=0).groupby(orders["user_id"]).sum().loc[customers]
    earlier = (totals - totals.mean())[["ever", "lately"]].to_numpy(float)
    return totals["since"] - earlier @ np.linalg.lstsq(earlier, totals["since"].to_numpy(float))[0]


def effect_of(values: np.ndarray, held: np.ndarray) -> Effect:
    """The interval comes from 2,000 other draws of the groups. A t-test's is wrong where a few spend most."""
    share = held.mean()
    weights = (values.mean() - values) / (len(values) * share * (1 - share))
    rng = np.random.default_rng(0)
    by_chance = [(rng.random((40, len(values)), np.float32) < share) @ weights for _ in range(50)]
    gain = held @ weights
    return Effect(values[held].mean(), gain, *(gain - np.quantile(by_chance, [0.975, 0.025])))


def _chart(low: float, gain: float, high: float) -> str:
    """The interval as a bar, about a line at 0."""
    first, middle, last = (round(12 + 12 * value / (max(-low, high) or 1)) for value in (low, gain, high))
    marks = dict.fromkeys(range(first, last + 1), "─") | {12: "│", middle: "●"}
    return "".join(marks.get(column, " ") for column in range(25)).rstrip()
