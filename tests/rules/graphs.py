"""Hypothesis strategies for small graphs with purchases, and rules over them."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph, Relation, Step
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.rules.snapshot import Snapshot

ITEMS = 5
NODES = 8
USERS = 3
STEPS = [Step(name, backward) for name in "rs" for backward in (False, True)]


def histories_of(events, n_users=USERS, n_items=ITEMS):
    """From rows of user and item, which may go on with order, liked and timestamp."""
    table = pd.DataFrame(sorted(events), columns=["user", "item", "order", "liked", "timestamp"][: len(min(events))])
    defaults = {"order": 0, "liked": True, "rating": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    return Histories.of_users(table.sort_values(["user", "order"]), n_users, n_items)


def small_graph(edges, events, views=()):
    """`edges` has triples of relation, head and tail, or maps them to their weights."""
    nodes = pd.DataFrame({"kind": ["item"] * ITEMS + ["entity"] * (NODES - ITEMS), "id": [*map(str, range(NODES))]})
    relations = {"r": Relation("fact"), "s": Relation("fact"), "bought": Relation("purchase")}
    weights = edges if isinstance(edges, dict) else dict.fromkeys(edges, 1)
    table = pd.DataFrame(sorted(edges), columns=["relation", "head", "tail"], dtype=np.int32)
    table["weight"] = np.array([weights[edge] for edge in sorted(edges)], np.float32)
    histories = histories_of(events).with_browsing(histories_of(views) if views else None)
    graph = Graph(nodes.assign(label=nodes["id"]), table, relations, ITEMS)
    return graph.with_purchases(histories.bought), histories


def snapshot_of(graph, histories):
    """With no backbone, and no least number of customers."""
    return Snapshot(histories, None, graph, None, len(histories), 1)


_node = st.integers(0, NODES - 1)
_edge = st.tuples(st.integers(0, 1), _node, _node).filter(lambda edge: edge[1] != edge[2])
_event = st.tuples(
    st.integers(0, USERS - 1), st.integers(0, ITEMS - 1), st.integers(0, 3), st.sampled_from([True, True, True, False])
)
events = st.lists(_event, min_size=8, max_size=20, unique_by=lambda event: event[:3])
"""With repeats, orders of several items, and dislikes."""
_edges = st.dictionaries(_edge, st.sampled_from([1, 0.25, 3]), min_size=12, max_size=30)
graphs = st.builds(small_graph, _edges, events, st.lists(_event.map(lambda event: event[:3]), max_size=12))


@st.composite
def rules(draw):
    if draw(st.booleans()):
        return Rule(tuple(draw(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4))))
    steps = draw(st.lists(st.sampled_from(STEPS), max_size=2))
    at = draw(st.integers(0, len(steps)))
    return Rule((*steps[:at], *CO_PURCHASE.steps, *steps[at:]))
