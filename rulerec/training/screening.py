"""Finds weights to start the joint fit from, and drops the terms that add too little to the others."""

import numpy as np
from scipy import linalg, optimize, special

from rulerec.rules.term_features import g
from rulerec.rules.weights import Weights
from rulerec.shards import slices
from rulerec.training.examples import Examples

MOST_QUERIES = 2_500
QUERIES_AT_ONCE = 32
FEWEST_TO_PRUNE = 100
"""With fewer, the labels cannot tell the terms apart, so none is dropped for adding too little."""
PRIOR = 5.0
"""The first guess counts for about this many queries."""
NEWTON_STEPS = 12
LEAST_CHI_SQUARE = 6.0
LEAST_GAIN = 0.0003
"""A term must have that chi-square given the others, and lower the mean loss by this much."""
COST_PER_HOP = 2.0
"""A rule of more than two hops is harder to read and slower to walk, so it must add this many times more for each."""


def screen(guess: Weights, examples: Examples, prune: bool, rng: np.random.Generator) -> tuple[Weights, np.ndarray]:
    """The `guess` with fitted weights and scales, and a mask of the terms to keep: with `prune`, those that pay.

    It is a softmax regression, solved by Newton's method.
    """
    sample = examples.take(rng.permutation(len(examples))[:MOST_QUERIES])
    scales = sample.scales(guess).astype(np.float32)
    is_base = guess.are("base")
    is_signed = guess.is_signed
    x = _columns(sample.features, scales, guess["linear"], is_signed)
    centre = np.append(guess["weight"], np.zeros(is_signed.sum()))
    targets = sample.is_label / sample.is_label.sum(axis=1, keepdims=True, dtype=np.float32)
    padding = np.where(sample.items < 0, np.float32(-1e9), np.float32(0))

    w, chances = _newton(x, targets, padding, centre, np.zeros_like(centre))
    kept = np.ones(len(w), bool)
    if prune and len(sample) >= FEWEST_TO_PRUNE:
        hops = np.array([max(term.hops, 1) for term in guess.terms])
        costs = max(LEAST_GAIN, LEAST_CHI_SQUARE / (2 * len(sample))) * COST_PER_HOP ** (hops - 2.0) * ~is_base
        kept = _worth_their_cost(w, _hessian(x, chances, kept), np.append(costs, np.zeros(is_signed.sum())))
        w[~kept] = 0
        w[kept] = _newton(x.compress(kept, axis=2), targets, padding, centre[kept], w[kept])[0]
    weights = w[: len(guess)]
    weights[is_signed] -= w[len(guess) :]
    return guess.changed(weight=weights, scale=scales), kept[: len(guess)] & (is_base | (weights > 0) | (not prune))


def _columns(features: np.ndarray, scales: np.ndarray, is_linear: np.ndarray, is_signed: np.ndarray) -> np.ndarray:
    """Each term's `g`, and then the negative of the signed ones, since the solver knows no negative weights."""
    x = np.empty((*features.shape[:2], len(scales) + is_signed.sum()), features.dtype)
    for at in slices(len(x), QUERIES_AT_ONCE):
        block = g(features[at] / scales, is_linear)
        np.concatenate([block, -block[..., is_signed]], axis=2, out=x[at])
    return x


def _newton(
    x: np.ndarray, targets: np.ndarray, padding: np.ndarray, centre: np.ndarray, w: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The non-negative weights with the least softmax loss, sought from `w`, and the chances that they give.

    `x` has the shape (queries, candidates, columns). The prior draws the weights towards `centre`.
    """
    ridge = PRIOR / len(x)

    def loss(scores: np.ndarray, w: np.ndarray) -> float:
        return -(targets * special.log_softmax(scores, axis=1)).sum() / len(x) + ridge * np.square(w - centre).sum() / 2

    scores = x @ w.astype(np.float32) + padding
    lowest = loss(scores, w)
    for _ in range(NEWTON_STEPS):
        chances = special.softmax(scores, axis=1)
        gradient = np.tensordot(chances - targets, x, 2) / len(x) + ridge * (w - centre)
        is_free = (w > 0) | (gradient < 0)  # most weights soon rest at 0, and need no curvature
        if not is_free.any():
            break
        hessian = _hessian(x, chances, is_free)
        step = _least_without_negatives(hessian, hessian @ w - gradient, is_free) - w
        change = x @ step.astype(np.float32)
        # A term that is nearly always right overshoots by far, so the step is halved for as long as that helps.
        reached = loss(scores + change, w + step)
        while (shorter := loss(scores + change / 2, w + step / 2)) < reached:
            step /= 2
            change /= 2
            reached = shorter
        w = w + step
        scores += change
        if lowest - reached < LEAST_GAIN:
            break
        lowest = reached
    return w, special.softmax(scores, axis=1)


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


def _hessian(x: np.ndarray, chances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """That of the mean loss with its prior. Only the `columns` that a mask marks get the loss's part."""
    hessian = PRIOR * np.eye(len(columns))
    for at in slices(len(x), QUERIES_AT_ONCE):
        rows = x[at].compress(columns, axis=2)
        rows -= chances[at, None] @ rows
        rows *= np.sqrt(chances[at, :, None])
        rows = rows.reshape(-1, rows.shape[2])
        hessian[np.ix_(columns, columns)] += rows.T @ rows
    return hessian / len(x)


def _least_without_negatives(hessian: np.ndarray, slope: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The `w >= 0` at which `w' H w / 2 - slope' w` is least, using the kept columns alone."""
    factor = linalg.cholesky(hessian[np.ix_(kept, kept)])
    w = np.zeros(len(slope))
    w[kept] = optimize.nnls(factor, linalg.solve_triangular(factor, slope[kept], trans="T"), maxiter=50 * len(w))[0]
    return w
