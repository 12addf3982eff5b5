"""A simulated grocery: bananas go into any order, rice goes with curries, and the categories have only codes."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.shops import FIRST_DAY, QUICK

PARTNERS = {"Curry": "Rice", "Soap": "Sponge", "Pasta": "Pesto", "Tea": "Biscuit", "Litter": "Kibble"}
SIZE = 20
NAMES = [*PARTNERS, *PARTNERS.values()]
GOODS = [(f"{name} {n}", f"t{8100 + code}") for code, name in enumerate(NAMES) for n in range(SIZE)]
ITEMS = pd.DataFrame([*GOODS, ("Bananas", "t9999")], columns=["item_id", "type"])


@pytest.fixture(scope="module")
def run():
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(1, SIZE + 1)
    rows = []
    for order in range(2500):
        first = rng.choice([*PARTNERS])
        numbers = rng.choice(SIZE, 2, p=chances / chances.sum())
        items = [f"{first} {numbers[0]}", f"{PARTNERS[first]} {numbers[1]}", *["Bananas"] * (rng.random() < 0.4)]
        if order % 25 == 0:  # what never sells alone would pass for something that the checkout adds
            items = ["Bananas"]
        rows += [(f"c{order % 900}", order, FIRST_DAY + pd.Timedelta(hours=order), item) for item in items]
    lines = pd.DataFrame(rows, columns=["user_id", "order_id", "timestamp", "item_id"])
    return rulerec.Run(rulerec.Dataset.from_frames(lines, ITEMS), QUICK.changed({"mining": {"max_hops": 3}}))


def test_what_goes_into_any_order_is_only_popular_and_a_true_partner_is_not(run):
    complements = run.recommendations.related.query("kind == 'complement'")
    bananas = complements.query("other_item_id == 'Bananas'")
    assert len(bananas) > len(ITEMS) / 2 and (bananas["evidence"] == "popular").mean() > 0.8
    rice = complements.query("other_item_id == 'Rice 0' and item_id.str.startswith('Curry')")
    assert len(rice) == SIZE and "popular" not in set(rice["evidence"]) and rice["rank"].max() <= 4


def test_without_fill_an_item_with_evidence_takes_the_place_of_a_popular_one(run):
    curry = f"Curry {SIZE - 1}"
    assert "Bananas" in set(run.model.similar(curry, kind="complement")["item_id"])
    strict = run.model.similar(curry, kind="complement", fill=False)
    assert len(strict) == 10 and strict["item_id"].str.startswith("Rice").all()


def test_a_category_that_has_only_a_code_is_spoken_of_and_never_quoted(run):
    related = run.recommendations.related
    assert not related["reason"].str.contains(r"t\d{4}").any()
    assert related["reason"].str.contains("good match").mean() < 0.01
    assert related.query("evidence == 'pattern'")["reason"].str.contains("type").mean() > 0.9


def test_no_pattern_is_fitted_for_new_items_since_it_has_counted_their_stand_ins(run):
    selected = run.selected.table.set_index("rule")
    assert not selected.loc[["type/same_order/^type", "same_order/^type"], "for_new"].any()
