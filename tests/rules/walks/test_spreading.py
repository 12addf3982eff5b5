"""The kernels' ways that small inputs seldom take, against path enumeration."""

from unittest import mock

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rulerec.data.histories import Histories
from rulerec.rules.rule import Rule
from rulerec.rules.terms import VIEWS
from rulerec.rules.walks import hops
from rulerec.rules.walks.kernels import RuleWeights
from rulerec.rules.walks.lanes import LANES
from rulerec.rules.walks.walks import Walks
from tests.rules.graphs import ITEMS, graphs, rules, small_graph
from tests.shops import neighbours_of, walk

EACH_ITEM = Histories.of_visitors(np.arange(ITEMS)[:, None], ITEMS)
OTHERS = ~np.eye(ITEMS, dtype=bool)
generated = settings(deadline=None, derandomize=True, max_examples=40, phases=[Phase.generate])
rule_lists = st.lists(rules(), min_size=1, max_size=4)


def weighted(weights, rows, gain=10, concave=True):
    by_rule = np.ones(len(weights), bool)
    gains = np.full((len(weights), ITEMS), gain, np.float32)
    return RuleWeights(np.outer(weights, np.ones(len(rows))).astype(np.float32), gains, by_rule & concave, ~by_rule)


def chances(graph, chosen):
    """Sources by targets by rules."""
    neighbours = neighbours_of(graph)
    ends = [[walk(neighbours, rule, source) for rule in chosen] for source in range(ITEMS)]
    return np.array([[[by_rule[target] for by_rule in row] for target in range(ITEMS)] for row in ends])


@generated
@given(graphs, rule_lists, st.sampled_from([2, 4, 50]), st.sets(st.integers(0, ITEMS - 1), max_size=2))
def test_features_are_the_same_when_so_many_are_asked_for_that_the_rule_is_spread(world, chosen, copies, left_out):
    graph, _ = world
    targets = ~np.isin(np.arange(ITEMS), [*left_out])
    features = Walks(graph, chosen, targets=targets).features(EACH_ITEM, np.tile(np.arange(ITEMS), (ITEMS, copies)))
    expected = chances(graph, chosen) * (OTHERS & targets)[..., None]
    np.testing.assert_allclose(features, np.tile(expected, (copies, 1)), atol=1e-5)


@generated
@given(graphs, rule_lists)
def test_rows_that_are_spread_together_get_what_each_gets_alone(world, chosen):
    """test_walks.py checks a few rows against path enumeration."""
    graph, histories = world
    walks = Walks(graph, chosen, views=[VIEWS[at % len(VIEWS)] for at in range(len(chosen))])
    weights = np.arange(1, len(chosen) + 1, dtype=np.float32)

    def results(rows):
        scores = np.zeros((len(rows), ITEMS), np.float32)
        walks.add_scores(rows, weighted(weights, rows), scores, np.arange(ITEMS), np.ones((1, 1), bool))
        return scores, walks.features(rows, np.tile(np.arange(ITEMS), (len(rows), 3)))

    many = np.random.default_rng(0).integers(len(histories), size=2 * LANES + 7)
    for together, alone in zip(results(histories.take(many)), results(histories), strict=True):
        np.testing.assert_allclose(together, alone[many], rtol=1e-4, atol=1e-5)


@generated
@given(graphs, rule_lists, st.integers(0, ITEMS - 1), st.booleans())
def test_hops_that_are_cut_down_to_few_targets_lose_no_walk(world, chosen, target, indicator):
    graph, _ = world
    items = np.tile(np.arange(ITEMS), (ITEMS, 1))
    targets = np.arange(ITEMS) == target
    with mock.patch.object(hops, "FEW_TARGETS", 1):
        features = Walks(graph, chosen, indicator, targets).features(EACH_ITEM, items)
    expected = Walks(graph, chosen, indicator).features(EACH_ITEM, items) * targets[:, None]
    np.testing.assert_allclose(features, expected, atol=1e-5)


@generated
@given(graphs, rule_lists)
def test_the_items_reached_have_their_scores(world, chosen):
    graph, _ = world
    weights = np.arange(1, len(chosen) + 1, dtype=np.float32)
    scores = Walks(graph, chosen).reached(EACH_ITEM, weighted(weights, EACH_ITEM), beam=1000).toarray()
    np.testing.assert_allclose(scores, np.log1p(10 * chances(graph, chosen)) @ weights, rtol=1e-5, atol=1e-5)


def test_a_beam_keeps_the_edges_that_carry_most():
    # Item 0 has the values 5 and 6. Value 5 is on items 0, 1 and 2; value 6 on items 0 and 3.
    graph, _ = small_graph([(0, 0, 5), (0, 1, 5), (0, 2, 5), (0, 0, 6), (0, 3, 6)], [(0, 0)])
    walks = Walks(graph, [Rule.parse("r/^r")])
    history = Histories.of_visitors([[0]], ITEMS)
    assert walks.reached(history, weighted([1], history, 1, False), beam=4).toarray()[0, 1:].tolist() == [0, 0, 0.25, 0]
