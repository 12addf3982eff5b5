from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rulerec.data.histories import FADING, RECENT_ORDERS, Histories
from rulerec.graph.graph import Step
from rulerec.ranking.weighted_terms import WeightedTerms
from rulerec.rules.rule import Rule
from rulerec.rules.terms import VIEWS, Term
from rulerec.rules.walks.grounding import DETOUR, ground
from rulerec.rules.walks.walks import Walks
from rulerec.rules.weights import CONTEXT, Weights
from tests.rules.graphs import ITEMS, USERS, graphs, histories_of, rules, small_graph, snapshot_of
from tests.shops import neighbours_of, paths_from, walk, with_cart

TO_BUYERS = Step("bought", backward=True)
EVERY_ITEM = np.tile(np.arange(ITEMS), (USERS, 1))
generated = settings(deadline=None, derandomize=True, max_examples=60, phases=[Phase.generate])
rule_lists = st.lists(rules(), min_size=1, max_size=4)
views = st.sampled_from(VIEWS)
most_buyers = st.integers(1, USERS)


def viewed(histories, user, view):
    """How much each of a user's items counts."""
    if view == "viewed":
        looks = histories.looks
        mine = {
            (item, visit) for row, item, visit in zip(looks.rows, looks.items, looks.orders, strict=True) if row == user
        }
        return viewed(histories_of([(user, *look) for look in mine]), user, "recent") if mine else Counter()
    mine = (histories.rows == user) & histories.liked
    orders = sorted(set(histories.orders[mine]), reverse=True)
    weights = Counter()
    for item, order in zip(histories.items[mine], histories.orders[mine], strict=True):
        age = orders.index(order)
        if view == "recent":
            weights[item] += FADING**age * (age < RECENT_ORDERS)
        elif view == "all" or age == 0:
            weights[item] = 1
    return weights


def with_few_buyers(graph):
    """The neighbours, where a walk leaves an item only through the buyers that the graph has drawn."""
    neighbours = neighbours_of(graph)
    for item, is_drawn in enumerate(graph.transition(TO_BUYERS).toarray()[:ITEMS] > 0):
        drawn = set(np.flatnonzero(is_drawn))
        buyers = set(neighbours[item, TO_BUYERS])
        assert drawn <= buyers and len(drawn) == min(len(buyers), graph.most_buyers)
        neighbours[item, TO_BUYERS] = {buyer: 1 / len(drawn) for buyer in drawn}
    return neighbours


def by_enumeration(graph, histories, chosen, view, indicator=False):
    neighbours = with_few_buyers(graph)
    expected = np.zeros((USERS, ITEMS, len(chosen)))
    for user, (at, rule) in product(range(USERS), enumerate(chosen)):
        for source, weight in viewed(histories, user, view).items():
            for end, chance in walk(neighbours, rule, source, graph.first_user + user, indicator).items():
                if end < ITEMS and end != source:
                    expected[user, end, at] += weight * chance
    return expected


def test_an_example_worked_by_hand():
    # Item 0 has the values 5 and 6. Value 5 is on items 0, 1 and 2; value 6 on items 0 and 1.
    graph, _ = small_graph([(0, 0, 5), (0, 0, 6), (0, 1, 5), (0, 1, 6), (0, 2, 5)], [(0, 0)])
    history, items = Histories.of_visitors([[0]], ITEMS), np.array([[1, 2, 3]])
    features = Walks(graph, [Rule.parse("r/^r")]).features(history, items)
    assert features.ravel() == pytest.approx([1 / 2 * 1 / 3 + 1 / 2 * 1 / 2, 1 / 2 * 1 / 3, 0])
    assert Walks(graph, [Rule.parse("r/^r")], indicator=True).features(history, items).ravel() == pytest.approx(
        [1, 0.5, 0]
    )


def test_an_edge_is_drawn_by_its_weight():
    graph, _ = small_graph({(0, 0, 1): 3, (0, 0, 2): 1}, [(0, 0)])
    features = Walks(graph, [Rule.parse("r")]).features(Histories.of_visitors([[0]], ITEMS), np.array([[1, 2]]))
    assert features.ravel() == pytest.approx([3 / 4, 1 / 4])


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_of_a_long_history_with_a_cart(view):
    histories = with_cart(histories_of([(0, order % 4, order) for order in range(RECENT_ORDERS + 5)]), [3, 4])
    expected = [[viewed(histories, user, view)[item] for item in range(ITEMS)] for user in range(USERS)]
    np.testing.assert_allclose(histories.weights(view).toarray(), expected, rtol=1e-6)


