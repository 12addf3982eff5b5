"""Screening against a general optimiser of the same loss, and against refitting without each term."""

import numpy as np
import pytest
from scipy import optimize, special

from rulerec.training.examples import Examples
from rulerec.training.hyperparameters import SCREENING
from rulerec.training.screening import RIDGE, _derivatives, screen

ROWS, PLACES = 1500, 12
SCALES = np.array([1, 2, 0.5, 1, 1], np.float32)
PLANTED = np.array([1.5, 0.8, 0.17, 0, -1])
"""Two strong terms, a weak one, noise, and one that points the wrong way."""


@pytest.fixture(scope="module")
def held_out():
    rng = np.random.default_rng(0)
    features = rng.exponential(SCALES, (ROWS, PLACES, len(SCALES))).astype(np.float32)
    base, log_popularity = rng.normal(size=(2, ROWS, PLACES)).astype(np.float32)
    items = np.tile(np.arange(PLACES), (ROWS, 1))
    items[::3, -2:] = -1
    features[items < 0] = 1000  # padding must not count
    scores = np.log1p(features / SCALES) @ PLANTED + 0.7 * base - 0.3 * log_popularity
    chosen = np.where(items < 0, -np.inf, scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    bought = items == chosen[:, None]
    return Examples(None, items, bought, bought.sum(axis=1), base, log_popularity, features)


def best_fit(held_out, terms):
    """The least mean loss and its weights: the base score's, popularity's, and those of `terms`."""
    columns = [held_out.base / held_out.base_spread, held_out.log_popularity]
    x = np.dstack([*columns, np.log1p(held_out.features / SCALES)[..., terms]]).astype(float)

    def loss(w):
        scores = np.where(held_out.items < 0, -np.inf, x @ w)
        return -special.log_softmax(scores, axis=1)[held_out.is_answer].mean()

    bounds = [(0, None), (None, None)] + [(0, None)] * len(terms)
    found = optimize.minimize(loss, np.zeros(x.shape[2]), bounds=bounds)
    return found.fun, found.x


def test_the_weights_are_the_best_that_are_not_negative(held_out):
    base_weight, weights = screen(held_out, SCALES, np.full(5, 2), prune=False)
    _, best = best_fit(held_out, [0, 1, 2, 3, 4])
    assert [base_weight, *weights.weight] == pytest.approx([best[0], *best[2:]], abs=0.01)
    assert weights.weight == pytest.approx(PLANTED.clip(0), abs=0.2)


def test_a_term_stays_if_the_loss_rises_by_its_cost_without_it(held_out):
    rise = best_fit(held_out, [0, 1])[0] - best_fit(held_out, [0, 1, 2])[0]
    cost_of_two_hops = SCREENING.least_chi_square / (2 * ROWS)
    kept = []
    for hops in (1, 2, 3, 4):
        _, weights = screen(held_out, SCALES, np.array([2, 2, hops, 2, 2]), prune=True)
        stays = rise >= cost_of_two_hops * SCREENING.cost_per_hop ** (hops - 2)
        assert (weights.weight > 0).tolist() == [True, True, stays, False, False]
        kept.append(stays)
    assert kept[0] and not kept[-1]
    assert weights.weight[:2] == pytest.approx(best_fit(held_out, [0, 1])[1][2:], abs=0.01)


def test_the_derivatives_equal_finite_differences():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 5, 3))
    targets = rng.dirichlet(np.ones(5), 200)
    w = rng.normal(size=3)

    def loss(w):
        return -(targets * special.log_softmax(x @ w, axis=1)).sum(axis=1).mean()

    def derivatives(w):
        return _derivatives(x, special.softmax(x @ w, axis=1), targets)

    gradient, hessian = derivatives(w)
    assert gradient == pytest.approx(optimize.approx_fprime(w, loss), abs=1e-6)
    assert hessian - RIDGE * np.eye(3) == pytest.approx(
        optimize.approx_fprime(w, lambda w: derivatives(w)[0]), abs=1e-6
    )


def test_the_strongest_term_can_be_kept_though_popularity_hides_its_worth():
    """Only the rule finds unsold items, so among the candidates being unsold says as much as the rule does."""
    rows = 200
    items = np.tile(np.arange(PLACES), (rows, 1))
    found = items < 4
    log_popularity = np.where(found, 0, 1.5).astype(np.float32)
    bought = items == np.random.default_rng(0).integers(4, size=(rows, 1))
    features = np.dstack([found, items % 2]).astype(np.float32)
    examples = Examples(None, items, bought, bought.sum(axis=1), log_popularity, log_popularity, features)
    arguments = examples, np.ones(2, np.float32), np.full(2, 2)
    assert not screen(*arguments, prune=True)[1].weight.any()
    assert (screen(*arguments, prune=True, keep_strongest=True)[1].weight > 0).tolist() == [True, False]
