"""EASE (Steck, 2019): a linear item-to-item model with a closed form, so it has no epochs."""

import numpy as np
import torch
from scipy.linalg import lapack
from torch import nn

from rulerec.backbones.frozen import ItemMatrix
from rulerec.backbones.trainable import Backbone, BackboneInputs
from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.shards import slices

COLUMNS_AT_ONCE = 1024


class Ease(Backbone):
    epochs = 0
    l2_choices = (150.0, 400.0, 1000.0, 3000.0, 50.0, 15.0, 5.0)

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        self.weights: torch.Tensor = nn.Buffer(torch.zeros(self.n_items, self.n_items))

    def learn_from(self, histories: Histories) -> None:
        gram = (histories.bought.T @ histories.bought).toarray(order="F")
        gram[np.diag_indices_from(gram)] += max(self.l2, 1e-2)
        factor, _ = lapack.spotrf(gram, overwrite_a=True)
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        self.weights = torch.empty_like(self.weights)  # a frozen model may share the old one
        for columns in slices(self.n_items, COLUMNS_AT_ONCE):
            self.weights[:, columns] = self.tensor((upper[:, columns] + upper[columns].T) / -upper.diagonal()[columns])
        self.weights.fill_diagonal_(0)

    def frozen(self) -> ItemMatrix:
        return ItemMatrix(self.weights.cpu().numpy())
