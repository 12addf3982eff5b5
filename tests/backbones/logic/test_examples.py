import numpy as np
import pandas as pd
import pytest
import torch

from rulerec import Dataset, InputError, Run, Settings
from rulerec.backbones.logic.examples import batches, draw_unbought, latest
from rulerec.backbones.logic.nsicf.rules import RuleNetwork
from rulerec.backbones.registry import backbone_class
from rulerec.data.histories import Histories
from tests.backbones.logic.training import RING, ring, scores_of, trained


def test_the_latest_events_are_padded_on_the_right():
    histories = Histories.of_visitors([[5, 6, 7, 8], [], [9]], 10)
    windows = latest(histories, 3)
    assert windows.of(histories.items).tolist() == [[6, 7, 8], [0, 0, 0], [9, 0, 0]]
    assert windows.real.tolist() == [[True] * 3, [False] * 3, [True, False, False]]


def test_negatives_are_unbought_items_that_have_a_history():
    histories = Histories.of_visitors([[0], *([item] for item in range(1, 20))], 25)
    drawn = draw_unbought(histories, np.array([0, 3]), 500, np.random.default_rng(0))
    assert [set(row) for row in drawn] == [set(range(20)) - {0}, set(range(20)) - {3}]


@pytest.mark.parametrize("count", [0, 1, 31, 100, 5000])
def test_batches_hold_every_example_once(count):
    assert sorted(at for batch in batches(count, 64, np.random.default_rng(0)) for at in batch) == list(range(count))


@pytest.mark.parametrize("model", ["ncr", "srplr"])
def test_a_sequence_model_needs_order(model):
    with pytest.raises(InputError, match=f"{model} .* no `timestamp` column"):
        trained({"model": model}, 1, interactions=ring().drop(columns="position"))


@pytest.mark.parametrize("model", ["ncr", "nsicf", "srplr"])
def test_a_row_scores_the_same_alone_and_among_others(model, monkeypatch):
    monkeypatch.setattr(RuleNetwork, "epochs", 1)
    rows = ring(users=3, length=1)
    items = pd.DataFrame({"item_id": ["i00", "i01", "i02"], "brand": list("xxy")})
    backbone, _ = trained({"model": model, "training": {"dimensions": 5}}, 1, interactions=rows, items=items)
    asked = Histories.of_visitors([[0, 1, 2], [], [1]], 3)
    alone = np.concatenate([scores_of(backbone, asked.take([row])) for row in range(3)])
    assert np.isfinite(alone).all() and np.allclose(scores_of(backbone, asked), alone, atol=1e-5)
    assert np.allclose(scores_of(backbone, asked, np.tile([2, 0], (3, 1))), alone[:, [2, 0]], atol=1e-5)
    assert scores_of(backbone, asked.take(slice(0))).shape == (0, 3)


@pytest.mark.parametrize("model", ["ncr", "srplr"])
def test_it_learns_which_of_a_customer_s_own_items_come_back(model):
    """Everyone buys their refill, then a durable item, and then the refill again and again."""
    half = RING // 2
    users = np.arange(150)
    refills = users % half
    durables = half + users // 10
    bought = np.column_stack([refills, durables, refills, refills])
    rows = pd.DataFrame(
        {
            "user_id": users.repeat(4),
            "item_id": [f"i{item:02}" for item in bought.ravel()],
            "position": np.tile(range(4), len(users)),
        }
    )
    backbone, histories = trained({"model": model, "training": {"dimensions": 16}}, 4, interactions=rows)
    scores = scores_of(backbone, histories)
    refill = scores[users, histories.items[0::4]]
    durable = scores[users, histories.items[1::4]]
    assert ((scores > refill[:, None]).sum(axis=1) < 3).mean() > 0.8
    assert ((scores > durable[:, None]).sum(axis=1) >= 3).mean() > 0.8


@pytest.mark.parametrize("model", ["ncr", "srplr"])
def test_with_a_random_split_no_held_out_purchase_is_learned_from_the_events_after_it(model, monkeypatch):
    """The joint fit scores a held-out purchase from the whole training history, which here goes on after it."""
    rows = ring(users=60).assign(split=lambda rows: np.where(rows["position"] == 0, "valid", "train"))
    settings = Settings(
        model=model, mining={"max_hops": 1}, training={"variant": "multi", "epochs": 1, "dimensions": 4}
    )
    kind = backbone_class(settings)
    score = kind.score
    with_gradients = []

    def spy(self, histories, items=None):
        with_gradients.append(torch.is_grad_enabled())
        return score(self, histories, items)

    monkeypatch.setattr(kind, "score", spy)
    assert Run(Dataset.from_frames(rows), settings).trained.model.settings.uses_graph_rules
    assert with_gradients and not any(with_gradients)
