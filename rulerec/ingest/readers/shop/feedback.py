"""Turns typed order lines into the purchases that stand, and the dislikes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulerec.data.cells import coded, decoded, run_starts, sorted_by
from rulerec.data.dataset import PAIR, low_ratings
from rulerec.data.events import order_starts
from rulerec.data.past import kept_units
from rulerec.ingest.readers.tables.table import counted

CLOCKS = ["timestamp", "position"]
UNNUMBERED = "unnumbered:"
"""The start of the id that is made up for an order with none."""
_COLUMNS = [*PAIR, "timestamp", "order_id", "position", "quantity", "rating", "split"]
_ONLY_IF_SET = ("guest", "utc_offset")
_SPLITS = pd.CategoricalDtype(["train", "valid", "test"], ordered=True)


@dataclass(frozen=True)
class Feedback:
    """The tables of the same names in `Dataset`, and what was changed on the way."""

    interactions: pd.DataFrame
    dislikes: pd.DataFrame
    returns: pd.DataFrame
    notes: list[str]


def order_columns(lines: pd.DataFrame) -> list[str]:
    """The columns that tell one of a user's orders from another."""
    return ["order_id"] if "order_id" in lines else list(lines.filter(CLOCKS))


def settle(lines: pd.DataFrame, min_rating: float | None) -> Feedback:
    """Merge repeats, apply cancellations and returns, and set the dislikes apart.

    `lines` are as `typed_lines` gives them, in any order. A row rated under `min_rating` is a dislike.
    """
    notes: list[str] = []
    users, items = (coded(lines[column]) for column in PAIR)
    pairs = users.cat.codes.astype(np.int64) * len(items.cat.categories) + items.cat.codes
    lines = with_whole_orders(lines.assign(user_id=users, item_id=items, pair=pairs).reset_index(drop=True), notes)
    lines["disliked"] = _disliked(lines, min_rating, notes) | lines.get("disliked", False)
    if "split" in lines:
        lines["split"] = lines["split"].astype(_SPLITS)
    lines = _one_per_order(lines, notes)

    cancelled = lines["units"] == 0
    with_returns = lines["pair"].isin(lines["pair"][lines["units"] < 0]) & ~lines["disliked"] & ~cancelled
    # A cancellation is remembered by its order's id. An order whose payment failed may still be paid.
    returns = lines[with_returns | (cancelled & ~lines["payment_failed"] & ("order_id" in lines))]
    lines.loc[with_returns, "units"], unmatched = kept_units(lines[with_returns])
    _tell(notes, with_returns & lines["returned"], f"Took {{}} as returns; {unmatched:,} had no earlier purchase.")
    lines = _latest_opinions(lines[lines["units"] > 0], notes)
    if "quantity" in lines:
        lines["quantity"] = lines["units"]
    bought = lines[~lines["disliked"]]
    if "rating" in bought:
        advice = "Kept {} with a low rating, which no reason will name. data.min_rating makes such rows dislikes."
        _tell(notes, low_ratings(bought["rating"].to_numpy()), advice, "purchase")
    columns = [*lines.filter(_COLUMNS), *(column for column in lines.filter(_ONLY_IF_SET) if lines[column].any())]
    tables = (bought[columns], lines.loc[lines["disliked"], columns], returns[[*columns, "units"]])
    interactions, dislikes, returns = (
        rows.assign(**{c: decoded(rows[c]) for c in rows}).reset_index(drop=True) for rows in tables
    )
    return Feedback(interactions, dislikes, returns, notes)


def with_whole_orders(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Give every line an order, and the purchases of one order one time, so that no split can cut it."""
    times = list(lines.filter(CLOCKS))
    if "order_id" in lines:
        unnumbered = lines[lines["order_id"] == ""]
        moments = unnumbered[times[0]].astype("str").fillna("") if times else ""
        lines.loc[unnumbered.index, "order_id"] = UNNUMBERED + moments
        sold = lines["units"] >= 0
        for column in times:
            starts = order_starts(lines[column].where(sold), lines["user_id"], lines["order_id"])
            lines[column] = lines[column].mask(sold, starts)
    for column in times:
        undated = lines[column].isna()
        _tell(notes, undated, f"Took {{}} without a {column.removesuffix('stamp')} as the oldest.", "interaction")
        lines[column] = lines[column].fillna(lines[column].min()).fillna(0.0)
    return lines


def _disliked(lines: pd.DataFrame, lowest: float | None, notes: list[str]) -> pd.Series:
    ratings = pd.Series(lines.get("rating", np.nan), lines.index)
    if lowest is None:
        lowest = 1 if set(ratings.dropna().unique()) in ({0}, {0, 1}, {-1, 1}) else -np.inf
    _tell(notes, ratings < lowest, f"Took {{}} rated under {lowest:g} as dislikes, not as purchases.")
    return ratings < lowest


def _one_per_order(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Merge the lines of one item in one order. Sort by pair and time, with a return after a sale of the same time."""
    lines["returned"] = lines["units"] < 0
    key = list(lines.filter(["pair", *CLOCKS, "returned", "order_id", "disliked"]))
    lines = sorted_by(lines, list(lines.filter([*key, "split"])))
    first = run_starts(lines, key)
    if "split" in lines:
        later = lines["split"] > lines["split"].where(first).ffill()
        for split, earlier in (("valid", "train"), ("test", "train or valid")):
            dropped = later & (lines["split"] == split)
            _tell(notes, dropped, f"Dropped {{}} whose pair is also in {earlier}.", f"{split} row")
        lines = lines[~later]
        first = first[~later]
    if first.all():
        return lines
    _tell(notes, ~first, f"Merged {{}} repeating a user and item{' in one order' if order_columns(lines) else ''}.")
    repeated = ~first | ~first.shift(-1, fill_value=True)
    same = lines[repeated].groupby(first[repeated].cumsum())
    merging = {"units": "sum" if "quantity" in lines else "first", "payment_failed": "any", "rating": "max"}
    for column in lines.columns.intersection(merging):
        lines.loc[repeated, column] = same[column].transform(merging[column])
    if "order_id" in lines:
        # An export may repeat an order for each status that it has had. If one of them is a cancellation, it stands.
        lines.loc[repeated, "units"] *= same["units"].transform("min") != 0
    return lines[first]


def _latest_opinions(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Where a user both liked and disliked an item, keep the later opinion. Without times, keep the purchase."""
    if not lines["disliked"].any():
        return lines
    torn = lines[lines["pair"].isin(lines["pair"][lines["disliked"]])]
    torn = torn.assign(liked=~torn["disliked"]).sort_values([*torn.filter(CLOCKS), "liked"], kind="stable")
    # Compare within each split, so that a test row never changes which training rows are kept.
    splits = torn["split"].cat.codes if "split" in torn else pd.Series(0, index=torn.index)
    overruled = torn["liked"] != torn["liked"].groupby([torn["pair"], splits]).transform("last")
    first_liked = splits.where(torn["liked"] & ~overruled).groupby(torn["pair"]).transform("min")
    overruled |= torn["disliked"] & (first_liked < splits)
    _tell(notes, overruled, "Dropped {} overruled by another rating of the same item.")
    lines = lines.drop(torn.index[overruled])
    return lines[~(lines["disliked"] & lines.duplicated(["pair", "disliked"], keep="last"))]


def _tell(notes: list[str], rows: pd.Series, text: str, noun: str = "row") -> None:
    if rows.any():
        notes.append(text.format(counted(rows.sum(), noun)))
