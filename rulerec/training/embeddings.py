"""What BPRMF and NCF share: a vector for each user and item, the ranking loss, and vectors for visitors."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg, sparse
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone, Catalogue

BATCHES_PER_EPOCH = 16
SHARED_NEGATIVES = 384
ITEMS_PER_GROUP = 10_000
"""A large catalogue gets several sets of negatives in each batch, or most items would seldom be one."""
RIVAL_SHARE = 1 / 40
"""The softmax loss sets each purchase against this share of the catalogue."""
PAIRWISE_L2_SHARE = 0.1
"""One negative pulls far less than many, so the full penalty would shrink every vector to nothing."""


class EmbeddingBackbone(Backbone):
    epochs, validate_every, patience = 42, 6, 2
    learning_rate, averaging = 0.02, 0.8
    l2_choices = (0.07, 0.1, 0.15, 0.22, 0.045, 0.03, 0.02, 0.01)
    base_reason = "Customers whose purchases resemble yours tend to choose it"

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        super().__init__(catalogue, settings, l2)
        width, self.pairwise = settings.training.dimensions, settings.training.loss == "bpr"
        self.user_vectors = nn.Parameter(0.03 * torch.randn(self.n_users, width))
        self.item_vectors = nn.Parameter(0.03 * torch.randn(self.n_items, width))
        self.item_biases = nn.Parameter(torch.zeros(self.n_items))
        self.fold_in = nn.Buffer(torch.zeros(2 * width + 1, width))

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        """Users by items, from vectors: `users` is (..., U, d) and `items` is (..., I, d)."""
        raise NotImplementedError

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        if items is None:
            return self.match(self._users(histories), self.item_vectors).add_(self.item_biases)
        vectors, biases = self._items(items)
        return self.match(self._users(histories)[:, None], vectors)[:, 0] + biases

    def score_among(self, histories: Histories, items: Tensor) -> Tensor:
        vectors, biases = self._items(items)
        return self.match(self._users(histories), vectors).add_(biases)

    @torch.no_grad()
    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        self.histories = histories.keep(histories.liked)
        self.n_rivals = max(RIVAL_SHARE * np.count_nonzero(histories.popularity), 8)
        start = spectral_start(self.histories, self.user_vectors.shape[1], rng)
        for vectors, values in zip((self.user_vectors, self.item_vectors), start, strict=True):
            vectors[:, : values.shape[1]] += self.tensor(values)
        self.item_biases.add_(self.tensor(0.5 * np.log1p(histories.popularity)))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        buyers, sold = np.flatnonzero(self.histories.lengths), np.flatnonzero(self.histories.popularity)
        groups = max(round(len(sold) / ITEMS_PER_GROUP), 1)
        for rows in np.array_split(rng.permutation(buyers), min(BATCHES_PER_EPOCH, len(buyers))):
            negatives = rng.choice(sold, (min(groups, len(rows)), min(SHARED_NEGATIVES, len(sold))), replace=False)
            yield self._loss(self.histories.take(rows), negatives, rng)

    def rate_factor(self, epoch: int) -> float:
        return 1 / (1 + epoch / 8)

    def finish(self) -> None:
        """Regress the users' vectors on their pooled items, so that a history alone gives a vector."""
        pooled = self._pool(self.histories).double()
        gram = pooled.T @ pooled
        ridge = (1e-4 * gram.diagonal().mean() + 1e-9) * torch.eye(len(gram), device=gram.device)
        self.fold_in.copy_(torch.linalg.solve(gram + ridge, pooled.T @ self.user_vectors.double()))

    def _loss(self, batch: Histories, negatives: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Each group of a batch's users shares a row of `negatives`, so one matrix product scores them all."""
        rows, users = self.tensor(batch.rows), functional.embedding(self.tensor(batch.users), self.user_vectors)
        (others, other_biases), (groups, width) = self._items(self.tensor(negatives)), negatives.shape
        owned = [
            batch.bought[at][:, own]
            for at, own in zip(np.array_split(np.arange(len(batch)), groups), negatives, strict=True)
        ]
        blocks = zip(users.tensor_split(groups), others, other_biases, owned, strict=True)
        rivals = torch.cat([self.match(u, q) + (b - 1e4 * self.tensor(own.toarray())) for u, q, b, own in blocks])
        if self.pairwise:
            rival = rivals.flatten().index_select(
                0, self.tensor(batch.rows * width + rng.integers(width, size=len(rows)))
            )
        else:
            rival = (rivals.logsumexp(dim=1) + np.log(self.n_rivals / width)).index_select(0, rows)
        buyers, (bought, biases) = users.index_select(0, rows), self._items(self.tensor(batch.items))
        ranking = functional.softplus(rival - self.match(buyers[:, None], bought[:, None])[:, 0, 0] - biases)
        size = users.square().sum(dim=1).index_select(0, rows) + bought.square().sum(dim=1)
        # Under the softmax loss a long history counts for less per purchase, or heavy buyers would decide everything.
        weights = self.tensor(batch.lengths[batch.rows] ** (0.0 if self.pairwise else -0.5))
        l2 = self.l2 * (PAIRWISE_L2_SHARE if self.pairwise else 1)
        return (ranking + l2 * size) @ weights / weights.sum() + l2 * others.square().sum(dim=2).mean()

    def _users(self, histories: Histories) -> Tensor:
        users = functional.embedding(self.tensor(histories.users.clip(0)), self.user_vectors)
        if (histories.users < 0).any():
            users = torch.where(self.tensor(histories.users < 0)[:, None], self._pool(histories) @ self.fold_in, users)
        return users

    def _items(self, items: Tensor) -> tuple[Tensor, Tensor]:
        biases = self.item_biases.index_select(0, items.flatten()).view_as(items)
        return functional.embedding(items, self.item_vectors), biases

    def _pool(self, histories: Histories) -> Tensor:
        bought, lengths = histories.bought, self.tensor(histories.lengths.astype(float))[:, None]
        mean = functional.embedding_bag(self.tensor(bought.indices), self.item_vectors, self.tensor(bought.indptr[:-1]))
        return torch.cat([mean, mean * lengths.log1p(), lengths.sign()], dim=1)


def spectral_start(histories: Histories, width: int, rng: np.random.Generator) -> list[np.ndarray]:
    """User and item vectors from a few rounds of power iteration; from noise, training idles at popularity first."""
    user_scales, item_scales = (histories.lengths + 1.0) ** -0.5, (histories.popularity + 1.0) ** -0.25
    matrix = sparse.csr_array(histories.bought * user_scales[:, None] * item_scales, dtype=np.float32)
    basis = rng.standard_normal((histories.n_items, min(width, *matrix.shape)), dtype=np.float32)
    for _ in range(4):
        basis = linalg.qr(matrix.T @ (matrix @ basis), mode="economic")[0]
    users = matrix @ basis
    start = [users * user_scales[:, None], basis * np.linalg.norm(users, axis=0) * item_scales[:, None]]
    return [0.1 * (vectors - vectors.mean(axis=0)) / (vectors.std() + 1e-9) for vectors in start]
