"""Who bought what and when, as integer arrays: the form in which every model is trained and asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.support.matrices import places

VISITOR = -1
View = Literal["all", "recent", "last", "viewed"]
"""How a rule reads a history: every purchase alike, each order fading with its age, the last order alone, or what was
looked at, each visit fading with its age."""
SECONDS_PER_VISIT = 86_400
"""A customer's browsing of one day is one visit."""
FADING = 0.7
"""In the view `recent`, an order counts this share of the one after it."""
RECENT_ORDERS = 20
"""Older orders have faded to nothing."""
LARGEST_ORDER = 100
"""An order of more lines, such as a day's till roll or a shop's restocking, says little about any two of them."""
LEAST_BASKET_SHARE = 0.1
_EVENT_FIELDS = ("items", "liked", "ratings", "orders", "times", "in_cart")


@dataclass(frozen=True)
class Histories:
    """A row per person. Row `r` holds the events `starts[r]:starts[r + 1]`, oldest first, repeats included."""

    users: np.ndarray
    """Each row's position among the known users, or `VISITOR`."""
    starts: np.ndarray
    items: np.ndarray
    liked: np.ndarray
    """False for an event that is no purchase, such as the 0 of a 0/1 rating."""
    ratings: np.ndarray
    """NaN where there is none."""
    orders: np.ndarray
    """A number that the events of one order share, and that rises along a row."""
    times: np.ndarray
    """In seconds. NaN where there is none, which reads as now."""
    in_cart: np.ndarray
    n_items: int
    utc_offsets: np.ndarray | None = None
    """The seconds by which each event's own time zone is ahead of UTC. None where the data has no zones."""
    browsing: "Histories | None" = None
    """What the same rows looked at, or None for nothing. Its orders are visits, and `in_cart` marks wishes too."""

    @classmethod
    def of_users(cls, events: pd.DataFrame, n_users: int, n_items: int, browsing: pd.DataFrame | None = None) -> Self:
        """A row for every user, from the columns that `events_of` and `browsing_of` give."""
        everyone = np.arange(n_users + 1, dtype=np.int32)
        return cls(
            users=everyone[:-1],
            starts=np.searchsorted(events["user"], everyone),
            items=events["item"].to_numpy(np.int32, copy=True),
            liked=events["liked"].to_numpy(bool, copy=True),
            ratings=events["rating"].to_numpy(np.float32, copy=True),
            orders=events["order"].to_numpy(np.int32, copy=True),
            times=events["timestamp"].to_numpy(float) if "timestamp" in events else np.full(len(events), np.nan),
            in_cart=np.zeros(len(events), bool),
            n_items=n_items,
            utc_offsets=events["utc_offset"].to_numpy(np.float32, na_value=0) if "utc_offset" in events else None,
            browsing=None if browsing is None or not len(browsing) else cls._of_browsing(browsing, n_users, n_items),
        )

    @classmethod
    def _of_browsing(cls, rows: pd.DataFrame, n_users: int, n_items: int) -> Self:
        if "timestamp" in rows:  # a row with no time is the oldest
            rows = rows.fillna({"timestamp": rows["timestamp"].min()})
        moments = rows["timestamp"] // SECONDS_PER_VISIT if "timestamp" in rows else rows.get("position", 0)
        rows = rows.assign(liked=True, rating=np.nan, moment=moments)
        events = rows.assign(order=rows["moment"].rank(method="dense").fillna(0))
        return replace(cls.of_users(events, n_users, n_items), in_cart=(rows["kind"] != "view").to_numpy())

    @classmethod
    def of_visitors(cls, histories: Sequence[Sequence[int] | np.ndarray] | np.ndarray, n_items: int) -> Self:
        """Each item of a visitor's history is an order of its own."""
        items = np.array([item for history in histories for item in history], np.int32)
        return cls(
            users=np.full(len(histories), VISITOR, np.int32),
            starts=np.array([0, *accumulate(map(len, histories))]),
            items=items,
            liked=np.ones(len(items), bool),
            ratings=np.full(len(items), np.nan, np.float32),
            orders=np.arange(len(items), dtype=np.int32),
            times=np.full(len(items), np.nan),
            in_cart=np.zeros(len(items), bool),
            n_items=n_items,
        )

    @classmethod
    def of_single_items(cls, items: np.ndarray, users: np.ndarray, n_items: int) -> Self:
        """A row for each of `users`, which holds only the same entry of `items`, in every view."""
        alone = replace(cls.of_visitors(items[:, None], n_items), users=users)
        return replace(alone, browsing=alone)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of several histories, one after another."""
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in ("users", *_EVENT_FIELDS)}
        if any(part.utc_offsets is not None for part in parts):
            offsets = [np.zeros(len(part.items)) if part.utc_offsets is None else part.utc_offsets for part in parts]
            columns["utc_offsets"] = np.concatenate(offsets)
        has_browsing = any(part.browsing is not None for part in parts)
        browsing = Histories.stacked([part.looks for part in parts]) if has_browsing else None
        return cls(starts=np.cumsum(sizes), n_items=parts[0].n_items, browsing=browsing, **columns)

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of each event."""
        return np.arange(len(self)).repeat(self.starts[1:] - self.starts[:-1])

    @cached_property
    def order_numbers(self) -> np.ndarray:
        """Each event's order, counted from 0 through all the rows."""
        begins = np.ones(len(self.items) + 1, bool)
        begins[1:-1] = self.orders[1:] != self.orders[:-1]
        begins[self.starts] = True
        numbers = np.cumsum(begins[:-1])
        numbers -= 1
        return numbers

    @cached_property
    def order_starts(self) -> np.ndarray:
        """Where each order's events begin, and where the last order's end."""
        return np.flatnonzero(np.diff(self.order_numbers, prepend=-1, append=-1))

    @property
    def by_order(self) -> sparse.csr_array:
        """Orders by items, 1 for a line."""
        starts = self.order_starts if len(self.items) else np.zeros(1, int)
        return self.spans(np.zeros(len(starts) - 1, np.int32), starts[:-1], starts[1:]).bought

    @property
    def purchases(self) -> "Histories":
        """The same rows without their dislikes and their browsing."""
        return self if self._purchases is None else self._purchases

    @cached_property
    def _purchases(self) -> "Histories | None":
        """None stands for the object itself, since a reference to itself would delay freeing its memory."""
        purchases = self.keep(self.liked).with_browsing(None)
        return None if purchases is self else purchases

    @cached_property
    def looks(self) -> "Histories":
        """`browsing`, or else the same rows with no event."""
        return self.keep(np.zeros_like(self.liked)) if self.browsing is None else self.browsing

    @cached_property
    def visits(self) -> "Histories":
        """`looks` with each item once in a visit."""
        looks = self.looks
        return looks.keep(~pd.Index(looks.order_numbers * self.n_items + looks.items).duplicated())

    @cached_property
    def is_known(self) -> np.ndarray:
        """Whether each row has bought or looked at anything."""
        return (self.lengths > 0) | (np.diff(self.looks.starts) > 0)

    @cached_property
    def ages(self) -> np.ndarray:
        """For each event, how many orders of its row came after it."""
        return self.order_numbers[self.starts[self.rows + 1] - 1] - self.order_numbers

    @cached_property
    def has_baskets(self) -> bool:
        """Whether enough orders have several items to tell what is ordered together."""
        sizes = np.bincount(self.purchases.order_numbers)
        return bool((sizes > 1).sum() > LEAST_BASKET_SHARE * len(sizes))

    @property
    def local_times(self) -> np.ndarray:
        """`times` as the clock showed them where each order was placed."""
        return self.times if self.utc_offsets is None else self.times + self.utc_offsets

    @cached_property
    def last_time(self) -> float:
        """NaN without dates."""
        return float(np.fmax.reduce(self.times, initial=np.nan))

    @property
    def now(self) -> float:
        """The time of the last order or view. NaN without dates."""
        return self.last_time if self.browsing is None else float(np.fmax(self.last_time, self.browsing.last_time))

    @cached_property
    def bought(self) -> sparse.csr_array:
        """Rows by items, 1 for a purchase, with sorted indices."""
        counts = self.purchases.summed(np.ones(self.liked.sum(), np.float32))
        counts.data[:] = 1
        return counts

    @cached_property
    def carts(self) -> sparse.csr_array:
        """As `bought`, for what is in the cart alone."""
        return self.keep(self.in_cart).bought

    @cached_property
    def lengths(self) -> np.ndarray:
        """Distinct items bought in each row."""
        return np.diff(self.bought.indptr)

    @cached_property
    def popularity(self) -> np.ndarray:
        """Buyers of each item."""
        return np.bincount(self.bought.indices, minlength=self.n_items)

    @cached_property
    def log_popularity(self) -> np.ndarray:
        return np.log1p(self.popularity, dtype=np.float32)

    def summed(self, values: np.ndarray) -> sparse.csr_array:
        """Rows by items: a value for each event, added up over an item's events."""
        matrix = sparse.csr_array(
            (values.astype(np.float32), self.items.copy(), self.starts.astype(np.int32)), (len(self), self.n_items)
        )
        matrix.sum_duplicates()
        return matrix

    def weights(self, view: View) -> sparse.csr_array:
        """Rows by items: how much each item of a history counts in a view."""
        if view == "viewed":
            return self.visits.weights("recent")
        return self.bought if view == "all" else self._last if view == "last" else self._recent

    @cached_property
    def _last(self) -> sparse.csr_array:
        return self.purchases.keep(self.purchases.ages == 0).bought

    @cached_property
    def _recent(self) -> sparse.csr_array:
        recent = self.purchases.keep(self.purchases.ages < RECENT_ORDERS)
        return recent.summed(FADING**recent.ages)

    def alike_together(self) -> np.ndarray:
        """The rows, sorted so that neighbours are of about one length and end in the same item.

        Scored together, they need little padding, and their walks share more edges.
        """
        return np.lexsort((np.append(-1, self.items)[self.starts[1:]], np.log2(self.lengths // 16 + 1).astype(int)))

    def places(self, items: np.ndarray) -> np.ndarray:
        """The index of each of `items`, (rows, candidates), in `bought.data`, or -1 if its row did not buy it."""
        return places(self.bought, np.arange(len(self))[:, None], items)

    @cached_property
    def places_of_events(self) -> np.ndarray:
        """Where `bought.data` has the item of each event, all of which must be purchases."""
        return places(self.bought, self.rows, self.items)

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """A value for each event, all of which must be purchases, added up for each entry of `bought`."""
        return np.bincount(self.places_of_events, values, self.bought.nnz)

    def holds(self, items: np.ndarray) -> np.ndarray:
        """For `items` of shape (rows, candidates): whether each one's row bought it. An item of -1 is never bought."""
        return self.places(items) >= 0

    def rated_at_most(self, rating: float) -> np.ndarray:
        """A mask of the events. A rating of 0 means "not rated"."""
        return (self.ratings > 0) & (self.ratings <= rating)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The given rows, which may repeat."""
        taken = self.spans(self.users[rows], self.starts[:-1][rows], self.starts[1:][rows])
        return self._with_browsing_changed(taken, lambda browsing: browsing.take(rows))

    def spans(self, users: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> Self:
        """A row for each run of events `begins[r]:ends[r]`, with no browsing."""
        if len(users) == 1:  # as in a query, for which a view of the arrays is far quicker
            starts = np.array([0, ends[0] - begins[0]])
            return self._with_events(users, starts, slice(begins[0], ends[0])).with_browsing(None)
        starts = np.concatenate([[0], np.cumsum(ends - begins)])
        events = np.repeat(begins - starts[:-1], ends - begins) + np.arange(starts[-1])
        return self._with_events(users, starts, events).with_browsing(None)

    def keep(self, events: np.ndarray) -> Self:
        """The same rows with only the events that a mask marks. Their browsing stays whole."""
        if events.all():  # no copy, and what is cached stays so
            return self
        kept = np.flatnonzero(events)
        return self._with_events(self.users, np.searchsorted(kept, self.starts), kept)

    def between(self, start: float, end: float) -> Self:
        """The orders and the browsing from one moment until just before another."""
        kept = self.keep((start <= self.times) & (self.times < end))
        return self._with_browsing_changed(kept, lambda browsing: browsing.between(start, end))

    def latest(self, most: np.ndarray | int) -> Self:
        """Each row with only that many of its last events, and no browsing."""
        return self.spans(self.users, np.maximum(self.starts[:-1], self.starts[1:] - most), self.starts[1:])

    def first_orders(self, count: int) -> Self:
        """Each row with only that many of its earliest orders."""
        return self.keep(self.order_numbers - self.order_numbers[self.starts[self.rows]] < count)

    def emptied(self, rows: np.ndarray) -> Self:
        """With no event and no browsing in the rows that a mask marks."""
        others = self.keep(~rows.repeat(np.diff(self.starts)))
        return self._with_browsing_changed(others, lambda browsing: browsing.emptied(rows))

    def widely_bought(self, min_customers: int) -> Self:
        """Without the items of fewer than `min_customers` buyers, whose other purchases could identify a buyer.

        The browsing likewise loses the items with fewer viewers.
        """
        shared = self.keep((self.popularity >= min_customers)[self.items])
        return self._with_browsing_changed(shared, lambda browsing: browsing.widely_bought(min_customers))

    def bought_among(self, items: np.ndarray) -> sparse.csr_array:
        """`bought` with only the items that a mask marks."""
        bought = self.bought
        kept = np.flatnonzero(items[bought.indices])
        starts = np.searchsorted(kept, bought.indptr).astype(np.int32)
        return sparse.csr_array((bought.data[: len(kept)], bought.indices[kept], starts), bought.shape)

    def without_huge_orders(self) -> Self:
        """For counting pairs of items. See `LARGEST_ORDER`."""
        return self.keep((np.bincount(self.order_numbers) <= LARGEST_ORDER)[self.order_numbers])

    def with_carts(self, carts: "Histories") -> Self:
        """Each row with the items of the same row of `carts` as its newest order."""
        return self._with_newest(carts, in_cart=True)

    def with_views(self, viewed: "Histories") -> Self:
        """Each row with the items of the same row of `viewed` as its newest visit."""
        return self.with_browsing(self.looks._with_newest(viewed, in_cart=False))

    def with_browsing(self, browsing: "Histories | None") -> Self:
        return self if browsing is self.browsing else replace(self, browsing=browsing)

    def _with_browsing_changed(self, changed: Self, change: "Callable[[Histories], Histories]") -> Self:
        """`changed` is the result of `change` on the orders. The browsing undergoes the same."""
        return changed if self.browsing is None else changed.with_browsing(change(self.browsing))

    def _with_newest(self, newest: "Histories", in_cart: bool) -> Self:
        order = np.concatenate([self.rows, newest.rows]).argsort(kind="stable")
        added: dict[str, Any] = {
            "items": newest.items,
            "liked": True,
            "ratings": np.nan,
            "orders": self.orders.max(initial=0) + 1,
            "times": np.nan,
            "in_cart": in_cart,
        }
        if self.utc_offsets is not None:
            added["utc_offsets"] = 0
        columns: dict[str, Any] = {}
        for name, new in added.items():
            old = getattr(self, name)
            columns[name] = np.concatenate([old, np.full(len(newest.items), new, old.dtype)])[order]
        return replace(self, starts=self.starts + newest.starts, **columns)

    def _with_events(self, users: np.ndarray, starts: np.ndarray, events: np.ndarray | slice) -> Self:
        columns = {name: getattr(self, name)[events] for name in _EVENT_FIELDS}
        if self.utc_offsets is not None:
            columns["utc_offsets"] = self.utc_offsets[events]
        return replace(self, users=users, starts=starts, **columns)
