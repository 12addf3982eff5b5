"""What an item's one or two buyers also bought must not show in anyone's scores."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.settings import MODELS
from tests.shops import BRIEF, every_edge, item_id, order_lines, rerun

ITEMS = 40
RARE = [f"rare{number}" for number in range(20)]
"""Each has two buyers, who also buy the items of one brand that nothing in the catalogue names."""
TWINS = [f"twin{number}" for number in range(20)]
"""The same catalogue entries, never sold."""
RULES = ["^bought/bought", "same_order", "next", "^next", "colour/^colour"]
CASES = [{"model": name} for name in MODELS] + [{"training": {"reads_history": False}}]


def taste_of(number):
    return np.arange(number % 5, ITEMS, 5)


@pytest.fixture(scope="module")
def dataset():
    lines = order_lines(lambda rng, customer, *_: rng.choice(taste_of(customer), 2), customers=100, orders=3)
    orders = lines.drop_duplicates("order_id").groupby("user_id")
    rare = pd.concat([orders.nth(0)[:20], orders.nth(2)[20:40]]).assign(item_id=RARE * 2)
    ids = [*map(item_id, range(ITEMS)), *RARE, *TWINS]
    items = pd.DataFrame({"item_id": ids, "colour": [f"colour {number % 4}" for number in range(len(ids))]})
    return rulerec.Dataset.from_frames(pd.concat([lines, rare]), items)


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.csv"
    path.write_text("\n".join(["rule", *RULES]))
    return rulerec.Run(dataset, BRIEF.changed({"training": {"variant": "equal"}}), path)


def scores(model, history):
    lists = model.recommend(history=history, items=[*map(item_id, range(ITEMS))], k=ITEMS, repeats=True, reasons=False)
    return lists.set_index("item_id")["score"].sort_index()


def assert_leads_nowhere(model, item, twin):
    for others in ([], ["i001"]):
        pd.testing.assert_series_equal(scores(model, [*others, item]), scores(model, [*others, twin]), atol=1e-5)


def rules_from(model, item):
    explanations = [model.explain(None, item_id(other), history=[item]) for other in taste_of(0)]
    return {part.rule for why in explanations for part in why.contributions}


def test_a_rare_item_leads_on_through_its_facts_and_no_other_rule(run, tmp_path):
    run.trained.model.save(tmp_path / "model")
    for model in (run.trained.model, rulerec.load(tmp_path / "model")):
        assert_leads_nowhere(model, "rare0", "twin0")
        assert rules_from(model, "rare0") == {"colour/^colour"}
        assert set().union(*(rules_from(model, item_id(item)) for item in taste_of(0)[:3])) == set(RULES)


@pytest.mark.parametrize("case", CASES, ids=[*MODELS, "plain bprmf"])
def test_a_rare_item_leads_nowhere_in_any_backbone(run, case):
    settings = BRIEF.changed(case).changed({"training": {"variant": "none"}})
    assert_leads_nowhere(rulerec.fit(run.dataset, settings), "rare0", "twin0")


@pytest.mark.parametrize("case", [{}, {"reads_history": False}], ids=["history", "plain"])
def test_no_history_leads_to_a_rare_item_through_its_buyers_either(run, case):
    """Or asking for its score from each item in turn would read their purchases."""
    again = rerun(run, {"training": {"variant": "multi", **case}}, "tuned")
    model = again.trained.model
    rare = model.items.find(pd.Series(RARE))
    learned = model.snapshot.backbone.item_biases != again.tuned.weights["item_biases"].numpy()
    assert learned[:ITEMS].all() and not learned[rare].any()

    edges = every_edge(model.snapshot.walked_graph)
    relations = list(model.snapshot.walked_graph.relations)
    touching = edges[edges[["head", "tail"]].isin(rare).any(axis=1)]
    assert {relations[number] for number in touching["relation"]} == {"colour"}


def test_a_third_buyer_opens_the_way_unless_the_setting_asks_for_more(run):
    order = pd.DataFrame({"user_id": "new", "item_id": ["rare0", "i005"], "order_id": "o", "timestamp": "2025-05-01"})
    model = rulerec.Recommender(*run.trained.model.stored).update(order)
    assert "^bought/bought" in [part.rule for part in model.explain(None, "i005", history=["rare0"]).contributions]

    stricter = rerun(run, {"privacy": {"min_customers": 4}}, "mined")
    stricter.edited = run.edited
    assert_leads_nowhere(stricter.trained.model.update(order), "rare0", "twin0")
    with pytest.raises(rulerec.InputError, match="min_customers"):
        BRIEF.changed({"privacy": {"min_customers": 2}})
