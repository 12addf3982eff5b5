"""Cuts a measure, such as a price, into the ranges by which it relates items."""

import numpy as np
import pandas as pd

BINS = 10


def bin_labels(numbers: pd.Series) -> pd.Series:
    """Bins of about equal count."""
    few = numbers.nunique() <= BINS
    return named_bins(numbers, numbers if few else np.floor((numbers.rank() - 1) * BINS / len(numbers)))


def named_bins(numbers: pd.Series, bins: pd.Series) -> pd.Series:
    """Each number's bin, named by the values at its ends: `1990 to 1994`."""
    labels = {
        name: " to ".join(np.format_float_positional(end, trim="-") for end in sorted({low, high}))
        for name, low, high in numbers.groupby(bins).agg(["min", "max"]).itertuples()
    }
    return bins.map(labels).astype("str")
