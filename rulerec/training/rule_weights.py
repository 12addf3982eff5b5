"""The rule weights `w`, and the rule-learning loss that reads the same `w` as the recommendation loss."""

from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.rules.features import PairFeatures
from rulerec.settings import Settings

PAIRS_PER_BATCH = 256
ENTROPY_WEIGHT = 0.05


class RuleWeights(nn.Module):
    """`sum over R of w_R * g(F_R * size^tilt_R / scale_R)`, where an item's size is its popularity."""

    def __init__(self, rules: pd.DataFrame, concave: bool, typical_size: float) -> None:
        """`rules` has `weight` and `scale`. Sizes are logarithms; at `typical_size` the tilt does nothing."""
        super().__init__()
        self.rules, self.concave, self.typical_size = rules, concave, typical_size
        self.weights = nn.Parameter(torch.tensor(rules["weight"].to_numpy(), dtype=torch.float32))
        self.gains = nn.Buffer(torch.tensor(1 / rules["scale"].to_numpy(), dtype=torch.float32))
        self.stretches = nn.Parameter(torch.zeros(len(rules)), requires_grad=False)
        self.tilts = nn.Parameter(torch.zeros(len(rules)), requires_grad=False)

    def g(self, features: Tensor, sizes: Tensor) -> Tensor:
        gains: Tensor = self.gains
        if self.tilts.requires_grad or self.tilts.any():
            gains = torch.addcmul(
                gains.log() + self.stretches, (sizes - self.typical_size)[..., None], self.tilts
            ).exp()
        return torch.log1p(features * gains) if self.concave else features * gains

    def forward(self, features: Tensor, sizes: Tensor) -> Tensor:
        return self.g(features, sizes) @ self.weights

    def learn_shapes(self) -> Self:
        """Let each rule's scale and tilt move too."""
        self.stretches.requires_grad = self.tilts.requires_grad = self.concave
        return self

    def table(self) -> pd.DataFrame:
        weights, stretches, tilts = (p.detach().cpu().numpy() for p in (self.weights, self.stretches, self.tilts))
        scales = self.rules["scale"] * np.exp(tilts * self.typical_size - stretches)
        if not self.concave:
            return self.rules.assign(weight=weights / scales, scale=1.0, tilt=0.0)
        return self.rules.assign(weight=weights.astype(float), scale=scales, tilt=tilts.astype(float))


class RuleLoss(nn.Module):
    """`O_rule`: for each association, how well `w` over that association's own rules tells its pairs from others."""

    def __init__(self, rules: pd.DataFrame, features: PairFeatures, sizes: np.ndarray, settings: Settings) -> None:
        super().__init__()
        groups = features.pairs.groupby("association").indices
        own = {name: np.array([name in tasks for tasks in rules["tasks"]], bool) for name in groups}
        self.groups = [rows for name, rows in groups.items() if own[name].any()]
        self.own = nn.Buffer(torch.tensor([mask.tolist() for mask in own.values() if mask.any()]), persistent=False)
        self.features = nn.Buffer(torch.tensor(features.values[rules["rule"]].to_numpy().copy()), persistent=False)
        self.sizes = nn.Buffer(torch.tensor(sizes[features.pairs["target"]]), persistent=False)
        self.labels = nn.Buffer(torch.tensor(features.pairs["label"].to_numpy(np.float32)), persistent=False)
        self.biases = nn.Parameter(torch.zeros(len(self.groups), 1))
        self.log_scales = nn.Parameter(torch.zeros(len(self.groups), 1))
        # Hard chi-square selection has no objective of its own, so the sigmoid one stands in.
        method = settings.selection.method
        self.method = "sigmoid" if method == "chi_square" and not settings.selection.soft else method

    def forward(self, rules: RuleWeights, rng: np.random.Generator) -> Tensor:
        if not self.groups:
            return torch.zeros((), device=self.labels.device)
        rows = torch.as_tensor(np.array([rng.choice(group, PAIRS_PER_BATCH) for group in self.groups]))
        x, y, w = rules.g(self.features[rows], self.sizes[rows]), self.labels[rows], rules.weights * self.own
        if self.method == "chi_square":
            shares = (w + 1e-6 * self.own) / (w + 1e-6 * self.own).sum(dim=1, keepdim=True)
            errors = (x * self.log_scales.exp()[..., None] + (self.biases - y)[..., None]).square().mean(dim=1)
            return (shares * (errors + ENTROPY_WEIGHT * shares.clamp(min=1e-9).log())).sum(dim=1).mean()
        z = (x * w[:, None]).sum(dim=2) * self.log_scales.exp() + self.biases
        return (
            functional.mse_loss(z, y) if self.method == "linear" else functional.binary_cross_entropy_with_logits(z, y)
        )


def sizes_of(popularity: np.ndarray) -> np.ndarray:
    return np.log1p(popularity).astype(np.float32)
