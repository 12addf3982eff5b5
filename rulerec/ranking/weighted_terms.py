"""Weights applied to a snapshot: each term's part of a score, and a quick estimate of their sum for many items."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.term_features import TermFeatures, g
from rulerec.rules.terms import BACKBONE
from rulerec.rules.walks.kernels import RuleWeights
from rulerec.rules.weights import Weights

BEAM = 2_000
"""The most edges that a rule follows in one hop, in the search of a large catalogue."""


class WeightedTerms:
    """The last two arguments are those of `TermFeatures`. A `context` has a row for each query."""

    def __init__(self, snapshot: Snapshot, weights: Weights, skips_bought: bool, for_new: bool = False) -> None:
        self.weights = weights
        self.features = TermFeatures(snapshot, weights, skips_bought, for_new)
        self._gains = weights.gains(self.features.log_popularity).T.copy()
        self._linear = weights["linear"]

    def parts(self, histories: Histories, context: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Shape (rows, candidates, terms), for `items` of shape (rows, candidates)."""
        features = self.features.of(histories, items)
        features *= self._gains.take(items, axis=0)
        parts = g(features, self._linear)
        parts *= self.weights.at(context)[:, None]
        return parts

    def estimates(self, histories: Histories, context: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows by the items of `pool`: the sum of the rules' parts, and that of the others'.

        They are exact but for a row's own items.
        """
        features = self.features
        weights = self.weights.at(context)
        is_supported = features.supported(histories, pool)
        by_rules = np.zeros((len(histories), len(pool)), np.float32)
        features.walks.add_scores(histories, self._of_rules(weights), by_rules, pool, is_supported)
        others = weights[:, features.of_items] @ self._item_parts[pool].T
        if BACKBONE in features.terms:
            scores = features.backbone(histories, pool, is_supported)
            scores *= self.factor(context, features.terms.index(BACKBONE))
            others += scores
        return by_rules, others

    def factor(self, context: np.ndarray, at: int) -> np.ndarray:
        """Shape (rows, 1): what the feature of the linear term at that position is multiplied by."""
        return self.weights.at(context)[:, at, None] * self._gains[0, at]

    def ordinary(self, context: np.ndarray) -> np.ndarray:
        """Rows by terms: what each trend adds to the median item."""
        return self.weights.at(context) * self._median_trends

    @cached_property
    def _median_trends(self) -> np.ndarray:
        medians = np.zeros(len(self.weights), np.float32)
        medians[self.features.of_items] = np.median(
            self._item_parts[self.features.snapshot.histories.popularity > 0], axis=0
        )
        return medians * self.weights.are("trend")

    def reached(self, histories: Histories, context: np.ndarray) -> sparse.csr_array:
        """Rows by items: the rules' rough scores for the items that their strongest edges reach."""
        return self.features.walks.reached(histories, self._of_rules(self.weights.at(context)), BEAM)

    @cached_property
    def usual(self) -> np.ndarray:
        """What each item gets whoever asks."""
        return self._item_parts @ self.weights["weight"][self.features.of_items]

    @cached_property
    def _item_parts(self) -> np.ndarray:
        at = self.features.of_items
        return g(self.features.item_features * self._gains[:, at], self._linear[at])

    @cached_property
    def _rule_shapes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at = self.features.walked
        return self._gains[:, at].T.copy(), ~self._linear[at], np.isin(at, self.features.through_customers)

    def _of_rules(self, weights: np.ndarray) -> RuleWeights:
        return RuleWeights(weights[:, self.features.walked].T.copy(), *self._rule_shapes)
