"""The listwise loss against torch's cross-entropy, scikit-learn's NDCG and finite differences."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import ndcg_score

from rulerec.rules.terms import BACKBONE, Term
from rulerec.rules.weights import CONTEXT, Weights
from rulerec.training import losses
from rulerec.training.losses import TrainableWeights, listwise_loss

ROWS, PLACES = 200, 40


@pytest.fixture
def bought():
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(PLACES) < count for count in rng.integers(1, 4, ROWS)])


def random_scores(bought, skill):
    return torch.tensor(np.random.default_rng(1).normal(size=bought.shape) + skill * bought)


def cross_entropy(scores, bought):
    return torch.nn.functional.cross_entropy(scores, torch.tensor(bought / bought.sum(axis=1, keepdims=True)))


def smooth_ndcg(scores, bought, n_bought):
    return float(cross_entropy(scores, bought) - listwise_loss(scores, bought, n_bought)) / losses.NDCG_WEIGHT


def test_without_its_ndcg_it_is_the_cross_entropy(bought, monkeypatch):
    monkeypatch.setattr(losses, "NDCG_WEIGHT", 0.0)
    scores = random_scores(bought, 1)
    torch.testing.assert_close(listwise_loss(scores, bought, bought.sum(axis=1)), cross_entropy(scores, bought))


@pytest.mark.parametrize("skill", [0, 1, 2, 4])
def test_its_ndcg_follows_the_real_one_where_scores_are_far_apart(bought, skill):
    """The blurred cut takes 6% from rank 1 and gives a little to the ranks after 10."""
    scores = 1000 * random_scores(bought, skill)
    real = ndcg_score(bought, scores.numpy(), k=10)
    assert smooth_ndcg(scores, bought, bought.sum(axis=1)) == pytest.approx(0.92 * real, abs=0.025)


def test_purchases_outside_the_candidates_count_against_the_ndcg():
    bought = np.array([[True, False, False]])
    scores = torch.tensor([[100.0, 0, 50]], dtype=torch.float64)
    share = smooth_ndcg(scores, bought, np.array([3])) / smooth_ndcg(scores, bought, np.array([1]))
    assert share == pytest.approx(ndcg_score([[1, *[0] * 10, 1, 1]], [range(13, 0, -1)], k=10))


def test_its_gradient_equals_finite_differences(bought):
    few = bought[:3]
    scores = random_scores(few, 1).requires_grad_()
    assert torch.autograd.gradcheck(lambda scores: listwise_loss(scores, few, few.sum(axis=1) + 1), [scores])


def test_the_scores_and_their_written_gradient_equal_torch_s_own():
    rng = np.random.default_rng(0)
    terms = [BACKBONE, Term("a/^a"), Term("b/^b")]
    start = Weights.of(terms, weight=[0.3, 0.9, 0.5], scale=[2, 0.5, 1], popularity_power=[0, -0.4, 0.3])
    context = np.zeros((6, len(CONTEXT)), np.float32)
    trainable = TrainableWeights(
        start, SimpleNamespace(context=context, log_popularity=np.ones(1), is_label=[True]), np.ones(3, bool)
    )
    features, log_popularity, pulls = (
        torch.tensor(rng.random(shape, np.float32)) for shape in [(6, 5, 3), *[(6, 5)] * 2]
    )
    features[..., 0] -= 0.9
    features[::2, :, 1] = 0
    found = trainable(features, log_popularity, context)
    expected = trainable.g(features, log_popularity) @ trainable.weights
    torch.testing.assert_close(found, expected)
    own, torch_s = (torch.autograd.grad((scores * pulls).sum(), trainable.values)[0] for scores in (found, expected))
    torch.testing.assert_close(own[0], torch_s[0])
    torch.testing.assert_close(own[1:3, 1:], torch_s[1:3, 1:])
