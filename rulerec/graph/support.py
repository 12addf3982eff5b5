"""Whether enough other customers link an item to a query. Without them, nothing personal may lift the item."""

from collections.abc import Sequence

import numpy as np

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows, as_rows

MOST_PURCHASES = 30_000
"""For each query, counting ends after this many of other customers' purchases. It can only miss support."""


class Support:
    """`graph` has its purchases. A customer also links the items that the relations `onward` join to a purchase."""

    def __init__(self, graph: Graph, least: int, onward: Sequence[str] = ()) -> None:
        assert graph.bought is not None
        self._links = as_rows(graph.buyers), as_rows(graph.bought), as_rows(graph.joined(onward))
        self._least = least

    def of(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Marks the `items` that `least` other customers have bought along with any item of the row's.

        `items` is one list for all rows, or has a list for each.
        """
        # Ranking asks twice about the same rows, so their marks are kept with them, as a bit for each item.
        owner, bits = vars(histories).get("_support", (None, None))
        if owner is not self:
            bits = np.zeros((len(histories), histories.n_items // 8 + 1), np.uint8)
            _mark(*self._links, as_rows(histories.bought), histories.users.astype(np.int64), self._least, bits)
            vars(histories)["_support"] = self, bits
        if items.ndim == 2:
            held = np.take_along_axis(bits, items.clip(0) >> 3, axis=1)
        else:
            held = bits.take(items >> 3, axis=1)
        return held & (1 << (items & 7)).astype(np.uint8) > 0


@kernel()
def _mark(
    buyers: Rows, bought: Rows, onward: Rows, queries: Rows, users: np.ndarray, least: int, bits: np.ndarray
) -> None:
    counts = np.zeros(8 * bits.shape[1], np.uint16)
    last_rows = np.zeros(len(bought.starts), np.int32)
    last_visits = np.zeros(len(counts), np.int64)
    visit = 0
    for row, user in enumerate(users):
        budget = MOST_PURCHASES
        turn = 0
        has_more = True
        while has_more and budget > 0:  # the query's items take turns, so that a bestseller cannot use up the budget
            has_more = False
            for item in queries.columns[queries.starts[row] : queries.starts[row + 1]]:
                if budget <= 0 or buyers.starts[item] + turn >= buyers.starts[item + 1]:
                    continue
                has_more = True
                customer = buyers.columns[buyers.starts[item] + turn]
                if customer != user and last_rows[customer] != row + 1:
                    last_rows[customer] = row + 1
                    for at in range(bought.starts[customer], bought.starts[customer + 1]):
                        counts[bought.columns[at]] += 1
                    budget -= np.int64(bought.starts[customer + 1] - bought.starts[customer])
                    if len(onward.columns):
                        visit += 1
                        purchases = bought.columns[bought.starts[customer] : bought.starts[customer + 1]]
                        budget -= _count_onward(onward, purchases, visit, last_visits, counts)
            turn += 1
        for byte in range(bits.shape[1]):
            marks = 0
            for bit in range(8):
                marks |= np.int64(counts[8 * byte + bit] >= least) << bit
            bits[row, byte] = marks
        counts.fill(0)


@kernel(_nrt=False, no_cpython_wrapper=True)
def _count_onward(onward: Rows, purchases: np.ndarray, visit: int, last_visits: np.ndarray, counts: np.ndarray) -> int:
    """Count one customer once for each further item that their purchases lead to, and return how many there are."""
    for item in purchases:
        last_visits[item] = visit
    found = 0
    for item in purchases:
        for other in onward.columns[onward.starts[item] : onward.starts[item + 1]]:
            if last_visits[other] != visit:
                last_visits[other] = visit
                counts[other] += 1
                found += 1
    return found
