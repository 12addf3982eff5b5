"""One task's weights as parameters, and the ranking losses that read them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.backbones.trainable import array
from rulerec.evaluation.metrics import ideal_gain
from rulerec.rules.weights import CONTEXT, Weights
from rulerec.training.examples import Examples

WEIGHT_PRIOR = 3.0
SHAPE_PRIOR = 3.0
CONTEXT_PRIOR = 300.0
"""The penalties on weights, on scales and popularity powers, and on slopes. Each counts once for all the queries."""
CONTEXT_UNIT = 0.3
"""Slopes are learned in this unit, so that they move more slowly than weights."""
NDCG_WEIGHT = 25.0
"""The weight of a smooth NDCG@10 beside the softmax loss, which is steadier but cares less about the top ranks."""
RANK_BLUR = 0.25
"""Two scores closer than about this count partly as tied."""


class TrainableWeights(nn.Module):
    """`Weights` as parameters, in units that suit the `examples`. Only the terms in the mask `learned` change."""

    def __init__(self, start: Weights, examples: Examples, learned: np.ndarray, with_context: bool = True) -> None:
        super().__init__()
        self.start = start
        context = examples.context
        self.context_range = [context.min(axis=0), context.mean(axis=0), context.max(axis=0)]
        if not with_context:
            self.context_range = [*np.array(start.context_range, np.float32)]
        self.slope_units = CONTEXT_UNIT / context.std(axis=0).clip(0.1)
        # Each scale is learned for an item of typical popularity, so that it need not move whenever the power does.
        self.typical_popularity = float(examples.log_popularity[examples.is_label].mean())
        log_gains = start["popularity_power"] * self.typical_popularity - np.log(start["scale"])
        slopes = start.table[CONTEXT].to_numpy(np.float32).T / self.slope_units[:, None]
        columns = np.vstack([start["weight"], log_gains, start["popularity_power"], slopes])
        is_shaped = learned & ~start["linear"]
        self.values = nn.Parameter(torch.tensor(columns, dtype=torch.float32))
        """By term: the weights, the logarithms of the gains, the popularity powers, and a slope for each figure."""
        self.first_values = nn.Buffer(self.values.detach().clone())
        has_slopes = np.tile(learned & with_context, (len(CONTEXT), 1))
        self.is_free = nn.Buffer(torch.tensor(np.vstack([learned, is_shaped, is_shaped, has_slopes])))
        self.floors = nn.Buffer(torch.tensor(np.where(start.is_signed, -np.inf, 0), dtype=torch.float32))
        self.is_log = nn.Buffer(torch.tensor(~start["linear"]))

    @property
    def weights(self) -> Tensor:
        return self.values[0]

    def typical(self, at: int) -> float:
        """What the linear term at that position is multiplied by, for a typical query with a history."""
        weight, log_gain, _, slope = self.values[:4, at].tolist()
        return (weight + slope * self.slope_units[0] * (1 - self.context_range[1][0])) * np.exp(log_gain)

    def g(self, features: Tensor, log_popularity: Tensor) -> Tensor:
        """Each feature, scaled, and concave unless it is linear. The shape is (queries, candidates, terms)."""
        x = features * (self._levers(log_popularity) @ self.values[1:3]).exp()
        return torch.addcmul(torch.log1p(x * self.is_log), x, ~self.is_log)

    def forward(self, features: Tensor, log_popularity: Tensor, context: np.ndarray) -> Tensor:
        """The scores, of shape (queries, candidates)."""
        centred = torch.as_tensor((context - self.context_range[1]) * self.slope_units).to(self.values)
        weights = torch.maximum(self.weights + centred @ self.values[3:], self.floors)
        concave = _ConcaveSum.apply(self.values[1:3], weights * self.is_log, features, self._levers(log_popularity))
        linear = weights * ~self.is_log * self.values[1].exp()
        return concave + (linear[:, None] @ features.mT)[:, 0]

    def _levers(self, log_popularity: Tensor) -> Tensor:
        """What a term's log gain and its popularity power are multiplied by, along a further axis."""
        return torch.stack([torch.ones_like(log_popularity), log_popularity - self.typical_popularity], dim=-1)

    def prior(self) -> Tensor:
        """Draws the rules' weights, the powers and the slopes towards 0, and the scales towards their first values."""
        shapes = self.values[2].square().sum() + (self.values[1] - self.first_values[1]).square().sum() / 4
        slopes = CONTEXT_UNIT**2 * self.values[3:].square().sum()
        return WEIGHT_PRIOR * self.weights[self.floors == 0].sum() + SHAPE_PRIOR * shapes + CONTEXT_PRIOR * slopes

    def constrain(self) -> None:
        """No rule's weight is negative, or two similar rules could get opposite signs and cancel in an explanation."""
        self.values.copy_(torch.where(self.is_free, self.values, self.first_values))
        self.weights.clamp_(min=self.floors)

    def fitted(self) -> Weights:
        weights, log_gains, powers, *slopes = array(self.values)
        scales = np.exp(powers * self.typical_popularity - log_gains)
        by_figure = dict(zip(CONTEXT, np.array(slopes) * self.slope_units[:, None], strict=True))
        table = self.start.changed(weight=weights, scale=scales, popularity_power=powers, **by_figure).table
        return Weights(table, np.array(self.context_range).tolist())


