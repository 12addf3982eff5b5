"""The cap on families, on simulated shops where its cost is planted."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data.assortment import Assortment
from rulerec.data.splits import split_dataset
from rulerec.model.recommender import Recommender
from rulerec.ranking.baselines import Baseline
from rulerec.training import variety
from rulerec.workflow.refreshing import refresh
from tests.hostile_shop import USER, frames, run_on

FAMILIES = 20
VARIANTS = 12


def chosen(monkeypatch, next_order, customers=40, **settings):
    """Items are ranked by their numbers, so a plain list is all of the first family. Everyone buys `next_order`."""
    numbers = np.arange(FAMILIES * VARIANTS)
    items = pd.DataFrame(
        {"item_id": [f"i{n:03}" for n in numbers], "parent_id": [f"p{n // VARIANTS}" for n in numbers]}
    )
    rows = [("stockist", item, "train") for item in items["item_id"]]
    for user in range(customers):
        rows += [(f"u{user}", "i239", "train"), *((f"u{user}", f"i{n:03}", "valid") for n in next_order)]
    dataset = rulerec.Dataset.from_frames(pd.DataFrame(rows, columns=["user_id", "item_id", "split"]), items)
    settings = rulerec.Settings.from_values(settings)
    split = split_dataset(dataset, settings.split, 0)

    by_number = Baseline(-numbers.astype(np.float32), pool_size=len(numbers))
    monkeypatch.setattr(variety, "BackboneAlone", lambda *arguments: by_number)
    backbone = SimpleNamespace(learn_from=lambda rows: None, frozen=lambda: None)
    return variety.choose_variety(backbone, split, Assortment(dataset.items, dataset.item_attributes), settings)


@pytest.mark.parametrize(("next_order", "cap"), [([0], 1), ([0, 1, 2], 3), ([6], 7), (range(10), None)])
def test_the_cap_is_the_tightest_that_keeps_what_customers_buy(monkeypatch, next_order, cap):
    assert chosen(monkeypatch, next_order).family_cap == cap


def test_no_cap_is_chosen_on_few_customers_or_against_the_settings(monkeypatch):
    assert chosen(monkeypatch, [0], customers=5).family_cap is None
    assert chosen(monkeypatch, [0], recommend={"family_cap": 4}).family_cap == 4


def test_the_cap_holds_for_lists_like_the_published_and_never_cuts_one_short(tmp_path):
    run = run_on(frames(), model="ease", training={"variant": "none"}, recommend={"family_cap": 1})
    assert run.trained.record["choices"][-1].startswith("A list holds at most 1 item of one family")
    run.trained.model.save(tmp_path)
    model = rulerec.load(tmp_path)
    parents = model.data.items.set_index("item_id")["parent_id"]
    for lists in (run.recommendations.lists, refresh(model, run.dataset, None, run.settings).lists):
        assert set(parents[lists["item_id"]].groupby(lists["user_id"].to_numpy()).nunique()) == {10}

    for query in [{"k": 11}, {"cart": ["i02"]}, {"repeats": "only"}, {"where": {"family": "p1"}}]:
        uncapped = model.recommend(USER, **query, max_per={})
        assert parents[uncapped["item_id"]].duplicated().any()
        pd.testing.assert_frame_equal(model.recommend(USER, **query), uncapped)
    settings = model.settings.changed({"recommend": {"max_per": {"family": 2}}})
    overridden = Recommender(*model.stored._replace(settings=settings)).recommend(USER)
    assert parents[overridden["item_id"]].value_counts().max() == 2
