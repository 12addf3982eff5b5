"""Neuro-Symbolic Interpretable Collaborative Filtering (Zhang, Yan, Wang and Wang, WWW 2022).

A logic network learns rules over the user's and the item's attributes. Each rule that fires adds its common weight,
which is the same for everybody, and a personal shift, which a network computes from the user's and the item's ids.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.frozen import Condition
from rulerec.backbones.logic.examples import batches
from rulerec.backbones.logic.nsicf.conditions import RAREST_SHARE, Conditions, anonymous, binarise, parsed
from rulerec.backbones.logic.nsicf.layers import sufficient
from rulerec.backbones.logic.nsicf.rules import RuleNetwork
from rulerec.backbones.logic.pairs import PairBackbone, Perceptron
from rulerec.backbones.loop import seeded
from rulerec.backbones.trainable import BackboneInputs
from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.support.errors import InputError

BATCH = 2048
OTHERWISE = "otherwise"
"""The last rule, which fires when no other does."""
OTHERWISE_IN_WORDS = "no rule over attributes applies, so purchase patterns alone decide"
WIDEST_SHIFT = 2
"""How far the ids can move a rule's weight from the common one."""


class Nsicf(PairBackbone):
    epochs = 20
    validate_every = 2
    patience = 3
    learning_rate = 0.003
    averaging = 0.7
    l2_choices = (1e-5,)

    network: RuleNetwork
    """Learned by `prepare`, or loaded: its shape depends on the conditions."""

    def __init__(self, inputs: BackboneInputs, settings: Settings, l2: float) -> None:
        super().__init__(inputs, settings, l2)
        self.inputs = inputs
        self.options = settings.nsicf
        self.min_customers = settings.privacy.min_customers
        rules = self.options.rules + 1
        self.common_weights = nn.Parameter(torch.zeros(rules))
        self.bias = nn.Parameter(torch.zeros(()))
        self.personalise = Perceptron(2, settings.training.dimensions, rules, dropout=0.1)
        self.enabled = nn.Buffer(torch.ones(rules))

    def score_pairs(self, histories: Histories, items: Tensor) -> Tensor:
        fired = self._fired(self.tensor(histories.users)[:, None], items)
        weights = self.common_weights + self._shifts(self.vectors_of(histories)[:, None], items)
        return (fired * weights) @ self.enabled

    def own_contributions(self, histories: Histories, items: Tensor) -> Tensor:
        """The common weights alone, so that no rule is credited with what the ids decided."""
        fired = self._fired(self.tensor(histories.users)[:, None], items)
        return (fired * self.enabled * self.common_weights)[..., self._listed]

    def own_rules(self) -> pd.DataFrame:
        texts = self.network.texts()
        table = pd.DataFrame({"rule": [*texts, OTHERWISE], "description": [*texts, OTHERWISE_IN_WORDS]})
        return table.assign(weight=self.common_weights.tolist())[self._listed.tolist()].reset_index(drop=True)

    def own_conditions(self, rule: int, users: Tensor, items: Tensor) -> list[list[Condition]]:
        network = self.network
        node = int(self._listed.nonzero()[rule])
        formula = [*network.formulas(), OTHERWISE][node]
        of_users = network.users.texts
        texts = np.array(of_users + network.items.texts, object)
        read = np.array([text in str(formula) for text in texts], bool)
        holding = torch.cat([network.users.holds[users], network.items.holds[items]], dim=1).cpu().numpy()[:, read]
        patterns, inverse = np.unique(holding, axis=0, return_inverse=True)  # far fewer than the pairs
        ways = [sorted(sufficient(formula, {*texts[read][pattern]}) or ()) for pattern in patterns]
        conditions = [[parsed(text, text in of_users) for text in way] for way in ways]
        return [conditions[pattern] for pattern in inverse.ravel().tolist()]

    def switch_off(self, rules: Collection[str]) -> None:
        self.enabled[[rule in rules for rule in (*self.network.texts(), OTHERWISE)]] = 0

    def prepare(self, histories: Histories, rng: np.random.Generator) -> None:
        """Learn the rules before their personal shifts: learned together, the ids leave the rules nothing to do."""
        if not self.options.negatives and histories.liked.all():
            raise InputError("nsicf.negatives is 0, but no interaction is a dislike (the 0 of a 0/1 rating). Raise it.")
        super().prepare(histories, rng)
        users, items = self._conditions(anonymous(self.inputs.user_attributes, self.min_customers))
        if not users.texts and not items.texts:
            raise InputError(
                "nsicf learns rules over attributes, but neither `items` nor `users` has a column of numbers, or of "
                f"values shared by {RAREST_SHARE:.0%} of its rows. Add one, such as a category, or use bprmf."
            )
        self._build_network(users, items, seed=int(rng.integers(2**31)))
        self.network.learn(self.histories, rng)
        self.common_weights.data[:-1] = self.network.weights
        self.bias.data[...] = self.network.bias

    def learn_from(self, histories: Histories) -> None:
        """The rules say who buys an item at all, so a pair counts once, however often it was bought."""
        _, firsts = np.unique(histories.rows * histories.n_items + histories.items, return_index=True)
        super().learn_from(histories.keep(np.isin(np.arange(len(histories.items)), firsts)))

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        """The common weights are fitted as if there were no ids, and the shifts to what they leave unexplained."""
        users, items, labels = self.network.pairs(self.histories, len(self.histories.items), rng)
        for batch in batches(len(users), BATCH, rng):
            fired = self._fired(users[batch], items[batch])
            common = fired[:, :-1] @ self.common_weights[:-1] + self.bias
            personal = (fired * self._shifts(self.user_vectors(users[batch]), items[batch])).sum(dim=1)
            common_loss = functional.binary_cross_entropy_with_logits(common, labels[batch])
            yield common_loss + functional.binary_cross_entropy_with_logits(common.detach() + personal, labels[batch])

    def after_step(self) -> None:
        self.common_weights.clamp_(min=0)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """A saved model brings its conditions. One of format 1 came with every attribute, and is rebuilt from them."""
        state = dict(state_dict)
        if "network.users.holds" in state:
            users = Conditions.from_state(state, "network.users")
            items = Conditions.from_state(state, "network.items")
            self._build_network(users, items)
        elif "mean_weights" in state:
            del state["mean_weights"]
            self._build_network(*self._conditions(self.inputs.user_attributes))
            state = self.network.state_dict(prefix="network.") | state
        return super().load_state_dict(state, strict, assign)

    def _conditions(self, user_attributes: pd.DataFrame) -> tuple[Conditions, Conditions]:
        item_attributes = self.inputs.item_attributes
        users = binarise(user_attributes, self.inputs.users, set(item_attributes["attribute"]))
        items = binarise(item_attributes, self.inputs.items, set(user_attributes["attribute"]))
        return users, items

    def _build_network(self, users: Conditions, items: Conditions, seed: int = 0) -> None:
        with seeded(seed):
            self.network = RuleNetwork(users, items, self.options).requires_grad_(False).to(self.bias.device)

    def _fired(self, users: Tensor, items: Tensor) -> Tensor:
        """1 for each rule that fires, and last for `OTHERWISE`. Users and items broadcast against each other."""
        rules = self.network(users, items) * self.network.is_rule
        return torch.cat([rules, 1 - rules.amax(dim=-1, keepdim=True)], dim=-1)

    def _shifts(self, user_vectors: Tensor, items: Tensor) -> Tensor:
        if not self.options.personalised:
            return torch.zeros_like(self.common_weights)
        return WIDEST_SHIFT * self.personalise(user_vectors, self.item_vectors(items)).tanh()

    @property
    def _listed(self) -> Tensor:
        return functional.pad(self.network.is_rule, (0, 1), value=True)
