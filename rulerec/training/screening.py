"""Keeps the terms that predict the answers better than the other terms do without them."""

import numpy as np
from scipy import linalg, optimize, special

from rulerec.rules.rule_set import Weights
from rulerec.rules.terms import g
from rulerec.shards import slices
from rulerec.training.examples import Examples
from rulerec.training.hyperparameters import SCREENING

FIXED = 3
"""How many columns come before the terms: the base score, log popularity, and minus log popularity.

The last two stand in for the popularity powers that the joint fit learns. No weight may be negative, hence both signs.
"""
RIDGE = 1e-4


def screen(
    examples: Examples, scales: np.ndarray, hops: np.ndarray, prune: bool, keep_strongest: bool = False
) -> tuple[float, Weights]:
    """The base score's weight and the terms', as a start for the joint fit. A term that is not worth its cost gets 0.

    It is a softmax regression with no negative weight, solved by Newton's method. `scales` and `hops` are by term.
    Without `prune`, every term of positive weight stays, and with `keep_strongest` that of the highest weight does.
    """
    popularity = examples.log_popularity[..., None]
    base = examples.base[..., None] / examples.base_spread
    x = np.concatenate([base, popularity, -popularity, g(examples.features / scales, concave=True)], axis=2)
    targets = examples.is_answer / examples.is_answer.sum(axis=1, keepdims=True, dtype=np.float32)
    padding = np.where(examples.items < 0, np.float32(-1e9), np.float32(0))

    w, hessian = _newton(x, targets, padding, np.zeros(x.shape[2]))
    if prune:
        least = max(SCREENING.least_gain, SCREENING.least_chi_square / (2 * len(examples)))
        costs = np.concatenate([np.zeros(FIXED), least * SCREENING.cost_per_hop ** (np.maximum(hops, 1) - 2.0)])
        if keep_strongest:
            costs[FIXED + w[FIXED:].argmax()] = 0
        kept = _worth_their_cost(w, hessian, costs)
        w[~kept] = 0
        w[kept] = _newton(x[..., kept], targets, padding, w[kept])[0]
    weights = w[FIXED:].astype(np.float32)
    return float(w[0]), Weights(weights, scales, np.zeros_like(weights))


def _newton(x: np.ndarray, targets: np.ndarray, padding: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-negative weights with the least softmax loss, sought from `w`, and the Hessian near them.

    `x` has the shape (queries, candidates, columns).
    """

    def loss(w: np.ndarray) -> float:
        logs = special.log_softmax(x @ w.astype(np.float32) + padding, axis=1)
        return -(targets * logs).sum() / len(x) + RIDGE * w @ w / 2

    lowest = loss(w)
    for _ in range(SCREENING.newton_steps):
        gradient, hessian = _derivatives(x, special.softmax(x @ w.astype(np.float32) + padding, axis=1), targets)
        step = _least_without_negatives(hessian, hessian @ w - gradient - RIDGE * w, np.ones(len(w), bool)) - w
        # A term that is nearly always right overshoots by far, so the step is halved for as long as that helps.
        reached = loss(w + step)
        while (shorter := loss(w + step / 2)) < reached:
            step /= 2
            reached = shorter
        w = w + step
        if lowest - reached < SCREENING.least_gain:
            break
        lowest = reached
    return w, hessian


def _worth_their_cost(w: np.ndarray, hessian: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """A mask of the columns that lower the loss by more than their `costs`.

    Columns are dropped one at a time, the least useful first, by a quadratic approximation of the loss around `w`.
    """
    slope = hessian @ w
    kept = np.ones(len(w), bool)
    while True:
        used = np.flatnonzero(w > 0)
        gains = w[used] ** 2 / (2 * np.linalg.inv(hessian[np.ix_(used, used)]).diagonal())
        if (gains >= costs[used]).all():
            return (w > 0) | (costs == 0)
        kept[used[np.argmin(gains / (costs[used] + 1e-30))]] = False
        w = _least_without_negatives(hessian, slope, kept)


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
