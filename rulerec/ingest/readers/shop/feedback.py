"""Turns typed order lines into the purchases that stand, and the dislikes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulerec.data.cells import coded, decoded, run_starts, sorted_by
from rulerec.data.dataset import low_ratings
from rulerec.data.events import order_starts
from rulerec.data.past import PAIR, kept_units
from rulerec.ingest.readers.tables.table import counted

UNNUMBERED = "unnumbered:"
"""The start of the id that is made up for an order with none."""
_COLUMNS = [*PAIR, "timestamp", "order_id", "position", "quantity", "rating", "split", "guest", "utc_offset"]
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
    return ["order_id"] if "order_id" in lines else [column for column in ("timestamp", "position") if column in lines]


def settle(lines: pd.DataFrame, min_rating: float | None) -> Feedback:
    """Merge repeats, apply cancellations and returns, and set the dislikes apart.

    `lines` are as `typed_lines` gives them, in any order. A row rated under `min_rating` is a dislike.
    """
    notes: list[str] = []
    lines = lines.assign(**{column: coded(lines[column]) for column in PAIR}).reset_index(drop=True)
    lines = with_whole_orders(lines, notes)
    users, items = (lines[column].cat for column in PAIR)
    lines["pair"] = users.codes.astype(np.int64) * len(items.categories) + items.codes
    lines["disliked"] = _disliked(lines, min_rating, notes) | lines.get("disliked", False)
    if "split" in lines:
        lines["split"] = lines["split"].astype(_SPLITS)
    lines = _one_per_order(lines, notes)

    cancelled = lines["units"] == 0
    with_returns = lines["pair"].isin(lines["pair"][lines["units"] < 0]) & ~lines["disliked"] & ~cancelled
    # A cancellation is remembered by its order's id. An order whose payment failed may still be paid.
    returns = lines[with_returns | (cancelled & ~lines["payment_failed"] & ("order_id" in lines))]
    if with_returns.any():
        lines.loc[with_returns, "units"], unmatched = kept_units(lines[with_returns])
        undone = counted((with_returns & (lines["units"] == 0) & ~lines["returned"]).sum(), "purchase")
        notes.append(
            f"Took {counted((with_returns & lines['returned']).sum(), 'row')} as returns, which cancel {undone} "
            f"in full; {unmatched:,} had no earlier purchase."
        )
    lines = _latest_opinions(lines[lines["units"] > 0], notes)
    if "quantity" in lines:
        lines["quantity"] = lines["units"]
    bought = lines[~lines["disliked"]]
    if "rating" in bought and (low := low_ratings(bought["rating"].to_numpy()).sum()):
        notes.append(
            f"Kept {counted(low, 'purchase')} with a low rating, which no reason will name. "
            "data.min_rating makes such rows dislikes."
        )
    columns = [column for column in _COLUMNS if column in lines and (column not in _ONLY_IF_SET or lines[column].any())]
    return Feedback(
        _finished(bought, columns),
        _finished(lines[lines["disliked"]], columns),
        _finished(returns, [*columns, "units"]),
        notes,
    )


def with_whole_orders(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Give every line an order, and the purchases of one order one time, so that no split can cut it."""
    lines = lines.copy(deep=False)
    times = [column for column in ("timestamp", "position") if column in lines]
    if "order_id" in lines:
        unnumbered = lines[lines["order_id"] == ""]
        moments = unnumbered[times[0]].astype("str").fillna("") if times else ""
        lines.loc[unnumbered.index, "order_id"] = UNNUMBERED + moments
        sold = lines["units"] >= 0
        for column in times:
            starts = order_starts(lines[column].where(sold), lines["user_id"], lines["order_id"])
            lines[column] = lines[column].mask(sold, starts)
    for column in times:
        if undated := lines[column].isna().sum():
            what = column.removesuffix("stamp")
            notes.append(f"Gave the data's first {what} to {counted(undated, 'interaction')} without a {what}.")
            lines[column] = lines[column].fillna(lines[column].min()).fillna(0.0)
    return lines


def _disliked(lines: pd.DataFrame, min_rating: float | None, notes: list[str]) -> pd.Series:
    ratings = lines["rating"] if "rating" in lines else pd.Series(np.nan, index=lines.index)
    scale = set(ratings.dropna().unique())
    if min_rating is None and (scale <= {0, 1} or scale == {-1, 1}):
        min_rating = 1
    disliked = ratings < (-np.inf if min_rating is None else min_rating)
    if disliked.any():
        notes.append(f"Took {counted(disliked.sum(), 'row')} rated under {min_rating:g} as dislikes, not as purchases.")
    return disliked


def _one_per_order(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Merge the lines of one item in one order. Sort by pair and time, with a return after a sale of the same time."""
    lines["returned"] = lines["units"] < 0
    times = [column for column in ("timestamp", "position") if column in lines]
    key = ["pair", *times, "returned", *lines.columns.intersection(["order_id"]), "disliked"]
    lines = sorted_by(lines, [*key, *lines.columns.intersection(["split"])])
    first = run_starts(lines, key)
    if "split" in lines:
        later = lines["split"] > lines["split"].where(first).ffill()
        for split, earlier in (("valid", "train"), ("test", "train or valid")):
            if count := (later & (lines["split"] == split)).sum():
                notes.append(f"Dropped {counted(count, f'{split} row')} whose pair is also in {earlier}.")
        lines = lines[~later]
        first = first[~later]
    if first.all():
        return lines
    where = " in one order" if order_columns(lines) else ""
    notes.append(f"Merged {counted((~first).sum(), 'row')} repeating a user and item{where}.")
    repeated = ~first | ~first.shift(-1, fill_value=True)
    same = lines[repeated].groupby(first[repeated].cumsum())
    merged = {"units": same["units"].transform("sum" if "quantity" in lines else "first")}
    if "order_id" in lines:
        # An export may repeat an order for each status that it has had. If one of them is a cancellation, it stands.
        merged["units"] = merged["units"].mask(same["units"].transform("min") == 0, 0.0)
    merged["payment_failed"] = same["payment_failed"].transform("any")
    if "rating" in lines:
        merged["rating"] = same["rating"].transform("max")
    for column, values in merged.items():
        lines.loc[repeated, column] = values
    return lines[first]


def _latest_opinions(lines: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Where a user both liked and disliked an item, keep the later opinion. Without times, keep the purchase."""
    if not lines["disliked"].any():
        return lines
    torn = lines[lines["pair"].isin(lines["pair"][lines["disliked"]])]
    times = [column for column in ("timestamp", "position") if column in lines]
    torn = torn.assign(liked=~torn["disliked"]).sort_values([*times, "liked"], kind="stable")
    # Compare within each split, so that a test row never changes which training rows are kept.
    splits = torn["split"].cat.codes if "split" in torn else pd.Series(0, index=torn.index)
    overruled = torn["liked"] != torn["liked"].groupby([torn["pair"], splits]).transform("last")
    first_liked = splits.where(torn["liked"] & ~overruled).groupby(torn["pair"]).transform("min")
    overruled |= torn["disliked"] & (first_liked < splits)
    if overruled.any():
        notes.append(f"Dropped {counted(overruled.sum(), 'row')} overruled by another rating of the same item.")
    lines = lines.drop(torn.index[overruled])
    return lines[~(lines["disliked"] & lines.duplicated(["pair", "disliked"], keep="last"))]


def _finished(lines: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({column: decoded(lines[column]) for column in columns}, copy=False).reset_index(drop=True)
