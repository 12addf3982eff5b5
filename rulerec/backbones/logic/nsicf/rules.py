"""NS-ICF's logic network: a user, an item and a joint tower, whose nodes a top layer joins into rules."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.logic.examples import batches, draw_unbought
from rulerec.backbones.logic.nsicf.conditions import Conditions
from rulerec.backbones.logic.nsicf.layers import HIGHEST_WEIGHT, Formula, LogicLayer
from rulerec.backbones.loop import Fit, Trainable
from rulerec.data.histories import Histories
from rulerec.settings.logic import NsicfSettings

EVENTS_PER_EPOCH = 8_000
BATCH = 512
PRUNING_EVENTS = 4_000
EDGE_PENALTY = 1e-4
"""An L1 penalty that keeps the rules short."""
WEIGHT_PENALTY = 1e-3
"""An L1 penalty that keeps them few."""
WIDEST_SHARE = 0.75
"""A rule that fires on more of the pairs would become the reason for everything."""
LEAST_WEIGHT = 0.3
"""The least weight of a rule. Near 0 it would get no gradient, and below 0 it could not serve as a reason."""


class RuleNetwork(Trainable):
    """It learns with one weight per rule for everybody, so that the attributes alone must tell the pairs apart."""

    epochs = 20
    learning_rate = 0.02

    def __init__(self, users: Conditions, items: Conditions, options: NsicfSettings) -> None:
        super().__init__()
        self.users = users
        self.items = items
        self.negatives = options.negatives
        nodes = 2 * options.nodes
        self.user_tower = LogicLayer([len(users.texts)], nodes)
        self.item_tower = LogicLayer([len(items.texts)], nodes)
        self.joint_tower = LogicLayer([len(users.texts), len(items.texts)], nodes)
        self.top = LogicLayer([nodes] * 3, options.rules)
        self.layers = [self.top, self.user_tower, self.item_tower, self.joint_tower]
        self.weights = nn.Parameter(torch.full([options.rules], LEAST_WEIGHT))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """1 for each top node that fires, for users and items that broadcast against each other."""
        user_bits = self.users(users)
        item_bits = self.items(items)
        return self.top(self.user_tower(user_bits), self.item_tower(item_bits), self.joint_tower(user_bits, item_bits))

    @property
    def is_rule(self) -> Tensor:
        """Which top nodes are left after pruning."""
        return self.top.reads.any(dim=0)

    def texts(self) -> list[str]:
        return [*map(str, self.formulas())]

    def formulas(self) -> list[Formula | str]:
        """What each top node computes."""
        users = self.users.texts
        items = self.items.texts
        nodes = self.user_tower.formulas(users) + self.item_tower.formulas(items)
        return self.top.formulas(nodes + self.joint_tower.formulas(users + items))

    def learn(self, histories: Histories, rng: np.random.Generator) -> None:
        self.histories = histories
        self.requires_grad_(True)
        Fit(self, "nsicf, rules", int(rng.integers(2**31))).run(self.epochs)
        self.requires_grad_(False)
        del self.histories
        users, items, _ = self.pairs(histories, PRUNING_EVENTS, rng)
        self.prune(users, items)
        # The model is saved with its conditions, and should know no more of a user than its rules ask.
        joint_reads = self.joint_tower.reads[: len(self.users.texts)]
        self.users.keep_only(self.user_tower.reads.any(dim=1) | joint_reads.any(dim=1))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        users, items, labels = self.pairs(self.histories, EVENTS_PER_EPOCH, rng)
        for batch in batches(len(users), BATCH, rng):
            fired = self(users[batch], items[batch])
            logits = (fired - fired.mean(dim=0)) @ self.weights + self.bias  # centred, or rules would become biases
            edges = sum(layer.weights.sum() for layer in self.layers)
            penalty = EDGE_PENALTY * edges + WEIGHT_PENALTY * self.weights.sum()
            yield functional.binary_cross_entropy_with_logits(logits, labels[batch]) + penalty

    def pairs(self, histories: Histories, most_events: int, rng: np.random.Generator) -> list[Tensor]:
        """Users, items and labels. Negatives are uniform over users too, so a rule's odds are the odds of buying."""
        events = rng.permutation(len(histories.items))[:most_events]
        rows = rng.choice(np.flatnonzero(np.diff(histories.starts)), self.negatives * len(events))
        users = histories.users[np.concatenate([histories.rows[events], rows])]
        items = np.concatenate([histories.items[events], draw_unbought(histories, rows, 1, rng)[:, 0]])
        labels = np.pad(histories.liked[events], (0, len(rows))).astype(float)
        return [self.tensor(users), self.tensor(items), self.tensor(labels)]

    def rate_factor(self, epoch: int) -> float:
        return 1 - epoch / self.epochs

    def after_step(self) -> None:
        self.weights.clamp_(min=LEAST_WEIGHT)
        for layer in self.layers:
            layer.weights.clamp_(0, HIGHEST_WEIGHT)

    @torch.no_grad()
    def prune(self, users: Tensor, items: Tensor) -> None:
        """Drop the rules that are idle, too wide or twins on these pairs, then each edge that changes no rule."""
        fired = self(users, items)
        survivors: dict[bytes, int] = {}
        for node in np.argsort([len(text) for text in self.texts()], kind="stable").tolist():
            pattern = fired[:, node].cpu().numpy()
            twin = survivors.setdefault(pattern.tobytes(), node)
            if twin != node or not 0 < pattern.sum() <= WIDEST_SHARE * len(pattern):
                self.weights[twin] += self.weights[node]
                self.top.weights[:, node] = 0
        fired = self(users, items)
        self.weights.mul_(self.is_rule)
        self.bias.sub_(fired.mean(dim=0).nan_to_num() @ self.weights)  # from now on the rules are not centred
        for layer in self.layers:
            layer.weights.copy_(layer.reads * HIGHEST_WEIGHT)
            for source, node in layer.reads.nonzero().tolist():
                layer.weights[source, node] = 0
                if not torch.equal(self(users, items), fired):
                    layer.weights[source, node] = HIGHEST_WEIGHT
