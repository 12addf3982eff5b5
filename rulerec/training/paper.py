"""The paper's training: one `w` for both losses, the live backbone in the whole score, and `O_rule` on item pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries
from rulerec.rules.features import PairFeatures
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import Term
from rulerec.settings.method import SelectionSettings
from rulerec.support.matrices import distinct
from rulerec.tasks import MAIN_TASK
from rulerec.training.examples import Examples
from rulerec.training.fitting import QUERIES, Training
from rulerec.training.joint import JointObjective
from rulerec.training.losses import TrainableWeights

PURCHASES_PER_QUERY = 16
NEGATIVES_PER_QUERY = 60
PAIRS_PER_STEP = 256
"""For each association."""
ENTROPY_WEIGHT = 0.05
"""Keeps soft chi-square selection from putting all the weight on one rule."""


class PaperTraining(Training):
    usual_rule_loss_weight = 0.1

    def tasks_to_learn(self) -> list[str]:
        """No fold is asked. The examples are the training rows themselves."""
        return []

    def fit_jointly(self, name: str, snapshot: Snapshot, rows: Histories) -> Snapshot:
        if self.settings.variant != "hard":
            examples = self._purchases_against_random_items(snapshot.as_of(rows))
            weights = self.weights[MAIN_TASK]
            if not self.examples and self.settings.variant in ("two", "multi"):
                # Raw features differ by orders of magnitude, so each is learned in units of its spread.
                is_base = weights.are("base")
                scales = np.where(is_base, 1, examples.scales(weights))
                self.weights[MAIN_TASK] = weights.changed(weight=weights["weight"] * is_base, scale=scales)
            self.examples = {MAIN_TASK: examples} if len(examples) else {}
        self._log_popularity = rows.log_popularity
        return super().fit_jointly(name, snapshot, rows)

    def examples_of(self, task: str, snapshot: Snapshot, future: Histories, most: int) -> list[Examples]:
        """Nor are the later folds asked."""
        return []

    def objective(
        self, weights: dict[str, TrainableWeights], kind: type[JointObjective] = JointObjective
    ) -> JointObjective:
        inputs = self.inputs
        if not weights or inputs.selected is None or inputs.features is None:
            return super().objective(weights)
        objective = super().objective(weights, PaperObjective)
        terms = weights[MAIN_TASK].start.terms
        objective.pair_loss = PairLoss(
            terms, inputs.selected, inputs.features, self._log_popularity, self.settings.selection
        )
        return objective

    def _purchases_against_random_items(self, snapshot: Snapshot) -> Examples:
        rng = np.random.default_rng(self.settings.seed)
        known = snapshot.histories
        histories = known.purchases.take(rng.permutation(np.flatnonzero(known.lengths > 1))[: 2 * QUERIES])
        shape = len(histories), PURCHASES_PER_QUERY
        bought = histories.items[rng.integers(histories.starts[:-1, None], histories.starts[1:, None], shape)]
        drawn = rng.choice(np.flatnonzero(known.popularity), (len(histories), NEGATIVES_PER_QUERY))
        features = TermFeatures(snapshot, self.weights[MAIN_TASK], skips_bought=False)
        return Examples.of(features, LabelledQueries(histories, histories), distinct(np.hstack([bought, drawn])))


class PaperObjective(JointObjective):
    pair_loss: "PairLoss"
    task_loss_weight = 1.0

    def loss_of_tasks(self, streams: Mapping[str, np.random.Generator]) -> Tensor:
        for_ranking, for_pairs = streams[MAIN_TASK].spawn(2)
        rule_loss = self.pair_loss(self.weights[MAIN_TASK], for_pairs)
        return self.ranking_loss(MAIN_TASK, for_ranking) + self.rule_loss_weight * rule_loss

    def live_change(self, live: Tensor, stored: Tensor) -> Tensor:
        return live - stored


class PairLoss(nn.Module):
    """The paper's `O_rule`: for each association, how well `w` over its own rules tells its pairs from others."""

    def __init__(
        self,
        terms: Sequence[Term],
        selected: pd.DataFrame,
        features: PairFeatures,
        log_popularity: np.ndarray,
        settings: SelectionSettings,
    ) -> None:
        super().__init__()
        tasks = dict(zip(selected["rule"], selected["tasks"], strict=True))
        groups = features.pairs.groupby("association").indices
        reads = {name: [name in tasks.get(term.name, ()) for term in terms] for name in groups}
        self.groups = [rows for name, rows in groups.items() if any(reads[name])]
        self.reads = nn.Buffer(torch.tensor([mask for mask in reads.values() if any(mask)]))
        # A pair has no history to view, so every view of a rule reads the same feature.
        values = features.values.reindex(columns=[term.name for term in terms], fill_value=0)
        self.features = nn.Buffer(torch.tensor(values.to_numpy(np.float32, copy=True)))
        self.log_popularity = nn.Buffer(torch.tensor(log_popularity[features.pairs["target"]]))
        self.labels = nn.Buffer(torch.tensor(features.pairs["label"].to_numpy(np.float32)))
        self.biases = nn.Parameter(torch.zeros(len(self.groups), 1))
        self.log_scales = nn.Parameter(torch.zeros(len(self.groups), 1))
        # Hard chi-square selection has no objective of its own, so the sigmoid one stands in.
        self.method = "sigmoid" if settings.method == "chi_square" and not settings.soft else settings.method

    def forward(self, weights: TrainableWeights, rng: np.random.Generator) -> Tensor:
        if not self.groups:
            return torch.zeros((), device=self.labels.device)
        rows = torch.as_tensor(np.array([rng.choice(group, PAIRS_PER_STEP) for group in self.groups]))
        x = weights.g(self.features[rows], self.log_popularity[rows])
        y = self.labels[rows]
        w = weights.weights * self.reads
        if self.method == "chi_square":
            shares = functional.normalize(w + 1e-6 * self.reads, p=1)
            errors = (x * self.log_scales.exp()[..., None] + (self.biases - y)[..., None]).square().mean(dim=1)
            return (shares * (errors + ENTROPY_WEIGHT * shares.clamp(min=1e-9).log())).sum(dim=1).mean()
        z = (x * w[:, None]).sum(dim=2) * self.log_scales.exp() + self.biases
        if self.method == "linear":
            return functional.mse_loss(z, y)
        return functional.binary_cross_entropy_with_logits(z, y)
