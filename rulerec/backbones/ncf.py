"""Neural collaborative filtering (He et al., 2017): a weighted product of the two vectors, plus a perceptron."""

import torch
from torch import Tensor, nn

from rulerec.backbones.adam import Group
from rulerec.backbones.frozen import PAIRS_AT_ONCE, NeuralVectors
from rulerec.backbones.trainable import BackboneInputs, array
from rulerec.backbones.user_vectors import Bprmf
from rulerec.settings import Settings

HIDDEN = 16


class Ncf(Bprmf):
    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        width = settings.training.dimensions
        self.product_logits = nn.Parameter(torch.zeros(width))
        # The first layer over [user; item] is the sum of two, so each side is projected once.
        self.from_user = nn.Linear(width, HIDDEN)
        self.from_item = nn.Linear(width, HIDDEN, bias=False)
        self.second = nn.Linear(HIDDEN, HIDDEN // 2)
        self.output = nn.Linear(HIDDEN // 2, 1)

    @property
    def product_weights(self) -> Tensor:
        """They average 1. If they could all grow, they would undo the vectors' L2 penalty."""
        return self.product_logits.softmax(dim=0) * len(self.product_logits)

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        projected = self.from_item(items).unsqueeze(-3)
        blocks = self.from_user(users).split(max(PAIRS_AT_ONCE // items.shape[-2], 1), dim=-2)
        towers = [self.output(self.second((block.unsqueeze(-2) + projected).relu()).relu()) for block in blocks]
        return (users * self.product_weights) @ items.mT + torch.cat(towers, dim=-3)[..., 0]

    def groups(self) -> list[Group]:
        tables = [self.user_vectors, self.item_vectors, self.item_biases]
        layers = [weights for weights in self.parameters() if all(weights is not table for table in tables)]
        return [Group(tables, self.learning_rate), Group(layers, self.learning_rate / 10, weight_decay=0.01)]

    def frozen(self) -> NeuralVectors:
        return NeuralVectors(
            **super().frozen().arrays(),
            product_weights=array(self.product_weights),
            user_layer=array(self.from_user.weight),
            item_layer=array(self.from_item.weight),
            first_biases=array(self.from_user.bias),
            second_layer=array(self.second.weight),
            second_biases=array(self.second.bias),
            output_layer=array(self.output.weight),
            output_bias=array(self.output.bias),
        )
