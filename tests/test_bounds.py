"""Lopsided inputs give bounded tables. tests/benchmarks/bounded.py measures whole runs on the same inputs."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.backbones.history_vectors import next_orders
from rulerec.graph.evidence import with_evidence
from rulerec.graph.graph import Step
from rulerec.rules.mining.pairs import MOST_ASSOCIATIONS, derived_types, label_pairs
from tests.benchmarks import bounded


def run_on(tables):
    return rulerec.Run(rulerec.Dataset.from_frames(**tables))


def test_the_examples_of_a_customer_with_20000_items_are_no_larger_than_the_shop():
    purchases = run_on(bounded.customer(lopsided=True)).split.train.purchases
    assert purchases.lengths.max() > 15_000
    examples = next_orders(purchases, 16, np.random.default_rng(0))
    assert 0 < sum(len(given.items) for given, _, _ in examples) < 2 * len(purchases.items)


@pytest.mark.parametrize(("lines", "is_joined"), [(100, True), (101, False), (5_000, False)])
def test_an_order_of_more_than_100_lines_joins_none_of_its_items(lines, is_joined):
    """Three customers place the same order, so nothing but its size can keep its pairs out."""
    rows = pd.DataFrame(product("abc", range(lines)), columns=["user_id", "item_id"])
    run = run_on({"interactions": rows.assign(order_id=rows["user_id"], split="train")})
    heads, _ = with_evidence(run.graph, run.split.everything, 3).ends(Step("same_order"))
    assert len(heads) == is_joined * lines * (lines - 1)


@pytest.mark.parametrize("case", [bounded.relations, bounded.associations])
def test_mining_hundreds_of_relations_takes_little_memory(case):
    run = run_on(case(lopsided=True))
    assert len(run.graph.relations) > 200
    mined = set(label_pairs(run.graph, run.split.train, run.settings.mining, seed=0)["association"])
    assert len(mined - set(derived_types(run.graph))) <= MOST_ASSOCIATIONS
    tracemalloc.start()
    try:
        assert run.mined.rules
        assert tracemalloc.get_traced_memory()[1] < 300 * 2**20
    finally:
        tracemalloc.stop()
