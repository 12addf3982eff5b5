"""rules.csv: written for a spreadsheet, and read back after one."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.explain.curation import read_rules
from rulerec.explain.sheet import as_sheet, write_sheet
from rulerec.rules.features import PairFeatures
from rulerec.rules.figures import figures_by_association
from rulerec.rules.selection import select_rules
from rulerec.rules.terms import Term
from tests.shops import QUICK, rerun, shop


def test_the_sheet_s_weights_and_shares_are_those_of_the_explanations(tmp_path):
    (tmp_path / "rules.csv").write_text("rule,view\nbrand/^brand,\nbrand/^brand,last\ncolour/^colour,recent\n")
    settings = QUICK.changed({"training": {"variant": "equal"}, "recommend": {"k": 2}})
    run = rulerec.Run(shop(users=20), settings, tmp_path / "rules.csv")
    lists = run.recommendations.lists
    whys = [run.trained.model.explain(row.user_id, row.item_id) for row in lists.itertuples()]
    parts = pd.DataFrame([part for why in whys for part in why.contributions])
    assert len(parts.groupby(["rule", "view"])) == 3
    totals = parts.groupby("rule")["value"].sum()
    sheet = run.recommendations.rules.set_index("rule")
    assert sheet["share"].is_monotonic_decreasing
    assert sheet["share"].to_dict() == pytest.approx((totals / totals.sum()).to_dict(), rel=1e-4)
    assert sheet["weight"].to_dict() == pytest.approx((totals / len(lists)).to_dict(), rel=1e-4)
    assert sheet["example"].str.startswith("Thing i").all()
    assert sheet["used_for"].str.startswith("next_order").all()

    coefficients = run.recommendations.coefficients.query("task == 'next_order' and name == 'brand/^brand'")
    assert set(coefficients["view"]) == {"all", "last"}
    write_sheet(run.recommendations.rules, tmp_path / "written.csv")
    assert {term.name for term in read_rules(tmp_path / "written.csv").enabled.values()} == set(totals.index)


def test_the_model_s_rules_are_the_published_sheet(shop_run):
    sheet = shop_run.recommendations.rules
    assert sheet["rule"].is_unique and sheet["used_for"].all()
    pd.testing.assert_frame_equal(shop_run.trained.model.rules, sheet, rtol=1e-3)


def test_every_candidate_is_listed_with_what_became_of_it(shop_run):
    candidates = shop_run.recommendations.mined_rules.set_index("rule")
    assert sorted(candidates.index) == sorted(map(str, shop_run.mined.rules))
    used = {term.name for weights in shop_run.trained.model.weights.values() for term in weights.terms}
    assert set(candidates.index[candidates["kept"]]) <= used
    assert candidates.at["brand/^brand", "kept"] and candidates.at["also_viewed", "role"] == "substitute"
    assert candidates.at["colour/^colour", "why"].startswith("Not selected: no better than chance")
    assert candidates["why"][~candidates["kept"]].str.contains("Not selected|Screened out|no weight").all()


def test_a_copy_of_a_selected_rule_is_said_to_be_one(shop_run):
    values = shop_run.features.values
    copied = PairFeatures(
        shop_run.features.pairs, values.assign(**{"brand/^brand/brand/^brand": values["brand/^brand"]})
    )
    settings = shop_run.settings.changed({"training": {"new_item_weights": False}})
    why = select_rules(shop_run.graph, copied, settings).table.set_index("rule")["why"]
    assert why["brand/^brand/brand/^brand"] == "Not selected: says much the same as brand/^brand"


def test_a_rule_that_joins_all_pairs_is_judged_by_its_strongest():
    pairs = pd.DataFrame({"association": "also_viewed", "label": np.arange(400) < 200})
    values = pd.DataFrame({"^bought/bought": np.r_[np.linspace(0.5, 1.5, 200), np.linspace(0.01, 1, 200)]})
    figures = figures_by_association(PairFeatures(pairs, values), strongest_only=True).iloc[0]
    assert figures["support"] == pytest.approx(0.55, abs=0.01)
    assert figures["lift"] == pytest.approx(11, abs=0.5)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("rule,description,enabled\nbrand/^brand,A released sheet,true", [Term("brand/^brand", "all")]),
        ("rule,View\nnext,The last order\nnext,RECENT", [Term("next", "last"), Term("next", "recent")]),
        ("rule,view,enabled\nnext,last order,no\nnext,,\nTrend: rising,,", [Term("next"), Term("trend:rising")]),
    ],
)
def test_views_and_signals_can_be_typed(tmp_path, text, terms):
    (tmp_path / "rules.csv").write_text(text)
    assert [*read_rules(tmp_path / "rules.csv").enabled.values()] == terms


def test_an_unknown_view_gets_its_line_and_the_choices(tmp_path):
    (tmp_path / "rules.csv").write_text("rule,view\nnext,yesterday\n")
    with pytest.raises(rulerec.InputError, match=r"line 2.*all orders, recent orders, last order"):
        read_rules(tmp_path / "rules.csv")


def test_formulas_stay_text(tmp_path):
    write_sheet(as_sheet(pd.DataFrame({"rule": ["a/^a"], "example": ["=SUM(A1), which"]})), tmp_path / "rules.csv")
    assert pd.read_csv(tmp_path / "rules.csv")["example"][0] == "'=SUM(A1), which"
    assert list(read_rules(tmp_path / "rules.csv").enabled.values()) == [Term("a/^a")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_edited_rules_are_the_model_s_rules(shop_run, tmp_path, encoding):
    text = "Rule;Description;Enabled\r\nbrand/^brand;é;FALSE\r\n;;\r\n colour / ^colour ;;\r\n^bought/bought;;WAHR\r\n"
    (tmp_path / "rules.csv").write_bytes(text.encode(encoding))
    assert set(rerun(shop_run, {}, "features", tmp_path / "rules.csv").selected.table["rule"]) == {
        "colour/^colour",
        "^bought/bought",
    }


def test_a_disabled_rule_stays_in_the_sheets_and_out_of_the_score(shop_run):
    edits = pd.DataFrame({"rule": ["brand/^brand", "also_viewed"], "enabled": [False, True]})
    found = rerun(shop_run, {}, "features", edits).recommendations
    assert found.rules[["rule", "enabled"]].to_numpy().tolist() == [["also_viewed", True], ["brand/^brand", False]]
    assert not found.lists["reason"].str.contains("brand").any()
    assert found.mined_rules.set_index("rule").at["brand/^brand", "why"] == "Not enabled in your rules."
    assert len(found.mined_rules) == len(shop_run.mined.rules)


def test_rules_may_be_a_list(shop_run):
    run = rerun(shop_run, {}, "features", ["colour/^colour", "also_viewed"])
    assert list(run.features.values) == ["also_viewed", "colour/^colour"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("brnad/^brand,true", r"line 3.*'brnad'.*Nearest: brand"),
        ("brand -> ^brand,true", r"line 3.*grammar.*brand/\^brand"),
        ("brand//^brand,true", "line 3.*grammar"),
        ("brand/brand,true", "line 3.*leads from no item to an item"),
        ("brand,true", "line 3.*leads from no item to an item"),
        ("brand/^brand/brand/^brand/also_viewed,true", "line 3.*5 hops"),
        ("^bought/bought/^bought/bought,true", "line 3.*at most once"),
        ("brand/^brand,perhaps", "line 3.*'perhaps' is neither true nor false"),
    ],
)
def test_a_bad_row_gets_its_line(shop_run, tmp_path, row, message):
    (tmp_path / "rules.csv").write_text(f"rule,enabled\nalso_viewed,true\n{row}\n")
    with pytest.raises(rulerec.InputError, match=message):
        _ = rerun(shop_run, {}, "features", tmp_path / "rules.csv").features


def test_a_sheet_with_every_row_deleted_has_no_rules(tmp_path):
    (tmp_path / "rules.csv").write_text("rule,enabled\n")
    assert read_rules(tmp_path / "rules.csv").enabled == {}
