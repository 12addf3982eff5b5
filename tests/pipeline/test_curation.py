import json

import pandas as pd

from pipeline import MineRules, RunAll

AFTER_MINING = ["ApplySettings", "Evaluate", "PairFeatures", "Recommend", "Report", "SelectRules", "Train"]


def disable_top_rule(source, target):
    """Returns the rule and its view, which name a row together."""
    sheet = pd.read_csv(source, keep_default_na=False)
    sheet.loc[0, "enabled"] = False
    sheet.to_csv(target, index=False, sep=";")
    return tuple(sheet.loc[0, ["rule", "view"]])


def row_of(path, rule):
    return pd.read_csv(path, converters={"view": str}).set_index(["rule", "view"]).loc[rule]


def ndcg(shop):
    return json.loads((shop.output / "metrics.json").read_text())["test"]["ndcg@10"]


def test_an_edit_repeats_no_mining_and_its_effect_is_shown(shop, capsys):
    before = ndcg(shop)
    edited = shop.root / "edited.csv"
    rule = disable_top_rule(shop.output / "rules.csv", edited)
    assert shop.build(RunAll, rules=edited) == AFTER_MINING
    row = row_of(shop.output / "rules.csv", rule)
    assert not row["enabled"] and row["share"] == 0
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["unedited", f"{before:.4f}"] in lines and ["change", f"{ndcg(shop) - before:+.4f}"] in lines
    assert "What your edit of the rules did" in (shop.output / "report.html").read_text()

    moved = edited.rename(shop.root / "moved.csv")
    assert shop.build(RunAll, rules=moved) == []
    moved.write_text("rule\nbrand/^brand\n")
    assert shop.pending(RunAll, rules=moved) == AFTER_MINING


def test_edits_in_place_outlast_every_rerun(shop, capsys):
    sheet = shop.output / "rules.csv"
    first = shop.published()
    rule = disable_top_rule(sheet, sheet)
    edit = sheet.read_bytes()
    assert shop.build(RunAll) == [] and f"--rules {sheet}" in capsys.readouterr().out
    assert shop.build(RunAll, rules=sheet) == AFTER_MINING
    assert not row_of(shop.output / "rules.latest.csv", rule)["enabled"]
    curated = shop.published()
    assert shop.build(RunAll, rules=sheet) == [] and shop.published() == curated
    shop.build(MineRules, max_hops=1)
    assert sheet.read_bytes() == edit
    sheet.unlink()
    assert shop.build(RunAll) == [] and shop.published() == first


def test_the_published_sheet_as_input_is_stable(shop):
    sheet = shop.output / "rules.csv"
    shop.build(RunAll, rules=sheet)
    assert shop.build(RunAll, rules=sheet) == []


def test_a_mistyped_relation_gets_its_line_and_the_nearest_names(shop):
    before = shop.published()
    (shop.root / "edited.csv").write_text("rule\nalso_bought\nbrnad/^brand\n")
    message = shop.fail(RunAll, rules=shop.root / "edited.csv")
    assert "line 3" in message and "Nearest: brand" in message and shop.published() == before