class _ConcaveSum(torch.autograd.Function):
    """Each candidate's sum of `weight * log(1 + feature * exp(levers @ shapes))`. It halves torch's own time."""

    @staticmethod
    def forward(ctx: Any, shapes: Tensor, weights: Tensor, features: Tensor, levers: Tensor) -> Tensor:
        inside = (levers @ shapes).exp_().mul_(features).abs_().add_(1)  # a linear term's feature may be negative
        logarithms = inside.log()
        ctx.save_for_backward(weights, levers, inside.reciprocal_(), logarithms)
        return (weights[:, None] @ logarithms.mT)[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weights, levers, reciprocals, logarithms = ctx.saved_tensors
        pulls = (gradient[..., None] * levers).mT
        by_query = pulls.sum(dim=2, keepdim=True) - pulls @ reciprocals
        return (by_query * weights[:, None]).sum(dim=0), (gradient[:, None] @ logarithms)[:, 0], None, None


def listwise_loss(scores: Tensor, is_label: np.ndarray, n_labels: np.ndarray) -> Tensor:
    """The softmax loss of each query's labels, less a smooth NDCG@10. The arrays are as in `Examples`."""
    rows, places = (torch.as_tensor(part, device=scores.device) for part in np.nonzero(is_label))
    shares = torch.as_tensor(1 / is_label.sum(axis=1), dtype=scores.dtype, device=scores.device)
    softmax = -scores.log_softmax(dim=1)[rows, places] @ shares[rows]
    rivals = scores.index_select(0, rows)
    ranks = 0.5 + torch.sigmoid((rivals - rivals.gather(1, places[:, None])) / RANK_BLUR).sum(dim=1)
    gains = torch.sigmoid((12 - ranks) / 4) / torch.log2(1 + ranks)  # the cut after rank 10, blurred
    ideal = torch.as_tensor(ideal_gain(n_labels, 10), dtype=scores.dtype, device=scores.device)
    return (softmax - NDCG_WEIGHT * (gains / ideal[rows]).sum()) / len(scores)


def pairwise_loss(scores: Tensor, is_label: np.ndarray, is_negative: np.ndarray) -> Tensor:
    """BPR: each label against each negative of its query. All three have the shape (queries, candidates)."""
    rows, places = np.nonzero(is_label)
    rivals = scores.index_select(0, torch.as_tensor(rows, device=scores.device))
    margins = rivals - scores[rows, places][:, None]
    return functional.softplus(margins[torch.as_tensor(is_negative[rows])]).sum() / max(is_negative[rows].sum(), 1)
