import pandas as pd
import pytest

import rulerec
from rulerec.model.recommender import reasons
from tests.shops import QUICK, shop_frames


@pytest.fixture(scope="module", params=["bprmf", "ease"])
def model(request):
    """With a customer whose two items nobody else has bought."""
    frames = shop_frames()
    loner = pd.DataFrame({"user_id": "loner", "item_id": ["i060", "i061"], "split": "train"})
    rows = pd.concat([frames["interactions"].drop(columns="timestamp"), loner])
    settings = QUICK.changed({"model": request.param, "training": {"variant": "none"}})
    return rulerec.fit(rulerec.Dataset.from_frames(rows, frames["items"]), settings)


def test_similar_customers_are_credited_only_at_the_top_of_the_ranking(model):
    ranking = model.recommend("u000", k=99, exclude=["i062", "i063"])["reason"]
    assert ranking.iloc[0] == f"{model.scorer.backbone.base_reason}."
    assert ranking.iloc[-1] == f"{reasons.UNFAVOURED}."


def test_no_customers_are_credited_where_there_are_none(model):
    assert model.explain("u000", "i063").reason == f"{reasons.UNSOLD}."
    assert model.explain("u000", model.history("u000")["item_id"][0]).reason == f"{reasons.REPEAT}."
    assert model.explain("loner", "i000").reason == f"{reasons.ALONE}."
    assert reasons.ALONE not in model.explain(None, "i061", history=["i060"]).reason
