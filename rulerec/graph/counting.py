"""Counts how much, and by how many different customers, two things were bought together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import CountedKind
from rulerec.shards import map_threads, slices
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Lists, Rows, as_rows, insert

LATER_ORDERS = np.array([0, 1, 0.6, 0.36, 0.22, 0.13], np.float32)
"""In `next`, what an order counts for by how many orders later it is."""
MOST_ITEMS = 2_000
"""A customer with more items says next to nothing about any two of them, and costs their square."""
MEMORY = 2.0
"""An order fades by `1 / e` over this many standard deviations of the orders' times."""
ROWS_PER_BLOCK = 2048
_ONE_LINE = 2**32


@dataclass(frozen=True)
class Baskets:
    """Orders, visits or whole histories. Each customer's are consecutive, the oldest first."""

    lines: sparse.csr_array
    """Baskets by items."""
    owners: np.ndarray
    weights: np.ndarray
    """A large basket says less about any two of its items, and so does an old one."""
    reach: np.ndarray
    """Where the second thing is sought: the share of the first thing's own basket, of the next one, and so on."""

    @classmethod
    def of(cls, histories: Histories, kind: CountedKind) -> Self:
        events = histories.visits if kind == "same_visit" else histories.purchases
        if kind == "same_customer":
            owners = np.flatnonzero((events.lengths > 0) & (events.lengths <= MOST_ITEMS))
            lines = events.bought[owners]
            times = events.times[events.starts[owners + 1] - 1]
        else:
            events = events.without_huge_orders()
            lines = events.by_order
            owners = events.rows[events.order_starts[:-1]]
            times = events.times[events.order_starts[:-1]]
        ages = np.nan_to_num(events.last_time - times)
        fading = np.exp(-ages / (MEMORY * ages.std() + 1)) if len(ages) else 1
        weights = (fading / np.sqrt(np.diff(lines.indptr))).astype(np.float32)
        return cls(lines, owners, weights, LATER_ORDERS if kind == "next" else np.ones(1, np.float32))

    def most_telling(self, things_per_item: np.ndarray, most_pairs: float) -> Self:
        """As many baskets as hold `most_pairs` pairs of things. The small and recent ones tell most for their cost."""
        pairs = np.count_nonzero(self.reach) * (self.lines @ things_per_item) ** 2
        order = np.lexsort((pd.util.hash_array(self.owners), pairs / self.weights))
        kept = np.sort(order[pairs[order].cumsum() <= most_pairs])
        return replace(self, lines=self.lines[kept], owners=self.owners[kept], weights=self.weights[kept])


def count_companions(
    baskets: Baskets, heads: sparse.csr_array, tails: sparse.csr_array, most: int, min_customers: int
) -> pd.DataFrame:
    """For each thing of `heads`, its `most` telling companions among `tails`. Both are items by things.

    The result has `head`, `tail`, `customers`, and `seen`: the baskets' weight, in which one customer's repeats count
    by their square root. `head_total`, `tail_total` and `total` are its sums over all pairs, kept or not. The two
    things must come from different items, and a tail's sales count against it in the choice.
    """
    lines = baskets.lines
    # Each entry adds up `_ONE_LINE + item` over a basket's items that have the thing, which shows a sole holder.
    marked = sparse.csr_array((lines.indices.astype(np.int64) + _ONE_LINE, lines.indices, lines.indptr), lines.shape)
    holders = (marked @ heads.astype(np.int64)).T.tocsr()
    damping = (lines.sum(axis=0) @ tails + min_customers).astype(np.float32) ** -0.5
    best = Lists.empty(heads.shape[1], most)
    customers = np.zeros(best.items.shape, np.int32)
    head_totals = np.zeros(heads.shape[1])
    known = (
        as_rows(holders),
        holders.data,
        as_rows(lines),
        as_rows(tails),
        baskets.owners,
        baskets.weights,
        baskets.reach,
    )

    def count(_: None, rows: slice) -> np.ndarray:
        return _count(*known, damping, min_customers, rows.start, rows.stop, best, customers, head_totals)

    tail_totals = np.sum([*map_threads(count, None, slices(heads.shape[1], ROWS_PER_BLOCK))], axis=0)
    is_found = best.items >= 0
    head = np.nonzero(is_found)[0]
    tail = best.items[is_found]
    pairs = {
        "head": head,
        "tail": tail,
        "customers": customers[is_found],
        "seen": best.scores[is_found] / damping[tail],
    }
    return pd.DataFrame(pairs).assign(
        head_total=head_totals[head], tail_total=tail_totals[tail], total=head_totals.sum()
    )


@kernel(fastmath={"contract"})
def _count(
    holders: Rows,
    marks: np.ndarray,
    lines: Rows,
    things: Rows,
    owners: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
    damping: np.ndarray,
    min_customers: int,
    first: int,
    last: int,
    best: Lists,
    best_customers: np.ndarray,
    head_totals: np.ndarray,
) -> np.ndarray:
    """Fills those rows of the last three arguments, and returns each tail's total over them."""
    tail_totals = np.zeros(len(damping))
    seen = np.zeros(len(damping), np.float32)
    tallies = np.zeros((len(damping), 4), np.int32)  # customers, the last one, their repeats, the last basket read
    reached = np.zeros(len(damping) + 1, np.uint32)
    reading = 0
    for head in range(first, last):
        size = 0
        for at in range(np.int64(holders.starts[head + 1]) - 1, np.int64(holders.starts[head]) - 1, -1):
            basket = np.int64(holders.columns[at])
            customer = owners[basket] + 1
            for later in range(basket, min(basket + len(reach), len(owners))):
                weight = np.sqrt(weights[basket] * weights[later]) * reach[later - basket]
                if owners[later] != owners[basket] or not weight:
                    continue
                reading += 1
                for line in range(lines.starts[later], lines.starts[later + 1]):
                    item = lines.columns[line]
                    if item + _ONE_LINE == marks[at]:
                        continue
                    for entry in range(things.starts[item], things.starts[item + np.uint32(1)]):
                        tail = things.columns[entry]
                        if tallies[tail, 3] == reading:
                            continue
                        tallies[tail, 3] = reading
                        if tallies[tail, 1] == customer:
                            repeats = np.float32(tallies[tail, 2])
                            tallies[tail, 2] += 1
                            seen[tail] += weight * (np.sqrt(repeats + np.float32(1)) - np.sqrt(repeats))
                            continue
                        reached[size] = tail
                        size += tallies[tail, 0] == 0
                        tallies[tail, 0] += 1
                        tallies[tail, 1] = customer
                        tallies[tail, 2] = 1
                        seen[tail] += weight

        for tail in reached[:size]:
            head_totals[head] += seen[tail]
            tail_totals[tail] += seen[tail]
            if tallies[tail, 0] >= min_customers and seen[tail] * damping[tail] > best.scores[head, -1]:
                insert(best.items[head], best.scores[head], np.int64(tail), seen[tail] * damping[tail])
        for place, kept in enumerate(best.items[head]):
            best_customers[head, place] = tallies[kept, 0]
        for tail in reached[:size]:
            seen[tail] = tallies[tail, 0] = tallies[tail, 1] = 0
    return tail_totals
