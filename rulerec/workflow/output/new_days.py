"""Whether the new days of an export are plausible beside the usual ones. Rows are as `changes` prepares them."""

import time

import numpy as np
import pandas as pd

from rulerec.data.events import SECONDS_PER_DAY

MANY_BUYERS = 10
MANY_PURCHASES = 100
LATE_DAYS = 3
"""An order may reach the export this many days after its date."""
SHORT_SILENCE = 14
LONGEST_CLOSURE = 100
_BY_ONE_BUYER = "orders by one account, or by guests,"


def implausible_days(usual: pd.DataFrame, rows: pd.DataFrame) -> dict[float, str]:
    """The days on which `rows` are far from anything in `usual`, each with a sentence."""
    found = {}
    days = _daily(usual)
    own = _daily(rows)
    record = days.max()
    # A Black Friday may be many times the busiest day, but it is not the whole history again, nor one buyer's doing.
    most_times = {_BY_ONE_BUYER: 15, "purchases": np.clip(0.8 * len(usual) / record["purchases"], 5, 30)}
    for noun, times in most_times.items():
        for day, count in own.loc[own[noun] > max(times * record[noun], MANY_PURCHASES), noun].items():
            found[day] = f"It has {count:,} {noun} on {date_of(day)}. No other day has over {record[noun]:,}."

    # Lists are made as of the last day, so a wrong date there would make every real order look old.
    today = time.time() // SECONDS_PER_DAY
    last = days.index.max()
    last_year = days[days.index > last - 366]
    later = own[own.index > last]
    for day, silence in zip(later.index, np.diff(later.index, prepend=last), strict=True):
        orders = later.loc[day:, "orders"].sum()
        is_long = silence > max(SHORT_SILENCE, np.diff(last_year.index).max(initial=0) + 1)
        is_reopening = silence < LONGEST_CLOSURE and orders >= min(last_year["orders"].median() / 2, MANY_BUYERS)
        if last <= today + 1 < day or (is_long and not is_reopening and abs(day - today) > LATE_DAYS):
            found[day] = f"It has orders on {date_of(day)}, {silence:,.0f} days after the ones before."
    return found


def _daily(rows: pd.DataFrame) -> pd.DataFrame:
    by_buyer = rows.drop_duplicates("order").groupby(["day", "buyer"]).size().groupby("day")
    columns = {"orders": by_buyer.sum(), _BY_ONE_BUYER: by_buyer.max(), "purchases": rows["day"].value_counts()}
    return pd.DataFrame(columns).sort_index()


def date_of(day: float) -> str:
    return str(pd.Timestamp(day * SECONDS_PER_DAY, unit="s").date())
