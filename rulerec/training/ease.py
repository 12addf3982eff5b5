import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.errors import InputError
from rulerec.settings import Settings
from rulerec.shards import slices
from rulerec.training.backbone import Backbone, Catalogue

MOST_ITEMS = 20_000
COLUMNS_AT_ONCE = 1024


class Ease(Backbone):
    """EASE (Steck, 2019): a linear item-to-item model with a closed form, so it has no epochs."""

    epochs = 0
    l2_choices = (150.0, 400.0, 1000.0, 3000.0, 50.0, 15.0, 5.0)
    base_reason = "Customers who bought what you did tend to choose it"

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        super().__init__(catalogue, settings, l2)
        if self.n_items > MOST_ITEMS:
            raise InputError(
                f"ease holds an item-by-item matrix, and {self.n_items:,} items would take "
                f"{4 * self.n_items**2 / 2**30:.1f} GiB for each copy. Its limit is {MOST_ITEMS:,} items: use bprmf."
            )
        self.weights = nn.Buffer(torch.zeros(self.n_items, self.n_items))

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        gram = (histories.bought.T @ histories.bought).toarray(order="F")
        gram[np.diag_indices_from(gram)] += max(self.l2, 1e-2)
        factor, _ = lapack.spotrf(gram, overwrite_a=True)
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        for columns in slices(self.n_items, COLUMNS_AT_ONCE):
            self.weights[:, columns] = self.tensor((upper[:, columns] + upper[columns].T) / -upper.diagonal()[columns])
        self.weights.fill_diagonal_(0)

    def score(self, histories: Histories, items: Tensor | None = None) -> Tensor:
        bought = self.tensor(histories.bought.indices)
        if items is None:
            return functional.embedding_bag(bought, self.weights, self.tensor(histories.bought.indptr[:-1]), mode="sum")
        rows = self.tensor(np.repeat(np.arange(len(histories)), histories.lengths))
        scores = torch.zeros(items.shape, device=items.device)
        return scores.index_add_(0, rows, self.weights[bought[:, None], items[rows]])
