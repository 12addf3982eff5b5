"""The counted relations and the support of an item, against counting every pair of every customer's orders."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from rulerec.data.histories import VISITOR
from rulerec.graph import evidence, support
from rulerec.graph.counting import LATER_ORDERS, MEMORY
from rulerec.graph.graph import Graph, Relation, Step
from tests.rules.graphs import histories_of

ITEMS = 12
VALUES = 4
USERS = 25
KINDS = ["same_order", "next", "same_customer"]
NODES = pd.DataFrame({"kind": ["item"] * ITEMS + ["value"] * VALUES, "id": range(ITEMS + VALUES), "label": ""})
RELATIONS = {"shelf": Relation("attribute"), **{kind: Relation(kind) for kind in KINDS}, "bought": Relation("purchase")}
SHELVES = pd.DataFrame({"relation": 0, "head": range(ITEMS), "tail": ITEMS + np.arange(ITEMS) % VALUES, "weight": 1.0})
GRAPH = Graph(NODES, SHELVES, RELATIONS, ITEMS)


def random_events(seed):
    """Rows of user, item, order, liked and time. The later items are rare, and shelf 1 often joins shelf 0."""
    rng = np.random.default_rng(seed)
    chances = 0.75 ** np.arange(ITEMS)
    events = []
    for user in range(USERS - 1):
        for order in range(rng.integers(1, len(LATER_ORDERS) + 3)):
            items = {*rng.choice(ITEMS, rng.integers(1, 3), p=chances / chances.sum())}
            items |= {item + 1 for item in items if item % VALUES == 0}
            events += [(user, item, order, rng.random() < 0.9, 1e5 * (user + 3 * order)) for item in items]
    return events


def itself(item):
    return [item]


def its_shelf(item):
    return [ITEMS + item % VALUES]


def by_counting(events, kind, heads_of=itself, tails_of=itself):
    """`customers`, `seen`, `lift` and the rest for every pair of things that two different items bring together."""
    rows = pd.DataFrame(events, columns=["user", "item", "order", "liked", "time"]).query("liked")
    baskets = rows.groupby(["user", rows["order"] * (kind != "same_customer")]).agg({"item": set, "time": "max"})
    ages = baskets["time"].max() - baskets["time"]
    baskets["weight"] = np.exp(-ages / (MEMORY * ages.std(ddof=0))) / np.sqrt(baskets["item"].map(len))
    reach = dict(enumerate(LATER_ORDERS)) if kind == "next" else {0: 1}
    met = defaultdict(list)
    for user, own in baskets.groupby("user"):
        numbered = [*enumerate(own.itertuples())]
        for (first, one), (second, other) in product(numbered[::-1], numbered):  # the latest order first
            if share := reach.get(second - first):
                items = [(a, b) for a, b in product(one.item, other.item) if a != b]
                for pair in {pair for a, b in items for pair in product(heads_of(a), tails_of(b))}:
                    met[*pair, user].append(share * np.sqrt(one.weight * other.weight))
    # Were a customer's `n` repeats of equal weight, they would count for the square root of `n`.
    seen = pd.Series({key: weights @ np.diff(np.sqrt(np.arange(len(weights) + 1))) for key, weights in met.items()})
    pairs = seen.rename_axis(["head", "tail", "user"]).groupby(["head", "tail"]).agg(customers="size", seen="sum")
    head_total, tail_total = (pairs.groupby(end)["seen"].transform("sum") for end in ("head", "tail"))
    total = pairs["seen"].sum()
    unknown = evidence.PRIOR_ORDERS * total / baskets["item"].map(len).sum()
    prior = evidence.PRIOR_PAIRS * baskets["weight"].mean()
    return pairs.assign(
        weight=pairs["seen"] / (head_total + unknown),
        back_weight=pairs["seen"] / (tail_total + unknown),
        lift=(pairs["seen"] + prior) / (head_total * tail_total / total + prior),
    )


def counted(events, min_customers, patterns=""):
    return evidence.with_events(replace(GRAPH, patterns=patterns), histories_of(events, USERS, ITEMS), min_customers)


def edges_of(graph, kind):
    edges = graph.edges[graph.edges_of(kind)].astype({"head": int, "tail": int}).set_index(["head", "tail"])
    assert edges.index.is_monotonic_increasing and edges.index.is_unique
    return edges.drop(columns="relation")


def assert_same(edges, expected):
    assert len(edges)
    pd.testing.assert_frame_equal(edges, expected[edges.columns], check_dtype=False, check_index_type=False, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "min_customers"), [(0, 1), (1, 3), (2, 6)])
def test_the_edges_between_items_equal_counting(kind, seed, min_customers):
    events = random_events(seed)
    expected = by_counting(events, kind).query("customers >= @min_customers")
    assert_same(edges_of(counted(events, min_customers), kind), expected)


@pytest.mark.parametrize("kind", ["same_order", "same_customer"])
def test_the_patterns_are_the_pairs_of_enough_customers_that_are_above_chance(kind, monkeypatch):
    monkeypatch.setattr(evidence, "LEAST_LIFT", 1.02)
    events = random_events(0)
    to_values = by_counting(events, kind, lambda item: [item, *its_shelf(item)], its_shelf)
    every = pd.concat([to_values, by_counting(events, kind, its_shelf, itself)]).sort_index()
    patterns = edges_of(counted(events, 3, kind), kind).query("head >= @ITEMS or tail >= @ITEMS")
    assert_same(patterns[["customers", "lift"]], every.query("customers >= 3 and lift >= 1.02"))
    assert (patterns["weight"] > 0).all() and patterns.groupby("head")["weight"].sum().max() <= 1.0001


def test_an_item_keeps_the_edges_that_are_strongest_for_the_other_item_s_sales(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_EDGES", 2)
    events = random_events(0)
    every = by_counting(events, "same_order")
    sales = pd.Series([item for _, item, _, liked, _ in events if liked]).value_counts()
    strength = every["seen"] / np.sqrt(sales[every.index.get_level_values("tail")].to_numpy() + 1)
    expected = every[strength.groupby("head").rank(ascending=False) <= 2]
    assert_same(edges_of(counted(events, 1), "same_order"), expected)


@pytest.mark.parametrize(("backward", "column"), [(False, "weight"), (True, "back_weight")])
def test_a_step_along_the_orders_stops_more_often_where_counts_are_few(backward, column):
    events = random_events(0)
    expected = by_counting(events, "next")[column].unstack(fill_value=0)
    expected = expected.reindex(index=range(ITEMS), columns=range(ITEMS), fill_value=0).to_numpy()
    moves = counted(events, 1).transition(Step("next", backward)).toarray()[:ITEMS, :ITEMS]
    np.testing.assert_allclose(moves, expected.T if backward else expected, rtol=1e-4)
    going_on = moves.sum(axis=1)
    assert going_on[-2] < 0.75 * going_on[0] < 0.75


def test_one_customer_s_hundred_orders_are_no_edge():
    events = [(0, item, order) for order in range(100) for item in (0, 1)] + [(1, 0, 0), (1, 1, 0)]
    assert not counted(events, 3).edges["relation"].any()
    assert edges_of(counted(events, 2), "same_order")["customers"].tolist() == [2, 2]


@pytest.mark.parametrize("least", [1, 3, 6])
def test_support_is_enough_other_customers_with_the_item_and_one_of_the_query_s(least):
    events = random_events(0)
    known = histories_of(events, USERS, ITEMS)
    owned = [{item for other, item, _, liked, _ in events if liked and other == user} for user in range(USERS)]
    queries = known.keep(known.items > 5)
    queries = replace(queries, users=np.where(known.users % 3, known.users, VISITOR))
    expected = np.zeros((USERS, ITEMS), int)
    for row, other in product(range(USERS), repeat=2):
        if other != queries.users[row] and any(item > 5 for item in owned[row] & owned[other]):
            expected[row, [*owned[other]]] += 1
    expected = expected >= least
    assert 0.1 < expected.mean() < 0.9

    counter = support.Support(GRAPH.with_purchases(known.bought), least)
    np.testing.assert_array_equal(counter.of(queries, np.arange(ITEMS)), expected)
    lists = np.random.default_rng(0).integers(ITEMS, size=(USERS, 5))
    np.testing.assert_array_equal(counter.of(queries, lists), np.take_along_axis(expected, lists, axis=1))


@pytest.mark.parametrize("least", [3, 6])
def test_a_customer_supports_what_the_shop_lists_with_their_purchases_once(least):
    events = random_events(0)
    known = histories_of(events, USERS, ITEMS)
    lists = pd.DataFrame([(2, 10), (3, 10), (3, 11), (8, 9)], columns=["head", "tail"]).assign(relation=0, weight=1.0)
    graph = Graph(NODES, lists, {"listed": Relation("association"), "bought": Relation("purchase")}, ITEMS)
    expected = np.zeros((ITEMS, ITEMS), int)
    for user in range(USERS):
        owned = {item for other, item, _, liked, _ in events if liked and other == user}
        expected[np.ix_([*owned], [*owned | {*lists["tail"][lists["head"].isin(owned)]}])] += 1
    pages = known.of_visitors(np.arange(ITEMS)[:, None], ITEMS)
    direct, onward = (support.Support(graph.with_purchases(known.bought), least, names) for names in ([], ["listed"]))
    assert (onward.of(pages, np.arange(ITEMS)) == (expected >= least)).all()
    assert direct.of(pages, np.arange(ITEMS)).sum() < (expected >= least).sum()


def test_large_orders_do_not_use_up_the_budget_for_patterns(monkeypatch):
    monkeypatch.setattr(evidence, "PATTERN_BUDGET", 2_000)
    small = [(user, item + 2 * (user % 2), 0, True, user) for user in range(USERS) for item in (0, 1)]
    later_and_large = [(user, item, 1, True, 100) for user in range(USERS) for item in range(ITEMS)]
    patterns = edges_of(counted(sorted(small + later_and_large), 3, "same_order"), "same_order").loc[ITEMS:]
    assert {pair for pair in patterns.index if pair[1] >= ITEMS} == {(12, 13), (13, 12), (14, 15), (15, 14)}
