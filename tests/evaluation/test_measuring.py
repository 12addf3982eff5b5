import re

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import stats

import rulerec
from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries
from rulerec.data.splits import TEST, TRAIN, VALID
from rulerec.evaluation.measuring import _lists, _sampled, measure
from rulerec.evaluation.metrics import Gain, paired_gain, user_metrics
from rulerec.evaluation.verdict import verdict
from rulerec.ranking.baselines import NAMES, Baseline
from rulerec.rules.terms import Term
from rulerec.rules.weights import TaskWeights, Weights
from rulerec.tasks import TASKS
from tests.shops import BRIEF, QUICK, item_id, order_lines, shop_frames


@pytest.fixture
def protocol(shop_run):
    return LabelledQueries.of(shop_run.split.train_and_valid, shop_run.split.test, repeats=False)


def ndcg_of(lists, bought):
    """The mean NDCG@10 of the customers in `bought`. What they bought loses every tie."""
    bought = bought[["user_id", "item_id"]].drop_duplicates()
    lists = lists.merge(bought.assign(is_hit=1), how="left").fillna({"is_hit": 0})
    lists = lists.sort_values(["score", "is_hit"], ascending=[False, True])
    hits = lists.assign(rank=lists.groupby("user_id").cumcount() + 1).query("is_hit == 1 and rank <= 10")
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user_id"]).sum()
    ideal = bought.groupby("user_id").size().map(lambda size: (1 / np.log2(np.arange(min(size, 10)) + 2)).sum())
    return (gains / ideal).fillna(0).mean()


def rows_of(run, *parts):
    events = run.split.events[run.split.events["part"].isin(parts)]
    return events.assign(user_id=run.split.users.ids[events["user"]], item_id=run.split.items.ids[events["item"]])


def test_metrics_equal_pytrec_eval():
    rng = np.random.default_rng(0)
    relevant = [rng.choice(40, rng.integers(1, 15), replace=False) for _ in range(200)]
    lists = np.array([rng.choice(40, 10, replace=False) for _ in relevant])
    lists[::7, 6:] = -1
    truth = {str(user): dict.fromkeys(map(str, items), 1) for user, items in enumerate(relevant)}
    ranked = {
        str(u): {str(item): -rank for rank, item in enumerate(items) if item >= 0} for u, items in enumerate(lists)
    }
    theirs = pytrec_eval.RelevanceEvaluator(truth, {"ndcg_cut", "recall", "recip_rank", "success"}).evaluate(ranked)
    ours = user_metrics(lists, Histories.of_visitors(relevant, 40))
    names = {"ndcg@10": "ndcg_cut_10", "ndcg@5": "ndcg_cut_5", "recall@10": "recall_10", "recall@5": "recall_5"}
    for name, their_name in (names | {"mrr@10": "recip_rank", "hit_rate@10": "success_10"}).items():
        assert ours[name].tolist() == pytest.approx([theirs[user][their_name] for user in truth])


def test_ties_never_count_for_the_model(protocol):
    n_items = protocol.histories.n_items
    constant = Baseline(np.zeros(n_items, np.float32), pool_size=n_items)
    for queries, sampled in ((protocol, None), _sampled(protocol, 20, np.random.default_rng(0))):
        lists = _lists(constant, queries, "constant", sampled=sampled)
        assert (lists >= 0).all() and not queries.labels.holds(lists).any()


def test_ties_do_not_count_for_the_model_in_a_cart_or_on_a_page_either():
    """Every order is of the first items, which a list of equal scores would begin with."""
    rows = order_lines(lambda rng, *_: rng.choice(6, 2, replace=False), customers=80)
    items = pd.DataFrame({"item_id": map(item_id, range(40)), "shelf": ["low"] * 34 + ["high"] * 6})
    run = rulerec.Run(rulerec.Dataset.from_frames(rows, items), BRIEF.changed({"recommend": {"repeats": True}}))
    tied = TaskWeights(Weights.of([Term("shelf/^shelf", "last")], weight=1, indicator=True), by_kind=False)
    model = rulerec.Recommender(*run.trained.measured.stored._replace(weights=dict.fromkeys(TASKS, tied)))
    assert model.recommend(cart=["i000"], k=1)["item_id"].item() == "i001"
    tasks = measure(model, run.split, run.settings).metrics["tasks"]
    assert tasks["cart"]["ndcg@10"] == tasks["complement"]["ndcg@10"] == 0
    assert tasks["complement"]["baselines"]["confidence"]["ndcg@10"] > 0.4


def test_sampled_items_are_distinct_and_untouched(protocol):
    protocol, candidates = _sampled(protocol, 20, np.random.default_rng(0))
    assert all(len(set(row)) == 21 for row in candidates)
    assert (protocol.labels.holds(candidates) == (np.arange(21) == 0)).all()
    assert not protocol.histories.holds(candidates).any()


def test_the_bootstrap_interval_is_near_the_t_interval():
    differences = np.random.default_rng(0).normal(0.1, 1, 2000)
    gain = paired_gain(differences, 0)
    assert (gain.low, gain.high) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=0.006)
    assert gain.p_value < 0.01 and paired_gain(differences - differences.mean(), 0).p_value > 0.8


