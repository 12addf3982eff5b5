"""Counts co-purchases.

`Together` counts exactly how many customers bought given pairs, for the figures that people read. `strongest_products`
finds each item's strongest partners among all items, for the graph and the baselines.
"""

from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.shards import map_threads, slices
from rulerec.support.compiling import kernel

Link = Literal["same_order", "next", "previous", "same_customer", "same_visit"]
"""When the second thing was bought: in an order with the first, after it, before it, or at any time.

`same_visit` is `same_order` where the histories are `Histories.visits`.
"""

_REACH = {
    "same_order": (0, 0),
    "same_visit": (0, 0),
    "next": (1, 2**31),
    "previous": (-(2**31), -1),
    "same_customer": (-(2**31), 2**31),
}
"""For each link, the first and last order that may hold the second thing, counted from the first thing's order."""


ROWS_PER_BLOCK = 2048
MOST_ITEMS = 2_000
"""An order or a customer with more items says next to nothing about any two of them, and costs their square."""
TRAILING_BITS = 20
"""Values are grouped by their bits without this many last ones: by their exponent and three bits of mantissa."""


class Together:
    """The purchases of all customers, by thing. `things` is items by values; without it, the things are the items."""

    def __init__(self, histories: Histories, things: sparse.csr_array | None = None) -> None:
        purchases = histories.purchases.without_huge_orders()
        n_orders = int(purchases.order_numbers.max(initial=-1)) + 1
        starts = np.searchsorted(purchases.order_numbers, np.arange(n_orders + 1))
        ones = np.ones(len(purchases.items), np.float32)
        orders = sparse.csr_array((ones, purchases.items.copy(), starts), shape=(n_orders, histories.n_items))
        orders.sum_duplicates()
        self.orders = (orders if things is None else orders @ things).sign()
        """Orders by things. A customer's orders are consecutive, oldest first."""
        self.customers = purchases.bought if things is None else (purchases.bought @ things).sign()
        """Customers by things."""
        self.buyers = np.bincount(self.customers.indices, minlength=self.customers.shape[1])
        self.n_customers = int(np.count_nonzero(purchases.lengths))
        self._owners = purchases.rows[starts[:-1]]
        self._first_orders = np.searchsorted(self._owners, np.arange(len(histories) + 1))

    def count(
        self, link: Link, firsts: np.ndarray, seconds: np.ndarray, askers: np.ndarray | None = None, most: int = 2**31
    ) -> np.ndarray:
        """For each pair of `firsts[i]` and `seconds[i]`, how many customers bought both as `link` says.

        The customer `askers[i]` is not counted, and -1 there leaves nobody out. Counting stops at `most`.
        """
        left_out = np.full(len(firsts), -1) if askers is None else askers
        pairs = np.array([firsts, seconds, left_out], np.int64).T.copy()
        counts = np.zeros(len(pairs), np.int64)
        _count(*self._by_thing, self._owners, self._first_orders, pairs, *_REACH[link], most, counts)
        return counts

    def by_chance(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """How many customers would have bought both if the two had nothing to do with each other."""
        return self.buyers[firsts] * self.buyers[seconds] / max(self.n_customers, 1)

    @cached_property
    def _by_thing(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each thing's orders start, and the orders."""
        orders = self.orders.T.tocsr()
        return orders.indptr.astype(np.int64), orders.indices.astype(np.int32)


def entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]` for a matrix with no repeated entry. For a few pairs, SciPy's checks take far longer."""
    if not matrix.has_sorted_indices:
        matrix = matrix.sorted_indices()
    found = _find(matrix.indptr, matrix.indices, np.asarray(rows, np.int64), np.asarray(columns, np.int64))
    return np.where(found < 0, 0, matrix.data[found]) if matrix.nnz else np.zeros(len(rows), matrix.dtype)


def places_of(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each stored entry. For a few rows, this is far quicker than `tocoo`."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


@kernel()
def _find(starts: np.ndarray, indices: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where `indices` has each row's column, or -1."""
    found = np.full(len(rows), -1)
    for at, row in enumerate(rows):
        place = starts[row] + np.searchsorted(indices[starts[row] : starts[row + 1]], columns[at])
        if place < starts[row + 1] and indices[place] == columns[at]:
            found[at] = place
    return found


@kernel()
def _count(
    starts: np.ndarray,
    orders: np.ndarray,
    owners: np.ndarray,
    first_orders: np.ndarray,
    pairs: np.ndarray,
    earliest: int,
    latest: int,
    most: int,
    counts: np.ndarray,
) -> None:
    previous = -1
    for pair in np.argsort(pairs[:, 0] * len(starts) + pairs[:, 1], kind="mergesort"):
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


def strongest_products(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """The `most` largest entries off the diagonal in each row of `left @ right`. Both hold positive numbers.

    A row of `right` with more than `MOST_ITEMS` entries is passed over. The result's rows are not sorted.
    """
    shape = left.shape[0], right.shape[1]
    columns = np.zeros((shape[0], min(most, shape[1])), np.int32)
    values = np.zeros(columns.shape, np.float32)
    factors = [
        (
            matrix.indptr.astype(np.uint64),
            matrix.indices.astype(np.int32, copy=False).view(np.uint32),
            matrix.data.astype(np.float32, copy=False),
        )
        for matrix in (left, right)
    ]

    def fill(_: None, rows: slice) -> None:
        _fill_rows(*factors, shape[1], rows.start, rows.stop, columns, values)

    list(map_threads(fill, None, slices(shape[0], ROWS_PER_BLOCK)))
    kept = values > 0
    starts = np.append(0, kept.sum(axis=1).cumsum()).astype(np.int32)
    return sparse.csr_array((values[kept], columns[kept], starts), shape)


@kernel()
def _fill_rows(
    left: tuple, right: tuple, width: int, first: int, last: int, columns: np.ndarray, values: np.ndarray
) -> None:
    left_starts, left_columns, left_values = left
    right_starts, right_columns, right_values = right
    sums = np.zeros(width, np.float32)
    reached = np.zeros(width + 1, np.uint32)
    found = np.zeros(width, np.float32)
    for row in range(first, last):
        size = np.uint64(0)
        for at in range(left_starts[row], left_starts[row + 1]):
            factor = left_values[at]
            begin = right_starts[left_columns[at]]
            end = right_starts[left_columns[at] + 1]
            for entry in range(begin, end if end - begin <= MOST_ITEMS else begin):
                column = right_columns[entry]
                reached[size] = column
                size += np.uint64(sums[column] == 0)
                sums[column] += factor * right_values[entry]
        sums[row] = 0

        for place, column in enumerate(reached[:size]):
            found[place] = sums[column]
            sums[column] = 0
        least, ties = _cut_off(found[:size], values.shape[1])
        filled = 0
        for place, value in enumerate(found[:size]):
            if value > least or (value == least and ties > 0):  # of equal sums the first wins
                ties -= value == least
                values[row, filled] = value
                columns[row, filled] = reached[place]
                filled += 1


@kernel()
def _cut_off(values: np.ndarray, most: int) -> tuple[np.float32, int]:
    """The least of the `most` largest values, and how many of those equal it.

    Floats that are not negative sort as their bits do, so counting them by their leading bits finds the few near it.
    """
    if len(values) <= most:
        return np.float32(0), 0
    bits = values.view(np.uint32)
    counts = np.zeros(2 ** (31 - TRAILING_BITS), np.int32)
    for value in bits:
        counts[value >> TRAILING_BITS] += 1
    group = np.int64(bits.max() >> TRAILING_BITS)
    while counts[group] < most:
        most -= counts[group]
        group -= 1

    near = np.empty(counts[group] + 1, np.uint32)
    size = 0
    for value in bits:
        near[size] = value
        size += value >> TRAILING_BITS == group

    # The other bits are settled one at a time. `np.partition` would do, but numba takes seconds to compile it.
    least = group << TRAILING_BITS
    for bit in range(TRAILING_BITS - 1, -1, -1):
        if _count_from(near[:size], least + (1 << bit)) >= most:
            least += 1 << bit
    return np.uint32(least).view(np.float32), most - _count_from(near[:size], least + 1)


@kernel()
def _count_from(values: np.ndarray, least: int) -> int:
    count = 0
    for value in values:
        count += value >= least
    return count
