"""Hypothesis strategies for small graphs with purchases, and rules over them."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph, Relation, Step
from rulerec.rules.rule import CO_PURCHASE, Rule

ITEMS, NODES, USERS = 5, 8, 3
STEPS = [Step(name, backward) for name in "rs" for backward in (False, True)]


def small_graph(edges, bought):
    nodes = pd.DataFrame({"kind": ["item"] * ITEMS + ["entity"] * (NODES - ITEMS), "id": [*map(str, range(NODES))]})
    relations = {"r": Relation("fact"), "s": Relation("fact"), "bought": Relation("purchase")}
    edges = pd.DataFrame(sorted(edges), columns=["relation", "head", "tail"], dtype=np.int32).assign(weight=1.0)
    events = pd.DataFrame(sorted(bought), columns=["user", "item"], dtype=np.int32).assign(liked=True, rating=np.nan, order=0)
    histories = Histories.of_users(events, USERS, ITEMS)
    graph = Graph(nodes.assign(label=nodes["id"]), edges, relations, ITEMS)
    return graph.with_purchases(histories.bought), histories


_node = st.integers(0, NODES - 1)
graphs = st.builds(
    small_graph,
    st.sets(
        st.tuples(st.integers(0, 1), _node, _node).filter(lambda edge: edge[1] != edge[2]), min_size=12, max_size=30
    ),
    st.sets(st.tuples(st.integers(0, USERS - 1), st.integers(0, ITEMS - 1)), min_size=5),
)


@st.composite
def rules(draw):
    if draw(st.booleans()):
        return Rule(tuple(draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4))))
    steps = draw(st.lists(st.sampled_from(STEPS), max_size=2))
    at = draw(st.integers(0, len(steps)))
    return Rule((*steps[:at], *CO_PURCHASE.steps, *steps[at:]))
