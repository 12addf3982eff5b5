"""What every model implements. It scores integer arrays; ids, filters and mined rules are handled above it."""

from collections.abc import Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rulerec.data.histories import Histories
from rulerec.data.vocabulary import Vocabulary
from rulerec.errors import InputError
from rulerec.settings import MODELS, Settings
from rulerec.training.trainable import Trainable


@dataclass(frozen=True)
class Catalogue:
    """All that a model may size itself by. It is saved with the model, so loading rebuilds the same shapes."""

    users: Vocabulary
    items: Vocabulary
    user_attributes: pd.DataFrame
    item_attributes: pd.DataFrame
    timed: bool


class Backbone(Trainable):
    """A model's whole learned state is its `state_dict`; what `prepare` keeps besides is for training only."""

    l2_choices: ClassVar[tuple[float, ...]] = (0.0,)
    """The regularisation strengths that the search tries, the likeliest first."""
    base_reason: ClassVar[str] = "It suits the overall pattern of your purchases"
    """A true sentence, without its full stop, for an item that the base score alone put on the list."""

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        """Raise `InputError` if the catalogue lacks what the model needs."""
        super().__init__()
        self.n_users, self.n_items, self.l2 = len(catalogue.users), len(catalogue.items), l2

    def inherit(self, searched: "Backbone") -> None:
        """Before a refit's `prepare`: take from the searched model what must stay the same, such as its own rules."""

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        """Take the rows to train on, a row per known user. Runs once, before the first epoch."""

    def finish(self) -> None:
        """Runs after the last epoch, with no gradients."""

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        """Rows by the places of `items`, or rows by the whole catalogue. A row may be a visitor's, or empty."""
        raise NotImplementedError

    def score_among(self, histories: Histories, items: Tensor) -> Tensor:
        """Rows by one list of items. A model that can should spare itself the rest of the catalogue."""
        return self.score(histories)[:, items]

    def own_rules(self) -> pd.DataFrame:
        """Rules that the model learned by itself: `rule`, `description`, and any other column of rules.csv."""
        return pd.DataFrame({"rule": [], "description": []}, dtype=str)

    def own_contributions(self, histories: Histories, items: Tensor) -> Tensor:
        """Rows by places by `own_rules`: the part of `score` that each rule gives."""
        return torch.zeros((*items.shape, 0))

    def switch_off(self, rules: Collection[str]) -> None:
        """Take some of `own_rules` out of the score."""

    @torch.no_grad()
    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        """`score` in NumPy, which makes any backbone a `Scoring`. One-dimensional `items` are the same for all rows."""
        if items is not None and items.ndim == 1:
            return self.score_among(histories, self.tensor(items)).cpu().numpy()
        return self.score(histories, None if items is None else self.tensor(items)).cpu().numpy()


def create_backbone(catalogue: Catalogue, settings: Settings, l2: float, device: str = "cpu") -> Backbone:
    if device != "cpu" and not torch.cuda.is_available():
        raise InputError(f'The device is "{device}", but torch finds no CUDA device here. Use "cpu".')
    torch.manual_seed(settings.seed)
    return backbone_class(settings)(catalogue, settings, l2).to(device).eval()


def backbone_class(settings: Settings) -> type[Backbone]:
    return resolve_name(MODELS[settings.model].backbone)
