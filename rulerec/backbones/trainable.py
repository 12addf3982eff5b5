"""What every backbone implements for training. `frozen` then gives the form that a model holds."""

import copy
from collections.abc import Collection
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rulerec.backbones.frozen import BackboneInputs, Condition, FrozenBackbone
from rulerec.backbones.loop import Trainable
from rulerec.data.histories import Histories
from rulerec.settings import Settings

__all__ = ["Backbone", "BackboneInputs", "TorchBackbone", "array"]


class Backbone(Trainable):
    """A backbone's whole learned state is its `state_dict`."""

    l2_choices: ClassVar[tuple[float, ...]] = (0.0,)
    """The regularisation strengths that tuning tries, the likeliest first."""
    trial_validations: ClassVar[int] = 2
    """For how many validations each strength is tried."""
    reads_order: ClassVar[bool] = False
    """Whether it always reads a history as a sequence that ends just before the item that it scores."""
    joint_epochs: ClassVar[int] = 10
    joint_rate: ClassVar[float] = 0.3
    """In the joint fit: its epochs, and the share of its own learning rate at which it moves, as it arrives trained."""

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        """`l2` is the regularisation strength. Raises `InputError` if the data lacks what the model needs."""
        super().__init__()
        self.n_users = len(inputs.users)
        self.n_items = len(inputs.items)
        self.l2 = l2

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        """Take the training rows, a row per known user, and set the starting weights from them."""
        self.learn_from(histories)

    def learn_from(self, histories: Histories) -> None:
        """Take the rows that `losses` draws from. A tuned backbone goes on with more rows."""
        self.histories = histories

    def score(self, histories: Histories, items: Tensor) -> Tensor:
        """Each row's scores for its row of `items`, with gradients. Both have the shape (rows, candidates)."""
        raise NotImplementedError

    def frozen(self) -> FrozenBackbone:
        """The backbone as it stands. Further training does not change the result."""
        raise NotImplementedError


class TorchBackbone(Backbone):
    """A backbone that needs torch to score even after training, as the logic models do."""

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        """Without `items`, the shape is (rows, catalogue). A row may be a visitor's, or empty."""
        raise NotImplementedError

    def finish(self) -> None:
        """Runs before the backbone is frozen, with no gradients."""

    def own_rules(self) -> pd.DataFrame:
        return FrozenBackbone().own_rules()

    def own_contributions(self, histories: Histories, items: Tensor) -> Tensor:
        return torch.zeros((*items.shape, 0))

    def own_conditions(self, rule: int, users: Tensor, items: Tensor) -> list[list[Condition]]:
        raise NotImplementedError

    def switch_off(self, rules: Collection[str]) -> None:
        """Take some of `own_rules` out of the score."""

    @torch.no_grad()
    def frozen(self) -> "FrozenModule":
        """Moving the copy to where it is already packs a GRU's weights together again, as a GPU wants them."""
        self.finish()
        return FrozenModule(copy.deepcopy(self, {id(self.histories): None}).to(self.device).eval())


class FrozenModule(FrozenBackbone):
    """A torch module behind the interface of the array backbones."""

    def __init__(self, module: TorchBackbone) -> None:
        self.module = module

    @property
    def n_items(self) -> int:
        return self.module.n_items

    @torch.no_grad()
    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        if items.ndim == 2:
            return self.module.score(histories, self.module.tensor(items)).cpu().numpy()
        return self.module.score(histories).cpu().numpy()[:, items]

    def own_rules(self) -> pd.DataFrame:
        return self.module.own_rules()

    @torch.no_grad()
    def own_contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return self.module.own_contributions(histories, self.module.tensor(items)).cpu().numpy()

    def own_conditions(self, rule: int, users: np.ndarray, items: np.ndarray) -> list[list[Condition]]:
        return self.module.own_conditions(rule, self.module.tensor(users), self.module.tensor(items))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array(values) for name, values in self.module.state_dict().items()}


def array(values: Tensor) -> np.ndarray:
    """A copy that later training steps leave alone."""
    return values.detach().cpu().numpy().copy()
