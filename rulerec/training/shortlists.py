"""Validation candidates with their features, computed once so that trying other weights is cheap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch

from rulerec.data.histories import Histories
from rulerec.evaluation.metrics import ndcg
from rulerec.model.ranking import Ranker, distinct, rank_candidates
from rulerec.rules.walks import Walks
from rulerec.shards import slices
from rulerec.training.backbone import Backbone
from rulerec.training.joint import JointModel
from rulerec.training.rule_weights import RuleWeights
from rulerec.training.validation import Validation

FROM_BACKBONE, FROM_RULES, AT_RANDOM = 60, 100, 16
WIDEST_MIDPOINT = 1_000


@dataclass(frozen=True)
class Shortlists:
    items: np.ndarray
    """Rows by places; -1 is padding."""
    base: np.ndarray
    features: np.ndarray
    sizes: np.ndarray
    relevant: Histories

    @torch.no_grad()
    def rule_scores(self, rules: RuleWeights) -> np.ndarray:
        blocks = [(self.features[at], self.sizes[at]) for at in slices(len(self.items), 256)]
        scores = [rules(*(torch.as_tensor(part, device=rules.gains.device) for part in block)) for block in blocks]
        return torch.cat(scores).cpu().numpy()

    def ndcg(self, scores: np.ndarray) -> float:
        return float(ndcg(rank_candidates(scores, self.items, 10, self.relevant).items, self.relevant).mean())

    def best_strength(self, base: np.ndarray, rule_scores: np.ndarray) -> tuple[float, float]:
        """The best factor for `rule_scores`, over a wide range, and its NDCG."""
        even = spread(base) / spread(rule_scores)
        figures = {even * factor: self.ndcg(base + even * factor * rule_scores) for factor in 3.0 ** np.arange(-3, 4)}
        return max(figures.items(), key=lambda pair: pair[1])

    def rescored(self, backbone: Backbone, histories: Histories) -> Self:
        """With the base scores that `backbone` now gives. `histories` may go on past the last row."""
        return replace(self, base=_base_scores(backbone, histories, self.items))

    def take(self, rows: slice) -> "Shortlists":
        relevant = self.relevant.take(rows)
        return Shortlists(self.items[rows], self.base[rows], self.features[rows], self.sizes[rows], relevant)


def shortlist(joint: JointModel, start: pd.DataFrame, validation: Validation, seed: int) -> Shortlists:
    """Each user's best items by the backbone and by the rules at their `start`, and a few drawn at random."""
    users, allowed = validation.histories, validation.allowed
    first_guess = _RulesAlone(joint.walks, start, joint.rules.concave)
    drawn = np.random.default_rng(seed).choice(np.flatnonzero(allowed), (len(users), AT_RANDOM))
    picks = [
        Ranker(scoring, k, allowed).rank_in_shards(users, None, "Shortlisting").items
        for scoring, k in ((joint.backbone, FROM_BACKBONE), (first_guess, FROM_RULES))
    ]
    items = distinct(np.hstack([*picks, np.where(users.holds(drawn), -1, drawn)]))
    base, features = _base_scores(joint.backbone, users, items), joint.walks.features(users, items)
    return Shortlists(items, base, features, joint.sizes[items], validation.relevant)


def spread(scores: np.ndarray) -> float:
    return float(scores.std(axis=1).mean()) or 1.0


class _RulesAlone:
    """The short rules at their starting weights. Longer ones cost far more, and find much the same candidates."""

    def __init__(self, walks: Walks, rules: pd.DataFrame, concave: bool) -> None:
        self.walks, self.concave = walks, concave
        self.weights = np.where(rules["hops"] <= max(rules["hops"].min(), 2), rules["weight"], 0).astype(np.float32)
        self.gains = np.outer(1 / rules["scale"], np.ones(walks.graph.n_items)).astype(np.float32)

    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        scores = np.zeros((len(histories), histories.n_items), np.float32)
        self.walks.add_scores(histories, self.weights, self.gains, self.concave, WIDEST_MIDPOINT, scores)
        return np.where(scores > 0, scores, -np.inf)


def _base_scores(backbone: Backbone, histories: Histories, items: np.ndarray) -> np.ndarray:
    return np.concatenate([backbone.scores(histories.take(at), items[at].clip(0)) for at in slices(len(items), 512)])
