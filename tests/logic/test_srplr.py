import numpy as np
import pytest
import torch
from torch.distributions import Beta, kl_divergence

from rulerec.data.histories import Histories
from rulerec.logic.srplr.beta import HIGHEST, LOWEST, BetaLogic, divergence, mean, negation
from rulerec.logic.srplr.model import _batches_of_windows
from tests.logic.training import RING, ring, trained

BACKBONES = ["sasrec", "gru4rec"]


def srplr(epochs=0, **options):
    changes = {"model": "srplr", "srplr": options, "training": {"dimensions": 16}}
    return trained(changes, epochs, interactions=ring())[0]


@pytest.fixture
def propositions():
    """Three rows of five, with parameters from 0.05 to 20."""
    torch.manual_seed(0)
    return torch.empty(3, 5, 8).uniform_(-3, 3).exp()


def test_double_negation_and_the_mean_of_a_negation(propositions):
    assert torch.allclose(negation(negation(propositions)), propositions)
    assert torch.allclose(mean(negation(propositions)), 1 - mean(propositions), atol=1e-6)


def test_and_is_a_softmax_over_the_operands_so_far(propositions):
    logic = BetaLogic(4)
    for count in range(1, 6):
        operands = propositions[:, :count]
        weights = logic.attention(operands).softmax(dim=1).repeat(1, 1, 2)
        expected = (weights * operands).sum(dim=1)
        assert torch.allclose(logic.conjunctions(propositions)[:, count - 1], expected, rtol=1e-4)


@pytest.mark.parametrize("scale", [1, 1e12])
def test_and_is_closed_commutative_and_idempotent(propositions, scale):
    logic = BetaLogic(4)
    operands = logic.embed(scale * propositions[..., :4].log())
    assert operands.min() >= LOWEST and operands.max() <= HIGHEST
    joined = logic.conjunctions(operands)[:, -1]
    assert (joined >= 0.999 * operands.amin(dim=1)).all() and (joined <= 1.001 * operands.amax(dim=1)).all()
    assert torch.allclose(logic.conjunctions(operands.flip(1))[:, -1], joined, rtol=1e-4)
    assert torch.allclose(logic.conjunctions(operands[:, [0, 0, 0]])[:, -1], operands[:, 0], rtol=1e-4)


def test_the_divergence_is_that_of_torch_distributions(propositions):
    first, second = propositions.double()[:2]
    expected = kl_divergence(Beta(*first.chunk(2, dim=-1)), Beta(*second.chunk(2, dim=-1))).sum(dim=-1)
    assert torch.allclose(divergence(first, second), expected)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_no_place_attends_to_the_future_or_to_padding(backbone):
    model = srplr(backbone=backbone, window=4)
    first, second = model.queries(torch.tensor([[1, 2, 3, 4], [1, 2, 9, 8]]))
    assert torch.allclose(first[:2], second[:2], atol=1e-6) and not torch.allclose(first[2], second[2], atol=1e-3)

    asked = Histories.of_visitors([[5, 6], [9, 1, 2, 3, 4]], RING)
    before = model.scores(asked)
    model.item_vectors.weight.data[[0, 9]] += 100  # the item that pads the first row, and one beyond the window
    assert np.allclose(model.scores(asked)[:, 1:9], before[:, 1:9], atol=1e-5)


def test_windows_hold_each_purchase_with_a_successor_once():
    rng = np.random.default_rng(0)
    histories = Histories.of_visitors([np.zeros(length, int) for length in rng.integers(0, 30, 300)], 1)
    windows = [range(*ends) for batch in _batches_of_windows(histories, 7, rng) for ends in zip(*batch, strict=True)]
    assert all(0 < len(window) <= 7 and histories.rows[window[0]] == histories.rows[window.stop] for window in windows)
    assert sorted(at for window in windows for at in window) == list(np.flatnonzero(np.diff(histories.rows) == 0))


@pytest.mark.parametrize(("backbone", "logic"), [("sasrec", True), ("sasrec", False), ("gru4rec", True)])
def test_it_learns_what_comes_next(backbone, logic):
    model = srplr(epochs=6, backbone=backbone, logic=logic)
    walks = (np.arange(RING)[:, None] + np.arange(4)) % RING
    scores = model.scores(Histories.of_visitors(walks[:, :3], RING))
    np.put_along_axis(scores, walks[:, :3], -np.inf, axis=1)
    assert (scores.argmax(axis=1) == walks[:, 3]).mean() > 0.9
    if logic:
        items = model.logic.embed(model.item_vectors.weight)
        users = model.logic.conjunctions(items[walks[:, :3]])[:, -1]
        assert (divergence(items[walks[:, 3]], users) < divergence(items[(walks[:, 3] + 15) % RING], users)).all()