@generated
@given(graphs, rule_lists, views, most_buyers, st.booleans())
def test_features_equal_path_enumeration(world, chosen, view, most, indicator):
    graph, histories = world
    graph = replace(graph, most_buyers=most)
    features = Walks(graph, chosen, indicator, views=[view] * len(chosen)).features(histories, EVERY_ITEM)
    np.testing.assert_allclose(features, by_enumeration(graph, histories, chosen, view, indicator), atol=1e-5)


@generated
@given(graphs, rule_lists, views, most_buyers, st.booleans())
def test_parts_equal_path_enumeration_and_so_do_estimates_but_for_own_items(world, chosen, view, most, linear):
    graph, histories = world
    graph = replace(graph, most_buyers=most)
    weight, rarity, power = np.random.default_rng(0).random((3, len(chosen)))
    scale = 0.001 / rarity**4
    terms = [Term(str(rule), view) for rule in chosen]
    weights = Weights.of(terms, weight=weight, scale=scale, popularity_power=2 * power - 1, linear=linear)
    weighted = WeightedTerms(snapshot_of(graph, histories), weights, skips_bought=False)
    context = np.zeros((USERS, len(CONTEXT)), np.float32)

    x = by_enumeration(graph, histories, chosen, view) * (1 + histories.popularity[:, None]) ** (2 * power - 1) / scale
    expected = (x if linear else np.log1p(x)) * weight
    np.testing.assert_allclose(weighted.parts(histories, context, EVERY_ITEM), expected, rtol=1e-4, atol=1e-4)
    is_other = ~histories.holds(EVERY_ITEM) & ~histories.looks.holds(EVERY_ITEM)
    estimates = np.add(*weighted.estimates(histories, context, np.arange(ITEMS)))
    np.testing.assert_allclose(estimates[is_other], expected.sum(axis=2)[is_other], rtol=1e-4, atol=1e-5)


def test_a_capped_walk_goes_through_early_and_late_customers_alike():
    """All 1,000 have item 0. The first half have item 1 too, and the second half item 2."""
    histories = histories_of([(user, item) for user in range(1000) for item in (0, 1 + user // 500)], 1000)
    graph = replace(small_graph([(0, 3, 5)], [(0, 0)])[0], most_buyers=100).with_purchases(histories.bought)
    walks = Walks(graph, [Rule.parse("^bought/bought")])
    features = walks.features(Histories.of_visitors([[0]], ITEMS), np.array([[1, 2]]))
    assert features.ravel() == pytest.approx([0.25, 0.25], abs=0.075)  # three standard errors


@generated
@given(graphs, rules(), views)
def test_grounded_paths_are_the_likeliest_from_the_strongest_item(world, rule, view):
    graph, histories = world
    rows, items = np.divmod(np.arange(USERS * ITEMS), ITEMS)
    found = ground(Walks(graph, [rule], views=[view]), histories, rows, items)
    neighbours = neighbours_of(graph)
    for user, item, nodes in zip(rows, items, found, strict=True):
        me = graph.first_user + user
        sources = viewed(histories, user, view)
        del sources[item]
        best = max((weight * walk(neighbours, rule, source, me)[item] for source, weight in sources.items()), default=0)
        if not best:
            assert (nodes == -1).all()
            continue
        assert sources[nodes[0]] * walk(neighbours, rule, nodes[0], me)[item] == pytest.approx(best, abs=1e-5)
        merits = {
            path: chance * DETOUR ** sum(node in (path[0], item) for node in path[1:-1])
            for path, chance in paths_from(neighbours, rule, nodes[0])
            if path[-1] == item and me not in path
        }
        assert merits[tuple(nodes)] == pytest.approx(max(merits.values()), rel=1e-4, abs=0)


def test_a_walk_through_users_never_passes_through_the_asker():
    graph, histories = small_graph([(0, 3, 5)], [(0, 0), (0, 1)])
    walks, without_item_1 = Walks(graph, [Rule.parse("^bought/bought")]), histories.keep(histories.items != 1)
    assert walks.features(without_item_1, EVERY_ITEM)[0, 1] == 0
    as_a_stranger = replace(without_item_1, users=np.full(USERS, -1, np.int32))
    assert walks.features(as_a_stranger, EVERY_ITEM)[0, 1] == pytest.approx(0.5)
