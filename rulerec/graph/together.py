"""Counts exactly how many customers bought given pairs, for the figures that people read."""

from typing import Literal

import numpy as np

from rulerec.data.histories import Histories
from rulerec.support.compiling import kernel

Link = Literal["same_order", "next", "previous", "same_customer", "same_visit"]
"""When the second item was bought: in an order with the first, after it, before it, or at any time.

`same_visit` is `same_order` where the histories are `Histories.visits`.
"""

_REACH = {
    "same_order": (0, 0),
    "same_visit": (0, 0),
    "next": (1, 2**31),
    "previous": (-(2**31), -1),
    "same_customer": (-(2**31), 2**31),
}
"""For each link, the first and last order that may hold the second item, counted from the first item's order."""


class Together:
    """The purchases of all customers, by item."""

    def __init__(self, histories: Histories) -> None:
        purchases = histories.purchases.without_huge_orders()
        starts = purchases.order_starts
        by_item = purchases.by_order.T.tocsr()
        self._by_item = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int32)
        self._buyers = purchases.popularity
        self._n_customers = max(np.count_nonzero(purchases.lengths), 1)
        self._owners = purchases.rows[starts[:-1]]
        self._first_orders = np.searchsorted(self._owners, np.arange(len(histories) + 1))

    def count(
        self, link: Link, firsts: np.ndarray, seconds: np.ndarray, left_out: np.ndarray | None = None, most: int = 2**31
    ) -> np.ndarray:
        """For each pair of `firsts[i]` and `seconds[i]`, how many customers bought both as `link` says.

        The customer `left_out[i]` is not counted, and -1 there leaves nobody out. Counting stops at `most`.
        """
        left_out = np.full(len(firsts), -1) if left_out is None else left_out
        pairs = np.array([firsts, seconds, left_out], np.int64).T.copy()
        counts = np.zeros(len(pairs), np.int64)
        order = np.lexsort((seconds, firsts))
        _count(*self._by_item, self._owners, self._first_orders, pairs, order, *_REACH[link], most, counts)
        return counts

    def by_chance(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """How many customers would have bought both if the two had nothing to do with each other."""
        return self._buyers[firsts] * self._buyers[seconds] / self._n_customers


@kernel()
def _count(
    starts: np.ndarray,
    orders: np.ndarray,
    owners: np.ndarray,
    first_orders: np.ndarray,
    pairs: np.ndarray,
    order: np.ndarray,
    earliest: int,
    latest: int,
    most: int,
    counts: np.ndarray,
) -> None:
    previous = -1
    for pair in order:
        walked, searched, left_out = pairs[pair]
        # Many customers' reasons name the same two bestsellers, so such pairs are counted once.
        if previous >= 0 and left_out < 0 and pairs[previous, 0] == walked and pairs[previous, 1] == searched:
            counts[pair] = counts[previous]
            continue
        if left_out < 0:
            previous = pair
        begin = earliest
        end = latest
        if starts[walked + 1] - starts[walked] > starts[searched + 1] - starts[searched]:
            walked, searched = searched, walked  # so that a bestseller is only ever searched
            begin = -latest
            end = -earliest
        counted = -1
        place = starts[searched]
        stop = starts[searched + 1]
        for at in range(starts[walked], starts[walked + 1]):
            customer = owners[orders[at]]
            if customer == counted or customer == pairs[pair, 2]:
                continue
            least = max(orders[at] + begin, first_orders[customer])
            while place < stop and orders[place] < least:
                stride = 1
                while place + 2 * stride < stop and orders[place + 2 * stride] < least:
                    stride *= 2
                place += stride
            if place < stop and orders[place] <= min(orders[at] + end, first_orders[customer + 1] - 1):
                counts[pair] += 1
                counted = customer
                if counts[pair] == most:
                    break
