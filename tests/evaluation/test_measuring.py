import re

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

import rulerec
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.data.splits import TEST, TRAIN, VALID
from rulerec.evaluation.baselines import BESTSELLER_DAYS, SHRINKAGE, Bestsellers, BuyAgain, ItemKnn
from rulerec.evaluation.measuring import measure
from rulerec.evaluation.metrics import Gain, paired_gain, user_metrics
from rulerec.evaluation.protocols import EvaluationSet
from rulerec.evaluation.verdict import NAMES, verdict
from rulerec.ranking.ranker import top_k
from tests.shops import QUICK, shop_frames


class Constant:
    def scores(self, histories, items=None):
        return np.zeros((len(histories), histories.n_items) if items is None else items.shape, np.float32)


@pytest.fixture
def protocol(shop_run):
    return EvaluationSet.of(shop_run.split.train_and_valid, shop_run.split.test, repeats=False)


def ndcg_of(lists, bought):
    """The mean NDCG@10 of the customers in `bought`."""
    bought = bought[["user_id", "item_id"]].drop_duplicates()
    hits = lists.query("rank <= 10").merge(bought)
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


def test_top_k_equals_sorting():
    scores = np.random.default_rng(0).integers(30, size=(50, 200)).astype(np.float32)
    assert (top_k(scores, 12).items == np.argsort(-scores, kind="stable")[:, :12]).all()


def test_ties_never_count_for_the_model(protocol):
    for candidates in (protocol, protocol.sampled(20, np.random.default_rng(0))):
        assert not candidates.relevant.holds(candidates.lists(Constant())).any()


def test_sampled_items_are_distinct_and_untouched(protocol):
    protocol = protocol.sampled(20, np.random.default_rng(0))
    assert all(len(set(row)) == 21 for row in protocol.candidates)
    assert (protocol.relevant.holds(protocol.candidates) == (np.arange(21) == 0)).all()
    assert not protocol.histories.holds(protocol.candidates).any()


def test_the_bootstrap_interval_is_near_the_t_interval():
    differences = np.random.default_rng(0).normal(0.1, 1, 2000)
    gain = paired_gain(differences, 0)
    assert (gain.low, gain.high) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=0.006)
    assert gain.p_value < 0.01 and paired_gain(differences - differences.mean(), 0).p_value > 0.8


def test_item_knn_equals_the_dense_formula(shop_run):
    known = shop_run.split.train
    x = known.bought.toarray()
    lengths = np.sqrt(x.sum(axis=0))
    cosine = x.T @ x / (np.outer(lengths, lengths) + SHRINKAGE) * (1 - np.eye(known.n_items))
    np.testing.assert_allclose(ItemKnn(known).scores(known), x @ cosine, atol=1e-5)


def test_the_metrics_are_those_of_the_published_lists(shop_run):
    metrics = shop_run.evaluation.metrics
    assert metrics["test"]["ndcg@10"] == pytest.approx(ndcg_of(shop_run.recommendations.lists, rows_of(shop_run, TEST)))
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
        lists = dated_run.trained.measured.recommend(repeats=repeats, reasons=False)
        assert metrics[part]["ndcg@10"] == pytest.approx(ndcg_of(lists, bought))


def test_the_baselines_of_time_are_a_few_lines_of_pandas(dated_run):
    rows = rows_of(dated_run, TRAIN, VALID)
    known = dated_run.split.train_and_valid
    days = (rows["timestamp"].max() - rows["timestamp"]) / SECONDS_PER_DAY
    sales = np.exp(-days / BESTSELLER_DAYS).groupby(rows["item"]).sum()
    bestsellers = Bestsellers.recent(known)
    np.testing.assert_allclose(bestsellers.scores(known)[0, sales.index], sales, rtol=1e-5)

    scores = BuyAgain(bestsellers).scores(known)
    for user, own in rows.groupby("user"):
        ranked = np.argsort(-scores[user], kind="stable")
        orders = own.groupby("item")["order"].agg(["size", "max"]).loc[ranked[: own["item"].nunique()]]
        assert orders["size"].is_monotonic_decreasing
        assert orders.query("size == 1")["max"].is_monotonic_decreasing
        assert sales.reindex(ranked[len(orders) :], fill_value=0).is_monotonic_decreasing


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
    settings = QUICK.changed({"recommend": {"repeats": False}})
    metrics = measure(dated_run.trained.measured.scorer, dated_run.split, settings).metrics
    lists = dated_run.trained.measured.recommend(repeats=False, reasons=False)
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
    run = rulerec.Run(rulerec.Dataset.from_frames(rows), QUICK.changed({"mining": {"max_hops": 1}}))
    assert "No rule adds" in run.evaluation.metrics["verdict"]
    assert len(run.trained.model.similar("i000", k=3)) == 3
