"""The joint objective, `O = O_rec + lambda * O_rule`, over the backbone and the weights `w`."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from rulerec.training.adam import Group
from rulerec.training.backbone import Backbone
from rulerec.training.held_out import HeldOut
from rulerec.training.hyperparameters import JOINT
from rulerec.training.loop import Trainable
from rulerec.training.losses import RuleLoss, TermWeights, listwise_loss, pairwise_loss


class JointObjective(Trainable):
    """`O_rec` is the backbone's own ranking loss on all the rows, plus that of the whole score on the held-out ones.

    A backbone looks better on rows that it has learned than it is, which would leave the rules no weight. So in the
    second part the base score has the value from before the backbone met those rows, and the gradient of the live one.
    With `frozen`, no gradient passes from the whole score to the backbone.
    """

    def __init__(
        self,
        backbone: Backbone | None,
        weights: TermWeights | None,
        held_out: HeldOut | None,
        rule_loss: RuleLoss | None,
        rule_loss_weight: float,
        epochs: int,
        frozen: bool = False,
        pairwise: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = backbone if backbone is not None and backbone.epochs else None
        self.weights = weights
        self.held_out = held_out
        self.rule_loss = rule_loss
        self.rule_loss_weight = rule_loss_weight
        self.epochs = epochs
        self.frozen = frozen
        self.pairwise = pairwise
        self.share = 1.0
        if self.backbone is not None and held_out:
            self.share = JOINT.held_out_share * min(len(held_out) / self.backbone.n_users, 1)

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        for step, own_loss in enumerate(self._own_losses(rng)):
            loss = own_loss
            if self.weights is not None and step < JOINT.most_steps_per_epoch:
                whole = self._held_out_loss(self.weights, rng)
                if self.rule_loss is not None and self.rule_loss_weight:
                    whole = whole + self.rule_loss_weight * self.rule_loss(self.weights, rng)
                loss = own_loss + self.share * whole
            if isinstance(loss, Tensor) and loss.requires_grad:
                yield loss

    def _own_losses(self, rng: np.random.Generator) -> Iterator[Tensor | float]:
        """The backbone's batches, in whole passes over the rows, until the epoch has enough steps."""
        steps = 0
        while steps < JOINT.steps_per_epoch:
            before = steps
            for loss in self.backbone.losses(rng) if self.backbone else ():
                steps += 1
                yield loss
            if steps == before:
                steps += 1
                yield 0.0

    def _held_out_loss(self, weights: TermWeights, rng: np.random.Generator) -> Tensor | float:
        held_out = self.held_out
        if held_out is None or not len(held_out):
            return 0.0
        rows = rng.choice(len(held_out), min(JOINT.users_per_step, len(held_out)), replace=False)
        items = held_out.items[rows]
        bought = held_out.bought[rows]
        base = self.tensor(held_out.base[rows])
        if self.backbone is not None and not self.frozen:
            live = self.backbone.score(held_out.histories.take(rows), self.tensor(items.clip(0)))
            # An item of too few buyers learns nothing from them, or its vector would tell what else they bought.
            is_shared = self.tensor(self.backbone.histories.popularity[items] > 0)
            base = base + (live - live.detach()) * is_shared

        scores = weights(base, self.tensor(held_out.features[rows]), self.tensor(held_out.log_popularity[rows]))
        if self.pairwise:
            return pairwise_loss(scores, bought, ~bought & (items >= 0))
        ranking = listwise_loss(scores.masked_fill(self.tensor(items < 0), -1e9), bought, held_out.n_bought[rows])
        return ranking + weights.prior() / held_out.bought.sum()

    def groups(self) -> list[Group]:
        own = [weights for part in (self.weights, self.rule_loss) if part is not None for weights in part.parameters()]
        rate = self.backbone.joint_rate if self.backbone else 0
        tuned = self.backbone.groups() if self.backbone else []
        slowed = [group._replace(learning_rate=rate * group.learning_rate) for group in tuned]
        return [*slowed, Group(own, JOINT.learning_rate)]

    def rate_factor(self, epoch: int) -> float:
        return (1 - epoch / self.epochs) ** 1.5

    def after_step(self) -> None:
        if self.backbone is not None:
            self.backbone.after_step()
        if self.weights is not None:
            self.weights.weights.clamp_(min=0)  # or near-twins take opposite signs, which no reason can tell
