"""Queries with their labels. Training and measuring both use them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from rulerec.data.histories import Histories
from rulerec.support.matrices import entries

Repeats = bool | Literal["only"]
"""Whether items already bought may be listed, or those alone."""


@dataclass(frozen=True)
class LabelledQueries:
    """A row for each query, in both histories."""

    histories: Histories
    """What the model is asked about."""
    labels: Histories
    """The items that should be listed."""
    repeats: Repeats = False
    allowed: np.ndarray | None = None
    """A mask of the items that may be listed."""

    @classmethod
    def of(cls, past: Histories, future: Histories, repeats: Repeats, allowed: np.ndarray | None = None) -> Self:
        """Every row with a purchase in `future` that could be listed for it."""
        wanted = future.liked if allowed is None else future.liked & allowed[future.items]
        if repeats is not True:
            wanted = wanted & (is_repeat(past, future) == (repeats == "only"))
        labels = future.keep(wanted)
        rows = np.flatnonzero(labels.lengths)
        return cls(past.take(rows), labels.take(rows), repeats, allowed)

    @classmethod
    def of_returning(
        cls, past: Histories, future: Histories, repeats: bool, most: int, rng: np.random.Generator
    ) -> Self:
        """A sample of the returning customers, in a random sequence, choosing among the items sold or viewed."""
        rows = rng.permutation(np.flatnonzero(past.is_known & (future.lengths > 0)))[: 2 * most]
        allowed = past.popularity + past.looks.popularity > 0
        return cls.of(past.take(rows), future.take(rows), repeats, allowed).take(slice(most))

    def __len__(self) -> int:
        return len(self.histories)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, histories=self.histories.take(rows), labels=self.labels.take(rows))


def is_repeat(past: Histories, future: Histories) -> np.ndarray:
    """For each event of `future`, whether the same row of `past` bought its item."""
    return entries(past.bought, future.rows, future.items) > 0
