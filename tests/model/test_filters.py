"""The id and filter policy, against pandas over the whole ranking."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data.assortment import Assortment
from rulerec.model.queries import Query, QueryError, UnknownId
from tests import gift_shop
from tests.shops import QUICK, shop_frames

FRAMES = shop_frames(users=60)
ITEMS = FRAMES["items"].assign(year=1950 + np.arange(64), tags=[f"t{n % 3}|u{n % 4}" for n in range(64)])
ITEMS = ITEMS.set_index("item_id", drop=False)


@pytest.fixture(scope="module")
def model():
    dataset = rulerec.Dataset.from_frames(FRAMES["interactions"], ITEMS.reset_index(drop=True))
    return rulerec.fit(dataset, QUICK.changed({"model": "ease", "training": {"variant": "none"}}))


def listed(model, **query):
    return model.recommend(**{"users": "u001", **query})["item_id"].tolist()


def test_where_keeps_the_items_with_any_value_of_every_attribute(model):
    ranking = ITEMS.loc[listed(model, k=99)]
    wanted = ranking[ranking["brand"].isin(["Brand 1", "Brand 2"]) & ranking["tags"].str.contains("t1")]
    found = listed(model, k=3, where={"Brand": ["brand 1", "Brand 2"], "tags": "t1"})
    assert found == wanted["item_id"].tolist()[:3] != []
    assert set(listed(model, where={"year": range(2010, 2013)})) == {"i060", "i061", "i062"}


def test_a_range_cuts_through_the_bins_and_where_not_leaves_values_out(model):
    ranking = ITEMS.loc[listed(model, k=99)]
    wanted = ranking[ranking["year"].between(1958, 1991) & ~ranking["tags"].str.contains("u1|u2")]
    found = listed(model, k=99, where={"year": {"min": 1958, "max": 1991}}, where_not={"tags": ["u1", "U2"]})
    assert found == wanted["item_id"].tolist() != []
    assert listed(model, k=99, where_not={"year": {"min": 1960.5}}) == ranking.query("year < 1961")["item_id"].tolist()


@pytest.mark.parametrize(
    ("query", "nearest"),
    [
        ({"where": {"brand": ["Brand 1", "Brnd 2"]}}, "Brand 2"),
        ({"where_not": {"year": 2020}}, "2013"),
        ({"boost": {"family": {"i0077": 1}}}, "i007"),
    ],
)
def test_a_value_that_no_item_has_names_the_nearest(model, query, nearest):
    with pytest.raises(QueryError, match=f"which no item has. The nearest: '{nearest}'"):
        listed(model, **query)
    assert listed(model, **query, unknown="fallback")


def test_stored_filters_outlive_their_values_and_give_way_to_a_querys(model, tmp_path):
    orders = {"where_not": {"brand": ["Gone", "Brand 1"]}, "boost": {"brand": {"Gone": 9, "Brand 2": 9}}}
    rulerec.Recommender(*model.stored._replace(settings=model.settings.changed({"recommend": orders}))).save(tmp_path)
    stored = rulerec.load(tmp_path)
    assert listed(stored, k=99) == listed(model, k=99, where_not={"brand": "Brand 1"}, boost={"brand": {"Brand 2": 9}})
    assert listed(stored, where_not={}, boost={}) == listed(model)
    best = stored.recommend("u001").iloc[0]
    assert stored.explain("u001", best["item_id"]).score == pytest.approx(best["score"], abs=1e-4)


def test_a_boost_is_added_to_the_score_and_changes_no_reason(model):
    boost = {"brand": {"Brand 1": 0.5, "brand 2": -2}, "tags": {"t1": 0.25}}
    added = ITEMS["brand"].map({"Brand 1": 0.5, "Brand 2": -2}).fillna(0) + 0.25 * ITEMS["tags"].str.contains("t1")
    plain = model.recommend("u001", k=99).set_index("item_id")
    boosted = model.recommend("u001", k=99, boost=boost).set_index("item_id")
    assert boosted["score"].is_monotonic_decreasing
    np.testing.assert_allclose(boosted["score"], (plain["score"] + added)[boosted.index], atol=1e-4)
    assert boosted["reason"].to_dict() == plain["reason"].to_dict()

    for item in added[boosted.index].drop_duplicates().index:
        why = model.explain("u001", item, boost=boost)
        assert sum(part.value for part in why.contributions if part.rule == "boost") == added[item]
        assert why.score == pytest.approx(why.base + sum(part.value for part in why.contributions), abs=1e-4)
        assert (why.score, why.reason) == (pytest.approx(boosted["score"][item], abs=1e-4), plain["reason"][item])


def test_similar_takes_the_filters_and_the_boost(gifts):
    items = gift_shop.ITEMS.set_index("item_id")
    plain = gifts.similar("nova-phone-5", k=99, kind="complement").set_index("item_id")
    last = plain.index[-1]
    boosted = gifts.similar("nova-phone-5", k=1, kind="complement", boost={"year": {items["year"][last]: 500}}).iloc[0]
    assert (boosted["item_id"], boosted["score"]) == (last, pytest.approx(plain["score"][last] + 500, abs=1e-3))
    filters = {"where": {"year": {"max": 1990}}, "where_not": {"brand": "Maker A"}}
    kept = items.loc[gifts.similar("nova-phone-5", **filters)["item_id"]]
    assert len(kept) and kept["year"].max() <= 1990 and "Maker A" not in set(kept["brand"])


@pytest.mark.parametrize("max_per", [{"brand": 1}, {"colour": 2}, {"tags": 3, "brand": 2}])
def test_max_per_takes_the_best_items_that_break_no_limit(model, max_per):
    taken = Counter()
    wanted = []
    for item in listed(model, k=99):
        values = [(name, value) for name in max_per for value in ITEMS.loc[item, name].split("|")]
        if all(taken[name, value] < max_per[name] for name, value in values):
            taken.update(values)
            wanted.append(item)
    assert listed(model, k=8, max_per=max_per) == wanted[:8]


def test_repeats_divide_the_ranking_in_two(model):
    bought = set(model.history("u001")["item_id"])
    ranking = listed(model, k=99, repeats=True)
    assert listed(model, k=99, repeats="only") == [item for item in ranking if item in bought]
    assert listed(model, k=99, repeats=False) == [item for item in ranking if item not in bought]


def test_an_unknown_id_in_an_allow_or_block_list_is_passed_over(model):
    best = listed(model, k=3)
    assert listed(model, items=["gone", *best], exclude=["lost", best[0]]) == best[1:]


@pytest.mark.parametrize(
    ("query", "error", "field"),
    [
        ({"users": "nobody"}, UnknownId, "users"),
        ({"cart": ["gone"]}, UnknownId, "cart"),
        ({"users": ["u001", "u002"], "cart": ["i001"]}, QueryError, "cart"),
        ({"users": "u001", "history": []}, QueryError, "history"),
        ({"where": {"brnad": "x"}}, QueryError, "where"),
        ({"where": ["brand"]}, QueryError, "where"),
        ({"where": {"brand": {"max": 3}}}, QueryError, "where"),
        ({"where": {"year": {"below": 3}}}, QueryError, "where"),
        ({"where": {"year": {"min": "x"}}}, QueryError, "where"),
        ({"where_not": {"year": {"min": 2000, "max": 1990}}}, QueryError, "where_not"),
        ({"boost": {"brand": "Brand 1"}}, QueryError, "boost"),
        ({"boost": {"brand": {"Brand 1": float("nan")}}}, QueryError, "boost"),
        ({"boost": {"brand": {"Brand 1": 1e30}}}, QueryError, "boost"),
        ({"max_per": {"brand": 0}}, QueryError, "max_per"),
        ({"repeats": "yes"}, QueryError, "repeats"),
        ({"boost": {"brand": 0.3}}, QueryError, "boost"),
        ({"exlude": []}, QueryError, "exlude"),
        ({"k": True}, QueryError, "k"),
        ({"k": 2.5}, QueryError, "k"),
        ({"unknown": "?"}, QueryError, "unknown"),
    ],
)
def test_a_bad_query_names_its_field(model, query, error, field):
    with pytest.raises(QueryError) as raised:
        model.recommend(**query)
    assert (type(raised.value), raised.value.field) == (error, field)


def test_a_query_and_the_settings_name_a_mistake_alike(model):
    with pytest.raises(QueryError, match=r"^where\.year\.min is 'x'\. It must be a number\.$"):
        listed(model, where={"year": {"min": "x"}})
    with pytest.raises(rulerec.InputError, match=r"recommend\.where\.year\.min = 'x': Input should be a number\.$"):
        rulerec.Settings(recommend={"where": {"year": {"min": "x"}}})
    assert listed(model, k=np.int64(2), where={"year": np.arange(1950, 1999)}, reasons=np.False_)


def test_a_batch_gives_each_query_its_own_answer(model):
    queries = [
        {"users": "u001"},
        {"history": ["i001"], "max_per": {"brand": 1}},
        {"users": ["u002", "u003"]},
        {"users": "u004", "items": []},
        {"users": "u004", "boost": {"brand": {"Brand 1": 5}}},
        {"users": "u004", "boost": {"brand": {"Brand 2": 5}}},
        {"users": "u001", "cart": ["i005"]},
        {"users": "u001", "exclude": ["i011", "i021"], "reasons": False},
    ]
    answers = model.answer([model.resolve(Query(**query)) for query in queries])
    for query, rows in zip(queries, answers, strict=True):
        alone = model.recommend(**query)
        for column in alone.columns.difference(["score", "user_id"]):
            assert [row[column] for row in rows] == alone[column].tolist()


def test_a_family_is_a_parent_or_else_nearly_one_title():
    families = [
        ["JUMBO BAG RED SPOTS", "Jumbo bag owls", "JUMBO BAG VINTAGE ROSE"],
        ["LUNCH BAG RED SPOTS"],
        ["Blue Teacup 200 ml", "Pink Teacup, large"],
        ["Nova Phone 5 16GB", "Nova Phone 5 32GB (Black)"],
        ["Nova Phone 5 Cable"],
        [""],
        [""],
        ["Trail shoe", "Size 44"],
        ["Trail shoe"],
        *([f"{word} Bag"] for word in ("Gift", "Wash", "Shoe", "Peg", "Tool", "Kit")),  # these show the nouns
        *([f"{word} Cable"] for word in ("Audio", "Power")),
    ]
    items = pd.DataFrame({"title": np.concatenate(families), "parent_id": "", "available": True}).rename(index=str)
    items.loc[["12", "13"], "parent_id"] = ["11", "other"]
    attributes = pd.DataFrame(columns=["item_id", "attribute", "value", "number"], dtype="str")
    assortment = Assortment(items.reset_index(names="item_id"), attributes)
    assert assortment.families.tolist() == [number for number, titles in enumerate(families) for _ in titles]
    assert [assortment.having("family", name).tolist() for name in ("1", "other")] == [[0, 1, 2], [13]]
