"""What the releases of formats 1, 2 and 3 stored, from small simulated shops.

Never regenerate these files: every later release must open them as they are. Each folder holds a model and the scores
that it gave then, for every item, to known users and to a visitor. Formats 2 and 3 have scores for carts too. A `dated`
model has repeat purchases and unsold items, `updated` is that model after `update`, and `linked` has associations.
"""

from pathlib import Path

import pandas as pd
import pytest

import rulerec
from rulerec.explain.curation import read_rules
from rulerec.rules.terms import Term
from rulerec.workflow.refreshing import refresh
from tests.shops import BRIEF, shop

HERE = Path(__file__).parent
KINDS = {
    "format_1": ["bprmf", "ncf", "ease", "ncr", "nsicf", "srplr", "srplr_with_rules", "hard", "paper", "added_items"],
    "format_2": ["dated", "updated", "linked", "ncf", "ease", "hard", "paper", "ncr", "nsicf", "srplr_with_rules"],
    "format_3": ["dated", "updated", "browsing", "linked", "many_buyers", "hard", "paper", "nsicf"],
}
TYPED = Term("brand/^brand/same_order", "last")
SWITCHED_OFF = Term("buy_again:ever")


def assert_same_scores(model, expected):
    """An item that the customer rated one or two stars is no longer offered again."""
    rows = model.data.dataset().interactions.reindex(columns=["user_id", "item_id", "rating"])
    rated_low = rows[rows["rating"].between(1, 2)]
    for (user, history, cart), rows in expected.groupby(["user_id", "history", "cart"]):
        asker = {"users": user.split() or None, "history": history.split() or None, "cart": cart.split() or None}
        found = model.recommend(**asker, k=len(rows), repeats=True, reasons=False).set_index("item_id")["score"]
        scores = rows.set_index("item_id")["score"].drop(rated_low["item_id"][rated_low["user_id"] == user])
        assert found.to_dict() == pytest.approx(scores.to_dict(), abs=1e-4, rel=1e-6)


def assert_every_list_is_explained(model):
    user, item = model.users.ids[0], model.items.ids[1]
    for asker in ({"user": user}, {"user": None, "cart": [item]}):
        top = model.recommend(asker["user"], cart=asker.get("cart")).iloc[0]
        why = model.explain(item=top["item_id"], **asker)
        assert why.reason == top["reason"] != ""
        assert why.base + sum(part.value for part in why.contributions) == pytest.approx(top["score"], abs=1e-4)
    page = model.similar(item)
    assert "alternative" in set(page["kind"])
    assert page["reason"].all()


@pytest.mark.parametrize("name", [f"{folder}/{kind}" for folder, kinds in KINDS.items() for kind in kinds])
def test_a_model_gives_its_scores_when_loaded_and_when_saved_again(name, tmp_path):
    expected = pd.read_csv(HERE / name / "scores.csv", keep_default_na=False)
    expected["cart"] = expected.get("cart", "")
    model = rulerec.load(HERE / name / "model")
    assert_same_scores(model, expected)
    model.save(tmp_path / "model")
    assert_same_scores(rulerec.load(tmp_path / "model"), expected)


def test_a_model_of_format_1_gives_its_lists():
    expected = pd.read_csv(HERE / "format_1/lists.csv")
    model = rulerec.load(HERE / "format_1/model")
    every = pd.concat([model.recommend(k=64), model.recommend(history=["i002", "i012"], k=64)])
    for key in ("rank", "item_id"):  # by both, since items that all but tie may swap places on another processor
        found = expected.merge(every, on=["user_id", key], how="left")
        assert found["score_y"].tolist() == pytest.approx(found["score_x"].tolist(), abs=1e-4)


@pytest.mark.parametrize("name", ["format_1", "format_1/bprmf", "format_2/dated", "format_3/dated", "format_3/linked"])
def test_a_model_explains_its_lists_and_pages_also_after_an_update_and_a_refresh(name, tmp_path):
    model = rulerec.load(HERE / name / "model")
    assert_every_list_is_explained(model)

    order = pd.DataFrame({"user_id": "newcomer", "item_id": model.items.ids[2:4]})
    model.update(order.assign(timestamp=str(model.last_day)) if model.last_day else order)
    assert set(model.history("newcomer")["item_id"]) == set(order["item_id"])

    night = refresh(rulerec.load(HERE / name / "model"), model.data.dataset(), model.data.links, model.settings)
    assert "newcomer" in set(night.lists["user_id"])
    night.model.save(tmp_path / "model")
    loaded = rulerec.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.recommend("newcomer"), model.recommend("newcomer"))
    assert_every_list_is_explained(loaded)


def test_a_cart_of_format_2_is_the_reason_for_its_list():
    assert "in your cart" in rulerec.load(HERE / "format_2/dated/model").recommend(cart=["i001"])["reason"][0]


def test_a_rules_file_of_format_1_trains():
    path = HERE / "format_1/rules.csv"
    sheet = pd.read_csv(path)
    assert len(read_rules(path).enabled) == len(sheet) > 3
    weights = rulerec.fit(shop(users=60), BRIEF, path).weights["next_order"]
    assert {term.name for term in weights.terms if term.rule} == set(sheet["rule"])


@pytest.mark.parametrize("folder", ["format_2", "format_3"])
def test_an_edited_rules_file_names_the_same_terms_and_trains(folder):
    """It is the dated model's, with one row switched off and one typed in."""
    released = rulerec.load(HERE / folder / "dated/model")
    stored = pd.concat(map(pd.read_parquet, (HERE / folder).glob("dated/model/rules/**/terms.parquet")))
    edited = read_rules(HERE / folder / "rules.csv")
    assert edited.disabled == [SWITCHED_OFF]
    assert set(edited.terms(released.graph)) == {*map(Term, stored["name"], stored["view"]), TYPED} - {SWITCHED_OFF}

    model = rulerec.fit(released.data.dataset(), BRIEF, HERE / folder / "rules.csv")
    assert TYPED in model.weights["next_order"].terms
    assert not any(SWITCHED_OFF in weights.terms for weights in model.weights.values())
    assert all(weights.known.are("rule").any() for weights in model.weights.values())
