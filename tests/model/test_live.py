"""Overrides, a boost by value and the experiment's holdout, against pandas over the simulated gift shop."""

import copy
import datetime

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import rulerec
from rulerec.apps.server import create_app
from rulerec.evaluation.hindsight import best_plain_baseline
from rulerec.evaluation.measuring import measure
from rulerec.model.experiment import in_holdout
from rulerec.ranking import scorer
from tests import hostile_shop
from tests.gift_shop import GROUPS, ID, ITEMS, LINES

PHONE, PUZZLE, TEA = ID["Nova Phone 5"], ID["Glacier Puzzle"], ID["Breakfast Tea"]
GAMES = {ID[title] for title in GROUPS["Games"]}
TODAY = datetime.date.today()


def overridden(model, *rows):
    columns = ["from", "to", "action", "slot", "until"]
    return copy.copy(model).override(pd.DataFrame([dict(zip(columns, row, strict=False)) for row in rows]))


def slots(model, item):
    """What each slot lists for an item."""
    lists = {kind: model.similar(item, 30, kind=kind) for kind in ("complement", "alternative")}
    lists |= {"cart": model.recommend(cart=item, k=30), "next_order": model.recommend(history=item, k=30)}
    return {slot: rows["item_id"].tolist() for slot, rows in lists.items()}


def test_a_pin_comes_first_in_one_direction_with_its_reason_and_its_contribution(gifts):
    model = overridden(gifts, (PHONE, PUZZLE, "pin"))
    before, after = slots(gifts, PHONE), slots(model, PHONE)
    for slot in ("cart", "next_order"):
        assert after[slot] == [PUZZLE, *(item for item in before[slot] if item != PUZZLE)][:30]
    assert PUZZLE not in after["alternative"] and slots(model, PUZZLE) == slots(gifts, PUZZLE)

    first = model.similar(PHONE, 1, kind="complement", fill=False).iloc[0]
    assert [*first[["item_id", "evidence", "reason"]]] == [PUZZLE, "pinned", "We suggest it with Nova Phone 5."]
    in_cart = model.recommend(cart=[TEA, PHONE], k=1).iloc[0]
    assert in_cart["reason"] == "We suggest it with Nova Phone 5, which is in your cart."
    whys = model.explain_similar(PHONE, PUZZLE, "complement"), model.explain(None, PUZZLE, cart=[TEA, PHONE])
    for row, why in zip((first, in_cart), whys, strict=True):
        assert (why.contributions[0].rule, why.reason) == ("pinned", row["reason"]) and abs(why.base) < 50
        assert [why.base + sum(part.value for part in why.contributions), why.score] == pytest.approx(
            [row["score"]] * 2, abs=2e-4
        )
    assert PUZZLE not in set(model.recommend(cart=PHONE, exclude=PUZZLE)["item_id"])


def test_a_pin_is_a_candidate_where_only_bestsellers_and_reached_items_are_scored(gifts, monkeypatch):
    monkeypatch.setattr(scorer, "LARGEST_WHOLE_CATALOGUE", 0)
    monkeypatch.setattr(scorer, "BESTSELLERS", 1)
    model = overridden(gifts, (PHONE, ID["Unsold Almanac"], "pin"))
    for rows in model.recommend(history=PHONE, k=1), model.similar(PHONE, 1, kind="complement"):
        assert rows["item_id"].tolist() == [ID["Unsold Almanac"]]


def test_a_block_of_values_holds_in_every_slot_beats_a_pin_and_shows_in_explain(gifts):
    model = overridden(gifts, ("Category=phones", "category = Games", "Block"), (PHONE, PUZZLE, "pin"))
    before, after = slots(gifts, PHONE), slots(model, PHONE)
    assert GAMES & set(before["cart"]) and not any(GAMES & set(items) for items in after.values())
    owners = set(LINES[LINES["title"].isin(GROUPS["Phones"]) & (LINES["rating"] > 1)]["user_id"])
    lists = model.recommend(k=20)
    shown = set(lists[lists["item_id"].isin(GAMES)]["user_id"])
    assert not shown & owners and len(shown) > 100
    assert not set(model.audience(PUZZLE, 200)["user_id"]) & owners
    assert model.explain(None, PUZZLE, history=PHONE).contributions[-1].rule == "blocked"


