"""Turns attributes into the yes-or-no conditions that NS-ICF's rules are made of."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.data.vocabulary import Vocabulary

QUANTILES = np.arange(1, 10) / 10
RAREST_SHARE = 0.01
MOST_VALUES = 200


class Conditions(NamedTuple):
    texts: list[str]
    holds: np.ndarray
    """Owners by conditions, and a last row for an unknown owner, of whom none holds."""


def binarise(attributes: pd.DataFrame, owners: Vocabulary, other_names: set[str]) -> Conditions:
    """`genre = Comedy` for each common value, and `age <= 25` and `age > 25` at each decile of a measure.

    An attribute whose name is also in `other_names` is written with its owner's noun, as in `user country`.
    """
    rows = attributes.assign(owner=owners.find(attributes[f"{owners.noun}_id"])).query("owner >= 0")
    rows["attribute"] = rows["attribute"].replace({name: f"{owners.noun} {name}" for name in other_names})
    holders = {}
    for name, measure in rows[rows["number"].notna()].groupby("attribute"):
        numbers = measure["number"]
        for cut in np.unique(np.quantile(numbers, QUANTILES, method="inverted_cdf")):
            if cut < numbers.max():
                text = np.format_float_positional(cut, trim="-")
                holders[f"{name} > {text}"] = measure["owner"][numbers > cut]
                holders[f"{name} <= {text}"] = measure["owner"][numbers <= cut]

    values = rows[rows["number"].isna()].groupby(["attribute", "value"])["owner"]
    counts = values.size()
    for name, value in counts[counts >= RAREST_SHARE * len(owners)].nlargest(MOST_VALUES).sort_index().index:
        holders[f"{name} = {value}"] = values.get_group((name, value))

    holds = np.zeros((len(owners) + 1, len(holders)), bool)
    for column, positions in enumerate(holders.values()):
        holds[positions, column] = True
    return Conditions(list(holders), holds)
