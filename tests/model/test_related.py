"""Product pages and patterns, against what was planted."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulerec
from rulerec.data import serialising
from rulerec.data.histories import Histories
from rulerec.graph.together import Together
from rulerec.model.published import Recommendations
from rulerec.workflow import stages
from tests.gift_shop import GROUPS, ID, INTERACTIONS, ITEMS, LAST_DAY, LINES, customers_with
from tests.shops import QUICK

CATEGORY = ITEMS.set_index("item_id")["category"]
TITLE = ITEMS.set_index("item_id")["title"]


@pytest.fixture(scope="module")
def titles_only():
    settings = QUICK.changed({"model": "ease", "training": {"variant": "none"}})
    return rulerec.fit(rulerec.Dataset.from_frames(INTERACTIONS, ITEMS[["item_id", "title"]]), settings)


@pytest.mark.parametrize("shop", ["gifts", "titles_only"])
def test_a_cable_goes_with_its_phone_and_is_no_alternative_to_it(shop, request):
    model = request.getfixturevalue(shop)
    for phone in GROUPS["Phones"]:
        alternatives = model.similar(ID[phone], kind="alternative")["title"]
        assert set(GROUPS["Phones"]) - {phone} <= set(alternatives)
        assert f"{phone} Cable" not in set(alternatives)
        assert model.similar(ID[phone], kind="complement")["title"][0] == f"{phone} Cable"
    assert model.similar("pink-regency-teacup", kind="complement")["title"][0] in GROUPS["Cake stands"]


@pytest.mark.parametrize("shop", ["gifts", "titles_only"])
def test_only_phones_are_alternatives_to_a_phone(shop, request):
    model = request.getfixturevalue(shop)
    for phone in GROUPS["Phones"]:
        assert set(model.similar(ID[phone], kind="alternative")["title"]) == set(GROUPS["Phones"]) - {phone}


def test_every_item_has_both_kinds_as_similar_gives_them(gift_run, gifts):
    related = gift_run.recommendations.related
    assert related.groupby("kind")["item_id"].nunique().to_dict() == {"alternative": len(ID), "complement": len(ID)}
    for (item, kind), rows in [*related.groupby(["item_id", "kind"])][::5]:
        asked = gifts.similar(item, kind=kind)
        assert (
            rows[["rank", "other_item_id", "reason"]].values.tolist()
            == asked[["rank", "item_id", "reason"]].values.tolist()
        )
    alternatives = related[related["kind"] == "alternative"]
    assert (alternatives["item_id"].map(CATEGORY) == alternatives["other_item_id"].map(CATEGORY)).all()


def test_a_product_page_s_counts_are_true(gift_run):
    checked = set()
    for row in gift_run.recommendations.related[::4].itertuples():
        if match := re.match(r"(\d+) customers bought (it in the same order|both)", row.reason):
            how = "any" if match[2] == "both" else "same"
            assert int(match[1]) == len(customers_with(TITLE[row.item_id], how, TITLE[row.other_item_id]))
            checked.add(how)
    assert checked == {"any", "same"}


def test_a_page_s_reason_and_evidence_are_those_of_its_largest_rule_and_only_bestsellers_fill_it(gift_run, gifts):
    related = gift_run.recommendations.related
    by_rule = {"same_order": "customers", "next": "customers", "^bought/bought": "customers"}
    for row in related[related["evidence"] != "popular"][::9].itertuples():
        largest = gifts.explain_similar(row.item_id, row.other_item_id, row.kind).contributions[0]
        assert row.evidence == by_rule.get(largest.rule, "facts")
        assert not row.reason.startswith("Popular")

    fillers = related[related["evidence"] == "popular"]
    assert fillers["reason"].str.startswith("Popular").all() and set(fillers["kind"]) == {"complement"}
    assert set(fillers["other_item_id"]) <= set(LINES["item_id"].value_counts().index[:16])
    item = fillers["item_id"].iloc[0]
    whole = gifts.similar(item, kind="complement")
    short = gifts.similar(item, kind="complement", fill=False)
    assert short["item_id"].tolist() == whole["item_id"][whole["evidence"] != "popular"].tolist()


def test_an_item_that_has_stopped_selling_gives_way_and_keeps_its_evidence(gifts):
    model = rulerec.Recommender(*gifts.stored)
    late = INTERACTIONS[INTERACTIONS["item_id"] != "nova-phone-5-cable"].drop_duplicates("item_id")
    model.update(late.assign(order_id="late-" + late["order_id"], timestamp=LAST_DAY + pd.Timedelta(days=60)))
    assert gifts.similar("nova-phone-5", kind="complement")["item_id"][0] == "nova-phone-5-cable"
    last = model.similar("nova-phone-5", k=99, kind="complement").iloc[-1]
    assert last[["item_id", "evidence"]].tolist() == ["nova-phone-5-cable", "customers"]
    assert "Nova Phone 5" in last["reason"]


def test_a_product_page_takes_the_filters(gifts):
    every = gifts.similar("nova-phone-5", k=99)["item_id"]
    assert gifts.similar("nova-phone-5", where={"category": "Cables"})["item_id"].tolist() == [
        item for item in every if CATEGORY[item] == "Cables"
    ]
    capped = gifts.similar("nova-phone-5", k=4, max_per={"category": 1}, exclude=["gone"])["item_id"]
    assert capped.tolist() == every[~every.map(CATEGORY).duplicated()].tolist()[:4]
    with pytest.raises(rulerec.InputError, match="kind is 'alike'"):
        gifts.similar("nova-phone-5", kind="alike")


def test_the_planted_patterns_come_first_and_once(gift_run):
    patterns = gift_run.recommendations.patterns
    of_items = patterns[patterns["about"] == "item"]
    first_of_values = patterns[patterns["about"] != "item"].iloc[0]
    assert {*first_of_values[["from", "to"]]} == {"Phones", "Cables"}
    assert re.fullmatch(r"\w+ with \w+, in one order: 40 buyers, 2\.\d times chance", first_of_values["description"])
    for pair in of_items[["from", "to"]][:2].to_numpy():
        assert min(pair) in GROUPS["Phones"] and max(pair) == f"{min(pair)} Cable"
    first_in_turn = of_items[of_items["rule"] == "next"].iloc[0]
    assert first_in_turn["from"] in GROUPS["Teacups"] and first_in_turn["to"] in GROUPS["Cake stands"]
    assert patterns["strength"].is_monotonic_decreasing
    assert not patterns[["from", "to"]].apply(frozenset, axis=1).duplicated().any()


def test_a_pattern_s_figures_are_counts_of_customers(gift_run):
    patterns = gift_run.recommendations.patterns.query("about in ('item', 'category')")
    for first, second, rule, customers, lift in patterns[["from", "to", "rule", "customers", "lift"]].to_numpy():
        titles = [GROUPS.get(name, [name]) for name in (first, second)]
        assert customers == len(customers_with(titles[0], {"next": "after", "same_order": "same"}[rule], titles[1]))
        buyers = [LINES["user_id"][LINES["title"].isin(own)].nunique() for own in titles]
        assert first in GROUPS or lift == pytest.approx(customers * LINES["user_id"].nunique() / np.prod(buyers))
        assert lift >= 1.2


def test_the_published_tables_are_read_back(gift_run, tmp_path):
    stages.recommendations.save(gift_run.recommendations, tmp_path)
    pd.testing.assert_frame_equal(serialising.load(Recommendations, tmp_path).related, gift_run.recommendations.related)
    assert pd.read_csv(tmp_path / "patterns.csv")["from"].tolist() == gift_run.recommendations.patterns["from"].tolist()


@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(0, 2)), min_size=1), st.integers(-1, 3))
def test_customers_are_counted_as_by_brute_force(lines, asker):
    events = pd.DataFrame(sorted(lines), columns=["user", "order", "item"]).assign(liked=True, rating=np.nan)
    together = Together(Histories.of_users(events, 4, 3))
    firsts, seconds = np.nonzero(1 - np.eye(3))
    links = {"same_order": np.equal, "next": np.less, "previous": np.greater, "same_customer": lambda *_: True}
    for link, holds in links.items():
        found = {
            (first, second, user)
            for user, order, first in lines
            for other, later, second in lines
            if user == other != asker and holds(order, later)
        }
        wanted = [sum(case[:2] == pair for case in found) for pair in zip(firsts, seconds, strict=True)]
        assert together.count(link, firsts, seconds, np.full(len(firsts), asker)).tolist() == wanted