def test_the_metrics_are_those_of_the_published_lists(shop_run):
    metrics = shop_run.evaluation.metrics
    whole = shop_run.trained.model.recommend(k=99, reasons=False)
    assert whole.query("rank <= 10")["item_id"].tolist() == shop_run.recommendations.lists["item_id"].tolist()
    assert metrics["test"]["ndcg@10"] == pytest.approx(ndcg_of(whole, rows_of(shop_run, TEST)))
    assert set(metrics["baselines"]) == {"without_rules", "item_knn", "popularity", "recent_bestsellers"}
    assert "the rules helped" in metrics["verdict"] and metrics["protocol"].startswith("whole catalogue")
    assert [sum(part["users"] for part in parts) for parts in metrics["slices"].values()] == [150, 150]
    assert "repeats" not in metrics


def test_all_purchases_repeats_and_new_items_are_each_those_of_their_lists(dated_run):
    metrics = dated_run.evaluation.metrics
    known = rows_of(dated_run, TRAIN, VALID)[["user_id", "item_id"]].drop_duplicates()
    test = rows_of(dated_run, TEST).merge(known, how="left", indicator="before")
    again = test["before"] == "both"
    parts = {"test": (True, test), "repeats": ("only", test[again]), "new_to_customer": (False, test[~again])}
    for part, (repeats, bought) in parts.items():
        lists = dated_run.trained.measured.recommend(k=99, repeats=repeats, reasons=False)
        assert metrics[part]["ndcg@10"] == pytest.approx(ndcg_of(lists, bought))


def test_the_verdict_is_against_the_best_baseline_and_then_the_backbone(dated_run):
    metrics = dated_run.evaluation.metrics
    figures = {name: figures["ndcg@10"] for name, figures in metrics["baselines"].items()}
    backbone = figures.pop("without_rules")
    assert set(figures) == {"item_knn", "popularity", "recent_bestsellers", "buy_again"}
    assert metrics["best_baseline"] == max(figures, key=figures.get)
    gains = [f"{metrics['test']['ndcg@10'] - other:+.4f}" for other in (max(figures.values()), backbone)]
    assert re.findall(r"NDCG@10 (\S+)", metrics["verdict"]) == gains
    assert f"the best baseline, {NAMES[metrics['best_baseline']]}" in metrics["verdict"]


def test_a_model_that_offers_no_repeats_still_answers_for_them(dated_run):
    stored = dated_run.trained.measured.stored
    settings = stored.settings.changed({"recommend": {"repeats": False}})
    metrics = measure(rulerec.Recommender(*stored._replace(settings=settings)), dated_run.split, settings).metrics
    lists = dated_run.trained.measured.recommend(k=99, repeats=False, reasons=False)
    assert metrics["test"]["ndcg@10"] == pytest.approx(ndcg_of(lists, rows_of(dated_run, TEST)))
    assert metrics["test"]["ndcg@10"] < metrics["baselines"]["buy_again"]["ndcg@10"]
    assert metrics["baselines"]["buy_again"] == dated_run.evaluation.metrics["baselines"]["buy_again"]


@pytest.mark.parametrize(
    ("low", "high", "over_baseline", "over_backbone"),
    [
        (0.01, 0.03, "beats", "helped"),
        (-0.01, 0.05, "is not clearly different from", "made no clear difference"),
        (-0.03, -0.01, "loses to", "hurt"),
    ],
)
def test_the_verdict_follows_the_interval(low, high, over_baseline, over_backbone):
    gain = Gain((low + high) / 2, low, high, 0.5)
    other = Gain(0.0, 0.0, 0.0, 1.0)
    assert verdict("popularity", gain, other, True, 100).startswith(f"The model {over_baseline} the best baseline")
    assert f"the rules {over_backbone}" in verdict("popularity", other, gain, True, 100)
    assert verdict("popularity", gain, None, False, 100).endswith("without mined rules.")


def test_no_test_rows_is_said_in_words():
    rows = shop_frames(users=40)["interactions"].query("split != 'test'")
    metrics = rulerec.Run(rulerec.Dataset.from_frames(rows), QUICK).evaluation.metrics
    assert metrics["test"] == {} and "Nothing was measured" in metrics["verdict"]


def test_one_tested_customer_is_too_few_for_a_verdict():
    rows = shop_frames(users=40)["interactions"].query("split != 'test' or user_id == 'u000'")
    run = rulerec.Run(rulerec.Dataset.from_frames(rows), QUICK)
    assert run.evaluation.metrics["verdict"].startswith("Too few") and run.evaluation.metrics["too_few_users"]
    assert len(run.trained.model.similar("i000", k=3)) == 3


def test_the_verdict_says_when_no_rule_was_found():
    rows = shop_frames()["interactions"].drop(columns="timestamp")
    run = rulerec.Run(
        rulerec.Dataset.from_frames(rows), QUICK.changed({"mining": {"max_hops": 1, "through_behaviour": False}})
    )
    assert "No rule adds" in run.evaluation.metrics["verdict"]
    assert len(run.trained.model.similar("i000", k=3)) == 3
