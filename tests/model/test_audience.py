"""In the simulated shop, each customer buys one brand alone."""

from dataclasses import replace

import numpy as np
import pytest

from rulerec.model.recommender import Recommender
from rulerec.ranking.scorer import Scorer
from tests.hostile_shop import BRANDS, shop_run

ITEM = "i01"


@pytest.fixture(scope="module")
def model():
    return shop_run().trained.model


def buyers(model):
    events = model.data.events
    return set(model.users.ids[events["user"][events["item"] == model.resolver.item(ITEM)]])


def test_the_audience_is_the_brands_customers_who_lack_the_item(model):
    planted = {user for user in model.users.ids if int(user[-3:]) % BRANDS == 1} - buyers(model)
    audience = model.audience(ITEM, len(planted))
    assert set(audience["user_id"]) == planted != set()
    assert audience["rank"].tolist() == [*range(1, len(planted) + 1)] and audience["score"].is_monotonic_decreasing
    assert audience["reason"].tolist() == model.recommend(audience["user_id"], items=[ITEM])["reason"].tolist()


def test_repeats_admit_those_who_have_it_and_a_dislike_never_does(model):
    def everyone(model, repeats):
        return set(model.audience(ITEM, 999, repeats=repeats, reasons=False)["user_id"])

    others = set(model.users.ids) - buyers(model)
    assert (everyone(model, False), everyone(model, "only")) == (others, buyers(model))
    assert everyone(model, True) == set(model.users.ids)

    known = model.histories
    snapshot = replace(model.snapshot, histories=replace(known, liked=known.items != model.resolver.item(ITEM)))
    assert everyone(Recommender(*model.stored._replace(snapshot=snapshot)), True) == others


def test_an_amount_added_to_all_of_one_customers_scores_changes_nothing(model, monkeypatch):
    before = model.audience(ITEM, 999, reasons=False).set_index("user_id")["score"]
    parts = Scorer.parts
    monkeypatch.setattr(
        Scorer, "parts", lambda self, rows, items: parts(self, rows, items) + rows.users[:, None, None] % 3
    )
    after = model.audience(ITEM, 999, reasons=False).set_index("user_id")["score"]
    np.testing.assert_allclose(after[before.index], before, atol=1e-4)
