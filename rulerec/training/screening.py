"""Of every rule in every view, keeps the terms that say something of the held-out purchases that the others do not."""

import numpy as np
from scipy import linalg, optimize, special

from rulerec.rules.rule_set import Weights
from rulerec.rules.terms import g
from rulerec.shards import slices
from rulerec.training.held_out import HeldOut
from rulerec.training.hyperparameters import SCREENING

FIXED = 3
"""The first columns are the base score, and popularity with either sign. They stand for what the joint fit adds."""
RIDGE = 1e-4


def screen(held_out: HeldOut, scales: np.ndarray, hops: np.ndarray, prune: bool) -> tuple[float, Weights]:
    """The base score's weight and the terms', as a start for the joint fit. A term that is not worth its cost gets 0.

    It is a softmax regression with no negative weight, solved by Newton's method.
    """
    popularity = held_out.log_popularity[..., None]
    base = held_out.base[..., None] / held_out.base_spread
    x = np.concatenate([base, popularity, -popularity, g(held_out.features / scales, concave=True)], axis=2)
    targets = held_out.bought / held_out.bought.sum(axis=1, keepdims=True, dtype=np.float32)
    padding = np.where(held_out.items < 0, np.float32(-1e9), np.float32(0))

    def log_chances(w: np.ndarray) -> np.ndarray:
        return special.log_softmax(x @ w.astype(np.float32) + padding, axis=1)

    w = np.zeros(x.shape[2])
    kept = np.ones(len(w), bool)
    for _ in range(SCREENING.newton_steps):
        logs = log_chances(w)
        gradient, hessian = _derivatives(x, np.exp(logs), targets)
        slope = hessian @ w - gradient
        step = _least_without_negatives(hessian, slope, kept) - w
        loss = -(targets * logs).sum()
        w = w + step * next(
            (size for size in (1, 0.5, 0.25, 0.1) if -(targets * log_chances(w + size * step)).sum() < loss), 0
        )

    least = max(SCREENING.least_gain, SCREENING.least_chi_square / (2 * len(held_out)))
    costs = np.concatenate([np.zeros(FIXED), least * SCREENING.cost_per_hop ** (np.maximum(hops, 1) - 2.0)])
    while prune:
        used = np.flatnonzero(w > 0)
        gains = w[used] ** 2 / (2 * np.linalg.inv(hessian[np.ix_(used, used)]).diagonal())
        if (gains >= costs[used]).all():
            break
        kept[used[np.argmin(gains / (costs[used] + 1e-30))]] = False
        w = _least_without_negatives(hessian, slope, kept)
    weights = w[FIXED:].astype(np.float32)
    return float(w[0]), Weights(weights, scales, np.zeros_like(weights))


def _derivatives(x: np.ndarray, chances: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the Hessian of the mean loss."""
    gradient = np.tensordot(chances - targets, x, 2)
    hessian = np.zeros((x.shape[2], x.shape[2]))
    for at in slices(len(x), 128):
        centred = x[at] - chances[at, None] @ x[at]
        rows = (centred * np.sqrt(chances[at, :, None])).reshape(-1, x.shape[2])
        hessian += rows.T @ rows
    return gradient / len(x), hessian / len(x) + RIDGE * np.eye(len(hessian))


def _least_without_negatives(hessian: np.ndarray, slope: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The `w >= 0` at which `w' H w / 2 - slope' w` is least, using the kept columns alone."""
    factor = linalg.cholesky(hessian[np.ix_(kept, kept)])
    w = np.zeros(len(slope))
    w[kept] = optimize.nnls(factor, linalg.solve_triangular(factor, slope[kept], trans="T"), maxiter=50 * len(w))[0]
    return w
