"""Buying again, views and trends, against formulas over plain lists of dates."""

from dataclasses import replace
from math import exp

import numpy as np
import pytest

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import FADING, Histories
from rulerec.ranking.term_scores import TermScores
from rulerec.rules import signals
from rulerec.rules.weights import Weights
from rulerec.rules.signals import SIGNALS
from rulerec.rules.terms import Term, TermFeatures
from tests.rules.graphs import ITEMS, USERS, histories_of, small_graph
from tests.shops import rule_set

# User, item, day and liked. A customer's rows of one day are an order. Item 4 has never sold, and user 2 is idle.
ROWS = [
    *((0, 0, day, True) for day in (0, 30, 61, 90)),
    *((0, 1, day, True) for day in (30, 200)),
    (0, 2, 61, True),
    (0, 3, 150, False),
    (1, 0, 190, True),
    (1, 3, 190, True),
    (1, 2, 198, True),
    (1, 4, 230, False),
]
BOUGHT = [row[:3] for row in ROWS if row[3]]
LAST_DAY = 200
KNOWN = histories_of([(user, item, day, liked, day * SECONDS_PER_DAY) for user, item, day, liked in ROWS])
# User, item, day, and whether it was put in a cart. Browsing goes on for two days after the last order.
LOOKS = [(0, 1, 170, False), (0, 1, 170, True), (0, 4, 170, False), (0, 1, 199, False), (2, 1, 202, False)]
_BROWSING = histories_of([(user, item, day, True, day * SECONDS_PER_DAY) for user, item, day, _ in LOOKS])
KNOWN = KNOWN.with_browsing(replace(_BROWSING, in_cart=np.array([look[3] for look in LOOKS])))
VISITS = {look[:3] for look in LOOKS}
GRAPH = small_graph([(0, 0, 5)], [(0, 0)])[0]
EVERY_ITEM = np.tile(np.arange(ITEMS), (USERS, 1))


def sales(item, days):
    return sum(exp((day - LAST_DAY) / days) for _, other, day in BOUGHT if other == item)


def viewed(name, user, item):
    if name == "recent":
        days = sorted({day for other, _, day in VISITS if other == user}, reverse=True)
        return sum(FADING ** days.index(day) for *pair, day in VISITS if pair == [user, item])
    days = [day for *pair, day, is_saved in LOOKS if pair == [user, item] and (is_saved or name == "often")]
    return sum(exp((day - 202) / signals.MONTH) for day in days)


def trend(name, item):
    if name == "views":
        return sum(exp((day - 202) / signals.WEEK) for _, other, day in VISITS if other == item)
    if name == "rising":
        usual = sales(item, signals.SEASON) * signals.MONTH / signals.SEASON
        return (sales(item, signals.MONTH) + signals.PRIOR_SALES) / (usual + signals.PRIOR_SALES)
    return sales(item, getattr(signals, name.upper()))


def repeat_rate(item):
    own = [row[:2] for row in BOUGHT if row[1] == item]
    usual = 1 - len({row[:2] for row in BOUGHT}) / len(BOUGHT)
    return (len(own) - len(set(own)) + 5 * usual) / (len(own) + 5)


def due(days):
    gap = (max(days) - min(days) + signals.MONTH) / len(days)
    waited = (LAST_DAY - max(days) + 14) / gap
    return (len(days) > 1) * waited * exp(-waited / 2) * signals.MONTH / (gap + signals.MONTH)


def buy_again(name, user, item):
    days = [day for *pair, day in BOUGHT if pair == [user, item]]
    orders = sorted({day for other, _, day in BOUGHT if other == user}, reverse=True)
    if not days:
        return 0
    return {
        "ever": 1,
        "often": len(days) - 1,
        "share": len(days) / (len(orders) + 1),
        "staple": repeat_rate(item),
        "recent": sum(FADING ** orders.index(day) for day in days),
        "due": due(days),
    }[name]


def by_formula(signal, user, item):
    kind, name = signal.split(":")
    return trend(name, item) if kind == "trend" else (viewed if kind == "viewed" else buy_again)(name, user, item)


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_signal_equals_its_formula(signal):
    expected = np.array([[by_formula(signal, user, item) for item in range(ITEMS)] for user in range(USERS)])
    features = TermFeatures(GRAPH, KNOWN, [Term(signal)], indicator=False)
    np.testing.assert_allclose(features.of(KNOWN, EVERY_ITEM)[..., 0], expected, rtol=1e-5)
    # Alone, a customer is still asked as of the shop's last day.
    np.testing.assert_allclose(features.of(KNOWN.take(slice(1, 2)), EVERY_ITEM[:1]).ravel(), expected[1], rtol=1e-5)

    gains = np.arange(1, ITEMS + 1, dtype=np.float32)
    weights = Weights(np.float32([2]), scale=np.float32([1]), popularity_power=np.float32([1]))
    scores = np.zeros((USERS, ITEMS), np.float32)
    TermScores(GRAPH, KNOWN, rule_set([Term(signal)], weights), weights, np.log(gains)).add_to(scores, KNOWN)
    np.testing.assert_allclose(scores, 2 * np.log1p(gains * expected), rtol=1e-5)


def test_padding_and_other_targets_get_nothing():
    features = TermFeatures(GRAPH, KNOWN, [*map(Term, SIGNALS)], indicator=False, targets=np.arange(ITEMS) != 0)
    values = features.of(KNOWN, np.tile([-1, 0, 1], (USERS, 1)))
    assert not values[:, :2].any() and values[0, 2].all()


def test_a_visitor_s_purchases_count_as_today_s():
    features = TermFeatures(GRAPH, KNOWN, [*map(Term, SIGNALS)], indicator=False)
    today = histories_of([(0, 1, 0, True, LAST_DAY * SECONDS_PER_DAY)], n_users=1)
    visitor = Histories.of_visitors([[1]], ITEMS)
    np.testing.assert_array_equal(features.of(visitor, EVERY_ITEM[:1]), features.of(today, EVERY_ITEM[:1]))


def test_beside_buying_again_of_any_weight_a_rule_leaves_a_customer_s_own_items_alone():
    graph, _ = small_graph([(0, item, ITEMS) for item in range(ITEMS)], [(0, 0)])  # all items share one fact

    def scores(terms, weights):
        ones = np.ones(len(terms), np.float32)
        fitted = Weights(np.float32(weights), ones, 0 * ones)
        scoring = TermScores(graph, KNOWN, rule_set(terms, fitted), fitted, np.zeros(ITEMS))
        added = np.zeros((USERS, ITEMS), np.float32)
        scoring.add_to(added, KNOWN)
        np.testing.assert_allclose(scoring.contributions(KNOWN, EVERY_ITEM).sum(axis=2), added, atol=1e-5)
        return added

    owned = KNOWN.bought.toarray() > 0
    alone = scores([Term("r/^r")], [1])
    assert alone[owned].any()
    np.testing.assert_allclose(scores([Term("r/^r"), Term("buy_again:ever")], [1, 0]), alone * ~owned)