@pytest.mark.parametrize("slot", ["complement", "alternative", "cart", "next_order"])
def test_an_override_holds_only_in_its_slot(gifts, slot):
    lists = slots(overridden(gifts, (PHONE, ID["Secret Diary"], "pin", slot)), PHONE)
    assert [name for name, items in lists.items() if items[0] == ID["Secret Diary"]] == [slot]


@pytest.mark.parametrize(("days", "holds"), [(1, True), (0, True), (-1, False)])
def test_an_override_holds_through_its_last_day(gifts, days, holds):
    model = overridden(gifts, (PHONE, PUZZLE, "pin", None, TODAY + datetime.timedelta(days)))
    assert (model.recommend(cart=PHONE)["item_id"][0] == PUZZLE) == holds


def test_every_row_of_the_patterns_can_be_pasted_into_a_file(gift_run, gifts, tmp_path):
    patterns = gift_run.recommendations.patterns.drop_duplicates("about")
    assert {"item", "category"} <= set(patterns["about"])
    for _, row in patterns.iterrows():
        row.to_frame().T.assign(action="block").to_csv(tmp_path / "overrides.csv", sep=";", index=False)
        model = copy.copy(gifts).override(tmp_path / "overrides.csv")
        column = ITEMS.get(row["about"], ITEMS["title"]).str.lower()
        sources, targets = (ITEMS["item_id"][column.str.contains(row[end].lower())] for end in ("from", "to"))
        before, after = (set(own.recommend(cart=sources.iloc[0], k=99)["item_id"]) for own in (gifts, model))
        assert set() < before - after <= set(targets), row


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((PHONE, "gone", "pin"), "row 2, column to: 'gone'"),
        (("brand=Nobody", PUZZLE, "pin"), "'brand=Nobody'"),
        ((PHONE, "", "pin"), "column to: ''"),
        ((PHONE, PUZZLE, "hide"), "'hide' is none of: pin, block"),
        ((PHONE, PUZZLE, "pin", "home"), "'home' is none of: next_order"),
        ((PHONE, PUZZLE, "pin", "", "soon"), "'soon'"),
    ],
)
def test_a_bad_override_is_named(gifts, row, message):
    with pytest.raises(rulerec.InputError, match=message):
        overridden(gifts, (PHONE, PUZZLE, "pin"), row)


def test_overrides_are_stored_kept_by_an_update_and_replaced_by_the_next(gifts, tmp_path):
    ended = ("gone", PUZZLE, "pin", "", "2020-01-01")
    overridden(gifts, (PHONE, "category=Games", "block"), ended).save(tmp_path)
    model = rulerec.load(tmp_path).update(None, pd.DataFrame({"item_id": ["new"], "category": ["Games"]}))
    assert model.recommend(cart=PHONE, items=["new", PUZZLE]).empty
    model.override(pd.DataFrame(columns=["from", "to", "action"]))
    assert len(model.recommend(cart=PHONE, items=["new", PUZZLE])) == 2


def test_a_boost_by_a_measure_adds_its_logarithm_and_is_no_reason(gifts):
    plain, boosted = (
        gifts.recommend(history=PHONE, k=99, boost=boost).set_index("item_id") for boost in ({}, {"year": 0.3})
    )
    added = 0.3 * np.log(ITEMS.set_index("item_id")["year"])
    np.testing.assert_allclose(boosted["score"], (plain["score"] + added)[boosted.index], atol=1e-4)
    assert set(boosted["reason"]) == set(plain["reason"])
    why = copy.copy(gifts).reword({"language": "de"}).explain(None, PUZZLE, history=PHONE, boost={"year": 0.3})
    (part,) = [part for part in why.contributions if part.rule == "boost"]
    assert part.value == pytest.approx(added[PUZZLE]) and part.text.startswith("Der Shop")


