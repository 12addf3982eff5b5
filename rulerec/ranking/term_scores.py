"""The weighted terms' part of the score."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.graph.together import entries, places_of
from rulerec.rules.rule_set import RuleSet, Weights
from rulerec.rules.terms import TermFeatures, g


def features_for(graph: Graph, known: Histories, rules: RuleSet, targets: np.ndarray | None = None) -> TermFeatures:
    """The features of a task's terms, counted from the `known` rows, for the items in the mask `targets`.

    For the next order, rules give nothing to an item that the customer has bought. A regular's usual items all lead to
    one another, which says less than how often each was bought. For a cart the rules do count, since the cart says
    which of those items is wanted now.
    """
    return TermFeatures(graph, known, rules.terms, rules.indicator, targets, skips_bought=rules.task == "next_order")


class TermScores:
    """Applies `weights`, which are `rules.known` or `rules.new`, to the items in the mask `targets`."""

    def __init__(
        self,
        graph: Graph,
        known: Histories,
        rules: RuleSet,
        weights: Weights,
        log_popularity: np.ndarray,
        targets: np.ndarray | None = None,
    ) -> None:
        buys_again = np.array([term.buys_again for term in rules.terms], bool)
        self.positions = np.flatnonzero((weights.weight > 0) | buys_again)
        """Which terms are in use. One for buying again always is, since it makes the rules skip bought items."""
        self.features = features_for(graph, known, rules.take(self.positions), targets)
        self.weights = weights.weight[self.positions].astype(np.float32)
        self.gains = weights.take(self.positions).gains(log_popularity)
        self.concave = rules.concave
        self.n_terms = len(rules)

    @property
    def targets(self) -> np.ndarray:
        return self.features.targets

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Shape (rows, candidates, all the terms), for `items` of shape (rows, candidates)."""
        contributions = np.zeros((*items.shape, self.n_terms), np.float32)
        features = self.features.of(histories, items)
        features *= self._gains_by_item.take(items, axis=0)
        contributions[..., self.positions] = self.weights * g(features, self.concave)
        return contributions

    def add_to(self, scores: np.ndarray, histories: Histories, own: bool = True) -> None:
        """Add to `scores`, of shape (rows, catalogue). Without `own`, those of a row's bought items may be wrong."""
        if self.features.trends:
            scores += self.trend_scores
        walks = self.features.walks
        weights, gains = self._of_rules
        rows, items = places_of(walks.sources(histories))
        without_rules = scores[rows, items]
        walks.add_scores(histories, weights, gains, self.concave, scores)
        # The kernel also counts walks from an item back to itself. Undo its scores for the items that walks start from,
        # and compute them below without those walks.
        scores[rows, items] = without_rules
        if own:
            scores[places_of(histories.bought)] += self.buy_again_scores(histories)
        walks_to_bought = own and not self.features.skips_bought
        if walks_to_bought or walks.read_browsing(histories):
            asked = walks_to_bought | (entries(histories.bought, rows, items) == 0)
            rows, items = rows[asked], items[asked]
            scores[rows, items] += g(walks.of_pairs(histories, rows, items) * gains.T[items], self.concave) @ weights
        if histories.browsing is not None:
            viewed = self.viewed_scores(histories)
            scores[places_of(viewed)] += viewed.data

    def add_rule_scores(self, scores: np.ndarray, histories: Histories, items: np.ndarray) -> None:
        """Add the rules' part alone to `scores`, of shape (rows, items), as `Walks.add_scores` does."""
        self.features.walks.add_scores(histories, *self._of_rules, self.concave, scores, items)

    def reached(self, histories: Histories, beam: int) -> sparse.csr_array:
        """The rules' rough scores, as `Walks.reached` gives them."""
        return self.features.walks.reached(histories, *self._of_rules, self.concave, beam)

    @cached_property
    def _gains_by_item(self) -> np.ndarray:
        return np.ascontiguousarray(self.gains.T)

    @cached_property
    def _of_rules(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and gains of the terms that walk a rule."""
        return self.weights[self.features.walked], self.gains[self.features.walked]

    @cached_property
    def trend_scores(self) -> np.ndarray:
        """What the trends add to each item."""
        scores = np.zeros(len(self.targets), np.float32)
        for at, values in self.features.trends.items():
            scores += self.weights[at] * g(values * self.gains[at], self.concave)
        return scores

    def viewed_scores(self, histories: Histories) -> sparse.csr_array:
        """Rows by items: what having looked at an item adds to it."""
        scores = histories.visits.bought * 0
        items = scores.indices
        for at, name in self.features.viewed.items():
            values = self.features.signals.of_browsing(name, histories).data * self.targets[items]
            scores.data += self.weights[at] * g(values * self.gains[at, items], self.concave)
        return scores

    def buy_again_scores(self, histories: Histories) -> np.ndarray:
        """What buying again adds to each entry of `histories.bought`."""
        items = histories.bought.indices
        scores = np.zeros(len(items), np.float32)
        for at, name in self.features.buy_again.items():
            values = self.features.signals.of_purchases(name, histories) * self.targets[items]
            scores += self.weights[at] * g(values * self.gains[at, items], self.concave)
        return scores
