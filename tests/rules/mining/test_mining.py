from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats

import kg_data
import rulerec
from rulerec.data.splits import TRAIN
from rulerec.graph.graph import Step
from rulerec.rules.features import pair_features
from rulerec.rules.mining.pairs import SAME_CUSTOMER
from rulerec.rules.mining.prefixes import affordable_prefixes
from rulerec.rules.mining.search import count_rules, rule_figures
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.settings.method import MiningSettings
from tests.rules.graphs import ITEMS, STEPS, graphs
from tests.shops import QUICK, neighbours_of, paths_from, rerun, shop_frames


def every_rule():
    return (Rule(steps) for hops in range(1, 5) for steps in product(STEPS, repeat=hops))


@settings(deadline=None, derandomize=True, max_examples=12)
@given(graphs)
def test_counts_equal_walking_every_rule(world):
    graph = world[0].without()  # the miner does not walk through customers
    pairs = pd.DataFrame(permutations(range(ITEMS), 2), columns=["source", "target"])
    pairs = pairs.assign(association="t", label=pairs.index % 2 == 0, user=pairs.index % 4 - 1)
    asked = pairs[["source", "target"]].to_numpy().tolist()
    neighbours = neighbours_of(graph)
    expected = {}
    for rule in every_rule():
        ends = {(source, nodes[-1]) for source in range(ITEMS) for nodes, _ in paths_from(neighbours, rule, source)}
        joined = [(source, target) in ends for source, target in asked]
        if sum(joined[::2]) >= 2:
            expected[str(rule)] = (sum(joined[::2]), sum(joined[1::2]))
    table = count_rules(graph, pairs, MiningSettings())
    assert {row.rule: (row.positives, row.negatives) for row in table.itertuples()} == expected


def test_chi_square_equals_scipy():
    figures = rule_figures(np.array([30]), np.array([12]), np.array([100]))
    assert figures["chi_square"][0] == pytest.approx(stats.chi2_contingency([[30, 70], [12, 88]], False).statistic)


def test_the_planted_rules_are_found_and_outrank_the_decoys(sample_run):
    mined = sample_run.mined.table.set_index(["association", "rule"])["chi_square"]
    for association, planted in kg_data.PLANTED_RULES.items():
        best_decoy = max(mined.get((association, decoy), 0) for decoy in kg_data.DECOY_RULES)
        assert all(mined[association, rule] > best_decoy for rule in planted)
    planted = {rule for rules in kg_data.PLANTED_RULES.values() for rule in rules}
    selected = set(sample_run.selected.table.query("for_known")["rule"])
    assert planted - set(kg_data.PLANTED_RULES["buy_after_viewing"]) <= selected  # that one has the next test
    shares = sample_run.recommendations.rules.query("hops > 0").groupby("rule")["share"].sum()
    for_other_phones = {*kg_data.PLANTED_RULES["buy_after_viewing"], *kg_data.PLANTED_RULES["similar"]}
    assert planted - for_other_phones <= set(shares.index)  # no order follows those
    assert shares.reindex(planted).sum() > 0.15 * shares.sum()
    # Trends, repeats and sequences are planted too, so the rules through facts are also judged among themselves.
    of_facts = shares[
        [Rule.parse(rule).is_all_facts(sample_run.trained.model.snapshot.walked_graph) for rule in shares.index]
    ]
    assert of_facts.reindex(planted).sum() > 0.2 * of_facts.sum()
    assert shares.reindex(kg_data.DECOY_RULES).sum() < 0.01


def test_the_planted_rule_of_successors_is_selected_too(sample_run):
    assert set(kg_data.PLANTED_RULES["buy_after_viewing"]) <= set(sample_run.selected.table.query("for_known")["rule"])


