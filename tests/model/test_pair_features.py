"""Features for any pairs, and what a notebook shows."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data import serialising
from rulerec.rules.features import PairFeatures
from rulerec.rules.rule import Rule
from tests.shops import neighbours_of, walk

RULES = ["brand/^brand", "also_viewed/colour/^colour", "^bought/bought"]


@pytest.fixture
def model(shop_run):
    return shop_run.trained.model


def test_item_pairs_get_the_chance_of_each_walk_in_their_own_order(model):
    pairs = pd.DataFrame(product(model.items.ids[:12], repeat=2), columns=["item_id", "other_item_id"])
    pairs = pairs.query("item_id != other_item_id").sample(150, replace=True, random_state=0)
    found = model.pair_features(pairs, RULES)
    assert found.index.equals(pairs.index) and list(found) == RULES and found.any().all()
    neighbours = neighbours_of(model.snapshot.walked_graph)
    ends = model.items.find(pairs["item_id"]), model.items.find(pairs["other_item_id"])
    for text in RULES:
        expected = [walk(neighbours, Rule.parse(text), source)[target] for source, target in zip(*ends, strict=True)]
        np.testing.assert_allclose(found[text], expected, rtol=1e-4)


def test_a_user_s_feature_sums_their_other_items_and_never_leads_through_them(model):
    graph = model.snapshot.walked_graph
    neighbours = neighbours_of(graph)
    found = model.pair_features(pd.DataFrame({"user_id": "u007", "item_id": list(model.items)}), RULES)
    own = model.items.find(model.history("u007")["item_id"])
    node = graph.first_user + model.users.find(["u007"])[0]
    for text in RULES:
        walks = {source: walk(neighbours, Rule.parse(text), source, avoid=node) for source in own}
        expected = [sum(walks[source][item] for source in own if source != item) for item in range(graph.n_items)]
        np.testing.assert_allclose(found[text], expected, rtol=1e-3, atol=1e-6)


def test_by_default_the_columns_are_the_model_s_rules_even_for_no_pairs(model):
    found = model.pair_features(pd.DataFrame({"user_id": [], "item_id": []}))
    assert found.empty and set(found) == set(model.rules.query("hops > 0")["rule"])


@pytest.mark.parametrize(
    ("pairs", "rule", "message"),
    [
        ({"item_id": ["i001"], "other_item_id": ["nothing"]}, "brand/^brand", "Unknown item id: 'nothing'"),
        ({"item_id": ["i001"]}, "brand/^brand", "item_id and other_item_id, or user_id and item_id"),
        ({"user_id": ["u001"], "item_id": ["i001"]}, "brand ^brand", "grammar"),
        ({"user_id": ["u001"], "item_id": ["i001"]}, "brnad/^brnad", "Nearest: brand"),
    ],
)
def test_a_mistake_is_named(model, pairs, rule, message):
    with pytest.raises(rulerec.InputError, match=message):
        model.pair_features(pd.DataFrame(pairs), [rule])


def test_a_rule_may_be_named_like_a_column_of_the_published_pairs(shop_run, tmp_path):
    values = shop_run.features.values.iloc[:, :2].set_axis(["label", "brand/^brand"], axis=1)
    serialising.save(PairFeatures(shop_run.features.pairs, values), tmp_path)
    assert list(pd.read_parquet(tmp_path / "pair_features.parquet"))[3:] == ["label", "(label)", "brand/^brand"]
    loaded = serialising.load(PairFeatures, tmp_path)
    pd.testing.assert_frame_equal(loaded.values, values)
    pd.testing.assert_frame_equal(loaded.pairs, shop_run.features.pairs)


def test_a_notebook_shows_each_object_in_a_line(shop_run, model):
    assert repr(model) == f"<Recommender: bprmf, {len(model.rules)} rules, 150 users, 64 items>"
    assert repr(shop_run.dataset).startswith("<Dataset: 900 interactions, 64 items")
    assert "trained" in repr(shop_run) and len(repr(shop_run)) < 160
    assert list(model.users)[:2] == ["u000", "u001"] and "i063" in model.items


def test_an_explanation_draws_its_paths(gifts):
    user = next(iter(gifts.users))
    why = gifts.explain(user, gifts.recommend([user], repeats=False)["item_id"][0])
    path = next(part.paths[0] for part in why.contributions if part.paths)
    assert why.reason in repr(why) and str(path) in repr(why) and len(repr(why).splitlines()) <= 12
    assert str(path).startswith(path.labels[0]) and str(path).endswith(why.title)
    assert str(path).count("<--") == sum(step.startswith("^") for step in path.steps)
