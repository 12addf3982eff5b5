"""Plain BPRMF (Rendle et al., 2009): a vector for each user and each item."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.factorisation import BATCHES_PER_EPOCH, FactorisationBackbone, spectral_start
from rulerec.backbones.frozen import UserVectors
from rulerec.backbones.trainable import BackboneInputs, array
from rulerec.data.histories import Histories
from rulerec.settings import Settings


class Bprmf(FactorisationBackbone):
    l2_choices = (0.07, 0.1, 0.15, 0.22, 0.045, 0.03, 0.02, 0.01)
    epochs = 42
    validate_every = 6

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        self.user_vectors = nn.Parameter(0.03 * torch.randn(self.n_users, settings.training.dimensions))

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        self.learn_from(histories)
        start = spectral_start(histories, self.user_vectors.shape[1], rng)
        for vectors, values in zip((self.user_vectors, self.item_vectors), start, strict=True):
            vectors[:, : values.shape[1]] += self.tensor(values)
        self.item_biases.add_(self.tensor(0.5 * np.log1p(histories.popularity)))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        buyers = np.flatnonzero(self.histories.lengths)
        for rows in np.array_split(rng.permutation(buyers), BATCHES_PER_EPOCH)[: len(buyers)]:
            batch = self.histories.take(rows)
            # Under the softmax loss a long history counts for less per purchase, or heavy buyers would decide all.
            weights = np.diff(batch.starts)[batch.rows] ** (0.0 if self.pairwise else -0.5)
            yield self.ranking_loss(self._users(batch), batch, weights, batch, rng)

    def score(self, histories: Histories, items: Tensor) -> Tensor:
        vectors = self.vectors_of(array(items))
        return self.match(self._users(histories)[:, None], vectors)[:, 0] + self._biases(items)

    def frozen(self) -> UserVectors:
        return UserVectors.of(
            array(self.user_vectors), array(self.item_vectors), array(self.item_biases), self.histories
        )

    def _users(self, histories: Histories) -> Tensor:
        return functional.embedding(self.tensor(histories.users), self.user_vectors)
