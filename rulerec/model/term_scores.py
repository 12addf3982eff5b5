"""The weighted terms' part of the score."""

from collections.abc import Sequence

import numpy as np

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.rules.rule_set import Weights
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
        self.positions = np.flatnonzero(weights.weight > 0)
        """Which of `terms` are in use."""
        self.features = TermFeatures(graph, known, [terms[at] for at in self.positions], indicator, targets)
        self.weights = weights.weight[self.positions].astype(np.float32)
        self.gains = weights.take(self.positions).gains(log_popularity)
        self.concave = concave

    @property
    def targets(self) -> np.ndarray:
        return self.features.targets

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Rows by places by the terms in use."""
        return self.weights * g(self.features.of(histories, items) * self.gains.T[items], self.concave)

    def add_to(self, scores: np.ndarray, histories: Histories, widest: int) -> None:
        """Add to rows by the whole catalogue, passing over midpoints that lead to more than `widest` items."""
        self.features.add_scores(histories, self.weights, self.gains, self.concave, widest, scores)
