"""Each backbone's NumPy form beside its torch form, and the examples that the history backbone learns from."""

import numpy as np
import pytest
import torch

from rulerec.backbones import history_vectors
from rulerec.backbones.frozen import LATEST_PURCHASES
from rulerec.backbones.history_vectors import hidden_purchases, next_orders
from rulerec.backbones.registry import create_backbone
from rulerec.data.histories import Histories
from rulerec.training.tuning import backbone_inputs
from tests.rules.graphs import histories_of
from tests.shops import rerun, with_cart

FORMS = {"history": {}, "users": {"training": {"reads_history": False}}, "ncf": {"model": "ncf"}}


def backbone_for(run, changes, l2=0.05):
    backbone = create_backbone(backbone_inputs(run.dataset, run.split), run.settings.changed(changes), l2)
    backbone.prepare(run.split.train, np.random.default_rng(0))
    return backbone


@pytest.fixture(scope="module")
def askers(dated_run):
    """Known users with repeats, dislikes and a cart: a long history, a short one and none."""
    n_items = len(dated_run.split.items)
    rng = np.random.default_rng(0)
    lengths = {0: 2 * LATEST_PURCHASES, 1: 9}
    events = [
        (user, rng.integers(n_items), line // 2, line % 4 != 1) for user in lengths for line in range(lengths[user])
    ]
    known = histories_of(events, 3, n_items)
    return Histories.stacked([known, with_cart(known, [1, 2])])


@pytest.mark.parametrize("form", FORMS)
def test_the_arrays_score_as_the_torch_module_does(dated_run, askers, form):
    backbone = backbone_for(dated_run, FORMS[form])
    generator = torch.Generator().manual_seed(0)
    for parameter in backbone.parameters():  # many start at zero, which would hide a mistake
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    every = np.tile(np.arange(askers.n_items), (len(askers), 1))
    expected = backbone.score(askers, torch.as_tensor(every)).detach().numpy()

    frozen = backbone.frozen()
    chosen = np.array([5, 0, 5])
    for items, columns in ((every[0], every[0]), (chosen, chosen), (every[:, chosen], chosen)):
        np.testing.assert_allclose(frozen.scores(askers, items), expected[:, columns], rtol=1e-4, atol=1e-4)


def test_ease_equals_its_closed_form(shop_run):
    train = shop_run.split.train
    x = train.bought.toarray()
    inverse = np.linalg.inv(x.T @ x + 5 * np.eye(x.shape[1]))
    expected = x @ (np.eye(x.shape[1]) - inverse / inverse.diagonal())
    scores = backbone_for(shop_run, {"model": "ease"}, l2=5).frozen().scores(train, np.arange(train.n_items))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("model", ["bprmf", "ease"])
def test_the_base_score_is_the_item_s_own_part_plus_one_for_each_purchase(dated_run, askers, model):
    run = dated_run if model == "bprmf" else rerun(dated_run, {"model": model}, "tuned")
    snapshot = run.trained.model.snapshot
    histories = askers.take(np.flatnonzero(askers.lengths))
    sold = np.tile(np.flatnonzero(snapshot.base.is_widely_bought), (len(histories), 1))
    parts = np.column_stack([snapshot.base.by_purchase(histories, items) for items in sold.T])
    assert not parts[~histories.liked].any() and parts.any()

    rest = snapshot.base.scores(histories, sold) - np.add.reduceat(parts, histories.starts[:-1])
    np.testing.assert_allclose(rest, np.tile(rest[0], (len(rest), 1)), atol=1e-4)


def events_in(histories, row):
    return histories.take(slice(row, row + 1))


def test_an_example_holds_one_whole_order_and_all_that_came_before_it(dated_run):
    purchases = dated_run.split.everything
    count = 0
    for given, wanted, _ in next_orders(purchases, 4, np.random.default_rng(0)):
        for row, user in enumerate(given.users):
            own = events_in(purchases, user)
            (order,) = set(events_in(wanted, row).orders)
            assert order > 0
            assert events_in(wanted, row).items.tolist() == own.items[own.orders == order].tolist()
            assert events_in(given, row).items.tolist() == own.items[own.orders < order].tolist()
            count += 1
    assert count > len(purchases)


def test_faded_examples_are_drawn_less_often_and_weigh_the_same_on_average(dated_run, monkeypatch):
    purchases = dated_run.split.everything

    def fading(times):
        return np.exp((times - purchases.last_time) / np.std(purchases.times))

    def count_and_weight():
        epochs = [next(next_orders(purchases, 1, np.random.default_rng(seed), fading)) for seed in range(40)]
        return np.mean([(len(given), weights.sum()) for given, _, weights in epochs], axis=0)

    whole = count_and_weight()
    monkeypatch.setattr(history_vectors, "MANY_EXAMPLES", 10)
    thinned = count_and_weight()
    assert thinned[0] < 0.6 * whole[0]
    assert thinned[1] == pytest.approx(whole[1], rel=0.05)


def test_with_no_order_to_follow_a_purchase_leaves_the_history_that_predicts_it(dated_run):
    purchases = dated_run.split.everything  # with repeats
    examples = list(hidden_purchases(purchases, 4, np.random.default_rng(0)))
    assert len(examples) == 4
    for given, wanted, _ in examples:
        assert not given.bought.multiply(wanted.bought).sum()
        assert (given.lengths + wanted.lengths == purchases.lengths[given.users]).all()
