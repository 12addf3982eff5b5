"""`max_per`: the best list within a limit on the items of each brand, family or other value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from rulerec.data.assortment import Assortment
from rulerec.support.compiling import kernel
from rulerec.support.matrices import Lists


@dataclass(frozen=True)
class Caps:
    """An item counts towards each of its values, and one with no value is not held back."""

    max_per: tuple[tuple[str, int], ...]
    values: sparse.csr_array
    """Items by the values of the capped attributes."""
    limits: np.ndarray
    """The most items of each value."""

    @classmethod
    def of(cls, assortment: Assortment, max_per: Mapping[str, int]) -> Self:
        parts = [assortment.values(attribute) for attribute in max_per]
        most = [min(limit, len(assortment.items)) for limit in max_per.values()]
        limits = np.repeat(most, [part.shape[1] for part in parts])
        values = parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
        return cls(tuple(max_per.items()), values, limits)

    def top(self, items: np.ndarray, scores: np.ndarray, k: int) -> Lists:
        """As `top_k` of `scores`, within the limits. `items` names their columns, in one row for all or in each."""
        lists = Lists.empty(len(scores), k)
        scored = Lists(np.array(items, np.int32), np.ascontiguousarray(scores, np.float32))
        _fill(scored, self.values.indptr, self.values.indices, self.limits.copy(), lists)
        return lists


@kernel()
def _fill(scored: Lists, starts: np.ndarray, values: np.ndarray, room: np.ndarray, lists: Lists) -> None:
    """Makes one pass over a row for each rank, which costs less than sorting a whole catalogue."""
    for row in range(len(scored.scores)):
        items = scored.items[row % len(scored.items)]
        left = scored.scores[row].copy()
        for rank in range(lists.items.shape[1]):
            chosen = -1
            highest = -np.inf
            for at in range(len(left)):
                if left[at] > highest:
                    for value in values[starts[items[at]] : starts[items[at] + 1]]:
                        if room[value] == 0:
                            left[at] = -np.inf
                    if left[at] > highest:
                        chosen = at
                        highest = left[at]
            if chosen < 0:
                break
            lists.items[row, rank] = chosen
            lists.scores[row, rank] = highest
            left[chosen] = -np.inf
            for value in values[starts[items[chosen]] : starts[items[chosen] + 1]]:
                room[value] -= 1

        for place in lists.items[row]:  # the next row starts with all the room again
            if place >= 0:
                for value in values[starts[items[place]] : starts[items[place] + 1]]:
                    room[value] += 1
