import json

import pandas as pd
import pytest

from pipeline import MineRules, Recommend, RunAll

AFTER_MINING = ["ApplySettings", "Evaluate", "PairFeatures", "Recommend", "Report", "SelectRules", "Train"]


def disable_top_rule(source, target):
    sheet = pd.read_csv(source, keep_default_na=False)
    sheet.loc[0, "enabled"] = False
    sheet.to_csv(target, index=False, sep=";")
    return sheet.loc[0, "rule"]


def row_of(path, rule):
    return pd.read_csv(path, index_col="rule").loc[rule]


def ndcg(shop):
    return json.loads((shop.output / "metrics.json").read_text())["test"]["ndcg@10"]


@pytest.fixture(scope="module")
def after_an_edit(finished, tmp_path_factory):
    """The shop after a run with its top rule disabled in edited.csv, and that rule."""
    shop = finished.copy(tmp_path_factory.mktemp("edit") / "shop")
    rule = disable_top_rule(shop.output / "rules.csv", shop.root / "edited.csv")
    assert shop.build(RunAll, rules=shop.root / "edited.csv") == AFTER_MINING
    return shop, rule


def test_an_edit_repeats_no_mining_and_its_effect_is_shown(finished, after_an_edit, tmp_path, capsys):
    before = ndcg(finished)
    shop, rule = after_an_edit[0].copy(tmp_path / "shop"), after_an_edit[1]
    edited = shop.root / "edited.csv"
    shop.build(RunAll, rules=edited)
    row = row_of(shop.output / "rules.csv", rule)
    assert not row["enabled"] and row["share"] == 0
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["unedited", f"{before:.4f}"] in lines and ["change", f"{ndcg(shop) - before:+.4f}"] in lines
    assert "What your edit of the rules did" in (shop.output / "report.html").read_text()

    moved = edited.rename(shop.root / "moved.csv")
    assert shop.build(RunAll, rules=moved) == []
    moved.write_text("rule\nbrand/^brand\n")
    assert shop.pending(RunAll, rules=moved) == AFTER_MINING


def test_edits_in_place_outlast_every_rerun(after_an_edit, tmp_path, capsys):
    shop = after_an_edit[0].copy(tmp_path / "shop")
    shop.build(RunAll)
    sheet = shop.output / "rules.csv"
    first = shop.published()
    rule = disable_top_rule(sheet, sheet)
    edit = sheet.read_bytes()
    assert shop.build(RunAll) == [] and f"--rules {sheet}" in capsys.readouterr().out
    assert shop.build(RunAll, rules=sheet) == []  # the same edit has been trained
    assert not row_of(shop.output / "rules.latest.csv", rule)["enabled"]
    curated = shop.published()
    assert shop.build(RunAll, rules=sheet) == [] and shop.published() == curated
    shop.build(MineRules, max_hops=1)
    assert sheet.read_bytes() == edit
    sheet.unlink()
    assert shop.build(RunAll) == [] and shop.published() == first


def test_the_published_sheet_as_input_is_stable(shop):
    sheet = shop.output / "rules.csv"
    shop.train_quickly()
    assert "Recommend" in shop.build(Recommend, rules=sheet)
    assert shop.build(Recommend, rules=sheet) == []


def test_a_mistyped_relation_gets_its_line_and_the_nearest_names(shop):
    before = shop.published()
    (shop.root / "edited.csv").write_text("rule\nalso_bought\nbrnad/^brand\n")
    message = shop.fail(RunAll, rules=shop.root / "edited.csv")
    assert "line 3" in message and "Nearest: brand" in message and shop.published() == before
