"""Ranking metrics for each user, and paired comparisons of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.shards import slices

K = 10
RESAMPLES = 1_000
DRAWS_AT_ONCE = 100_000


class Gain(NamedTuple):
    """A mean difference, its 95% interval, and the two-sided p-value of there being none."""

    mean: float
    low: float
    high: float
    p_value: float


def ndcg(lists: np.ndarray, labels: Histories) -> np.ndarray:
    """Each row's NDCG at the length of `lists`. Every row must have a label."""
    discounts = 1 / np.log2(np.arange(2, lists.shape[1] + 2))
    return labels.holds(lists) @ discounts / ideal_gain(labels.lengths, lists.shape[1])


def ideal_gain(n_labels: np.ndarray, k: int) -> np.ndarray:
    """The discounted gain of a perfect list of `k`, for each number of labels."""
    return np.cumsum(1 / np.log2(np.arange(2, k + 2)))[np.minimum(n_labels, k) - 1]


def user_metrics(lists: np.ndarray, labels: Histories) -> pd.DataFrame:
    """A row per user, and a column per metric at 10 and at 5.

    `lists` has the shape (users, 10), and `labels` has what each user bought.
    """
    columns: dict[str, np.ndarray] = {}
    for k in (10, 5):
        hits = labels.holds(lists[:, :k])
        columns |= {
            f"ndcg@{k}": ndcg(lists[:, :k], labels),
            f"recall@{k}": hits.sum(axis=1) / labels.lengths,
            f"mrr@{k}": hits.any(axis=1) / (hits.argmax(axis=1) + 1),
            f"hit_rate@{k}": hits.any(axis=1).astype(float),
        }
    return pd.DataFrame(columns)


def paired_gain(differences: np.ndarray, seed: int) -> Gain:
    """Bootstrap the mean of per-user differences between two models."""
    rng = np.random.default_rng(seed)
    size = len(differences)
    blocks = slices(RESAMPLES, 1 + DRAWS_AT_ONCE // (1 + size))
    means = np.concatenate([differences[rng.integers(size, size=(at.stop - at.start, size))].mean(1) for at in blocks])
    low, high = np.quantile(means, [0.025, 0.975])
    tail = (min((means <= 0).sum(), (means >= 0).sum()) + 1) / (RESAMPLES + 1)
    return Gain(float(differences.mean()), float(low), float(high), float(min(2 * tail, 1)))
