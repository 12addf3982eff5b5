"""The weighted terms' part of the score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.rules.rule_set import Weights
from rulerec.rules.spreading import NO_LIMIT
from rulerec.rules.terms import Term, TermFeatures, g


class TermScores:
    """Scores the items that the mask `targets` allows. Terms of no weight cost nothing."""

    def __init__(
        self,
        graph: Graph,
        known: Histories,
        terms: Sequence[Term],
        weights: Weights,
        log_popularity: np.ndarray,
        targets: np.ndarray | None = None,
        concave: bool = True,
        indicator: bool = False,
    ) -> None:
        self.positions = np.flatnonzero((weights.weight > 0) | np.array([term.buys_again for term in terms], bool))
        """Which of `terms` are in use. Even at no weight, buying again keeps the rules off a customer's own items."""
        self.features = TermFeatures(graph, known, [terms[at] for at in self.positions.tolist()], indicator, targets)
        self.weights = weights.weight[self.positions].astype(np.float32)
        self.gains = weights.take(self.positions).gains(log_popularity)
        self.concave = concave

    @property
    def targets(self) -> np.ndarray:
        return self.features.targets

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Rows by places by the terms in use."""
        return self.weights * g(self.features.of(histories, items) * self.gains.T[items], self.concave)

    def add_to(self, scores: np.ndarray, histories: Histories, widest: int = NO_LIMIT, own: bool = True) -> None:
        """Add to rows by the whole catalogue, passing over nodes that lead on to more than `widest` others.

        Without `own`, time is saved by leaving the scores of a row's own items meaningless.
        """
        if self.features.trends:
            scores += self.trend_scores
        bought = np.repeat(np.arange(len(histories)), histories.lengths), histories.bought.indices
        without_rules = scores[bought]
        walks_own = own and not self.features.buy_again
        for walks, at in self.features.by_view:
            walks.add_scores(histories, self.weights[at], self.gains[at], self.concave, scores, widest, walks_own)
        if self.features.buy_again:
            scores[bought] = without_rules + self.buy_again_scores(histories)

    def reached(self, histories: Histories, beam: int) -> list[sparse.csr_array]:
        """For each view, the rules' rough scores as `Walks.reached` gives them."""
        return [
            walks.reached(histories, self.weights[positions], self.gains[positions], self.concave, beam)
            for walks, positions in self.features.by_view
        ]

    @cached_property
    def trend_scores(self) -> np.ndarray:
        """What the trends add to each item."""
        scores = np.zeros(len(self.targets), np.float32)
        for at, values in self.features.trends.items():
            scores += self.weights[at] * g(values * self.gains[at], self.concave)
        return scores

    def buy_again_scores(self, histories: Histories) -> np.ndarray:
        """What buying again adds to each entry of `histories.bought`."""
        items = histories.bought.indices
        scores = np.zeros(len(items), np.float32)
        for at, name in self.features.buy_again.items():
            values = self.features.signals.of_purchases(name, histories) * self.targets[items]
            scores += self.weights[at] * g(values * self.gains[at, items], self.concave)
        return scores
