"""What NCR and NS-ICF share: both put each user and item pair through hidden layers."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.adam import Group
from rulerec.backbones.factorisation import spectral_start
from rulerec.backbones.trainable import BackboneInputs, TorchBackbone
from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.shards import slices

PAIRS_AT_ONCE = 2**13


class Perceptron(nn.Module):
    """One hidden layer over several operands side by side. They broadcast, so each is projected only once."""

    def __init__(self, operands: int, width: int, outputs: int | None = None, dropout: float = 0.0) -> None:
        super().__init__()
        self.inner = nn.ModuleList(nn.Linear(width, width, bias=not at) for at in range(operands))
        self.outer = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, outputs or width))

    def forward(self, *operands: Tensor) -> Tensor:
        first, *others = (layer(operand) for layer, operand in zip(self.inner, operands, strict=True))
        return self.outer(sum(others, first))


class PairBackbone(TorchBackbone):
    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        width = settings.training.dimensions
        self.user_vectors = nn.Embedding(self.n_users, width)
        self.item_vectors = nn.Embedding(self.n_items, width)
        self.fold_in = nn.Buffer(torch.zeros(width + 2, width))
        for table in (self.user_vectors, self.item_vectors):
            nn.init.normal_(table.weight, std=0.01)

    def score_pairs(self, histories: Histories, items: Tensor) -> Tensor:
        """Shape (rows, candidates), where `items` has a row for each history, or one row for all."""
        raise NotImplementedError

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        everything = torch.arange(self.n_items, device=self.fold_in.device)[None] if items is None else items
        places = everything.shape[1]
        blocks = [
            self.score_pairs(histories.take(rows), everything if items is None else items[rows])
            for rows in slices(len(histories), max(PAIRS_AT_ONCE // max(places, 1), 1))
        ]
        return torch.cat(blocks) if blocks else self.fold_in.new_zeros(0, places)

    def vectors_of(self, histories: Histories) -> Tensor:
        """Each row's user vector; a visitor's is estimated from their purchases."""
        vectors = self.user_vectors(self.tensor(histories.users.clip(0)))
        visitors = histories.users < 0
        if visitors.any():
            return torch.where(self.tensor(visitors)[:, None], self._summary(histories) @ self.fold_in, vectors)
        return vectors

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        super().prepare(histories, rng)
        start = spectral_start(histories, self.fold_in.shape[1], rng)
        for table, values in zip((self.user_vectors, self.item_vectors), start, strict=True):
            table.weight[:, : values.shape[1]] += self.tensor(values)

    def groups(self) -> list[Group]:
        return [Group([*self.parameters()], self.learning_rate, weight_decay=self.l2)]

    def finish(self) -> None:
        """Regress the known users' vectors on summaries of their purchases, for the sake of visitors."""
        summary = self._summary(self.histories).double()
        vectors = self.vectors_of(self.histories).double()
        ridge = 1e-3 * torch.eye(summary.shape[1], device=summary.device)
        self.fold_in.copy_(torch.linalg.solve(summary.T @ summary + ridge, summary.T @ vectors))

    def _summary(self, histories: Histories) -> Tensor:
        items = self.tensor(histories.bought.indices)
        starts = self.tensor(histories.bought.indptr[:-1])
        sizes = self.tensor(histories.lengths).log1p()[:, None]
        mean = functional.embedding_bag(items, self.item_vectors.weight, starts)
        return torch.cat([mean, sizes, torch.ones_like(sizes)], dim=1)
