"""The ranker against sorting every item, and a model's quick estimates against its exact parts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulerec
from rulerec.data.histories import Histories
from rulerec.ranking import ranker, scorer
from rulerec.ranking.baselines import Baseline
from rulerec.ranking.caps import Caps
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.tasks import TASKS
from rulerec.tasks.task import Draw
from rulerec.training.examples import Examples, examples_for
from tests.rules.graphs import histories_of
from tests.shops import QUICK, shop, with_cart

USERS, ITEMS, BRANDS = 30, 80, 7


def by_sorting(scores, histories, labels, filters, is_barred, most_of_a_brand):
    """Each row's scores, and which places hold a label."""
    for row in range(USERS):
        mine = histories.rows == row
        owned = set(histories.items[mine & histories.liked])
        never = set(histories.items[mine & (~histories.liked | histories.in_cart)])
        wanted = set(labels.items[labels.rows == row])
        brands = Counter()
        listed = []
        for item in sorted(range(ITEMS), key=lambda item: (-scores[row, item], item in wanted, item)):
            fits = {False: item not in owned, True: True, "only": item in owned}[filters.repeats]
            is_allowed = filters.allowed[item] and item not in never and not is_barred[row, item]
            if fits and is_allowed and brands[item % BRANDS] < most_of_a_brand:
                brands[item % BRANDS] += 1
                listed.append((round(float(scores[row, item]), 3), item in wanted))
        yield listed[: filters.k]


@pytest.mark.parametrize("repeats", [False, True, "only"])
@pytest.mark.parametrize("most_of_a_brand", [1, 2, ITEMS])
@pytest.mark.parametrize("has_ties", [False, True])
def test_a_list_is_the_top_of_sorting_every_item(repeats, most_of_a_brand, has_ties):
    rng = np.random.default_rng(0)

    def events(count):
        rows = zip(rng.integers(USERS, size=count), rng.integers(ITEMS, size=count), strict=True)
        return histories_of({(user, item, 0, rng.random() < 0.9) for user, item in rows}, USERS, ITEMS)

    histories = events(400).with_carts(events(30).purchases)
    labels = events(400).purchases
    own = (rng.integers(4, size=(USERS, ITEMS)) if has_ties else 4 * rng.random((USERS, ITEMS))).astype(np.float32)
    usual, boost = rng.integers(-1, 2, (2, ITEMS)).astype(np.float32)
    is_barred = rng.random((USERS, ITEMS)) < 0.2
    brands = sparse.csr_array(np.eye(BRANDS)[np.arange(ITEMS) % BRANDS])
    caps = Caps((), brands, np.full(BRANDS, most_of_a_brand)) if most_of_a_brand < ITEMS else None
    filters = Filters(8, rng.random(ITEMS) < 0.8, repeats, caps, boost)

    scoring = Baseline(usual, lambda rows: sparse.csr_array(own[rows.users]), pool_size=ITEMS)
    ranked = Ranker(scoring, filters, lambda rows, items: is_barred[rows.users[:, None], items]).rank(histories, labels)
    is_label = labels.holds(ranked.items)
    expected = by_sorting(own + usual + boost, histories, labels, filters, is_barred, most_of_a_brand)
    for row, listed in enumerate(expected):
        assert (ranked.items[row] >= 0).sum() == len(listed)
        assert ranked.scores[row, : len(listed)] == pytest.approx([score for score, _ in listed], abs=1e-3)
        assert is_label[row, : len(listed)].tolist() == [wanted for _, wanted in listed]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("step", [1, 30])
def test_the_estimates_are_the_exact_scores_of_all_but_a_row_s_own_items(dated_run, task, step):
    model = dated_run.trained.model
    scoring = model.reasons(task).scorer
    histories = TASKS[task].as_queries(model.histories)
    pool = np.arange(0, len(model.items), step)  # the last item is new
    items = np.tile(pool, (len(histories), 1))
    is_other = ~histories.holds(items)
    exact = scoring.parts(histories, items).sum(axis=2)
    np.testing.assert_allclose(scoring.estimates(histories, pool)[is_other], exact[is_other], rtol=1e-5, atol=1e-4)


@pytest.fixture
def make_large(monkeypatch):
    """From then on a catalogue counts as large: only that many bestsellers are scored, and what the rules reach."""

    def make(bestsellers):
        monkeypatch.setattr(scorer, "LARGEST_WHOLE_CATALOGUE", 0)
        monkeypatch.setattr(scorer, "BESTSELLERS", bestsellers)

    return make


@pytest.fixture
def asking(dated_run):
    """A scorer, and histories with dislikes and a cart."""
    model = dated_run.trained.model
    known = model.histories
    return model.reasons().scorer, with_cart(replace(known, liked=np.arange(len(known.items)) % 7 > 0), [1])


