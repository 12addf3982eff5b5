import torch
from torch import Tensor, nn

from rulerec.settings import Settings
from rulerec.training.backbone import Catalogue
from rulerec.training.embeddings import EmbeddingBackbone

HIDDEN = 16
PAIRS_AT_ONCE = 2**16


class Ncf(EmbeddingBackbone):
    """Neural collaborative filtering (He et al., 2017): a weighted product of the two vectors, plus an MLP on both."""

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        super().__init__(catalogue, settings, l2)
        width = settings.training.dimensions
        self.product_weights = nn.Parameter(torch.zeros(width))
        # The first layer over [user; item] is the sum of two, so each side is projected once.
        self.from_user, self.from_item = nn.Linear(width, HIDDEN), nn.Linear(width, HIDDEN, bias=False)
        self.tower = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN, HIDDEN // 2), nn.ReLU(), nn.Linear(HIDDEN // 2, 1))

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        # The product's weights average 1; if they could all grow, they would undo the vectors' L2 penalty.
        product = (users * self.product_weights.softmax(dim=0) * len(self.product_weights)) @ items.mT
        projected = self.from_item(items).unsqueeze(-3)
        blocks = self.from_user(users).split(max(PAIRS_AT_ONCE // items.shape[-2], 1), dim=-2)
        return product + torch.cat([self.tower(block.unsqueeze(-2) + projected)[..., 0] for block in blocks], dim=-2)

    def optimizer(self) -> torch.optim.Optimizer:
        tables = [self.user_vectors, self.item_vectors, self.item_biases]
        layers = [weights for weights in self.parameters() if all(weights is not table for table in tables)]
        optimizer = torch.optim.Adam(tables, self.learning_rate, fused=True)
        optimizer.add_param_group({"params": layers, "lr": self.learning_rate / 10, "weight_decay": 0.01})
        return optimizer
