"""The one way from a query to a list: candidates, their scores, the mask, the caps and the top `k`."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries, Repeats
from rulerec.ranking.caps import Caps
from rulerec.shards import map_shards, slices
from rulerec.support.matrices import Lists, distinct, entries, padded, top_entries, top_k
from rulerec.tasks.task import BARRED_TIER

SCORES_PER_BLOCK = 2**21
OWN_ITEMS_PER_BLOCK = 2**16
ROWS_PER_SHARD = 1024
SPARE = 2
"""So many more candidates than the list's length are scored exactly, in case rounding has swapped two."""
REACHED_PER_PLACE = 4


class Scoring(Protocol):
    """Anything that can be ranked and measured: a model's scorer, or a baseline."""

    @property
    def usual(self) -> np.ndarray:
        """Roughly each item's score, whoever asks."""

    @property
    def pool_size(self) -> int:
        """How many of the items with the highest `usual` are estimated for every query."""

    def estimates(self, histories: Histories, pool: np.ndarray) -> np.ndarray:
        """A new array, rows by the items of `pool`: their scores, which may be wrong for a row's own items."""

    def reached(self, histories: Histories) -> sparse.csr_array:
        """Rows by items: roughly what is added to `usual`, for the few items that get much."""

    def parts(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """The exact scores of `items`, (rows, candidates), each divided along a further axis."""


class Ranked(NamedTuple):
    """Rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray
    parts: np.ndarray

    def at(self, places: np.ndarray) -> "Ranked":
        """Each row's entries at its row of `places`, in which -1 is padding."""
        items, scores, parts = (column[np.c_[: len(places)], places] for column in self)
        is_padding = places < 0
        parts[is_padding] = 0
        return Ranked(np.where(is_padding, -1, items), np.where(is_padding, -np.inf, scores), parts)


@dataclass(frozen=True)
class Filters:
    """What a list may hold, and what the shop adds to the scores."""

    k: int = 10
    allowed: np.ndarray | None = None
    """A mask over the items."""
    repeats: Repeats = False
    caps: Caps | None = None
    boost: np.ndarray | None = None
    """An amount for each item."""
    for_buyers: np.ndarray | None = None
    """A mask of the items that, though not `allowed`, may be listed again for a row that has bought them."""
    low_rating: float = 0
    """A purchase that was rated this or lower is not offered again."""

    @cached_property
    def key(self) -> Hashable:
        """Equal for filters that give equal lists."""
        arrays = tuple(
            None if array is None else array.tobytes() for array in (self.allowed, self.for_buyers, self.boost)
        )
        return self.k, self.repeats, self.caps and self.caps.max_per, arrays

    def bars(self, histories: Histories) -> np.ndarray:
        """For each event, whether it keeps its item off the list. A dislike always does, as does being in the cart."""
        return ~histories.liked | histories.in_cart | histories.rated_at_most(self.low_rating) | (not self.repeats)


@dataclass(frozen=True)
class Ranker:
    scoring: Scoring
    filters: Filters
    barred: Callable[[Histories, np.ndarray], np.ndarray] | None = None
    """Marks the items that the task may not list for each row, given one list for all rows or a list for each."""

    def rank(self, histories: Histories, labels: Histories | None = None) -> Ranked:
        """Each row's top `k`. The items in `labels` lose every tie."""
        if len(pieces := [*self._blocks(histories)]) == 1:
            return self._rank(histories, labels)
        blocks = [self._rank(histories.take(rows), labels and labels.take(rows)) for rows in pieces]
        return Ranked(*map(np.concatenate, zip(*blocks, strict=True)))

    def lists(self, queries: LabelledQueries, description: str = "Ranking") -> np.ndarray:
        """The items of `rank` for many queries, on every core."""
        return in_shards(_list_shard, self, queries, queries.histories, description)[0]

    def best(self, histories: Histories, items: np.ndarray, labels: Histories | None = None) -> Ranked:
        """The top `k` of each row's own `items`, of which -1 is padding."""
        parts = self.scoring.parts(histories, items)
        scores = parts.sum(axis=2)
        if self.filters.boost is not None:
            scores += self.filters.boost[items]
        is_barred = (items < 0) | (scores < BARRED_TIER / 2)
        if self.barred:
            is_barred |= self.barred(histories, items.clip(0))
        if labels is not None:
            scores = np.where(labels.holds(items), np.nextafter(scores, -np.inf), scores)
        return Ranked(items, scores, parts).at(
            self._top(items, np.where(is_barred, -np.inf, scores), self.filters.k).items
        )

    def _rank(self, histories: Histories, labels: Histories | None) -> Ranked:
        filters = self.filters
        found = [np.full((len(histories), 1), -1)]
        if filters.repeats != "only":
            found += [*self.search(histories, labels), padded(histories.looks.bought)]
        candidates = np.hstack([*found, padded(histories.bought)] if filters.repeats else found)
        is_own = histories.holds(candidates)
        may_list = self._allowed[candidates] | (
            filters.for_buyers is not None and is_own & filters.for_buyers[candidates]
        )
        may_list &= entries(histories.summed(filters.bars(histories)), np.c_[: len(histories)], candidates) == 0
        return self.best(histories, distinct(np.where(may_list, candidates, -1)), labels)

    def search(self, histories: Histories, labels: Histories | None = None) -> list[np.ndarray]:
        """The best of the pool by their estimates and, if there are other items, the best of those that are reached."""
        depth = self.filters.k + SPARE
        usual = self._usual
        size = self.scoring.pool_size + depth + histories.lengths.max(initial=0)
        pool = self._listable if size >= len(self._listable) else np.sort(self._by_usual[:size])
        columns = np.full(histories.n_items, -1)
        columns[pool] = np.arange(len(pool))

        def places(events: Histories) -> tuple[np.ndarray, np.ndarray]:
            is_in_pool = columns[events.items] >= 0
            return events.rows[is_in_pool], columns[events.items[is_in_pool]]

        estimates = self.scoring.estimates(histories, pool)
        if self.filters.boost is not None:
            estimates += self.filters.boost[pool]
        for own in (histories, histories.looks):  # these are candidates anyway, or barred
            estimates[places(own)] = -np.inf
        if self.barred:
            np.copyto(estimates, -np.inf, where=self.barred(histories, pool))
        if labels is not None:
            estimates[places(labels)] = np.nextafter(estimates[places(labels)], -np.inf)
        found = [np.append(pool, -1)[self._top(pool[None], estimates, depth).items]]
        if len(pool) < len(self._listable):
            reached = self.scoring.reached(histories)
            reached = reached - reached * histories.bought
            reached.data = np.where(self._allowed[reached.indices], reached.data + usual[reached.indices], -np.inf)
            found.append(top_entries(reached, REACHED_PER_PLACE * depth).items)
            if self.filters.caps and (found[0] < 0).any():  # the pool has too few values to fill a list
                varied = self._top(self._listable[None], usual[None, self._listable], REACHED_PER_PLACE * depth)
                found.append(np.append(self._listable, -1)[varied.items].repeat(len(histories), axis=0))
        return found

    def _top(self, items: np.ndarray, scores: np.ndarray, k: int) -> Lists:
        return self.filters.caps.top(items, scores, k) if self.filters.caps else top_k(scores, k)

    def _blocks(self, histories: Histories) -> Iterator[slice]:
        """Rows in blocks whose estimates, and whose own items, take little memory."""
        size = max(SCORES_PER_BLOCK // (self.scoring.pool_size + 1) // 16 * 16, 64)
        for rows in slices(len(histories), size) or [slice(0, 0)]:
            longest = (histories.lengths * bool(self.filters.repeats) + histories.looks.lengths)[rows].max(initial=0)
            step = max(OWN_ITEMS_PER_BLOCK // (longest + 1), 1)
            yield from (slice(at, min(at + step, rows.stop)) for at in range(rows.start, max(rows.stop, 1), step))

    @cached_property
    def _allowed(self) -> np.ndarray:
        return np.ones(len(self.scoring.usual), bool) if self.filters.allowed is None else self.filters.allowed

    @cached_property
    def _listable(self) -> np.ndarray:
        return np.flatnonzero(self._allowed)

    @cached_property
    def _usual(self) -> np.ndarray:
        return self.scoring.usual if self.filters.boost is None else self.scoring.usual + self.filters.boost

    @cached_property
    def _by_usual(self) -> np.ndarray:
        return self._listable[np.argsort(-self._usual[self._listable], kind="stable")]


def in_shards(
    function: Callable[..., tuple[np.ndarray, ...]],
    shared: object,
    rows: Histories | LabelledQueries,
    histories: Histories,
    description: str,
) -> list[np.ndarray]:
    """The arrays that `function(shared, rows)` gives, worked out for similar `histories` together on every core."""
    if len(rows) <= 64:
        return list(function(shared, rows))
    order = histories.alike_together()
    shards = [rows.take(order[at]) for at in slices(len(order), ROWS_PER_SHARD)]
    # Sending `shared` to a cluster would take longer than a single shard does.
    results = map_shards(function, shared, shards, description) if len(shards) > 1 else [function(shared, shards[0])]
    return [np.concatenate(column)[np.argsort(order)] for column in zip(*results, strict=True)]


def _list_shard(ranker: Ranker, queries: LabelledQueries) -> tuple[np.ndarray]:
    return (ranker.rank(queries.histories, queries.labels).items,)
