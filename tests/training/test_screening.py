"""Screening against a general optimiser of the same loss, and against refitting without each term."""

import numpy as np
import pytest
from scipy import optimize, special

from rulerec.data.histories import Histories
from rulerec.rules.terms import BACKBONE, POPULARITY, Term
from rulerec.rules.weights import CONTEXT, Weights
from rulerec.training.examples import Examples
from rulerec.training.screening import COST_PER_HOP, LEAST_CHI_SQUARE, PRIOR, _hessian, screen

ROWS, PLACES = 1500, 12
SCALES = np.array([1, 2, 0.5, 1, 1], np.float32)
PLANTED = np.array([1.5, 0.8, 0.15, 0, -1])
"""Two strong terms, a weak one, noise, and one that points the wrong way."""


def examples_of(items, is_label, base, log_popularity, of_rules):
    features = np.dstack([base, log_popularity, of_rules]).astype(np.float32)
    features[items < 0] = 1000  # padding must not count
    nobody = Histories.of_visitors([[]] * len(items), PLACES)
    context = np.zeros((len(items), len(CONTEXT)))
    return Examples(nobody, items, is_label, is_label.sum(axis=1), context, log_popularity, features)


def guess(hops):
    return Weights.of([BACKBONE, POPULARITY, *(Term("/".join([f"r{at}"] * count)) for at, count in enumerate(hops))])


def screened(examples, hops, prune):
    return screen(guess(hops), examples, prune, np.random.default_rng(0))


@pytest.fixture(scope="module")
def held_out():
    rng = np.random.default_rng(0)
    features = rng.exponential(SCALES, (ROWS, PLACES, len(SCALES))).astype(np.float32)
    base, log_popularity = rng.normal(size=(2, ROWS, PLACES)).astype(np.float32)
    items = np.tile(np.arange(PLACES), (ROWS, 1))
    items[::3, -2:] = -1
    scores = np.log1p(features / (SCALES * np.log(2))) @ PLANTED + 0.7 * base - 0.3 * log_popularity
    chosen = np.where(items < 0, -np.inf, scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    bought = items == chosen[:, None]
    return examples_of(items, bought, base, log_popularity, features)


def best_fit(held_out, scales, terms):
    """The least mean loss and its weights: the base score's, popularity's, and those of `terms`."""
    scaled = (held_out.features / scales).astype(float)
    x = np.dstack([scaled[..., :2], np.log1p(scaled[..., 2:][..., terms])])

    def loss(w):
        scores = np.where(held_out.items < 0, -np.inf, x @ w)
        return -special.log_softmax(scores, axis=1)[held_out.is_label].mean() + PRIOR * (w @ w) / (2 * ROWS)

    bounds = [(0, None), (None, None)] + [(0, None)] * len(terms)
    found = optimize.minimize(loss, np.zeros(x.shape[2]), bounds=bounds)
    return found.fun, found.x


def test_padding_does_not_count_in_the_scales(held_out):
    """A linear term's is its spread, and another's its median, which for an exponential is `log(2)` of the mean."""
    assert held_out.scales(guess([2] * 5)) == pytest.approx([1, 1, *SCALES * np.log(2)], rel=0.06)


def test_the_weights_are_the_best_that_are_not_negative(held_out):
    weights, kept = screened(held_out, [2] * 5, prune=False)
    assert kept.all()
    assert weights["weight"] == pytest.approx(best_fit(held_out, weights["scale"], [0, 1, 2, 3, 4])[1], abs=0.01)
    assert weights["weight"] == pytest.approx([0.7, -0.3, *PLANTED.clip(0)], abs=0.2)


def test_a_term_stays_if_the_loss_rises_by_its_cost_without_it(held_out):
    scales = screened(held_out, [2] * 5, prune=False)[0]["scale"]
    loss, without = best_fit(held_out, scales, [0, 1])
    rise = loss - best_fit(held_out, scales, [0, 1, 2])[0]
    stayed = []
    for hops in (1, 2, 3, 4):
        weights, kept = screened(held_out, [2, 2, hops, 2, 2], prune=True)
        stayed.append(rise >= LEAST_CHI_SQUARE / (2 * ROWS) * COST_PER_HOP ** (hops - 2))
        assert kept.tolist() == [True, True, True, True, stayed[-1], False, False]
    assert stayed[0] and not stayed[-1]
    assert weights["weight"][:4] == pytest.approx(without, abs=0.01)


def test_the_hessian_equals_finite_differences():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 5, 3))
    targets = rng.dirichlet(np.ones(5), 200)
    w = rng.normal(size=3)

    def loss(w):
        return -(targets * special.log_softmax(x @ w, axis=1)).sum(axis=1).mean() + PRIOR / len(x) * w @ w / 2

    steps = 1e-4 * np.eye(3)
    expected = [[loss(w + a + b) - loss(w + a - b) - loss(w - a + b) + loss(w - a - b) for b in steps] for a in steps]
    hessian = _hessian(x, special.softmax(x @ w, axis=1), np.ones(3, bool))
    assert hessian == pytest.approx(np.array(expected) / 4e-8, abs=1e-6)
