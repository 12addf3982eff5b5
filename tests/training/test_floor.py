"""Every model must beat popularity on a planted shop, with the search that it runs by default."""

import numpy as np
import pytest

import rulerec
from rulerec.settings import MODELS
from tests.shops import shop

CASES = [{"model": name} for name in MODELS]
# Mined rules find the planted brands by themselves, so they would hide a backbone that learns nothing.
CASES += [{"model": name, "training": {"variant": "none"}} for name, rules in MODELS.items() if rules == "default"]
SMALL = rulerec.Settings.from_values({"mining": {"max_hops": 2}, "training": {"dimensions": 16}})


@pytest.fixture(scope="module")
def planted():
    return shop(users=120, items=40, brands=5, purchases=5, new_items=0)


def ndcg(lists, tested):
    """NDCG@10, where each user has one test item."""
    hits = lists.merge(tested, on=["user_id", "item_id"])
    return (1 / np.log2(hits["rank"] + 1)).sum() / len(tested)


def bestseller_lists(known):
    """The ten items that sold most, less those that each user has."""
    sales = known["item_id"].value_counts().reset_index()
    lists = known[["user_id"]].drop_duplicates().merge(sales, how="cross")
    lists = lists.merge(known[["user_id", "item_id"]], how="left", indicator=True).query("_merge == 'left_only'")
    return lists.assign(rank=lists.groupby("user_id").cumcount() + 1).query("rank <= 10")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["model"] + " alone" * ("training" in case))
def test_it_beats_popularity(planted, case):
    known = planted.interactions.query("split != 'test'")
    tested = planted.interactions.query("split == 'test'")
    lists = rulerec.fit(planted, SMALL.changed(case)).recommend(reasons=False)
    assert ndcg(lists, tested) > 1.5 * ndcg(bestseller_lists(known), tested)
