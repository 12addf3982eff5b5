import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline import Compare, RunAll
from pipeline.compare import VARIANTS
from rulerec import Settings
from rulerec.backbones.logic.nsicf.rules import RuleNetwork
from rulerec.evaluation.comparison import METRICS, compare
from rulerec.evaluation.measuring import Evaluation
from rulerec.settings import MODELS

BASELINES = {"item_knn", "popularity", "recent_bestsellers", "buy_again"}


def planned(shop, **flags):
    task = Compare(dataset=shop.root / "data", output_dir=shop.output, **flags)
    task.complete()
    settings = [stage.job.settings for stage in task.goals()[0].requires()]
    return [(s.model, s.variant, s.selection.rules, s.seed) for s in settings]


def test_it_shares_stages_and_leaves_the_main_results(two_runs, tmp_path, capsys):
    shop = two_runs.copy(tmp_path / "shop")
    before = shop.published()
    flags = {"variants": "multi,equal", "seeds": "0,1"}
    assert shop.build(Compare, **flags) == ["Evaluate", "Evaluate", "Tabulate", "Train", "Train"]
    assert shop.published().items() > before.items()
    table = pd.read_csv(shop.output / "comparison.csv").fillna({"variant": ""})
    assert list(table["model"] + " " + table["variant"])[:3] == ["bprmf multi", "bprmf equal", "bprmf none"]
    assert set(table["model"][3:]) == BASELINES
    assert f"{table.loc[0, 'ndcg@10']:.4f}" in capsys.readouterr().out
    assert shop.build(Compare, **flags) == []

    figures = []
    for seed in (0, 1):
        assert shop.build(RunAll, seed=seed) == []
        figures.append(json.loads((shop.output / "metrics.json").read_text())["test"]["ndcg@10"])
    expected = [np.mean(figures), np.std(figures, ddof=1)]
    assert list(table.loc[0, ["ndcg@10", "ndcg@10_sd"]]) == pytest.approx(expected, rel=1e-4)


def test_each_backbone_is_tuned_once_for_all_its_variants(shop):
    pending = shop.pending(Compare, models="bprmf,ncf", variants=",".join(VARIANTS), seeds=1)
    assert [pending.count(stage) for stage in ("Train", "Tune", "MineRules", "BuildGraph")] == [10, 2, 1, 1]


def test_it_takes_every_model(shop, monkeypatch):
    monkeypatch.setattr(RuleNetwork, "epochs", 1)
    shop.configure("nsicf = {nodes = 4, rules = 4}")
    shop.build(Compare, models=",".join(MODELS), variants="none", seeds=0)
    table = pd.read_csv(shop.output / "comparison.csv")
    assert set(table["model"]) == {*MODELS, *BASELINES} and table["ndcg@10"].notna().all()


def test_by_default_one_thing_changes_at_a_time(shop):
    runs = planned(shop, seed=4)
    assert runs[0] == ("bprmf", "multi", Settings().selection.rules, 4) and len(runs) == 27
    assert {run[3] for run in runs} == {4, 5, 6}
    assert all(sum(a != b for a, b in zip(run[:3], runs[0][:3], strict=True)) <= 1 for run in runs)


def test_a_model_with_its_own_rules_runs_once_whatever_the_variants(shop):
    runs = planned(shop, models="ncr,nsicf", variants="two,multi", rule_counts="3,4", seeds="0")
    assert [run[:2] for run in runs] == [*[("ncr", "two")] * 2, *[("ncr", "multi")] * 2, ("nsicf", "none")]


def test_the_paired_test_agrees_with_students_and_counts_each_user_once():
    rng = np.random.default_rng(0)
    plain = rng.random(400)
    better = plain + rng.normal(0.02, 0.1, 400)

    def run(model, values, seed):
        users = pd.DataFrame({"user_id": np.arange(400), "scoring": "model", "ndcg@10": values}).sample(
            frac=1, random_state=rng
        )
        metrics = {"protocol": "made up", "test": dict.fromkeys(METRICS, values.mean()), "baselines": {}}
        return Settings(model=model, seed=seed), Evaluation(metrics, users)

    table = compare([run(model, values, s) for model, values in (("bprmf", plain), ("ncf", better)) for s in range(3)])
    interval = stats.ttest_rel(better, plain).confidence_interval()
    assert table.loc[1, "vs_first"] == pytest.approx((better - plain).mean())
    assert list(table.loc[1, ["vs_first_low", "vs_first_high"]]) == pytest.approx(list(interval), abs=0.0015)
