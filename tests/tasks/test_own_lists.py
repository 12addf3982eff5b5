"""The shop's own lists on its product pages."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.graph.graph import Step
from rulerec.tasks import TASKS
from rulerec.tasks.task import Draw
from tests.shops import BRIEF, QUICK, dated_frames


@pytest.fixture(scope="module")
def listed():
    """Items are viewed with others of their maker, across categories. The orders are noise."""
    rng = np.random.default_rng(0)
    ids = np.array([f"i{number:03}" for number in range(360)])
    makers = np.arange(360) % 60
    items = pd.DataFrame(
        {"item_id": ids, "maker": [f"Maker {n}" for n in makers], "category": rng.choice([*"abc"], 360)}
    )
    pairs = [
        (a, b) for a in range(359) for b in rng.choice(np.flatnonzero(makers == makers[a]), 3, replace=False) if a != b
    ]
    lists = pd.DataFrame(ids[[*pairs, (0, 7)]], columns=["item_id", "other_item_id"]).assign(type="also_viewed")
    orders = pd.DataFrame({"user_id": np.arange(2000) % 300, "item_id": rng.choice(ids, 2000)})
    return rulerec.Run(rulerec.Dataset.from_frames(orders, items, associations=lists), QUICK)


def test_a_page_learns_from_the_shop_s_lists_and_still_shows_them(listed):
    model = listed.trained.model
    of_its_maker = {f"i{number:03}" for number in range(59, 359, 60)}
    assert set(model.similar("i359", k=3, kind="alternative")["item_id"]) < of_its_maker  # it has no list
    own = set(listed.dataset.associations.query("item_id == 'i000'")["other_item_id"])
    assert "i007" in own and set(model.similar("i000", k=len(own), kind="alternative")["item_id"]) == own


def test_a_labelled_pair_s_edge_is_hidden_and_the_measured_items_are_not_trained_on(listed):
    askers = {}
    for purpose in ("train", "test"):
        draw = Draw(listed.split.valid, 999, False, np.random.default_rng(0), purpose)
        (queries,), hiding, *_ = TASKS["alternative"].pose(listed.trained.model.snapshot, draw)
        labelled = {
            *map(frozenset, zip(queries.histories.items[queries.labels.rows], queries.labels.items, strict=True))
        }
        edges = {*map(frozenset, zip(*hiding.graph.ends(Step("also_viewed")), strict=True))}
        assert edges and labelled and not labelled & edges
        askers[purpose] = set(queries.histories.items)
    assert not askers["train"] & askers["test"]


def test_a_list_reaches_the_pages_whatever_it_is_called_and_a_setting_gives_it_its_role():
    """Kinds go by the item's tens, and nothing that is listed is of the page's brand, which customers keep to."""
    frames = dated_frames()
    frames["items"]["category"] = [f"Kind {number // 10}" for number in range(61)]
    rows = [
        ("i000", "i003", "related"),
        ("i000", "i024", "related"),
        ("i000", "i005", "row 1"),
        ("i000", "i036", "row 2"),
    ]
    dataset = rulerec.Dataset.from_frames(
        **frames, associations=pd.DataFrame(rows, columns=["item_id", "other_item_id", "type"])
    )
    model = rulerec.fit(dataset, BRIEF.changed({"graph": {"roles": {"row 1": "complement", "row 2": "substitute"}}}))
    page = model.similar("i000", k=4)
    assert page.groupby("kind")["item_id"].agg(list).to_dict() == {
        "complement": ["i005", "i024"],
        "alternative": ["i036", "i003"],
    }
    assert page["evidence"].nunique() == 1 and not set(page["evidence"]) & set(model.similar("i011")["evidence"])
    with pytest.raises(rulerec.InputError, match=r"'row 3'.*related, row 1, row 2"):
        rulerec.fit(dataset, BRIEF.changed({"graph": {"roles": {"row 3": "complement"}}}))
