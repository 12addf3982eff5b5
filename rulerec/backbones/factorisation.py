"""What the factorisation backbones share: their start, their negatives and the ranking loss."""

import numpy as np
import torch
from scipy import linalg, sparse
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.trainable import Backbone, BackboneInputs
from rulerec.data.histories import Histories
from rulerec.settings import Settings

EXCLUDED = -1e4
"""The score given to a drawn negative that the row has bought, which takes it out of the loss."""
HALVING_EPOCHS = 8
"""The learning rate is half its first value after this many epochs, a third after twice as many, and so on."""
BATCHES_PER_EPOCH = 16
"""Few and large, since the optimiser's step costs the same whatever the batch."""
SHARED_NEGATIVES = 384
"""How many negatives are drawn. A batch shares them, so that one matrix product scores them all."""
ITEMS_PER_GROUP = 10_000
"""A batch draws a set of negatives for each group of this many items, so that every item is often drawn."""
RIVAL_SHARE = 1 / 40
"""The softmax loss sets each purchase against this share of the catalogue."""
PAIRWISE_L2_SHARE = 0.1
"""The share of L2 that BPR uses. Its one negative gives a weak gradient, which the full penalty would overwhelm."""


class FactorisationBackbone(Backbone):
    """Item vectors and biases. A subclass says how a customer's vector is made."""

    patience = 2
    learning_rate = 0.02
    averaging = 0.8

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        self.item_vectors = nn.Parameter(0.03 * torch.randn(self.n_items, settings.training.dimensions))
        self.item_biases = nn.Parameter(torch.zeros(self.n_items))
        self.pairwise = settings.training.loss == "bpr"
        self.penalty = l2 * (PAIRWISE_L2_SHARE if self.pairwise else 1)

    def learn_from(self, histories: Histories) -> None:
        self.histories = histories.purchases
        self.sold = np.flatnonzero(histories.popularity)

    def rate_factor(self, epoch: int) -> float:
        return 1 / (1 + epoch / HALVING_EPOCHS)

    def vectors_of(self, items: np.ndarray) -> Tensor:
        """A vector for each of `items`. The gradient is sparse, so a step pays only for the rows that it reads."""
        return functional.embedding(self.tensor(items), self.item_vectors, sparse=True)

    def _biases(self, items: Tensor) -> Tensor:
        return self.item_biases.index_select(0, items.flatten()).view_as(items)

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        """Users by items, from vectors: `users` is (..., U, d) and `items` is (..., I, d)."""
        if items.shape[-2] == users.shape[-2] == 1:  # far quicker than a batch of one-by-one matrix products
            return (users * items).sum(dim=-1, keepdim=True)
        return users @ items.mT

    def ranking_loss(
        self,
        users: Tensor,
        targets: Histories,
        weights: np.ndarray,
        owned: Histories,
        rng: np.random.Generator,
    ) -> Tensor:
        """Each event of `targets`, weighted, against negatives that its row does not own, with the L2 penalty.

        `users` has a vector for each row, and `weights` a number for each event of `targets`.
        """
        groups = int(np.clip(round(len(self.sold) / ITEMS_PER_GROUP), 1, len(targets)))
        width = min(SHARED_NEGATIVES, len(self.sold))
        negatives = rng.choice(self.sold, (groups, width), replace=False)
        looked_up = self.vectors_of(np.append(negatives, targets.items))
        vectors, bought = looked_up.split([negatives.size, len(targets.items)])
        vectors = vectors.view(groups, width, -1)
        biases = self._biases(self.tensor(negatives))
        blocks = []
        first = 0
        for group, own in enumerate(users.tensor_split(groups)):
            scores = self.match(own, vectors[group]).add_(biases[group])
            scores.detach()[self._owned_places(owned, first, len(own), negatives[group])] = EXCLUDED
            blocks.append(scores if self.pairwise else scores.logsumexp(dim=1))
            first += len(own)
        rivals = torch.cat(blocks)

        rows = self.tensor(targets.rows)
        if self.pairwise:
            drawn = targets.rows * width + rng.integers(width, size=len(rows))
            rival = rivals.flatten().index_select(0, self.tensor(drawn))
        else:
            n_rivals = max(RIVAL_SHARE * len(self.sold), 8)
            rival = (rivals + np.log(n_rivals / width)).index_select(0, rows)
        items = self.tensor(targets.items)
        right = self.match(users.index_select(0, rows)[:, None], bought[:, None])[:, 0, 0] + self._biases(items)
        norms = users.square().sum(dim=1).index_select(0, rows) + bought.square().sum(dim=1)
        losses = functional.softplus(rival - right) + self.penalty * norms
        return losses @ self.tensor(weights / weights.sum()) + self.penalty * vectors.square().sum(dim=2).mean()

    def _owned_places(self, owned: Histories, first: int, n_rows: int, negatives: np.ndarray) -> tuple[Tensor, Tensor]:
        """The row and column of each negative that was bought, for the `n_rows` rows of `owned` from `first` on."""
        columns = np.full(self.n_items, -1)
        columns[negatives] = np.arange(len(negatives))
        events = slice(owned.starts[first], owned.starts[first + n_rows])
        found = columns[owned.items[events]]
        return self.tensor(owned.rows[events][found >= 0] - first), self.tensor(found[found >= 0])


def spectral_start(histories: Histories, width: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Starting user and item vectors of `width` dimensions, from a few rounds of power iteration.

    From random vectors, training would spend its first epochs learning only popularity.
    """
    user_scales = (histories.lengths + 1.0) ** -0.5
    item_scales = (histories.popularity + 1.0) ** -0.25
    matrix = sparse.csr_array(histories.bought * user_scales[:, None] * item_scales, dtype=np.float32)
    basis = rng.standard_normal((histories.n_items, min(width, *matrix.shape)), dtype=np.float32)
    for _ in range(4):
        basis = linalg.qr(matrix.T @ (matrix @ basis), mode="economic")[0]
    users = matrix @ basis
    start = [users * user_scales[:, None], basis * np.linalg.norm(users, axis=0) * item_scales[:, None]]
    return [0.1 * (vectors - vectors.mean(axis=0)) / (vectors.std() + 1e-9) for vectors in start]
