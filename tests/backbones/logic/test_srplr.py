import numpy as np
import pytest
import torch
from scipy import stats

from rulerec.backbones.logic.srplr.beta import HIGHEST, LOWEST, BetaLogic, divergence, mean, negation
from rulerec.backbones.logic.srplr.sequences import training_sequences
from rulerec.data.histories import Histories
from tests.backbones.logic.training import RING, baskets, ring, scores_of, trained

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


def test_the_divergence_is_the_integral_that_defines_it():
    def by_integral(own, other):
        return stats.beta(*own).expect(lambda x: stats.beta.logpdf(x, *own) - stats.beta.logpdf(x, *other))

    first = torch.tensor([2, 7, 3, 1.5], dtype=torch.float64)
    second = torch.tensor([0.5, 4, 9, 0.2], dtype=torch.float64)
    expected = by_integral((2, 3), (0.5, 9)) + by_integral((7, 1.5), (4, 0.2))
    assert divergence(first, second).item() == pytest.approx(expected)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_no_place_attends_to_the_future_or_to_padding(backbone):
    model = srplr(backbone=backbone, window=4)
    first, second = model.queries(torch.tensor([[1, 2, 3, 4], [1, 2, 9, 8]]))
    assert torch.allclose(first[:2], second[:2], atol=1e-6) and not torch.allclose(first[2], second[2], atol=1e-3)

    asked = Histories.of_visitors([[5, 6], [9, 1, 2, 3, 4]], RING)
    before = scores_of(model, asked)
    model.item_vectors.weight.data[[0, 9]] += 100  # the item that pads the first row, and one beyond the window
    assert np.allclose(scores_of(model, asked)[:, 1:9], before[:, 1:9], atol=1e-5)


@pytest.mark.parametrize("size", [1, 3, 50])
def test_each_purchase_after_a_first_order_is_predicted_once_from_the_end_of_the_order_before(size):
    _, histories = trained({"model": "srplr"}, 0, interactions=baskets())
    targets = []
    for batch in training_sequences(histories, size, np.random.default_rng(0)):
        assert (batch.ends - batch.begins <= size).all()
        for target, window, place in zip(batch.targets, batch.window_of, batch.place_of, strict=True):
            read = list(range(batch.begins[window], batch.ends[window]))[: place + 1]
            same_row = histories.rows == histories.rows[target]
            earlier = np.flatnonzero(same_row & (histories.orders < histories.orders[target])).tolist()
            assert read == (earlier if size == 50 else earlier[-place - 1 :])
            targets.append(target)
    first_orders = histories.orders[histories.starts[histories.rows]]
    assert sorted(targets) == np.flatnonzero(histories.orders > first_orders).tolist()


@pytest.mark.parametrize(("backbone", "logic"), [("sasrec", True), ("sasrec", False), ("gru4rec", True)])
def test_it_learns_what_comes_next(backbone, logic):
    model = srplr(epochs=6, backbone=backbone, logic=logic)
    walks = (np.arange(RING)[:, None] + np.arange(4)) % RING
    scores = scores_of(model, Histories.of_visitors(walks[:, :3], RING))
    np.put_along_axis(scores, walks[:, :3], -np.inf, axis=1)
    assert (scores.argmax(axis=1) == walks[:, 3]).mean() > 0.9
    if logic:
        items = model.logic.embed(model.item_vectors.weight)
        users = model.logic.conjunctions(items[walks[:, :3]])[:, -1]
        assert (divergence(items[walks[:, 3]], users) < divergence(items[(walks[:, 3] + 15) % RING], users)).all()