def test_the_baseline_is_chosen_from_the_validation_rows(gift_run, gifts, dated_run):
    assert gifts.trained_on.baseline == best_plain_baseline(gift_run.split, True, 0)
    assert best_plain_baseline(dated_run.split, True, 0) == "buy_again"
    assert best_plain_baseline(dated_run.split, False, 0) == "recent_bestsellers"


def test_the_holdout_gets_the_baselines_list_under_the_same_filters_and_blocks(gifts, tmp_path):
    live = {"experiment": {"name": "spring", "holdout": 0.4}, "recommend": {"where_not": {"category": "Lights"}}}
    model = gifts.under(gifts.settings.changed(live))
    model.trained_on = type(model.trained_on)(1, None, "buy_again")
    overridden(model, ("category=Phones", "category=Cards", "block"), (TEA, ID["Secret Diary"], "pin")).save(tmp_path)
    model = rulerec.load(tmp_path)
    lists = model.recommend()
    is_held = in_holdout(lists["user_id"], model.settings.experiment)
    assert lists["group"].tolist() == np.where(is_held, "holdout", "model").tolist() and 0.3 < is_held.mean() < 0.5
    pd.testing.assert_frame_equal(lists[~is_held].iloc[:, :-2], model.without_experiment().recommend()[~is_held])

    lines = LINES.assign(category=LINES["item_id"].map(ITEMS.set_index("item_id")["category"]))
    sales = np.exp(-lines["days_ago"] / 14).groupby(lines["item_id"]).sum()
    buyers = lines.groupby("item_id")["user_id"].nunique()
    for user, rows in lists[is_held & lists["user_id"].str.match(r"c\d")].groupby("user_id"):
        own = lines[lines["user_id"] == user]
        again = (0.01 + 0.9 ** (own["days_ago"].rank(method="dense") - 1)).groupby(own["item_id"]).sum()
        scores = again.add(1e-3 * sales / sales.max(), fill_value=0)
        barred = ["Lights", "Cards"] if own["category"].eq("Phones").any() else ["Lights"]
        best = scores.drop(lines["item_id"][lines["category"].isin(barred)]).nlargest(10)
        np.testing.assert_allclose(rows["score"], best, rtol=1e-4)
        for item, reason in zip(rows["item_id"], rows["reason"], strict=True):
            assert ("you" in reason.lower()) if item in again else (f"{buyers[item]} customers" in reason)

    site = TestClient(create_app(model, None))
    for _, rows in lists[lists["user_id"].isin(lists.drop_duplicates("group")["user_id"])].groupby("group"):
        answer = site.post("/recommend", json={"user": rows["user_id"].iloc[0]}).json()
        assert pd.DataFrame(answer["items"])[["item_id", "reason", "group"]].values.tolist() == (
            rows[["item_id", "reason", "group"]].values.tolist()
        )
        assert [answer["group"], answer["model_id"]] == [*rows.iloc[0][["group", "model_id"]]]
    assert site.post("/recommend", json={"history": [TEA]}).json()["group"] == "model"


def test_an_unknown_page_falls_back_on_popular_items_unless_it_is_not_to_be_filled(gifts):
    expected = gifts.recommend(history=[], k=3).drop(columns="user_id").assign(kind="complement", evidence="popular")
    pd.testing.assert_frame_equal(gifts.similar("new", 3, unknown="fallback"), expected)
    assert gifts.similar("new", unknown="fallback", fill=False).empty


def test_the_hits_are_counted_and_valued_with_and_without_the_boost():
    run = hostile_shop.shop_run()
    settings = run.settings.changed({"recommend": {"boost": {"price": 3}}})
    model = run.trained.measured.under(settings)
    hits = measure(model, run.split, settings).metrics["hits"]
    test = run.split.test
    bought = pd.DataFrame({"user_id": model.users.ids[test.rows], "item_id": model.items.ids[test.items]})
    for name, boost in {"model": {}, "with_boost": None}.items():
        lists = model.recommend(boost=boost, reasons=False)
        prices = lists.merge(bought.drop_duplicates()).merge(hostile_shop.frames()["items"], on="item_id")["price"]
        assert hits[name] == {"count": len(prices), "value": pytest.approx(prices.sum())}