def test_a_rare_rule_that_is_always_right_is_selected():
    frames = shop_frames(users=2500, items=600, purchases=4)
    sequels = pd.DataFrame({"head": [f"e{n}" for n in range(0, 20, 2)], "tail": [f"e{n}" for n in range(1, 20, 2)]})
    fans = [
        (f"fan{n // 2}-{copy}", f"i{n:03}", 1_700_000_000 + 3600 * n, "train") for n in range(20) for copy in range(2)
    ]
    frames["interactions"] = pd.concat(
        [frames["interactions"], pd.DataFrame(fans, columns=frames["interactions"].columns)]
    )
    links = pd.DataFrame({"item_id": [f"i{n:03}" for n in range(20)], "entity_id": [f"e{n}" for n in range(20)]})
    dataset = rulerec.Dataset.from_frames(**frames, kg=sequels.assign(relation="sequel"), links=links)
    sequel = rulerec.Run(dataset, QUICK).selected.table.set_index("rule").loc["sequel"]
    assert sequel["for_known"] and sequel["support"] < 0.01 and sequel["confidence"] > 0.9


def test_a_prefix_that_fans_out_through_a_hub_is_not_followed(shop_run):
    prefixes = affordable_prefixes(shop_run.graph, 4, paths_per_item=10).steps
    assert (Step("brand"), Step("brand", backward=True)) in prefixes
    assert (Step("colour"), Step("colour", backward=True)) not in prefixes


def test_a_labelled_pair_is_hidden_both_ways_and_in_every_type():
    frames = shop_frames()
    twin = frames["associations"].rename(columns={"item_id": "other_item_id", "other_item_id": "item_id"})
    frames["associations"] = pd.concat([frames["associations"], twin.assign(type="bought_together")])
    features = rulerec.Run(rulerec.Dataset.from_frames(**frames), QUICK).features
    direct = features.values[["also_viewed", "^also_viewed", "bought_together", "^bought_together"]]
    labelled = features.pairs["association"] != SAME_CUSTOMER
    assert labelled.sum() > 50 and not direct[labelled].to_numpy().any()
    assert direct[~labelled].to_numpy().any()


def test_a_derived_pair_is_not_joined_by_the_customer_who_gave_it():
    # Each customer buys a line of a grid. So an item has three buyers, and no two items share more than one.
    rows = [
        (f"u{slope}-{offset}", f"i{x}-{(slope * x + offset) % 11}", "train")
        for slope, offset, x in product(range(3), range(11), range(11))
    ]
    run = rulerec.Run(rulerec.Dataset.from_frames(pd.DataFrame(rows, columns=["user_id", "item_id", "split"])), QUICK)
    assert run.mined.pairs["label"].sum() > 100 and not (run.mined.table["support"] > 0).any()
    features = pair_features(run.graph, run.split.train, [CO_PURCHASE], run.mined.pairs, QUICK.features, 3)
    assert not features.values[features.pairs["label"]].to_numpy().any()


@pytest.mark.parametrize(("relation", "association"), [("same_order", "same_order"), ("next", SAME_CUSTOMER)])
def test_only_other_customers_orders_join_a_derived_pair(dated_run, relation, association):
    events = dated_run.split.events[dated_run.split.events["part"] == TRAIN]
    both = events.merge(events, on="user")
    both = both.query("order_x == order_y" if relation == "same_order" else "order_x < order_y")
    customers = both.groupby(["item_x", "item_y"])["user"].agg(set)

    pairs = dated_run.features.pairs.assign(feature=dated_run.features.values[relation])
    pairs = pairs.query("label and association == @association")
    alone = np.array([customers[pair.source, pair.target] == {pair.user} for pair in pairs.itertuples()])
    assert alone.sum() > 10
    assert not pairs["feature"][alone].any() and pairs["feature"][~alone].any()


def test_negative_pairs_have_the_popularity_of_the_positive_ones(shop_run):
    pairs = shop_run.mined.pairs
    pairs = pairs.assign(popularity=shop_run.split.train.popularity[pairs["target"]])
    figures = pairs.query("association == @SAME_CUSTOMER").groupby("label")["popularity"].agg(["size", "mean"])
    assert figures["size"].nunique() == 1
    assert figures["mean"][True] == pytest.approx(figures["mean"][False], rel=0.02)


def test_one_association_can_be_chosen(shop_run):
    only = rerun(shop_run, {"mining": {"association": "also_viewed", "derive_pairs": False}}, "mined")
    assert set(only.mined.pairs["association"]) == {"also_viewed"}
    with pytest.raises(rulerec.InputError, match="also_viewed"):
        _ = rerun(shop_run, {"mining": {"association": "viewed"}}, "mined").mined
