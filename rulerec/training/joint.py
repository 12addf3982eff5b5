"""Trains a backbone and the rule weights together, under `O = O_rec + lambda * O_rule`."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import torch
from torch import Tensor

from rulerec.data.histories import Histories
from rulerec.rules.walks import Walks
from rulerec.shards import slices
from rulerec.training.backbone import Backbone
from rulerec.training.rule_weights import RuleLoss, RuleWeights, sizes_of
from rulerec.training.trainable import Trainable

PURCHASES_PER_EPOCH = 8_192
BATCHES_PER_EPOCH = 24
NEGATIVES = 15
BACKBONE_RATE = 0.1
"""The backbone arrives trained, so it moves at this share of its own learning rate."""


class JointModel(Trainable):
    epochs, patience, learning_rate, averaging = 6, 2, 0.02, 0.5

    def __init__(
        self,
        backbone: Backbone,
        rules: RuleWeights,
        rule_loss: RuleLoss,
        rule_loss_weight: float,
        walks: Walks,
        histories: Histories,
        pairwise: bool,
    ) -> None:
        """`pairwise` is the paper's BPR loss: one negative for each purchase, and no other term."""
        super().__init__()
        self.backbone, self.rules, self.rule_loss, self.rule_loss_weight = backbone, rules, rule_loss, rule_loss_weight
        self.walks, self.histories, self.pairwise = walks, histories, pairwise
        self.sizes = sizes_of(histories.popularity)

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        contexts, items, usable = sample_examples(self.histories, 1 if self.pairwise else NEGATIVES, rng)
        features = self.walks.features(contexts, items)
        # Features are dear and the backbone's own batches cheap, so those keep it fitted to all the other rows.
        own_epochs = 0 if self.pairwise else BATCHES_PER_EPOCH
        own_losses = chain.from_iterable(map(self.backbone.losses, repeat(rng, own_epochs)))
        for batch in slices(len(items), len(items) // BATCHES_PER_EPOCH + 1):
            scores = self.backbone.score(contexts.take(batch), self.tensor(items[batch]))
            scores = scores + self.rules(self.tensor(features[batch]), self.tensor(self.sizes[items[batch]]))
            recommendation = (
                -scores.masked_fill(~self.tensor(usable[batch]), -torch.inf).log_softmax(dim=1)[:, 0].mean()
            )
            yield recommendation + next(own_losses, 0) + self.rule_loss_weight * self.rule_loss(self.rules, rng)

    def optimizer(self) -> torch.optim.Optimizer:
        groups = self.backbone.optimizer().param_groups if list(self.backbone.parameters()) else []
        groups = [{key: group[key] for key in ("params", "lr", "weight_decay")} for group in groups]
        for group in groups:
            group["lr"] *= BACKBONE_RATE
        groups.append({"params": [*self.rules.parameters(), *self.rule_loss.parameters()]})
        return torch.optim.Adam(groups, self.learning_rate, fused=True)

    def after_step(self) -> None:
        self.backbone.after_step()
        self.rules.weights.clamp_(min=0)  # or near-twins take large weights of opposite sign, and reasons make no sense


def sample_examples(
    histories: Histories, negatives: int, rng: np.random.Generator
) -> tuple[Histories, np.ndarray, np.ndarray]:
    """Draw purchases. Returns each one's history without it, its item followed by negatives, and a mask of those.

    The purchase leaves the history for its negatives too; if not, they alone would gain from it.
    """
    events = rng.permutation(np.flatnonzero(histories.liked))[:PURCHASES_PER_EPOCH]
    whole, bought = histories.take(histories.rows[events]), histories.items[events]
    others = rng.choice(np.flatnonzero(histories.popularity), (len(events), negatives))
    usable = np.column_stack([np.ones(len(events), bool), ~whole.holds(others)])
    return whole.keep(whole.items != bought[whole.rows]), np.column_stack([bought, others]), usable
