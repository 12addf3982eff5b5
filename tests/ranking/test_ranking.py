from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulerec.evaluation.protocols import EvaluationSet
from rulerec.model import lists
from rulerec.ranking import ranking, retrieval
from rulerec.ranking.ranker import LONG_LIST, Ranker, top_k
from rulerec.training import candidates
from rulerec.training.candidates import find_candidates
from tests.hostile_shop import shop_run
from tests.shops import with_cart


@pytest.mark.parametrize("k", [1, 10, LONG_LIST, 150, 300])
def test_top_k_equals_a_stable_sort_despite_ties_and_barred_items(k):
    rng = np.random.default_rng(k)
    scores = rng.integers(-20, 20, (30, 200)).astype(np.float32)
    scores[rng.random(scores.shape) < np.linspace(0, 1, 30)[:, None]] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    expected = np.where(np.isfinite(np.take_along_axis(scores, order, axis=1)), order, -1)
    np.testing.assert_array_equal(top_k(scores, k).items[:, :200], expected)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize(("bestsellers", "least_kept"), [(1_000, 1), (3, 0.8)])
def test_retrieval_keeps_the_best_items_and_lists_no_barred_one(monkeypatch, repeats, bestsellers, least_kept):
    scorer = shop_run().trained.model.scorer
    known = scorer.histories
    histories = with_cart(replace(known, liked=np.arange(len(known.items)) % 7 > 0), [1])
    ranker = Ranker(scorer, 3, np.arange(known.n_items) % 5 > 0, repeats)
    exact = ranker.rank(histories)
    scores = scorer.scores(histories)

    monkeypatch.setattr(retrieval, "LARGEST_EXACT_CATALOGUE", 0)
    monkeypatch.setattr(retrieval, "BESTSELLERS", bestsellers)
    found = ranker.rank(histories)
    assert (found.items >= 0).all() and ranker.allowed[found.items].all()
    barred = histories.keep(~histories.liked | histories.in_cart | (not repeats))
    assert not (found.items[barred.rows] == barred.items[:, None]).any()
    np.testing.assert_allclose(found.scores, np.take_along_axis(scores, found.items, axis=1), atol=1e-4)
    assert (found.scores >= exact.scores[:, -1:] - 1e-4).mean() >= least_kept


@pytest.mark.parametrize("repeats", [False, "only"])
def test_the_bestsellers_and_a_list_of_repeats_lose_nothing_to_a_narrow_search(monkeypatch, repeats):
    scorer = shop_run().trained.model.scorer
    known = scorer.histories
    histories = with_cart(replace(known, liked=np.arange(len(known.items)) % 7 > 0), [1])
    ranker = Ranker(scorer, 5, (np.arange(known.n_items) % 5 > 0) & ~scorer.is_new, repeats)
    exact = ranker.rank(histories)

    for name in ("LARGEST_EXACT_CATALOGUE", "BEAM", "FROM_BESTSELLERS", "FROM_RULES"):
        monkeypatch.setattr(retrieval, name, 1)
    np.testing.assert_allclose(ranker.rank(histories).scores, exact.scores, atol=1e-4)


@pytest.mark.parametrize("step", [1, 30])
def test_the_rules_give_a_list_of_items_what_they_give_it_in_the_whole_catalogue(step):
    scorer = shop_run().trained.model.scorer
    known = scorer.histories
    walks = scorer.known_terms.features.walks
    rng = np.random.default_rng(0)
    weights = rng.random(len(walks.rules), np.float32)
    gains = 50 * rng.random((len(walks.rules), known.n_items), np.float32)
    whole = np.zeros((len(known), known.n_items), np.float32)
    walks.add_scores(known, weights, gains, True, whole)
    items = np.arange(0, known.n_items, step)
    assert whole[:, items].any()
    some = np.zeros((len(known), len(items)), np.float32)
    walks.add_scores(known, weights, gains, True, some, items)
    np.testing.assert_allclose(some, whole[:, items], atol=1e-4)


@pytest.mark.parametrize("repeats", [False, True])
def test_training_in_a_large_catalogue_finds_the_answers_among_items_that_may_be_listed(monkeypatch, repeats):
    run = shop_run()
    scorer = candidates.knowing(run.trained.model.scorer, run.split.train)
    queries = EvaluationSet.for_training(run.split.train, run.split.valid, repeats, 100, 0)
    exact = find_candidates(scorer, [queries], False, np.random.default_rng(0))

    monkeypatch.setattr(retrieval, "LARGEST_EXACT_CATALOGUE", 0)
    found = find_candidates(scorer, [queries], False, np.random.default_rng(0))
    assert len(found.items) == len(exact.items) > 0
    assert found.queries.histories.holds(found.items).any() == repeats
    assert queries.allowed[found.items[found.items >= 0]].all()


@pytest.mark.parametrize("max_per", [{}, {"family": 1}, {"brand": 1}, {"category": 1}])
def test_boosts_and_caps_hold_where_only_candidates_are_scored(monkeypatch, max_per):
    model = shop_run().trained.model
    worst = model.items.ids[model.scorer.bestsellers[-1]]
    query = {"k": 3, "boost": {"family": {worst: 50}}, "max_per": max_per, "reasons": False}
    exact = model.recommend(**query)

    monkeypatch.setattr(retrieval, "LARGEST_EXACT_CATALOGUE", 0)
    pd.testing.assert_frame_equal(model.recommend(**query), exact, atol=1e-4)
    monkeypatch.setattr(retrieval, "BESTSELLERS", 3)
    if "category" not in max_per:  # with two categories no list of three can be filled, wherever it is sought
        monkeypatch.setattr(Ranker, "_rank_catalogue", None)
    found = model.recommend(**query)
    assert len(found) == len(exact)
    np.testing.assert_allclose(found.query("rank == 1")["score"], exact.query("rank == 1")["score"], atol=1e-4)


def test_rows_that_are_regrouped_into_shards_come_back_in_their_places(shop_run, monkeypatch):
    model = shop_run.trained.model
    histories = model.scorer.histories
    whole = model.recommend()
    monkeypatch.setattr(lists, "ROWS_PER_SHARD", 40)
    monkeypatch.setattr(ranking, "ROWS_PER_SHARD", 40)
    assert (histories.by_last_item() != np.arange(len(histories))).any()
    pd.testing.assert_frame_equal(model.recommend(), whole, atol=1e-4)
    in_shards = ranking.Ranker(model.scorer).rank_in_shards(histories, shop_run.split.test, "Ranking")
    np.testing.assert_allclose(in_shards.scores.ravel(), whole["score"], atol=1e-4)
