"""Finds what the checkout adds to orders, such as a gift, insurance or a bag, by how it sells.

Such a thing is in many orders and hardly ever alone. A bestseller is likelier in a large order, a side dish with some
dishes and a craze at some times, but an add-on is always as likely while it is offered. A free one need not be, since
it may depend on the order's value.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

FEWEST_ORDERS = 300
LEAST_SHARE = 0.1
"""Of the orders."""
MOST_ALONE = 0.02
"""The share of its own orders that may hold nothing else."""
LEAST_EVENNESS = 0.7
"""In every group of orders it must have this share of its highest rate, give or take chance."""
COMPANIONS = 10
PERIODS = 4


def add_ons(lines: pd.DataFrame, free: set[str]) -> list[str]:
    """`lines` has `order_id`, `item_id` and perhaps `timestamp`. `free` has the ids of the items that cost nothing."""
    orders, items = (pd.factorize(lines[column]) for column in ("order_id", "item_id"))
    held = sparse.csc_array((np.ones(len(lines), bool), (orders[0], items[0])))
    if held.shape[0] < FEWEST_ORDERS:
        return []
    times = np.zeros(held.shape[0])
    times[orders[0]] = lines.get("timestamp", 0.0)
    sizes = held.sum(axis=1)
    sales = held.sum(axis=0)
    companions = np.argsort(-sales)[: COMPANIONS + 1]
    found = []
    for item in np.argsort(-sales)[: np.count_nonzero(sales >= LEAST_SHARE * len(sizes))]:
        has_it = held[:, item].toarray()
        others = sizes - has_it
        groups = [(others > 0) & (others <= np.quantile(others, 0.25)), others >= np.quantile(others, 0.75)]
        groups += [held[:, other].toarray() for other in companions if other != item]
        periods = np.linspace(times[has_it].min(), times[has_it].max(), PERIODS + 1)
        groups += [(times >= begin) & (times < end) for begin, end in pairwise(periods)]
        rates, counts = np.array([(has_it[group].mean(), group.sum()) for group in groups if group.any()] or [(0, 1)]).T
        errors = 2 * np.sqrt(has_it.mean() * (1 - has_it.mean()) / counts)
        is_even = (rates + errors).min() >= LEAST_EVENNESS * (rates - errors).max()
        if (others[has_it] == 0).mean() <= MOST_ALONE and (items[1][item] in free or is_even):
            found.append(items[1][item])
            sizes = others  # beside an add-on, anything else is still alone
    return found
