"""Turns attributes into the yes-or-no conditions that NS-ICF's rules are made of."""

import json
import re
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from rulerec.backbones.frozen import Condition
from rulerec.data.vocabulary import Vocabulary

QUANTILES = np.arange(1, 10) / 10
RAREST_SHARE = 0.01
MOST_VALUES = 200
MOST_UNIQUE_SHARE = 0.5
"""If more of a column's values belong to one user each, it is an identifier, such as a full name."""


class Conditions(nn.Module):
    """Conditions in words, and whom they hold for. Both are tensors, so a saved model needs no table of attributes."""

    def __init__(self, texts: list[str], holds: Tensor) -> None:
        """`holds` is owners by conditions, with a last row for an unknown owner, of whom none holds."""
        super().__init__()
        self.holds: Tensor = nn.Buffer(holds)
        self.encoded_texts: Tensor = nn.Buffer(_encode(texts))

    @classmethod
    def from_state(cls, state: dict[str, Tensor], prefix: str) -> Self:
        return cls(_decode(state[f"{prefix}.encoded_texts"]), state[f"{prefix}.holds"])

    @property
    def texts(self) -> list[str]:
        return _decode(self.encoded_texts)

    def forward(self, owners: Tensor) -> Tensor:
        return self.holds[owners].float()

    def keep_only(self, used: Tensor) -> None:
        """Blank the other conditions. They keep their places, by which the network's weights are laid out."""
        self.holds = self.holds & used
        texts = [text if kept else "" for text, kept in zip(self.texts, used.tolist(), strict=True)]
        self.encoded_texts = _encode(texts).to(used.device)


def binarise(attributes: pd.DataFrame, owners: Vocabulary, other_names: set[str]) -> Conditions:
    """`genre = Comedy` for each common value, and `age <= 25` and `age > 25` at each decile of a measure.

    An attribute whose name is also in `other_names` is written with its owner's noun, as in `user country`.
    Models of format 1 are rebuilt with this function, so its conditions and their order must not change.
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
    return Conditions(list(holders), torch.from_numpy(holds))


def parsed(text: str, of_user: bool) -> Condition:
    """The parts of a condition that `binarise` wrote."""
    attribute, operator, value = re.split(" (=|>|<=) ", text, maxsplit=1)
    return Condition(of_user, attribute.removeprefix("user " if of_user else "item "), operator, value)


def anonymous(user_attributes: pd.DataFrame, min_customers: int) -> pd.DataFrame:
    """The attributes that a rule may quote: no identifying column, and no category that only a few users are in."""
    is_measure = user_attributes["number"].notna()
    holders = user_attributes.groupby(["attribute", "value"])["user_id"].transform("size")
    unique_share = (holders == 1).groupby(user_attributes["attribute"]).transform("mean")
    return user_attributes[is_measure | ((holders >= min_customers) & (unique_share <= MOST_UNIQUE_SHARE))]


def _encode(texts: list[str]) -> Tensor:
    return torch.tensor(list(json.dumps(texts).encode()), dtype=torch.uint8)


def _decode(encoded: Tensor) -> list[str]:
    return json.loads(bytes(encoded.tolist()))
