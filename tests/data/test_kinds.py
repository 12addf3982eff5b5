import numpy as np
import pandas as pd
import pytest

from rulerec.data.assortment import Assortment
from rulerec.data.histories import LARGEST_ORDER, Histories
from rulerec.graph.together import Together


def assortment(titles, **columns):
    ids = [*map(str, range(len(titles)))]
    items = pd.DataFrame({"item_id": ids, "title": titles, "available": True, "parent_id": ""})
    rows = pd.DataFrame({"item_id": ids, **columns}).melt("item_id", var_name="attribute")
    return Assortment(
        items, rows.assign(number=pd.to_numeric(rows["value"], errors="coerce"), value=rows["value"].map(str))
    )


def test_prices_tell_the_noun_from_the_design_in_any_language():
    nouns = {"Felpudo": 8, "Taza": 2, "Reloj": 30, "Vela": 0.5}
    designs = [
        first + last for first in ("Ro", "Ma", "Lu", "Pe", "Ti", "Zo") for last in ("sa", "rin", "na", "dro", "go")
    ]
    titles = [f"{noun} {design}" for noun in nouns for design in designs]
    kinds = assortment(titles, precio=np.repeat([*nouns.values()], len(designs))).kinds
    assert kinds.nouns.tolist() == [title.split()[0].lower() for title in titles]
    same, different = kinds.compare(*[np.arange(len(titles))] * 2)
    np.testing.assert_array_equal(same, kinds.nouns[:, None] == kinds.nouns)
    np.testing.assert_array_equal(different, ~same)


def test_within_a_category_different_nouns_are_neither_the_same_kind_nor_another():
    titles = ["Rose Cup", "Oak Cup", "Rose Saucer", "Oak Saucer", "Rose Lamp", "Oak Lamp"]
    kinds = assortment(titles, category=["Kitchen"] * 4 + ["Lights"] * 2).kinds
    same, different = kinds.compare(np.array([0]), np.array([[1, 2, 4]]))
    assert (same.tolist(), different.tolist()) == ([[True, False, False]], [[False, False, True]])


def test_the_titles_of_films_have_no_kinds():
    kinds = assortment(["Night Train", "Last Train", "Quiet Harbour", "Red Desert", "Winter Song", "Old Glory"]).kinds
    assert not np.any(kinds.compare(np.arange(6), np.arange(6)))


@pytest.mark.parametrize("others", [[], ["Organic Skimmed Milk", "Oat Milk", "Salted Almonds", "Organic Whole Oats"]])
def test_a_family_shares_its_noun(others):
    families = assortment(["Organic Whole Milk", "Organic Whole Almonds", "Organic Whole Milk 2l", *others]).families
    assert families[0] == families[2] != families[1]


def test_a_huge_order_joins_no_two_items():
    sizes = [LARGEST_ORDER + 1] * 5 + [2] * 3
    rows = [(user, item) for user, size in enumerate(sizes) for item in range(size)]
    events = pd.DataFrame(rows, columns=["user", "item"]).assign(order=0, liked=True, rating=np.nan)
    together = Together(Histories.of_users(events, len(sizes), LARGEST_ORDER + 1))
    for link in ("same_order", "same_customer"):
        assert together.count(link, np.array([0, 0]), np.array([1, 2])).tolist() == [3, 0]
