"""Neuro-Symbolic Interpretable Collaborative Filtering (Zhang, Yan, Wang and Wang, WWW 2022).

A logic network learns rules over the user's and the item's attributes. The score is the sum of the weights of the
rules that fire, and each weight depends on the pair's ids.
"""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.errors import InputError
from rulerec.logic.examples import batches
from rulerec.logic.nsicf.conditions import RAREST_SHARE, binarise
from rulerec.logic.nsicf.rules import RuleNetwork
from rulerec.logic.pairs import PairBackbone, Perceptron
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone, Catalogue

BATCH = 2048
OTHERWISE = "otherwise"
"""The last rule, which fires when no other does."""
OTHERWISE_IN_WORDS = "no rule over attributes applies, so purchase patterns alone decide"
WIDEST_SHIFT = 2
"""How far the ids can move a rule's weight from the common one."""
SAMPLED_PURCHASES = 20_000


class Nsicf(PairBackbone):
    epochs, validate_every, patience = 20, 2, 3
    learning_rate, averaging = 0.003, 0.7
    l2_choices = (1e-5,)
    base_reason = "No rule speaks for it, but the rules speak more against the items below it"

    def __init__(self, catalogue: Catalogue, settings: Settings, l2: float) -> None:
        super().__init__(catalogue, settings, l2)
        users = binarise(catalogue.user_attributes, catalogue.users, set(catalogue.item_attributes["attribute"]))
        items = binarise(catalogue.item_attributes, catalogue.items, set(catalogue.user_attributes["attribute"]))
        if not users.texts and not items.texts:
            raise InputError(
                "nsicf learns rules over attributes, but neither `items` nor `users` has a column of numbers, or of "
                f"values shared by {RAREST_SHARE:.0%} of its rows. Add one, such as a category, or use bprmf."
            )
        self.options, rules = settings.nsicf, settings.nsicf.rules + 1
        self.network = RuleNetwork(users, items, self.options)
        self.common_weights, self.bias = nn.Parameter(torch.zeros(rules)), nn.Parameter(torch.zeros(()))
        self.personalise = Perceptron(2, settings.training.dimensions, rules, dropout=0.1)
        self.enabled, self.mean_weights = nn.Buffer(torch.ones(rules)), nn.Buffer(torch.zeros(rules))

    def _parts(self, users: Tensor, vectors: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Which rules fire and what each adds: rows by places by the top nodes and `OTHERWISE`."""
        rules = self.network(users[:, None], items) * self.network.is_rule
        fired = torch.cat([rules, 1 - rules.amax(dim=-1, keepdim=True)], dim=-1)
        if not self.options.personalised:
            return fired, fired * self.common_weights
        shifts = WIDEST_SHIFT * self.personalise(vectors[:, None], self.item_vectors(items)).tanh()
        return fired, fired * (self.common_weights + shifts)

    def _contributions(self, histories: Histories, items: Tensor) -> Tensor:
        return self._parts(self.tensor(histories.users), self.vectors_of(histories), items)[1] * self.enabled

    def score_pairs(self, histories: Histories, items: Tensor) -> Tensor:
        return self._contributions(histories, items).sum(dim=-1)

    def own_contributions(self, histories: Histories, items: Tensor) -> Tensor:
        return self._contributions(histories, items)[..., self._listed]

    def own_rules(self) -> pd.DataFrame:
        """`weight` is a rule's mean weight over the purchases that it fires on."""
        texts = self.network.texts()
        table = pd.DataFrame({"rule": [*texts, OTHERWISE], "description": [*texts, OTHERWISE_IN_WORDS]})
        return table.assign(weight=self.mean_weights.tolist())[self._listed.tolist()].reset_index(drop=True)

    def switch_off(self, rules: Collection[str]) -> None:
        self.enabled[[rule in rules for rule in (*self.network.texts(), OTHERWISE)]] = 0

    @property
    def _listed(self) -> Tensor:
        return functional.pad(self.network.is_rule, (0, 1), value=True)

    def inherit(self, searched: Backbone) -> None:
        """The measured and the published model must have the same rules, or an edit would reach only one."""
        assert isinstance(searched, Nsicf)
        self.network = searched.network

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        """Learn the rules before their personal weights: learned together, the ids leave the rules nothing to do."""
        if not self.options.negatives and histories.liked.all():
            raise InputError("nsicf.negatives is 0, but no interaction is a dislike (the 0 of a 0/1 rating). Raise it.")
        super().prepare(histories, rng)
        if self.network.weights.requires_grad:  # an inherited network is frozen
            self.network.learn(histories, rng)
        self.common_weights.data[:-1], self.bias.data[...] = self.network.weights, self.network.bias

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        users, items, labels = self.network.pairs(self.histories, len(self.histories.items), rng)
        for batch in batches(len(users), BATCH, rng):
            scores = self._parts(users[batch], self.user_vectors(users[batch]), items[batch, None])[1].sum(dim=(1, 2))
            yield functional.binary_cross_entropy_with_logits(scores + self.bias, labels[batch])

    def finish(self) -> None:
        """Note each rule's mean weight over a sample of the purchases that it fires on."""
        super().finish()
        purchases = np.flatnonzero(self.histories.liked)
        events = purchases[:: len(purchases) // SAMPLED_PURCHASES + 1]
        users = self.tensor(self.histories.users[self.histories.rows[events]])
        items = self.tensor(self.histories.items[events, None])
        counts, totals = (part.sum(dim=(0, 1)) for part in self._parts(users, self.user_vectors(users), items))
        self.mean_weights.copy_(totals / counts.clamp(min=1))
