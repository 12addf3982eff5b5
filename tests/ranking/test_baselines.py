"""The baselines against their formulas, and their quick search against scoring every item."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.evaluation.metrics import ndcg
from rulerec.ranking.baselines import BESTSELLER_DAYS, NAMES, SHRINKAGE, Baselines
from rulerec.ranking.ranker import Filters, Ranker
from tests.rules.graphs import histories_of

USERS, ITEMS = 40, 150


def random_rows(rng, lines):
    columns = rng.integers(USERS, size=lines), ITEMS * rng.random(lines) ** 2, rng.integers(4, size=lines)
    events = {(*map(int, event), rng.random() < 0.9) for event in zip(*columns, strict=True)}
    events |= {(user, user, 0, True) for user in range(USERS)}
    return histories_of([(*event, event[2] * SECONDS_PER_DAY) for event in events], USERS, ITEMS)


@pytest.mark.parametrize("repeats", [False, True, "only"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_items_are_those_of_the_whole_catalogue(seed, repeats):
    rng = np.random.default_rng(seed)
    known = random_rows(rng, 300).with_browsing(random_rows(rng, 100).purchases)
    asked = known.with_carts(random_rows(rng, 20).purchases)
    relevant = random_rows(rng, 100).purchases
    allowed = rng.random(ITEMS) < 0.8
    for name in NAMES:
        baseline = getattr(Baselines(known), name)
        quick, whole = (
            Ranker(scoring, Filters(10, allowed, repeats)).rank(asked, relevant)
            for scoring in (baseline, replace(baseline, pool_size=ITEMS))
        )
        np.testing.assert_allclose(quick.scores, whole.scores, rtol=1e-6, err_msg=name)
        np.testing.assert_allclose(ndcg(quick.items, relevant), ndcg(whole.items, relevant), err_msg=name)


def scores_of(baseline, histories):
    return baseline.estimates(histories, np.arange(histories.n_items))


def test_item_knn_equals_the_dense_formula(shop_run):
    known = shop_run.split.train
    x = known.bought.toarray()
    lengths = np.sqrt(x.sum(axis=0))
    cosine = x.T @ x / (np.outer(lengths, lengths) + SHRINKAGE) * (1 - np.eye(known.n_items))
    np.testing.assert_allclose(scores_of(Baselines(known).item_knn, known), x @ cosine, atol=1e-5)


def test_the_baselines_of_time_are_a_few_lines_of_pandas(dated_run):
    rows = dated_run.split.events
    known = dated_run.split.everything
    days = (rows["timestamp"].max() - rows["timestamp"]) / SECONDS_PER_DAY
    sales = np.exp(-days / BESTSELLER_DAYS).groupby(rows["item"]).sum()
    baselines = Baselines(known)
    np.testing.assert_allclose(scores_of(baselines.recent_bestsellers, known)[0, sales.index], sales, rtol=1e-5)

    scores = scores_of(baselines.buy_again, known)
    for user, own in rows.groupby("user"):
        ranked = np.argsort(-scores[user], kind="stable")
        orders = own.groupby("item")["order"].agg(["size", "max"]).loc[ranked[: own["item"].nunique()]]
        assert orders["size"].is_monotonic_decreasing
        assert orders.query("size == 1")["max"].is_monotonic_decreasing
        assert sales.reindex(ranked[len(orders) :], fill_value=0).is_monotonic_decreasing


def test_confidence_and_cosine_are_the_textbook_s(dated_run):
    rows = dated_run.split.events
    x = pd.crosstab(rows["order_id"], rows["item"]).to_numpy()
    sales = x.sum(axis=0)
    together = x.T @ x - np.diag(sales)
    known = dated_run.split.everything
    pages = Histories.of_visitors(np.c_[: len(sales)], known.n_items)
    formulas = {"confidence": together / sales[:, None], "cosine": together / np.sqrt(np.outer(sales, sales))}
    for name, expected in formulas.items():
        np.testing.assert_allclose(scores_of(getattr(Baselines(known), name), pages)[:, :-1], expected, atol=1.1e-3)
