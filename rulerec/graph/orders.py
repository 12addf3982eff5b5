"""Relations between items that are counted from the events: `same_order`, `next` and `same_visit`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import ORDER_KINDS, Graph
from rulerec.graph.together import strongest_products

EDGES_OUT = 100
EDGES_IN = 1_000
"""An item keeps only its strongest edges of each relation, so a walk from a bestseller costs no more than another."""
ORDERS_AHEAD = 5
LATER_ORDER_SHARE = 0.6
"""In `next`, each later order counts this share of the one before it."""
DAMPING = 0.4
PRIOR_BUYERS = 3
"""An edge is divided by `(buyers of its target + PRIOR_BUYERS) ** DAMPING`, or all would lead to the bestsellers."""


def with_events(graph: Graph, histories: Histories, min_customers: int) -> Graph:
    """The graph with every relation that comes from the events, `bought` included."""
    shared = histories.widely_bought(min_customers)
    return with_orders(graph, shared).with_purchases(shared.bought)


def with_orders(graph: Graph, histories: Histories) -> Graph:
    """The stored graph with the edges of those `ORDER_KINDS` that it has, counted from `histories`."""
    edges = [graph.without(*ORDER_KINDS).edges]
    for number, relation in enumerate(graph.relations.values()):
        if relation.kind in ORDER_KINDS:
            orders = histories.visits if relation.kind == "same_visit" else histories.purchases
            edges.append(_edges(number, _pair_weights(orders.without_huge_orders(), relation.kind == "next")))
    return replace(graph, edges=pd.concat(edges, ignore_index=True))


def _pair_weights(orders: Histories, later: bool) -> sparse.csr_array:
    """Items by items: how often the second is in an order with the first or, with `later`, in one that follows it."""
    numbers = orders.order_numbers
    sizes = np.bincount(numbers)
    starts = np.append(0, sizes.cumsum()).astype(np.int32)
    # A large order says less about any two of its items.
    shares = (sizes**-0.5).astype(np.float32).repeat(sizes)
    lines = sparse.csr_array((shares, orders.items.copy(), starts), (len(sizes), orders.n_items))
    lines.sum_duplicates()
    damping = ((orders.popularity + PRIOR_BUYERS) ** -DAMPING).astype(np.float32)
    damped = sparse.csr_array((lines.data * damping[lines.indices], lines.indices, lines.indptr), lines.shape)
    firsts = lines.T.tocsr()
    if later:
        owners = np.searchsorted(orders.starts, starts[:-1], side="right")
        firsts = firsts @ _later_orders(owners)
    return strongest_products(firsts, damped, EDGES_OUT)


def _later_orders(owners: np.ndarray) -> sparse.csr_array:
    """Orders by orders: how much each order counts towards each later one of its customer. `owners` is by order."""
    gaps = np.arange(1, ORDERS_AHEAD + 1, dtype=np.int32)
    later: np.ndarray = np.arange(len(owners), dtype=np.int32)[:, None] + gaps
    is_own = np.pad(owners, (0, ORDERS_AHEAD), constant_values=-1)[later] == owners[:, None]
    weights = np.broadcast_to(LATER_ORDER_SHARE ** np.arange(ORDERS_AHEAD, dtype=np.float32), later.shape)
    starts = np.append(0, is_own.sum(axis=1).cumsum()).astype(np.int32)
    return sparse.csr_array((weights[is_own], later[is_own], starts), (len(owners), len(owners)))


def _edges(relation: int, weights: sparse.csr_array) -> pd.DataFrame:
    """Each item keeps its `EDGES_IN` strongest edges in. Of equal ones the first wins."""
    by_tail = weights.tocsc()
    for tail in np.flatnonzero(np.diff(by_tail.indptr) > EDGES_IN):
        entering = by_tail.data[by_tail.indptr[tail] : by_tail.indptr[tail + 1]]
        entering[np.argsort(-entering, kind="stable")[EDGES_IN:]] = 0
    by_tail.eliminate_zeros()
    edges = by_tail.tocsr().tocoo()
    columns = {"relation": np.int32(relation), "head": edges.row, "tail": edges.col, "weight": edges.data}
    return pd.DataFrame(columns, copy=False)
