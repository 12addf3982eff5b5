import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.shops import QUICK, shop_frames

RANGES = ["Regency", "Woodland", "Paisley", "Spaceboy", "Retrospot", "Circus", "Gingham", "Doily", "Skull", "Pantry"]
THINGS = ["teacup", "lantern", "apron", "napkin", "bowl", "clock"]


def copy_of(model):
    return rulerec.Recommender(*model.stored)


def rank_of(model, item, history):
    return model.recommend(history=history, k=100, reasons=False).set_index("item_id")["rank"][item]


def test_titles_alone_give_content_rules_and_good_new_arrivals():
    frames = shop_frames(new_items=0)
    titles = [f"{RANGES[number % 10]} {THINGS[number // 10]}" for number in range(60)]
    items = frames["items"][["item_id"]].assign(title=titles)
    model = rulerec.fit(rulerec.Dataset.from_frames(frames["interactions"], items), QUICK)
    model.add_items(pd.DataFrame({"item_id": ["new"], "title": ["BLUE REGENCY CAKE STAND"]}))

    sisters = ["i000", "i010", "i020"]
    assert rank_of(model, "new", sisters) <= 5
    assert rank_of(model, "new", ["i001", "i011", "i021"]) > 10
    assert model.explain(None, "new", history=sisters).contributions[0].rule == "title_word/^title_word"


@pytest.mark.parametrize(
    ("rule", "ends"), [("^also_viewed", ("item_id", "other_item_id")), ("also_viewed", ("other_item_id", "item_id"))]
)
def test_a_new_item_s_own_associations_count_at_once(rule, ends, tmp_path):
    frames = shop_frames()
    # Only the associations tell what goes together, and no fact predicts anything.
    frames["items"] = frames["items"].drop(columns="brand")
    (tmp_path / "rules.csv").write_text(f"rule\n{rule}")
    model = rulerec.fit(rulerec.Dataset.from_frames(**frames), QUICK, tmp_path / "rules.csv")
    history = ["i000", "i010", "i020"]
    associations = pd.DataFrame({ends[0]: "listed", ends[1]: history, "type": "also_viewed"})
    model.add_items(pd.DataFrame({"item_id": ["listed", "unlisted"], "colour": "red"}), associations=associations)
    assert rank_of(model, "listed", history) <= 5 < rank_of(model, "unlisted", history)


def test_ids_are_append_only(dated_run):
    before = dated_run.trained.model
    model = copy_of(before).add_items(pd.DataFrame({"item_id": ["0 first"], "brand": ["Brand 1"]}))
    order = {"user_id": "0 early", "item_id": ["0 also", "i001"], "order_id": "o", "timestamp": "2025-04-11"}
    model.update(pd.DataFrame(order))
    assert model.items.ids.tolist() == [*before.items.ids, "0 first", "0 also"]
    assert model.users.ids.tolist() == [*before.users.ids, "0 early"]
    assert set(model.history("0 early")["item_id"]) == {"0 also", "i001"}
    pd.testing.assert_frame_equal(model.history("u003"), before.history("u003"))

    sold = np.flatnonzero(before.scorer.histories.popularity)[None]
    old, new = (m.scorer.base_scores(m.scorer.histories.take(slice(3, 4)), sold) for m in (before, model))
    np.testing.assert_array_equal(old, new)