@pytest.mark.parametrize("repeats", [False, True, "only"])
@pytest.mark.parametrize(("bestsellers", "least_kept"), [(1_000, 1), (3, 0.8)])
def test_the_search_keeps_the_best_items_and_lists_no_barred_one(asking, make_large, repeats, bestsellers, least_kept):
    scoring, histories = asking
    filters = Filters(3, np.arange(histories.n_items) % 5 > 0, repeats)
    exact = Ranker(scoring, filters).rank(histories)

    make_large(bestsellers)
    found = Ranker(scoring, filters).rank(histories)
    is_listed = found.items >= 0
    assert (is_listed == (exact.items >= 0)).all() and filters.allowed[found.items[is_listed]].all()
    assert is_listed.all() or repeats == "only"
    barred = histories.keep(~histories.liked | histories.in_cart | (not repeats))
    assert not (found.items[barred.rows] == barred.items[:, None]).any()
    scores = scoring.parts(histories, found.items).sum(axis=2)
    np.testing.assert_allclose(found.scores[is_listed], scores[is_listed], atol=1e-4)
    assert (found.scores >= exact.scores[:, -1:] - 1e-4).mean() >= (1 if repeats == "only" else least_kept)


def test_a_large_catalogue_s_lists_keep_98_percent_of_the_exact_top_ten(make_large):
    """A sixth of the items count as bestsellers, as they do in the smallest catalogue that is searched."""
    model = rulerec.fit(shop(users=500, items=600, brands=40, purchases=8), QUICK)
    exact = model.recommend(reasons=False)
    make_large(100)
    assert model.reasons().scorer.pool_size == 100
    both = model.recommend(reasons=False).merge(exact, on=["user_id", "item_id"])
    assert len(both) >= 0.98 * len(exact)
    pd.testing.assert_series_equal(both["score_x"], both["score_y"], check_names=False, atol=1e-4)
    allowed = [f"i{item:03}" for item in range(0, 600, 2)]
    for items in (allowed, allowed[:12]):
        lists = model.recommend(k=4, items=items, reasons=False)
        assert len(lists) == 4 * 500 and set(lists["item_id"]) <= set(items)


@pytest.mark.parametrize("repeats", [False, True])
def test_training_in_a_large_catalogue_finds_the_labels_among_items_that_may_be_listed(dated_run, make_large, repeats):
    model = dated_run.trained.measured
    task = TASKS["next_order"]
    posed = task.pose(model.snapshot, Draw(dated_run.split.test, 100, repeats, np.random.default_rng(0)))

    def examples():
        return Examples.joined(examples_for(task, model.weights[task.name].known, posed, np.random.default_rng(0)))

    exact = examples()
    make_large(1_000)
    found = examples()
    assert len(found) == len(exact) > 0
    assert found.histories.holds(found.items).any() == repeats
    assert posed.queries[0].allowed[found.items[found.items >= 0]].all()


@pytest.mark.parametrize("max_per", [{}, {"family": 1}, {"brand": 1}])
def test_boosts_and_caps_hold_where_only_candidates_are_scored(dated_run, make_large, max_per):
    model = dated_run.trained.model
    worst = model.items.ids[model.reasons().scorer.usual.argmin()]
    query = {"k": 3, "boost": {"family": {worst: 50}}, "max_per": max_per, "reasons": False}
    exact = model.recommend(**query)

    make_large(1_000)
    pd.testing.assert_frame_equal(model.recommend(**query), exact, atol=1e-4)
    make_large(3)
    found = model.recommend(**query)
    assert len(found) == len(exact)
    np.testing.assert_allclose(found.query("rank == 1")["score"], exact.query("rank == 1")["score"], atol=1e-4)


def test_a_capped_list_is_filled_from_beyond_the_bestsellers():
    """The first 60 items sell best, and all have one brand."""
    brands = sparse.csr_array(np.eye(BRANDS)[np.arange(ITEMS) % BRANDS * (np.arange(ITEMS) >= 60)])
    filters = Filters(3, caps=Caps((), brands, np.ones(BRANDS, int)))
    ranked = Ranker(Baseline(-np.arange(ITEMS, dtype=np.float32)), filters).rank(Histories.of_visitors([[]], ITEMS))
    assert ranked.items.tolist() == [[0, 60, 61]]


def test_rows_that_are_regrouped_into_shards_come_back_in_their_places(shop_run, monkeypatch):
    model = shop_run.trained.model
    whole = Ranker(model.reasons().scorer, Filters()).rank(model.histories)
    monkeypatch.setattr(ranker, "ROWS_PER_SHARD", 40)
    assert (model.histories.alike_together() != np.arange(len(model.histories))).any()
    np.testing.assert_allclose(model.recommend()["score"], whole.scores.ravel(), atol=1e-4)
