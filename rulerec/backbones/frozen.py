"""Trained backbones as plain arrays. Each gives the base score, to which the rules add."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import VISITOR, Histories
from rulerec.data.vocabulary import Vocabulary
from rulerec.shards import slices

LATEST_PURCHASES = 512
"""How many of a history's latest purchases `HistoryVectors` reads."""
PAIRS_AT_ONCE = 2**16


@dataclass(frozen=True)
class BackboneInputs:
    """The data that decides the shapes of a backbone's arrays, so that loading can rebuild the same shapes."""

    users: Vocabulary
    items: Vocabulary
    user_attributes: pd.DataFrame
    item_attributes: pd.DataFrame
    timed: bool
    """Whether each user's events are in the order in which they happened."""
    sequential: bool = False
    """Whether the task is to predict each customer's next order."""
    by_time: bool = False
    """Whether the orders to predict all come after the data's last day."""


class Condition(NamedTuple):
    """A part of a rule that a backbone learned by itself, such as `age <= 25`."""

    of_user: bool
    attribute: str
    operator: str
    """`=`, `>` or `<=`."""
    value: str


class FrozenBackbone:
    """Scores integer arrays. Ids, filters and mined rules are handled above it."""

    @property
    def n_items(self) -> int:
        raise NotImplementedError

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """A new array of shape (rows, items).

        `items` is one list for all rows, or an array with a list for each row.
        """
        raise NotImplementedError

    def by_purchase(self, histories: Histories, items: np.ndarray) -> np.ndarray | None:
        """What each event adds to the score of its row's entry of `items`.

        The rest of a score is the item's bias. The result is None for a backbone whose score is not a sum over
        purchases.
        """
        return None

    def own_rules(self) -> pd.DataFrame:
        """Rules that the backbone learned by itself: `rule`, `description`, and any other column of rules.csv."""
        return pd.DataFrame({"rule": [], "description": []}, dtype=str)

    def own_contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Shape (rows, candidates, rules): the part of each score that each of `own_rules` gives."""
        return np.zeros((*items.shape, 0), np.float32)

    def own_conditions(self, rule: int, users: np.ndarray, items: np.ndarray) -> list[list[Condition]]:
        """For each pair of a user and an item that meets the rule, the fewest of its conditions that make it hold."""
        raise NotImplementedError

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that the model folder stores, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


class _Factorised(FrozenBackbone):
    """A score is the dot product of the customer's vector and the item's, plus the item's bias."""

    item_vectors: np.ndarray
    item_biases: np.ndarray

    @property
    def n_items(self) -> int:
        return len(self.item_biases)

    def _products(self, customers: np.ndarray, items: np.ndarray) -> np.ndarray:
        if items.ndim == 1 and 2 * len(items) > self.n_items and len(customers) < customers.shape[1]:
            return (customers @ self.item_vectors.T + self.item_biases).take(items, axis=1)  # less to copy
        vectors = self.item_vectors[items]
        scores = customers @ vectors.T if items.ndim == 1 else (vectors @ customers[:, :, None])[..., 0]
        scores += self.item_biases[items]
        return scores


