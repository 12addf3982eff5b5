"""Sets the rules' strength on rows that the backbone has not seen.

On its own training rows a backbone looks better than it is, so joint training leaves the rules too weak.
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from rulerec.evaluation.metrics import ideal_gain
from rulerec.training.loop import train
from rulerec.training.rule_weights import RuleLoss, RuleWeights
from rulerec.training.shortlists import Shortlists, spread
from rulerec.training.trainable import Trainable

STEPS_PER_EPOCH, ROWS_PER_STEP = 20, 128
SHAPE_PRIOR, WEIGHT_PRIOR = 3.0, 3.0
"""Penalties on tilts and scales, and on weights, in users' worth of evidence."""
COST_PER_HOP = 3.0
"""A longer rule is harder to read, so it must earn its weight this many times over for each hop."""
LEAST_WEIGHT = 0.02
"""Smaller weights are noise that costs time and clutters explanations."""
MOST_START_WEIGHT = 0.2
"""Rare rules arrive with large weights, and are met too seldom for a short fit to bring those down."""
NDCG_WEIGHT, RANK_BLUR = 25.0, 0.25
MULTIPLIERS = (1.0, 0.7, 1.4, 0.5, 2.0, 0.25, 0.1)


class Fitted(NamedTuple):
    rules: pd.DataFrame
    """With `weight`, `scale` and `tilt`."""
    strength: float
    ndcg: float
    """Of each half of the users, under weights fitted on the other half."""


def fit_strengths(
    shortlists: Shortlists, rules: RuleWeights, rule_loss: RuleLoss | None, rule_loss_weight: float, seed: int
) -> Fitted:
    """Refit `rules` on each half of the users, judge each fit on the other half, and average the two."""
    halves = [slice(0, None, 2), slice(1, None, 2)]
    rule_scores, fits = np.zeros_like(shortlists.base), []
    for fitted, judged in (halves, halves[::-1]):
        model = _Blend(shortlists.take(fitted), copy.deepcopy(rules), copy.deepcopy(rule_loss), rule_loss_weight)
        train(model, "Rule strengths", seed, model.epochs)
        rule_scores[judged] = shortlists.take(judged).rule_scores(model.rules) / model.base_weight().item()
        fits.append(model)
    figures = {factor: shortlists.ndcg(shortlists.base + factor * rule_scores) for factor in MULTIPLIERS}
    factor = max(figures, key=figures.__getitem__)
    with torch.no_grad():
        for first, second in zip(fits[0].parameters(), fits[1].parameters(), strict=True):
            first.lerp_(second, 0.5)
        fits[0].rules.weights[fits[0].rules.weights < LEAST_WEIGHT] = 0
    return Fitted(fits[0].rules.table(), factor / fits[0].base_weight().item(), figures[factor])


class _Blend(Trainable):
    """Ranks each shortlist by a weighted, frozen base score plus the rules."""

    epochs, learning_rate = 6, 0.04

    def __init__(self, shortlists: Shortlists, rules: RuleWeights, rule_loss: RuleLoss | None, weight: float) -> None:
        super().__init__()
        self.shortlists, self.rules, self.rule_loss = shortlists, rules.learn_shapes(), rule_loss
        self.rule_loss_weight, self.hits = weight, shortlists.relevant.holds(shortlists.items)
        self.costs = self.tensor(COST_PER_HOP ** (rules.rules["hops"].to_numpy(float) - 2))
        if rules.concave:
            rules.weights.data.clamp_(max=MOST_START_WEIGHT)
        self.spread = spread(shortlists.base)
        self.log_base_weight = nn.Parameter(torch.tensor(-0.5, device=rules.gains.device))

    def base_weight(self) -> Tensor:
        return self.log_base_weight.exp() / self.spread

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        lists, rules, found = self.shortlists, self.rules, np.flatnonzero(self.hits.any(axis=1))
        for _ in range(STEPS_PER_EPOCH if len(found) else 0):
            rows = rng.choice(found, min(ROWS_PER_STEP, len(found)), replace=False)
            scores = self.base_weight() * self.tensor(lists.base[rows])
            scores = scores + rules(self.tensor(lists.features[rows]), self.tensor(lists.sizes[rows]))
            ranking = self._ranking_loss(scores.masked_fill(self.tensor(lists.items[rows] < 0), -1e9), rows)
            shapes = rules.tilts.square().sum() + rules.stretches.square().sum() / 4
            loss = ranking + (SHAPE_PRIOR * shapes + WEIGHT_PRIOR * self.costs @ rules.weights) / self.hits.sum()
            yield loss + self.rule_loss_weight * self.rule_loss(rules, rng) if self.rule_loss else loss

    def _ranking_loss(self, scores: Tensor, rows: np.ndarray) -> Tensor:
        """The softmax loss, less a smooth NDCG@10: the first is steady, and the second minds the top of the list."""
        hits = self.hits[rows]
        softmax = -(self.tensor(hits / hits.sum(axis=1, keepdims=True)) * scores.log_softmax(dim=1)).sum(dim=1).mean()
        row, place = np.nonzero(hits)
        rivals = scores.index_select(0, self.tensor(row))
        ranks = 0.5 + torch.sigmoid((rivals - rivals.gather(1, self.tensor(place)[:, None])) / RANK_BLUR).sum(dim=1)
        gains = torch.sigmoid((12 - ranks) / 4) / torch.log2(1 + ranks)
        ideal = ideal_gain(self.shortlists.relevant.lengths[rows], 10)[row]
        return softmax - NDCG_WEIGHT * (gains / self.tensor(ideal)).sum() / len(rows)

    def rate_factor(self, epoch: int) -> float:
        return (1 - epoch / self.epochs) ** 1.5

    def after_step(self) -> None:
        self.rules.weights.clamp_(min=0)
