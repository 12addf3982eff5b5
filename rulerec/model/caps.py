"""`max_per`: the best list within a limit on the items of each brand, family or other value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from rulerec.data.assortment import Assortment
from rulerec.ranking.ranking import Lists
from rulerec.support.compiling import kernel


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

    def __call__(self, scored: Lists, k: int) -> Lists:
        """The best `k` of each row's `scored` items, which may come in any order, within the limits."""
        shape = len(scored.items), k
        lists = Lists(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
        _fill(scored, self.values.indptr, self.values.indices, self.limits.copy(), lists)
        return lists


@kernel()
def _fill(scored: Lists, starts: np.ndarray, values: np.ndarray, room: np.ndarray, lists: Lists) -> None:
    """Makes one pass over a row for each rank, which costs less than sorting a whole catalogue."""
    for row in range(len(scored.items)):
        items = scored.items[row]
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
            lists.items[row, rank] = items[chosen]
            lists.scores[row, rank] = highest
            left[chosen] = -np.inf
            for value in values[starts[items[chosen]] : starts[items[chosen] + 1]]:
                room[value] -= 1

        for item in lists.items[row]:  # the next row starts with all the room again
            if item >= 0:
                for value in values[starts[item] : starts[item + 1]]:
                    room[value] += 1
