"""The counted relations: which items, and which values, enough different customers have bought together.

An edge needs `min_customers` customers. Between two items it is the chance that a companion of the first is the second.
Where either end is a value, such as a category, the edge is a pattern, and weighs by how far it is above chance.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.counting import Baskets, count_companions
from rulerec.graph.graph import COUNTED_KINDS, Graph, Step

MOST_EDGES = 100
MOST_PATTERNS = 20
"""A node keeps only its strongest edges, so a walk from a bestseller costs no more than another."""
PRIOR_ORDERS = 5
"""This many orders with unknown companions are added to each item's own, so that a rare item's edges are weak."""
PRIOR_PAIRS = 10
"""This many pairs are added to both what was seen and what chance predicts, so that a rare pair has little lift."""
LEAST_LIFT = 1.2
MOST_VALUES = 2_000
PATTERN_BUDGET = 3e7
"""Patterns are counted among the bestselling values, and in only so many orders as hold so many pairs."""
PURCHASES_WALKED = 5e7
"""A walk leaves an item through this many of its buyers, divided by the shop's purchases, from 25 to 500."""


def with_events(graph: Graph, histories: Histories, min_customers: int) -> Graph:
    """The graph with every relation that comes from the events, `bought` included."""
    shared = histories.widely_bought(min_customers)
    return with_evidence(graph, histories, min_customers).with_purchases(shared.bought)


def suited_to(graph: Graph, histories: Histories, is_sequential: bool) -> Graph:
    """The graph with its choices made for a shop's training rows. They then hold for every later count.

    Where the next order is asked for, `next` says all that `same_customer` would, which is costly to count.
    """
    relations = {name: own for name, own in graph.relations.items() if own.kind != "same_customer" or not is_sequential}
    graph = replace(graph, relations=relations)
    of_baskets = graph.named("same_order") if histories.has_baskets else []
    names = of_baskets + graph.named("same_customer") + graph.named("next")
    most_buyers = int(np.clip(PURCHASES_WALKED / max(len(histories.items), 1), 25, 500))
    return replace(graph, patterns=names[0], most_buyers=most_buyers)


def with_evidence(graph: Graph, histories: Histories, min_customers: int) -> Graph:
    """The stored graph with the edges of its counted relations, counted from `histories`."""
    facts = graph.without(*COUNTED_KINDS)
    tables = [facts.edges.reindex(columns=[*COLUMNS], fill_value=0)]
    for number, (name, relation) in enumerate(graph.relations.items()):
        if relation.kind in COUNTED_KINDS:
            baskets = Baskets.of(histories, relation.kind)
            edges = _between_items(baskets, min_customers)
            if name == graph.patterns:
                edges = pd.concat([edges, _patterns(baskets, facts, histories.popularity, min_customers)])
            tables.append(edges.assign(relation=number).sort_values(["head", "tail"])[[*COLUMNS]])
    return replace(graph, edges=pd.concat([table.astype(COLUMNS) for table in tables], ignore_index=True))


COLUMNS = {
    **dict.fromkeys(["relation", "head", "tail", "customers"], np.int32),
    **dict.fromkeys(["weight", "back_weight", "lift"], np.float32),
}


def _between_items(baskets: Baskets, min_customers: int) -> pd.DataFrame:
    items = sparse.eye_array(baskets.lines.shape[1], dtype=np.float32, format="csr")
    pairs = _with_lift(count_companions(baskets, items, items, MOST_EDGES, min_customers), baskets)
    prior = PRIOR_ORDERS * pairs["total"] / max(baskets.lines.nnz, 1)
    return pairs.assign(
        weight=pairs["seen"] / (pairs["head_total"] + prior), back_weight=pairs["seen"] / (pairs["tail_total"] + prior)
    )


def _patterns(baskets: Baskets, facts: Graph, popularity: np.ndarray, min_customers: int) -> pd.DataFrame:
    """The edges from items and values to values, and from values to items."""
    members = _members(facts, popularity)
    items = sparse.eye_array(*members.shape, dtype=np.float32, format="csr")
    baskets = baskets.most_telling(np.diff((items + members).indptr), PATTERN_BUDGET)
    ends = [(items + members, members, MOST_PATTERNS), (members, items, MOST_EDGES)]
    pairs = pd.concat([_with_lift(count_companions(baskets, *end, min_customers), baskets) for end in ends])
    pairs = pairs[pairs["lift"] >= LEAST_LIFT].reset_index(drop=True)
    # A walk on from a value is divided among its items, so the value's size is multiplied in.
    excess = (pairs["lift"] - 1) * (items + members).sum(axis=0)[pairs["tail"]] / facts.n_items
    return pairs.assign(weight=excess / excess.groupby(pairs["head"]).transform("sum").clip(1), back_weight=0)


def _members(facts: Graph, popularity: np.ndarray) -> sparse.csr_array:
    """Items by nodes, with 1 for each of the bestselling values that an item shares with another."""
    names = [name for name, relation in facts.relations.items() if not relation.is_behaviour]
    items, values = np.hstack([np.empty((2, 0), np.int32), *(facts.ends(Step(name)) for name in names)])
    is_value = (items < facts.n_items) & (values >= facts.n_items)
    entries = np.ones(is_value.sum(), np.float32), (items[is_value], values[is_value])
    members = sparse.csr_array(entries, (facts.n_items, facts.first_user)).sign()
    sales = (popularity @ members) * (members.sum(axis=0) > 1)
    is_kept = sales > np.sort(np.append(0, sales))[-MOST_VALUES:][0]
    members.data *= is_kept[members.indices]
    members.eliminate_zeros()
    return members


def _with_lift(pairs: pd.DataFrame, baskets: Baskets) -> pd.DataFrame:
    prior = PRIOR_PAIRS * baskets.weights.sum() / max(len(baskets.weights), 1)
    expected = pairs["head_total"] * pairs["tail_total"] / pairs["total"]
    return pairs.assign(lift=(pairs["seen"] + prior) / (expected + prior))
