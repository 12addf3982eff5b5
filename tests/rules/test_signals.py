"""Buying again, views and trends, against formulas over plain lists of dates."""

from dataclasses import replace
from math import exp

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import FADING, Histories
from rulerec.ranking.weighted_terms import WeightedTerms
from rulerec.rules import signals
from rulerec.rules.new_items import NewItems
from rulerec.rules.signals import SIGNALS
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import Term
from rulerec.rules.weights import CONTEXT, Weights
from tests.rules.graphs import ITEMS, USERS, histories_of, small_graph, snapshot_of

# User, item, day and liked. A customer's rows of one day are an order. Item 4 has never sold, and user 2 is idle.
ROWS = [
    *((0, 0, day, True) for day in (0, 30, 61, 90)),
    *((0, 1, day, True) for day in (30, 200)),
    (0, 2, 61, True),
    (0, 3, 150, False),
    (1, 1, -140, True),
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
SNAPSHOT = snapshot_of(GRAPH, KNOWN)
NO_CONTEXT = np.zeros((USERS, len(CONTEXT)), np.float32)
EVERY_SIGNAL = Weights.of(map(Term, SIGNALS))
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
    sold = [(user, day) for user, other, day in BOUGHT if other == item]
    first_days = dict(sorted(sold, reverse=True)).values()
    if name == "new":
        return exp((min(first_days, default=LAST_DAY) - LAST_DAY) / signals.SEASON)
    if name == "new_buyers":
        return sum(exp((day - LAST_DAY) / signals.MONTH) for day in first_days)
    if name == "last_year":
        return sum(-15 < day - (LAST_DAY - 365) < 45 for _, day in sold)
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
        "habit": sum(signals.HABIT_FADING ** orders.index(day) for day in days),
        "season": sum(exp((day - LAST_DAY) / signals.SEASON) for day in days),
        "due": due(days),
    }[name]


def by_formula(signal, user, item):
    kind, name = signal.split(":")
    return trend(name, item) if kind == "trend" else (viewed if kind == "viewed" else buy_again)(name, user, item)


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_signal_equals_its_formula(signal):
    expected = np.array([[by_formula(signal, user, item) for item in range(ITEMS)] for user in range(USERS)])
    features = TermFeatures(SNAPSHOT, Weights.of([Term(signal)]), False)
    np.testing.assert_allclose(features.of(KNOWN, EVERY_ITEM)[..., 0], expected, rtol=1e-5)
    # Alone, a customer is still asked as of the shop's last day.
    np.testing.assert_allclose(features.of(KNOWN.take(slice(1, 2)), EVERY_ITEM[:1]).ravel(), expected[1], rtol=1e-5)

    weighted = WeightedTerms(SNAPSHOT, Weights.of([Term(signal)], weight=2, popularity_power=1), False)
    parts = weighted.parts(KNOWN, NO_CONTEXT, EVERY_ITEM)[..., 0]
    np.testing.assert_allclose(parts, 2 * np.log1p((1 + KNOWN.popularity) * expected), rtol=1e-5)


def test_padding_and_other_targets_get_nothing():
    snapshot = replace(SNAPSHOT, new_items=NewItems(np.arange(ITEMS) != 0, KNOWN.log_popularity))
    features = TermFeatures(snapshot, EVERY_SIGNAL, False, for_new=True)
    values = features.of(KNOWN, np.tile([-1, 0, 1], (USERS, 1)))
    assert not values[:, :2].any() and values[0, 2].all()


def test_a_visitor_s_purchases_count_as_today_s():
    features = TermFeatures(SNAPSHOT, EVERY_SIGNAL, False)
    today = histories_of([(0, 1, 0, True, LAST_DAY * SECONDS_PER_DAY)], n_users=1)
    visitor = Histories.of_visitors([[1]], ITEMS)
    np.testing.assert_array_equal(features.of(visitor, EVERY_ITEM[:1]), features.of(today, EVERY_ITEM[:1]))


def test_beside_buying_again_of_any_weight_a_rule_leaves_a_customer_s_own_items_alone():
    graph, _ = small_graph([(0, item, ITEMS) for item in range(ITEMS)], [(0, 0)])  # all items share one fact

    def scores(terms, weights):
        weighted = WeightedTerms(snapshot_of(graph, KNOWN), Weights.of(terms, weight=weights), skips_bought=True)
        return weighted.parts(KNOWN, NO_CONTEXT, EVERY_ITEM).sum(axis=2)

    owned = KNOWN.bought.toarray() > 0
    alone = scores([Term("r/^r")], [1])
    assert alone[owned].any()
    np.testing.assert_allclose(scores([Term("r/^r"), Term("buy_again:ever")], [1, 0]), alone * ~owned)


def test_one_account_s_200_orders_make_no_trend(dated_run):
    """They add no more than two customers would, in a model that is already trained."""
    model = rulerec.Recommender(*dated_run.trained.model.stored)
    before = model.snapshot
    times = pd.Timestamp(model.histories.last_time, unit="s") - pd.to_timedelta(np.arange(200), "min")
    model.update(pd.DataFrame({"user_id": "flood", "item_id": "i007", "order_id": range(200), "timestamp": times}))
    assert len(model.histories.items) == len(before.histories.items) + 200
    for name in ("trend:week", "trend:month", "trend:new_buyers"):
        assert 0 < model.snapshot.signals.of_items(name)[7] - before.signals.of_items(name)[7] <= 2.001
