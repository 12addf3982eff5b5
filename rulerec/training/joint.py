"""The multi-task objective, `O = O_rec + lambda * O_rule`, over the backbone and every task's weights.

`O_rec` is the backbone's own loss and the main task's, which alone reaches the backbone. The other tasks' losses are
`O_rule`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor, nn

from rulerec.backbones.adam import Group
from rulerec.backbones.loop import Trainable
from rulerec.backbones.trainable import Backbone
from rulerec.rules.terms import BACKBONE
from rulerec.tasks import MAIN_TASK
from rulerec.training.examples import Examples
from rulerec.training.losses import TrainableWeights, listwise_loss, pairwise_loss

STEPS_PER_EPOCH = 16
QUERIES_PER_STEP = 128
LEARNING_RATE = 0.04
TASK_LOSS_WEIGHT = 0.003
"""The weight of the tasks' losses beside the backbone's own.

They read fixed base scores, so their gradient does not shrink as the backbone improves. A larger weight would undo what
the vectors have learned. Adam scales each parameter's step, so the tasks' own weights do not feel it.
"""
OFFSET_PENALTY = 0.1
"""How hard each task's weight for a rule is drawn towards the shared one."""


class JointObjective(Trainable):
    """A task's weight for a rule is the shared `w` plus an offset of its own, and offsets are penalised.

    Without `shares_weights`, offsets are free and no gradient passes from the tasks to the backbone. With `pairwise`,
    the ranking loss is BPR. `rule_loss_weight` is lambda. With no `backbone`, only the weights learn.
    """

    def __init__(
        self,
        backbone: Backbone | None,
        weights: Mapping[str, TrainableWeights],
        examples: Mapping[str, Examples],
        epochs: int,
        rule_loss_weight: float = 1.0,
        shares_weights: bool = True,
        pairwise: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = backbone if backbone is not None and backbone.epochs else None
        self.weights = dict(weights)
        self.modules_of_weights = nn.ModuleList(weights.values())
        self.examples = dict(examples)
        self.epochs = epochs
        self.factors = {task: rule_loss_weight if shares_weights and task != MAIN_TASK else 1.0 for task in weights}
        self.rule_loss_weight = rule_loss_weight
        self.shares_weights = shares_weights
        self.trains_backbone = shares_weights
        self.pairwise = pairwise
        self.rule_names = sorted({term.name for own in weights.values() for term in own.start.terms if term.rule})
        # For each task, rules by terms: 1 where the term is a view of the rule.
        self._by_rule = {
            task: np.array(
                [[term.name == name for term in own.start.terms] for name in self.rule_names], np.float32
            ).reshape(-1, len(own.start))
            for task, own in weights.items()
        }

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        # Each loss draws from its own stream, so that changing one leaves the others' batches as they were.
        of_backbone, *of_tasks = rng.spawn(1 + len(self.weights))
        streams = dict(zip(self.weights, of_tasks, strict=True))
        backbone_losses = self.backbone.losses(of_backbone) if self.backbone else ()
        steps = range(STEPS_PER_EPOCH if self.weights else 0)
        task_losses = (self.task_loss_weight * self.loss_of_tasks(streams) for _ in steps)
        for own, of_weights in zip_longest(backbone_losses, task_losses, fillvalue=0):
            yield own + of_weights  # type: ignore[misc]

    def loss_of_tasks(self, streams: Mapping[str, np.random.Generator]) -> Tensor:
        """One batch of every task, with the penalties on their offsets."""
        penalty = OFFSET_PENALTY if self.shares_weights else 0
        offsets = self.shared_and_offsets()[1]
        losses = [
            self.factors[task] * (self.ranking_loss(task, rng) + penalty * offsets[task].square().sum())
            for task, rng in streams.items()
        ]
        return torch.stack(losses).sum()

    def shared_and_offsets(self) -> tuple[Tensor, dict[str, Tensor]]:
        """`w` and each task's offsets, all by `rule_names`. A task has no offset for a rule that it does not use.

        The parameters are the tasks' weights, summed over a rule's views. The `w` that makes the penalty least is
        their weighted mean, so it needs no parameter of its own.
        """
        by_rule = {task: self.tensor(self._by_rule[task]) @ own.weights for task, own in self.weights.items()}
        is_used = {task: self.tensor(marks.max(axis=1)) for task, marks in self._by_rule.items()}
        totals = sum(factor * by_rule[task] for task, factor in self.factors.items())
        counts = sum(factor * is_used[task] for task, factor in self.factors.items())
        shared = totals / torch.as_tensor(counts).clamp(min=1e-30)
        return shared, {task: (weights - shared) * is_used[task] for task, weights in by_rule.items()}

    def ranking_loss(self, task: str, rng: np.random.Generator) -> Tensor:
        """The loss of one random batch of a task's examples."""
        examples = self.examples[task]
        weights = self.weights[task]
        rows = rng.choice(len(examples), min(QUERIES_PER_STEP, len(examples)), replace=False)
        items = examples.items[rows]
        is_label = examples.is_label[rows]
        scores = weights(
            self.tensor(examples.features[rows]), self.tensor(examples.log_popularity[rows]), examples.context[rows]
        )
        if task == MAIN_TASK and self.backbone is not None and self.trains_backbone:
            at = weights.start.terms.index(BACKBONE)
            stored = self.tensor(examples.features[rows, :, at])
            scores = scores + weights.typical(at) * self.live_change(self.live_scores(rows), stored)
        if self.pairwise:
            return pairwise_loss(scores, is_label, ~is_label & (items >= 0))
        ranking = listwise_loss(scores.masked_fill(self.tensor(items < 0), -1e9), is_label, examples.n_labels[rows])
        return ranking + weights.prior() / len(examples)

    def live_change(self, live: Tensor, stored: Tensor) -> Tensor:
        """What is added to the backbone's stored scores: nothing, but with the gradient of its current ones.

        The current scores have met the labels. They would look better than they are, and leave the rules no weight.
        """
        return live - live.detach()

    def live_scores(self, rows: np.ndarray) -> Tensor:
        """The backbone's current scores for those `rows` of the main task's examples.

        An item with too few buyers is not read and gets no gradient, or it would reveal what else those few bought.
        """
        assert self.backbone is not None
        examples = self.examples[MAIN_TASK]
        items = examples.items[rows]
        is_known = self.backbone.histories.popularity > 0
        histories = examples.histories.take(rows).with_browsing(None)
        shown = replace(histories.keep(is_known[histories.items]), users=histories.users.clip(0))
        live = self.backbone.score(shown, self.tensor(items.clip(0)))
        return torch.where(self.tensor(is_known[items] & (histories.users >= 0)[:, None]), live, live.detach())

    @property
    def task_loss_weight(self) -> float:
        """`TASK_LOSS_WEIGHT`, and less where the main task's queries cover only some of the backbone's customers."""
        if self.backbone is None or MAIN_TASK not in self.examples:
            return 1.0
        return TASK_LOSS_WEIGHT * min(len(self.examples[MAIN_TASK]) / self.backbone.n_users, 1)

    def groups(self) -> list[Group]:
        rate = self.backbone.joint_rate if self.backbone else 0
        tuned = self.backbone.groups() if self.backbone else []
        slowed = [group._replace(learning_rate=rate * group.learning_rate) for group in tuned]
        others = [weights for name, weights in self.named_parameters() if not name.startswith("backbone.")]
        return [*slowed, Group(others, LEARNING_RATE)]

    def rate_factor(self, epoch: int) -> float:
        return (1 - epoch / self.epochs) ** 1.5

    def after_step(self) -> None:
        if self.backbone is not None:
            self.backbone.after_step()
        for weights in self.weights.values():
            weights.constrain()
