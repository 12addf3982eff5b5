"""Who bought what, as integer arrays: the form in which every model is trained and asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

VISITOR = -1


@dataclass(frozen=True)
class Histories:
    """A row per person. Row `r` holds the events `starts[r]:starts[r + 1]`, oldest first."""

    users: np.ndarray
    """Each row's position among the known users, or `VISITOR`."""
    starts: np.ndarray
    items: np.ndarray
    liked: np.ndarray
    """False for an event that is no purchase, such as the 0 of a 0/1 rating."""
    ratings: np.ndarray
    """NaN where there is none."""
    n_items: int

    @classmethod
    def of_visitors(cls, histories: Sequence[Sequence[int] | np.ndarray] | np.ndarray, n_items: int) -> Self:
        starts = np.cumsum([0, *map(len, histories)])
        items = np.array([item for history in histories for item in history], np.int32)
        liked, ratings = np.ones(len(items), bool), np.full(len(items), np.nan, np.float32)
        return cls(np.full(len(histories), VISITOR, np.int32), starts, items, liked, ratings, n_items)

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of each event."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def bought(self) -> sparse.csr_array:
        """Rows by items, 1 for a purchase, with sorted indices."""
        pairs = self.rows[self.liked].astype(np.int32), self.items[self.liked]
        return sparse.csr_array((np.ones(len(pairs[0]), np.float32), pairs), shape=(len(self), self.n_items))

    @cached_property
    def lengths(self) -> np.ndarray:
        """Purchases in each row."""
        return np.diff(self.bought.indptr)

    @cached_property
    def popularity(self) -> np.ndarray:
        """Purchases of each item."""
        return np.bincount(self.items[self.liked], minlength=self.n_items)

    def holds(self, items: np.ndarray) -> np.ndarray:
        """Whether each row bought each of its own row of `items`; -1 is never bought."""
        if not items.size:
            return np.zeros(items.shape, bool)
        rows = np.repeat(np.arange(len(self)), items.shape[1])
        return (self.bought[rows, items.clip(0).ravel()] > 0).reshape(items.shape) & (items >= 0)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The given rows, which may repeat."""
        first, last = self.starts[:-1][rows], self.starts[1:][rows]
        starts = np.concatenate([[0], np.cumsum(last - first)])
        events = np.repeat(first - starts[:-1], last - first) + np.arange(starts[-1])
        return self._with_events(self.users[rows], starts, events)

    def keep(self, events: np.ndarray) -> Self:
        """The same rows with only the events that a mask marks."""
        return self._with_events(self.users, np.concatenate([[0], np.cumsum(events)])[self.starts], events)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of several histories, one after another."""
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        names = ("users", "items", "liked", "ratings")
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(starts=np.cumsum(sizes), n_items=parts[0].n_items, **columns)

    def with_cart(self, cart: np.ndarray) -> Self:
        """The one row with the items of `cart` as its newest."""
        both = self.stacked([self.keep(~np.isin(self.items, cart)), self.of_visitors([cart], self.n_items)])
        return both._with_events(self.users, both.starts[::2], np.arange(len(both.items)))

    def save(self, path: Path) -> None:
        events = {"user": self.users[self.rows], "item": self.items, "liked": self.liked, "rating": self.ratings}
        pd.DataFrame(events).to_parquet(path, index=False)

    @classmethod
    def of_users(cls, events: pd.DataFrame, n_users: int, n_items: int) -> Self:
        """A row for every user, from the columns that `save` writes, sorted by user."""
        everyone = np.arange(n_users + 1, dtype=np.int32)
        items, liked, ratings = (events[column].to_numpy(copy=True) for column in ("item", "liked", "rating"))
        return cls(everyone[:-1], np.searchsorted(events["user"], everyone), items, liked, ratings, n_items)

    def _with_events(self, users: np.ndarray, starts: np.ndarray, events: np.ndarray) -> Self:
        return type(self)(users, starts, self.items[events], self.liked[events], self.ratings[events], self.n_items)
