import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import pipeline
import rulerec
from pipeline import Evaluate, InferAssociations, LinkItems, MineRules, Recommend, RunAll, Train, caching
from rulerec.graph.graph import Graph
from rulerec.support.fingerprint import code_fingerprint
from rulerec.workflow.output import folder
from rulerec.workflow.output.publishing import SERVED
from tests.pipeline.shop import OF_MINING, RESULTS

LAST = ["ApplySettings", "Evaluate", "Recommend", "Report", "Train"]


def test_the_results_are_the_librarys(finished, tmp_path):
    settings = rulerec.Settings.from_file(finished.root / "settings.toml")
    run = rulerec.Run(rulerec.read_dataset(finished.root / "data"), settings)
    assert set(finished.published()) == RESULTS
    lists = pd.read_parquet(finished.output / "recommendations.parquet")
    pd.testing.assert_frame_equal(lists, run.recommendations.lists)
    assert json.loads((finished.output / "metrics.json").read_text())["test"] == run.evaluation.metrics["test"]
    assert not any(path.is_symlink() for path in finished.output.rglob("*"))
    model = rulerec.load(shutil.copytree(finished.output / "model", tmp_path / "elsewhere"))
    assert list(model.recommend(users=["u7"])["item_id"]) == list(lists.query("user_id == 'u7'")["item_id"])


def test_each_stage_records_its_cost(finished):
    records = [json.loads(text) for _, text in finished.finished()]
    assert len(records) == 13
    assert all(record[key] > 0 for record in records for key in ("wall_seconds", "cpu_seconds", "peak_bytes"))


def test_an_unchanged_rerun_writes_nothing_and_imports_little(shop):
    def state():
        return shop.finished(), {name: (shop.output / name).stat().st_mtime_ns for name in RESULTS}

    before = state()
    os.utime(shop.root / "data" / "items.csv")
    result = shop.command("RunAll", "--device", "cuda", python=["-X", "importtime"])
    assert result.returncode == 0 and state() == before
    assert all(line.startswith("import time:") for line in result.stderr.splitlines())
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "pipeline" in imported and not imported & {"torch", "pandas", "numba", "scipy"}
    metrics = json.loads((shop.output / "metrics.json").read_text())
    figure = f"{metrics['test']['ndcg@10']:.4f}"
    apart = [f"{metrics[part]['ndcg@10']:.4f}" for part in ("repeats", "new_to_customer")]
    assert ["bprmf", *apart] in [line.split() for line in result.stdout.splitlines()]
    (record,) = shop.output.glob("stages/Train-*/training.json")
    assert all(words in result.stdout for words in ("buy again", *json.loads(record.read_text())["choices"]))
    top_rule = pd.read_csv(shop.output / "rules.csv")["rule"][0]
    for expected in ("Nothing to do", f"[{top_rule}]", figure, metrics["protocol"], metrics["verdict"], "report.html"):
        assert expected in result.stdout


@pytest.mark.parametrize(
    ("setting", "redone"),
    [
        ("evaluation = {candidates = 'sampled', sampled = 9}", ["Evaluate", "Report"]),
        ("recommend = {k = 3, where = {brand = 'Acme'}}", ["ApplySettings", "Recommend", "Report"]),
        ("wording = {language = 'de'}\nexperiment = {holdout = 0.5}", ["ApplySettings", "Recommend", "Report"]),
        ("recommend = {max_per = {brand = 1}}", LAST[:-1]),
        ("recommend = {repeats = false}", LAST),
        ("selection = {rules = 1}", sorted([*LAST, "SelectRules"])),
        ("ncr = {premises = 2}", []),
    ],
)
def test_a_setting_redoes_only_the_stages_that_read_it(shop, setting, redone):
    shop.configure(setting)
    assert shop.pending(RunAll) == redone


