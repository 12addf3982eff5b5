"""A shop with private columns and sensitive items, asked by every route."""

import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.apps.cli.datasets import check
from rulerec.apps.cli.models import export
from rulerec.explain.privacy import sensitive_items, why_private
from rulerec.model.published import lists_and_related
from rulerec.settings.method import PrivacySettings
from tests.gift_shop import ID, INTERACTIONS, ITEMS, LINES, customers_with
from tests.shops import BRIEF

GROUP = pd.factorize(ITEMS["category"])[0]
SHOP_ITEMS = ITEMS.replace({"title": {"Nova Phone 5": "Early Pregnancy Test"}}).assign(
    supplier=[f"Sourcer {number}" for number in GROUP], **{"Yield %": 7700 + GROUP}
)
RULES = ["supplier/^supplier", "Yield/^Yield", "same_order", "^bought/bought", "same_order/brand/^brand", "next/next"]
PRIVATE = re.compile(r"(?i)supplier|sourcer|yield|\b770\d\b")
TEACUPS = set(ITEMS["item_id"][ITEMS["category"] == "Teacups"])
USERS = [f"c{number}" for number in range(8)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rules = tmp_path_factory.mktemp("private") / "rules.csv"
    rules.write_text("\n".join(["rule", *RULES]))
    changes = {"training": {"variant": "equal"}, "privacy": {"sensitive": {"Category": "teacups"}}}
    settings = BRIEF.changed(changes | {"recommend": {"repeats": True}})
    return rulerec.Run(rulerec.Dataset.from_frames(INTERACTIONS, SHOP_ITEMS), settings, rules)


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private") / "model"
    run.trained.model.save(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return rulerec.load(folder)


@pytest.fixture(scope="module")
def explanations(model):
    asked = [(user, item) for user in ("c0", "c1") for item in ITEMS["item_id"][4::2]]
    return [model.explain(user, item) for user, item in asked]


@pytest.fixture(scope="module")
def reasons(run, model):
    """Of lists, visitors, carts, product pages and audiences."""
    test = ID["Nova Phone 5"]
    answers = [
        run.recommendations.lists,
        run.recommendations.related,
        model.recommend(USERS, k=99),
        model.recommend(history=[test, *TEACUPS], k=99),
        model.recommend(cart=[test], k=99),
        model.similar(test, k=99),
        model.audience(ID["Nova Phone 5 Cable"]),
    ]
    return pd.concat([answer["reason"] for answer in answers])


def test_private_columns_score_but_are_quoted_nowhere(run, reasons, explanations):
    assert any(part.rule == "private" and part.value > 0 for why in explanations for part in why.contributions)
    published = run.recommendations
    texts = [*reasons, *published.rules["example"], *published.patterns["description"]]
    texts += [re.sub(r"\d+\.\d+", "", why.to_json()) for why in explanations]
    assert not [text for text in texts if PRIVATE.search(text)]


def test_an_explanation_with_private_rules_adds_up_to_the_score(model, explanations):
    scores = model.recommend(["c0", "c1"], k=99).set_index(["user_id", "item_id"])["score"]
    for why in explanations:
        total = why.base + sum(part.value for part in why.contributions)
        assert total == pytest.approx(scores[why.user_id, why.item_id], abs=1e-4)


def test_a_setting_makes_a_column_public(model):
    settings = model.settings.changed({"privacy": {"public_columns": ["yield %"]}})
    reasons = rulerec.Recommender(*model.stored._replace(settings=settings)).recommend(USERS, k=99)["reason"]
    assert reasons.str.contains(r"the same yield \(770\d\)").any()
    assert not reasons.str.contains("supplier").any()


def test_a_sensitive_item_is_named_in_no_other_item_s_reason(reasons, explanations):
    assert customers_with("Nova Phone 5", "same", "Nova Phone 5 Cable")
    texts = [*reasons, *(why.to_json() for why in explanations)]
    assert not [text for text in texts if re.search("Pregnancy|Regency|regency|nova-phone-5(?!-)", text)]


@pytest.mark.parametrize("largest_exact", [30_000, 0])
def test_a_marked_item_is_offered_to_its_buyers_and_to_nobody_else(model, monkeypatch, largest_exact):
    monkeypatch.setattr("rulerec.ranking.scorer.LARGEST_WHOLE_CATALOGUE", largest_exact)
    monkeypatch.setattr("rulerec.ranking.scorer.BESTSELLERS", 1)
    lists = model.recommend(USERS, k=99, reasons=False)
    offered = lists[lists["item_id"].isin(TEACUPS)]
    bought = LINES[LINES["item_id"].isin(TEACUPS) & LINES["user_id"].isin(USERS)]
    assert len(bought) == 2
    assert sorted(offered[["user_id", "item_id"]].values.tolist()) == bought[["user_id", "item_id"]].values.tolist()
    assert not TEACUPS & set(model.recommend(USERS, k=99, repeats=False, reasons=False)["item_id"])


def test_a_marked_item_is_on_no_page_in_no_cart_and_has_only_its_buyers_as_audience(model):
    teacup, stand = ID["Pink Regency Teacup"], ID["Glass Dome Cakestand"]
    listed = [*model.recommend(cart=[teacup], k=99)["item_id"]]
    listed += [other for item in (teacup, stand) for other in model.similar(item, k=99)["item_id"]]
    listed += [*lists_and_related(model)[1]["other_item_id"]]
    assert not TEACUPS & set(listed)
    assert model.audience(teacup).empty
    assert set(model.audience(teacup, repeats=True)["user_id"]) == set(LINES["user_id"][LINES["item_id"] == teacup])


def test_a_misspelt_sensitive_attribute_is_refused(model):
    settings = model.settings.changed({"privacy": {"sensitive": {"categry": ["Teacups"]}}})
    with pytest.raises(rulerec.InputError, match=r"privacy\.sensitive names 'categry'"):
        rulerec.Recommender(*model.stored._replace(settings=settings))


def test_enough_other_customers_stand_behind_each_link_of_a_path(explanations):
    titles = dict(zip(ITEMS["item_id"], ITEMS["title"], strict=True))
    how = {"same_order": "same", "next": "after", "^bought": "any"}
    links = {
        (why.user_id, titles[path.nodes[at]], how[step], titles[path.nodes[at + 1 + (step == "^bought")]])
        for why in explanations
        for path in [why.reason_path, *(path for part in why.contributions for path in part.paths)]
        for at, step in enumerate(path.steps if path else [])
        if step in how
    }
    assert {link[2] for link in links} == {*how.values()}
    assert min(len(customers_with(*link) - {user}) for user, *link in links) >= 3


def test_a_pair_that_one_customer_bought_adds_nothing(model):
    pairs = LINES.merge(LINES, on=["user_id", "order_id"]).query("item_id_x != item_id_y")
    customers = pairs.groupby(["item_id_x", "item_id_y"])["user_id"].nunique()
    first, second = customers.idxmin()
    assert customers.min() == 1
    assert "same_order" not in {part.rule for part in model.explain(None, second, history=[first]).contributions}


def test_a_sensitive_item_s_page_has_its_evidence_without_its_name(model):
    page = model.similar(ID["Nova Phone 5"], kind="complement", fill=False)
    assert page.iloc[0][["title", "reason"]].tolist() == ["Nova Phone 5 Cable", "It is a good match for this item."]


def test_the_export_has_the_pairs_of_enough_customers_and_no_others(folder, tmp_path):
    export(folder, tmp_path / "graph.nt")
    assert not PRIVATE.search((tmp_path / "graph.nt").read_text())
    edges = re.findall(r"item:(\S+)> \S+:(same_order|next)> \S+item:(\S+)>", (tmp_path / "graph.nt").read_text())
    exported = {(unquote(head), unquote(tail)) for head, relation, tail in edges if relation == "same_order"}
    pairs = LINES.merge(LINES, on=["user_id", "order_id"]).query("item_id_x != item_id_y")
    customers = pairs.groupby(["item_id_x", "item_id_y"])["user_id"].nunique()
    assert customers.min() == 1
    assert exported == set(customers.index[customers >= 3])

    pairs = LINES.merge(LINES, on="user_id").query("days_ago_x > days_ago_y")
    customers = pairs.groupby(["item_id_x", "item_id_y"])["user_id"].nunique()
    assert min(customers[head, tail] for head, relation, tail in edges if relation == "next") == 3


def test_check_says_what_may_be_quoted(tmp_path, capsys):
    INTERACTIONS.to_csv(tmp_path / "interactions.csv", index=False)
    SHOP_ITEMS.to_csv(tmp_path / "items.csv", index=False)
    check(tmp_path)
    printed = capsys.readouterr().out
    assert "may be quoted: titles, brand, category, year\n" in printed
    assert re.findall("never quoted: (.+), as", printed) == ["Yield %", "supplier"]
    assert "1, such as 'Early Pregnancy Test'" in printed


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *((column, "12.5 to 14") for column in ("GP %", "Landed", "Price paid", "Net price", "Sales volume", "Score")),
        *((column, "High") for column in ("margin_band", "costPrice", "UNITCOST", "GP band", "Stock level", "Bin")),
        *((column, "Acme") for column in ("Supplier", "supplier_id", "Vendor", "Warehouse", "Lieferant")),
        *(("Markdown group", value) for value in ("63%", "£4.20", "4,20 EUR", "USD 7")),
        ("product_description_lenght", "200 to 400"),
    ],
)
def test_a_private_column(column, value):
    assert why_private(column, [value], [])
    assert not why_private(column, [value], [column.upper()])


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *((column, "12.5 to 14") for column in ("price", "Variant Price", "Sales Price", "Weight (kg)", "releaseYear")),
        *((column, "Red") for column in ("colour", "Costume designer", "Power supply", "Stocking filler")),
        ("Internal memory", "16GB"),
        ("category_id", "12"),
    ],
)
def test_a_public_column(column, value):
    assert not why_private(column, [value], [])


def test_a_learned_formula_is_private_if_any_of_its_columns_is(model):
    hides = model.wording.privacy.hides_formula
    assert hides("category = Cards AND (year > 1960 OR Yield % <= 7703)")
    assert hides("(item supplier = Sourcer 1 OR year > 1960) AND age <= 25")
    assert not hides("category = Cards AND (year > 1960 OR user age <= 25)")


def test_health_is_known_by_title_or_by_attribute():
    sensitive = ["Clearview Pregnancy Test", "Thin Condoms x12", "Ibuprofen 200mg", "Calmex 10 mg tablets", "Calmex"]
    ordinary = ["Condiment Set", "Rapeseed Oil", "Tablet Stand", "Insulating Flask", "Bike Chain Lubricant"]
    items = pd.DataFrame({"item_id": [*"abcdefghij"], "title": sensitive + ordinary})
    attributes = pd.DataFrame({"item_id": ["e", "f"], "attribute": "aisle", "value": ["Medicines", "Kitchen"]})
    assert np.flatnonzero(sensitive_items(items, attributes, PrivacySettings())).tolist() == [0, 1, 2, 3, 4]
