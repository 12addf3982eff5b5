"""The bundled sample's pages and carts, as a shopkeeper would read them."""

import numpy as np
import pandas as pd
import pytest

import kg_data
from kg_data.simulation.facts import PHONES

ITEMS = pd.read_csv(kg_data.SAMPLE / "items.csv", index_col="item_id")


def phone_of(title):
    return max((phone.name for phone in PHONES if phone.name in title), key=len, default="")


def test_nine_in_ten_of_the_first_four_alternatives_share_the_category(sample_run):
    rows = sample_run.recommendations.related.query("kind == 'alternative' and rank <= 4")
    is_same = rows["item_id"].map(ITEMS["category"]) == rows["other_item_id"].map(ITEMS["category"])
    assert is_same.mean() >= 0.9
    assert set(rows["item_id"][is_same]) == set(ITEMS.index)


@pytest.mark.parametrize("where", ["page", "cart"])
def test_nine_in_ten_phones_get_their_own_accessories_and_no_other_phone_s(sample_run, where):
    model = sample_run.trained.model
    made_for = ITEMS.query("category in ('Cases', 'Screen Protectors')")["title"].map(phone_of)
    is_right = []
    for item, title in ITEMS.query("category == 'Phones'")["title"].items():
        listed = model.similar(item, k=4, kind="complement") if where == "page" else model.recommend(cart=[item], k=4)
        is_right.append(set(listed["item_id"].map(made_for).dropna()) == {phone_of(title)})
    assert len(is_right) == len(PHONES) and np.mean(is_right) >= 0.9
