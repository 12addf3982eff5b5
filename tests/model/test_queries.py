import copy
import json

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.graph.graph import Step
from tests.shops import QUICK, neighbours_of, shop, shop_frames


@pytest.fixture
def model(sample_run):
    return sample_run.trained.model


@pytest.fixture(scope="module")
def explanations(sample_run):
    rows = sample_run.recommendations.lists[::150].itertuples()
    return [(row, sample_run.trained.model.explain(row.user_id, row.item_id)) for row in rows]


def test_paths_are_real_and_lead_from_the_history_to_the_item(model, explanations):
    graph = model.snapshot.walked_graph
    neighbours = neighbours_of(graph)
    numbers = {key: n for n, key in enumerate(zip(graph.kinds, graph.ids, strict=True))}
    for row, why in explanations:
        assert why.reason == row.reason
        for rule in (part.rule for part in why.contributions if not part.paths):
            assert any(word in rule for word in ("trend:", "private", "same_order", "next", "bought")), rule
        for path in (path for part in why.contributions for path in part.paths):
            assert path.nodes[0] in set(model.history(row.user_id)["item_id"]) and path.nodes[-1] == row.item_id
            nodes = [numbers.get(key) for key in zip(path.kinds, path.nodes, strict=True)]
            for step, here, there in zip(path.steps, nodes, nodes[1:], strict=False):
                assert None in (here, there) or there in neighbours[here, Step(step.lstrip("^"), step[0] == "^")]


def test_other_customers_are_never_named(model, explanations):
    for row, why in explanations:
        text = why.to_json()
        assert [user for user in model.users.ids if user in text] == [row.user_id]


def test_an_explanation_converts_to_json_and_networkx(explanations):
    why = next(why for _, why in explanations if why.contributions and why.contributions[0].paths)
    assert json.loads(why.to_json())["contributions"][0]["paths"][0]["nodes"] == why.contributions[0].paths[0].nodes
    graph = why.to_networkx()
    assert graph.degree(f"item:{why.item_id}") >= len({part.rule for part in why.contributions if part.view})


def test_an_added_item_is_linked_recommended_explained_and_saved(model, tmp_path):
    model.save(tmp_path / "model")
    grown = rulerec.load(tmp_path / "model")
    titles = ["Oak Case for Apple iPhone 5", "Oak Case for Google Pixel 3"]
    grown.add_items(
        pd.DataFrame({"item_id": ["new-5", "new-pixel"], "title": titles, "CATEGORY": "cases", "price": 12.5})
    )
    assert grown.recommend(history=["P003"], items=["new-5", "new-pixel"])["item_id"].tolist() == ["new-5", "new-pixel"]
    assert grown.explain(None, "new-5", history=["P003"]).reason_path.nodes[0] == "P003"
    assert "iPhone 5" in grown.recommend(history=["new-5"], k=1)["title"][0] + grown.similar("new-5", k=1)["title"][0]
    grown.save(tmp_path / "model")
    pd.testing.assert_frame_equal(
        rulerec.load(tmp_path / "model").recommend("U0001", k=500), grown.recommend("U0001", k=500)
    )
    with pytest.raises(rulerec.InputError, match="already: 'P003'"):
        grown.add_items(pd.DataFrame({"item_id": ["P003"]}))


def test_new_items_are_ranked_alone_and_mixed_with_known_ones():
    model, new = rulerec.fit(shop(), QUICK), ["i060", "i061", "i062", "i063"]
    history = ["i002", "i012", "i022"]
    assert model.recommend(history=history, items=new)["item_id"][0] == "i062"
    assert set(model.recommend(history=history, k=4)["item_id"]) & set(new) == {"i062"}


def test_ids_keep_their_spelling():
    ids = dict(
        zip(["i000", "i001", "i002", "i003", "u000"], ["007", "7", "9007199254740993", "null", "NA"], strict=True)
    )
    frames = {name: frame.replace(ids) for name, frame in shop_frames(users=40).items()}
    lists = rulerec.fit(rulerec.Dataset.from_frames(**frames), QUICK).recommend("NA", k=99, repeats=True)
    assert set(lists["user_id"]) == {"NA"} and {"007", "7", "9007199254740993", "null"} < set(lists["item_id"])


@pytest.fixture(scope="module")
def numbered_run(tmp_path_factory):
    """Ids are numbers, an item's year is 1990 plus its last digit, and all associations leave the catalogue."""
    rows = shop_frames(users=40)["interactions"]
    rows = rows.assign(**{key: rows[key].str[1:].astype(int) for key in ("user_id", "item_id")})
    items = pd.DataFrame({"item_id": range(60), "year": 1990 + np.arange(60) % 10})
    viewed = pd.DataFrame({"item_id": [1, 2], "other_item_id": "X9", "type": "also_viewed"})
    rules = tmp_path_factory.mktemp("numbered") / "rules.csv"
    rules.write_text("rule\nyear/^year\nalso_viewed/^also_viewed\n")
    return rulerec.Run(rulerec.Dataset.from_frames(rows, items, associations=viewed), QUICK, rules)


def test_whole_floats_are_ids(numbered_run):
    model = numbered_run.trained.model
    best = model.recommend("1")["item_id"]
    assert model.recommend(1.0, 9, exclude=best[:1].astype(float), unknown="fallback")["item_id"].tolist() == [
        *best[1:]
    ]
    assert model.explain(1.0, 2.0) == model.explain("1", "2")
    with pytest.raises(rulerec.InputError, match="one user"):
        model.explain([1, 2], 2)


def test_an_added_measure_widens_the_name_of_its_bin(numbered_run):
    model = copy.copy(numbered_run.trained.model).add_items(pd.DataFrame({"item_id": [99], "year": [2010]}))
    assert any("same year range (1999 to 2010)" in reason for reason in model.recommend(cart=[99], k=60)["reason"])


def test_an_item_beyond_the_catalogue_is_not_named_by_its_id(numbered_run):
    examples = numbered_run.recommendations.rules.set_index("rule")["example"]
    assert "is compared with the same things as" in examples["also_viewed/^also_viewed"]