def test_a_changed_file_is_read_again(shop):
    assert shop.build(LinkItems) == []
    with (shop.root / "data" / "items.csv").open("a") as file:
        file.write("new,Acme novelty,Acme\n")
    assert shop.build(LinkItems) == ["LinkItems", "LoadData"]
    assert "new" in set(pd.read_parquet(shop.output / "links.parquet")["item_id"])


@pytest.mark.parametrize(
    "file", ["Recommend-*/recommendations.parquet", "LinkItems-*/stage.json", "LoadData-*/items.parquet"]
)
def test_a_damaged_stage_is_made_again(shop, file):
    before = shop.published()
    (path,) = shop.output.glob(f"stages/{file}")
    path.write_bytes(b"")
    assert shop.pending(RunAll) == [file.split("-")[0]]
    path.unlink()
    assert shop.build(RunAll) == [file.split("-")[0]]
    assert shop.published() == before


def test_one_file_is_a_dataset(shop):
    orders = shop.root / "data" / "interactions.csv"
    assert shop.build(pipeline.LoadData, dataset=orders) == ["LoadData", "SplitData"]
    (shop.root / "data" / "items.csv").unlink()
    assert shop.build(pipeline.LoadData, dataset=orders) == []


def test_force_passes_over_a_damaged_record(shop):
    (record,) = shop.output.glob("stages/Train-*/stage.json")
    record.write_bytes(b"")
    assert shop.build(LinkItems, force=True) == ["LinkItems"]


def test_changed_code_redoes_the_stages(shop, monkeypatch):
    monkeypatch.setattr(caching, "code_fingerprint", lambda package: "upgraded")
    assert shop.build(LinkItems) == ["LinkItems", "LoadData"]


def test_the_fingerprint_follows_the_source_and_nothing_else(tmp_path, monkeypatch):
    sources = {"one": b"x = 1\n", "one_on_windows": b"x = 1\r\n", "two": b"x = 2\n"}
    for package, source in sources.items():
        (tmp_path / package / "inner").mkdir(parents=True)
        (tmp_path / package / "__init__.py").touch()
        (tmp_path / package / "inner" / "module.py").write_bytes(source)
        (tmp_path / package / "inner" / "module.pyc").write_text(package)
    monkeypatch.syspath_prepend(tmp_path)
    assert code_fingerprint("one") == code_fingerprint("one_on_windows") != code_fingerprint("two")


def test_a_large_file_is_hashed_again_after_a_change_that_keeps_its_size_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LARGE_FILE", 1)
    path, checksums = tmp_path / "dump", []
    for text in ("one", "two", "one"):
        (tmp_path / text).write_text(text)
        os.utime((tmp_path / text).replace(path), (0, 0))
        checksums += [folder.checksum(path, tmp_path), folder.checksum(path, tmp_path)]
    assert checksums[:2] == checksums[4:] != checksums[2:4] and len(set(checksums)) == 2


def test_the_top_follows_the_last_command_and_back(shop):
    first = shop.published()
    assert shop.build(MineRules) == [] and shop.published() == first
    assert shop.build(MineRules, seed=1) == ["BuildGraph", "DescribeRules", "MineRules", "SplitData"]
    assert set(shop.published()) == {*OF_MINING, *SERVED}
    mined = pd.read_csv(shop.output / "rules.csv", index_col="rule")
    assert mined.index.is_unique and mined.loc["brand/^brand", ["description", "example", "lift"]].notna().all()
    assert mined[["selection_score", "weight", "share"]].isna().all(axis=None)
    assert shop.build(RunAll) == [] and shop.published() == first


