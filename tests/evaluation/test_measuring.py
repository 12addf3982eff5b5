import numpy as np
import pytest
import pytrec_eval
from scipy import stats

import rulerec
from rulerec.data.histories import Histories
from rulerec.evaluation.baselines import SHRINKAGE, ItemKnn
from rulerec.evaluation.metrics import paired_gain, user_metrics
from rulerec.evaluation.protocols import Protocol
from rulerec.model.ranking import top_k
from tests.shops import QUICK, shop, shop_frames


class Constant:
    def scores(self, histories, items=None):
        return np.zeros((len(histories), histories.n_items) if items is None else items.shape, np.float32)


@pytest.fixture(scope="module")
def run():
    return rulerec.Run(shop(), QUICK)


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


@pytest.mark.parametrize("candidates", ["all", "sampled"])
def test_ties_never_count_for_the_model(run, candidates):
    protocol = Protocol.of(run.split, candidates, QUICK.changed({"evaluation": {"sampled": 20}}))
    assert not protocol.relevant.holds(protocol.lists(Constant(), "")).any()


def test_sampled_items_are_distinct_and_untouched(run):
    protocol = Protocol.of(run.split, "sampled", QUICK.changed({"evaluation": {"sampled": 20}}))
    assert all(len(set(row)) == 21 for row in protocol.candidates)
    assert (protocol.relevant.holds(protocol.candidates) == (np.arange(21) == 0)).all()
    assert not protocol.histories.holds(protocol.candidates).any()


def test_the_bootstrap_interval_is_near_the_t_interval():
    differences = np.random.default_rng(0).normal(0.1, 1, 2000)
    gain = paired_gain(differences, 0)
    assert (gain.low, gain.high) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=0.006)
    assert gain.p_value < 0.01 and paired_gain(differences - differences.mean(), 0).p_value > 0.8


def test_item_knn_equals_the_dense_formula(run):
    known = run.split.train
    x = known.bought.toarray()
    cosine = x.T @ x / (np.sqrt(np.outer(x.sum(axis=0), x.sum(axis=0))) + SHRINKAGE) * (1 - np.eye(known.n_items))
    np.testing.assert_allclose(ItemKnn(known).scores(known), x @ cosine, atol=1e-5)


def test_the_metrics_are_those_of_the_published_lists(run):
    hits = run.recommendations.lists.merge(run.dataset.interactions.query("split == 'test'"), on=["user_id", "item_id"])
    metrics = run.evaluation.metrics
    assert metrics["test"]["ndcg@10"] == pytest.approx((1 / np.log2(hits["rank"] + 1)).sum() / 150)
    assert set(metrics["baselines"]) == {"without_rules", "item_knn", "popularity"}
    assert metrics["verdict"].startswith("The rules helped") and metrics["protocol"].startswith("whole catalogue")
    assert [sum(part["users"] for part in parts) for parts in metrics["slices"].values()] == [150, 150]


def test_no_test_rows_is_said_in_words():
    rows = shop_frames()["interactions"].query("split != 'test'")
    metrics = rulerec.Run(rulerec.Dataset.from_frames(rows), QUICK).evaluation.metrics
    assert metrics["test"] == {} and "Nothing was measured" in metrics["verdict"]


@pytest.mark.parametrize(("max_hops", "verdict"), [(2, "Too few users"), (1, "No rule was found")])
def test_the_verdict_claims_no_more_than_was_measured(max_hops, verdict):
    rows = shop_frames()["interactions"].query("split != 'test' or user_id == 'u000'")
    run = rulerec.Run(rulerec.Dataset.from_frames(rows), QUICK.changed({"mining": {"max_hops": max_hops}}))
    assert run.evaluation.metrics["verdict"].startswith(verdict)
    assert len(run.trained.model.similar("i000", k=3)) == 3