@dataclass(frozen=True)
class HistoryVectors(_Factorised):
    """Matrix factorisation in which a customer's vector is the weighted sum of their purchases' vectors."""

    purchase_vectors: np.ndarray
    item_vectors: np.ndarray
    item_biases: np.ndarray
    age_weights: np.ndarray
    """The weight of a purchase by how many orders came after it."""
    length_power: np.ndarray
    """One number: the sum is divided by its total weight to this power."""

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        weights = self._event_weights(histories), histories.items, histories.starts
        customers = sparse.csr_array(weights, (len(histories), self.n_items)) @ self.purchase_vectors
        return self._products(customers, items)

    def by_purchase(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        vectors = self.purchase_vectors[histories.items], self.item_vectors[items[histories.rows]]
        return np.einsum("ij,ij->i", *vectors) * self._event_weights(histories)

    def _event_weights(self, histories: Histories) -> np.ndarray:
        purchases = histories.purchases
        is_read = purchases.starts[purchases.rows + 1] - np.arange(len(purchases.items)) <= LATEST_PURCHASES
        weights = self.age_weights[purchases.ages.clip(max=len(self.age_weights) - 1)] * is_read
        totals = np.bincount(purchases.rows, weights, len(purchases))
        by_event = np.zeros(len(histories.items), np.float32)
        by_event[histories.liked] = weights / totals[purchases.rows] ** self.length_power
        return by_event


@dataclass(frozen=True)
class UserVectors(_Factorised):
    """BPRMF: the dot product of a user's and an item's vectors."""

    user_vectors: np.ndarray
    item_vectors: np.ndarray
    item_biases: np.ndarray
    fold_in: np.ndarray
    """Maps `pooled` to a user vector, for someone whom training did not see."""

    @staticmethod
    def of(users: np.ndarray, items: np.ndarray, biases: np.ndarray, histories: Histories) -> "UserVectors":
        """Regress the users' vectors on their pooled items, so that a history alone gives a vector."""
        summaries = pooled(histories, items).astype(float)
        gram = summaries.T @ summaries
        ridge = (1e-4 * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
        return UserVectors(users, items, biases, np.linalg.solve(gram + ridge, summaries.T @ users).astype(np.float32))

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return self._products(self._users(histories), items)

    def _users(self, histories: Histories) -> np.ndarray:
        users = self.user_vectors[histories.users.clip(0)]
        if (histories.users < 0).any():
            return np.where(histories.users[:, None] < 0, pooled(histories, self.item_vectors) @ self.fold_in, users)
        return users


@dataclass(frozen=True)
class NeuralVectors(UserVectors):
    """NCF: a weighted product of the two vectors, plus a perceptron of two hidden layers on both."""

    product_weights: np.ndarray
    user_layer: np.ndarray
    item_layer: np.ndarray
    first_biases: np.ndarray
    second_layer: np.ndarray
    second_biases: np.ndarray
    output_layer: np.ndarray
    output_bias: np.ndarray

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        users = self._users(histories)
        scores = self._products(users * self.product_weights, items)
        from_users = users @ self.user_layer.T + self.first_biases
        from_items = self.item_vectors[items] @ self.item_layer.T
        from_items = np.broadcast_to(from_items, (*scores.shape, len(self.first_biases)))
        for rows in slices(len(users), PAIRS_AT_ONCE // max(scores.shape[1], 1) + 1):
            first = np.maximum(from_users[rows, None] + from_items[rows], 0)
            second = np.maximum(first @ self.second_layer.T + self.second_biases, 0)
            scores[rows] += second @ self.output_layer[0] + self.output_bias
        return scores


@dataclass(frozen=True)
class ItemMatrix(FrozenBackbone):
    """EASE: a weight from each item to each other."""

    weights: np.ndarray

    @property
    def n_items(self) -> int:
        return len(self.weights)

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        scores = histories.bought @ self.weights
        return scores[:, items] if items.ndim == 1 else np.take_along_axis(scores, items, axis=1)

    def by_purchase(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        is_first = ~pd.Series(histories.rows * self.n_items + histories.items).where(histories.liked).duplicated()
        counted = is_first.to_numpy() & histories.liked
        return self.weights[histories.items, items[histories.rows]] * counted


ARRAY_BACKBONES = {kind.__name__: kind for kind in (HistoryVectors, UserVectors, NeuralVectors, ItemMatrix)}


def pooled(histories: Histories, item_vectors: np.ndarray) -> np.ndarray:
    """Shape (rows, 2d + 1): the mean vector of a row's items, that mean times its log length, and 1 if it has any."""
    lengths = histories.lengths.astype(np.float32)[:, None]
    mean = histories.bought @ item_vectors / np.maximum(lengths, 1)
    return np.hstack([mean, mean * np.log1p(lengths), np.sign(lengths)])


@dataclass(frozen=True)
class BaseScores:
    """Asks a backbone safely: it hides the items of too few buyers, and allows for users and items added later."""

    backbone: FrozenBackbone
    is_widely_bought: np.ndarray
    """A mask of the items with enough buyers for their purchases to be shown to the backbone."""
    trained_users: int
    """How many users the backbone was trained on. It treats later ones as visitors."""

    def scores(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """As `FrozenBackbone.scores`. An item that came after training gets 0."""
        trained = self.backbone.n_items
        scores = self.backbone.scores(self.shown(histories), items.clip(max=trained - 1))
        return scores if histories.n_items == trained else scores * (items < trained)

    @cached_property
    def impersonal(self) -> np.ndarray:
        """Each item's score for someone with no history."""
        n_items = len(self.is_widely_bought)
        return self.scores(Histories.of_visitors([[]], n_items), np.arange(n_items))[0]

    def by_formula(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """As `FrozenBackbone.own_contributions`. Someone with no history meets no rule."""
        trained = self.backbone.n_items
        parts = self.backbone.own_contributions(self.shown(histories), items.clip(max=trained - 1))
        return parts * ((histories.lengths > 0)[:, None] & (items < trained))[..., None]

    def by_purchase(self, histories: Histories, items: np.ndarray) -> np.ndarray | None:
        """As `FrozenBackbone.by_purchase`."""
        trained = self.backbone.n_items
        shown_parts = self.backbone.by_purchase(self.shown(histories), items.clip(max=trained - 1))
        if shown_parts is None:
            return None
        parts = np.zeros(len(histories.items), np.float32)
        parts[self._is_shown(histories)] = shown_parts
        return parts * (items < trained)[histories.rows]

    def shown(self, histories: Histories) -> Histories:
        """The histories as the backbone may read them."""
        users = np.where(histories.users < self.trained_users, histories.users, VISITOR)
        shown = histories.keep(self._is_shown(histories))
        return replace(shown, users=users, n_items=self.backbone.n_items, browsing=None)

    def _is_shown(self, histories: Histories) -> np.ndarray:
        return self.is_widely_bought[histories.items] & (histories.items < self.backbone.n_items)