def test_a_rerun_says_what_changed_and_the_history_has_its_settings(finished, two_runs, tmp_path, capsys):
    shop = two_runs.copy(tmp_path / "shop")
    old, new = (json.loads((run.output / "metrics.json").read_text())["test"]["ndcg@10"] for run in (shop, finished))
    old_shares, shares = (
        pd.read_csv(run.output / "rules.csv").query("enabled").groupby("rule")["share"].sum()
        for run in (shop, finished)
    )
    moved = shares.sub(old_shares, fill_value=0)
    shop.build(RunAll)
    printed = capsys.readouterr().out
    assert "  seed: 1 -> 0\n" in printed and f"NDCG@10: {old:.4f} -> {new:.4f}" in printed
    assert f"Rules in rules.csv: {len(shares.index.difference(old_shares.index))} new" in printed
    assert f"{moved[moved.abs().idxmax()]:+4.0%}  {moved.abs().idxmax()}\n" in printed
    first, second, third = (set(cell.split("; ")) for cell in shop.history()["settings"])
    assert first == third == second - {"seed = 1"} != second and "mining.max_hops = 2" in first and len(first) == 8

    shop.build(MineRules, max_hops=1)
    printed = capsys.readouterr().out
    (place,) = [line.partition(": ")[2] for line in printed.splitlines() if line.startswith("The stage's own files")]
    assert "mining.max_hops: 2 -> 1" in printed and Path(place).name.startswith("MineRules") and Path(place).is_dir()
    assert re.search(r"Mined rules: 0 new, [1-9]\d* gone", printed)


def test_the_cache_keeps_what_each_command_s_last_runs_need(shop):
    full_run = shop.finished()
    for number in range(4):
        with (shop.root / "data" / "items.csv").open("a") as file:
            file.write(f"new{number},Acme novelty,Acme\n")
        shop.build(LinkItems)
    assert shop.finished() >= full_run and len(shop.finished()) == len(full_run) + 3 * len(["LoadData", "LinkItems"])
    assert len(list(shop.output.glob(".versions/*"))) == len(["pointer.json", "links.parquet", *SERVED])


def test_force_repeats_a_stage_and_later_what_follows(shop):
    first = shop.published()
    assert shop.build(Train, force=True) == ["ApplySettings", "Train"]
    assert set(shop.published()) == {"links.parquet", "pair_features.parquet", *SERVED}
    assert shop.build(RunAll) == ["Evaluate", "Recommend", "Report"]
    assert shop.published() == first


def test_checkpoints_outlive_a_failure_but_not_success_or_force(shop, monkeypatch):
    from rulerec.training import trained as stages

    train, found = stages.train, []

    def interrupted(*arguments):
        found.append([path.name for path in arguments[-1].iterdir()])
        (arguments[-1] / "progress").touch()
        if len(found) < 4:
            raise rulerec.InputError("stopped")
        return train(*arguments)

    monkeypatch.setattr(stages, "train", interrupted)
    shop.train_quickly()
    first = shop.published()
    for force in (False, False, True):
        assert shop.fail(Train, model="ease", force=force) == "stopped"
        assert shop.published() == first
    shop.build(Train, model="ease")
    assert found == [[], ["progress"], [], ["progress"]]
    assert not list(shop.output.rglob("progress"))


def test_a_model_without_mined_rules_skips_the_graph(shop):
    shutil.rmtree(shop.output)
    assert shop.build(RunAll, model="srplr") == sorted([*LAST, "LoadData", "SplitData", "Tune"])
    assert set(shop.published()) == RESULTS - {"links.parquet", "mined_rules.csv", "pair_features.parquet"}


def test_inferred_associations_join_the_graph_only_when_asked(shop):
    assert shop.build(InferAssociations) == ["InferAssociations"]
    inferred = pd.read_csv(shop.output / "inferred_associations.csv")
    assert len(inferred) and (inferred["item_id"] >= 80).all()
    assert shop.build(Evaluate) == shop.build(Recommend) == []
    before = set(shop.output.glob("stages/BuildGraph-*"))
    shop.configure("graph = {inferred_associations = true}")
    assert shop.build(pipeline.BuildGraph) == ["BuildGraph"]
    (graph,) = set(shop.output.glob("stages/BuildGraph-*")) - before
    assert "inferred_also_bought" in Graph.load(graph).relations
