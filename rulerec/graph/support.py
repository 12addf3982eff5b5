"""Whether enough other customers link an item to a query. Without them, nothing personal may lift the item."""

import numpy as np

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Rows, as_rows

MOST_PURCHASES = 30_000
"""For each query, counting ends after this many of other customers' purchases. It can only miss support."""


class Support:
    """`graph` has its purchases."""

    def __init__(self, graph: Graph, least: int) -> None:
        assert graph.bought is not None
        self._purchases = as_rows(graph.buyers), as_rows(graph.bought)
        self._least = least

    def of(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Marks the `items` that `least` other customers have bought along with any item of the row's.

        `items` is one list for all rows, or has a list for each.
        """
        lists = np.array(items.clip(0), np.uint32, ndmin=2)
        is_supported = np.zeros((len(histories), lists.shape[1]), bool)
        users = histories.users.astype(np.int64)
        _mark(*self._purchases, as_rows(histories.bought), users, lists, self._least, is_supported)
        return is_supported


@kernel()
def _mark(
    buyers: Rows, bought: Rows, queries: Rows, users: np.ndarray, lists: np.ndarray, least: int, marks: np.ndarray
) -> None:
    counts = np.zeros(len(buyers.starts), np.uint16)
    last_rows = np.zeros(len(bought.starts), np.int32)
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
            turn += 1
        for place, listed in enumerate(lists[row % len(lists)]):
            marks[row, place] = counts[listed] >= least
        counts.fill(0)
