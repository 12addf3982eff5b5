"""The best items for each row, under any scoring function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rulerec.data.histories import Histories
from rulerec.shards import map_shards, slices
from rulerec.support.compiling import kernel

SCORES_PER_BLOCK = 2**21
FEWEST_ROWS_PER_BLOCK = 64
ROWS_PER_RETRIEVAL = 1024
ROWS_PER_SHARD = 1024
LONG_LIST = 40
GROUPS_PER_PLACE = 4
"""For a list of `LONG_LIST` or more, the items are cut into this many groups for each place in the list.

No item below the kth best of the groups' maxima can be listed, so most items are skipped at once.
"""
CAPPED_DEPTHS = (2, 8, 32)
"""A capped list is taken from the best `2 * k` items. If it falls short, from `8 * k`, `32 * k`, and then all."""
TIED_DEPTH = 4
"""A `Listing` gives this many times a list's length, so that the relevant items have others to lose their ties to."""
Repeats = bool | Literal["only"]
"""Whether items already bought may be listed, or those alone."""


class Scoring(Protocol):
    """Anything that can be ranked and measured: a model's scorer, or a baseline."""

    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        """A new float32 array with the shape of `items`, (rows, candidates), or without them (rows, catalogue)."""


@runtime_checkable
class Retrieving(Scoring, Protocol):
    """A scoring that can also narrow a large catalogue down to a few candidates."""

    def scores(self, histories: Histories, items: np.ndarray | None = None, own: bool = True) -> np.ndarray:
        """Without `own`, the scores of a row's own items need not be right."""

    def retrieve(
        self,
        histories: Histories,
        k: int,
        allowed: np.ndarray | None,
        repeats: Repeats,
        boost: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """Each row's distinct candidates for its top `k`, padded with -1; or None to have every item scored."""


@runtime_checkable
class Listing(Scoring, Protocol):
    """A scoring so plain that it finds its best items without scoring the others."""

    def best(self, histories: Histories, k: int, allowed: np.ndarray | None, repeats: Repeats) -> "Lists":
        """Each row's top `k`."""


class Lists(NamedTuple):
    """Rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Ranker:
    """Makes top-`k` lists from a `scoring`, within the limits that the other fields set."""

    scoring: Scoring
    k: int = 10
    allowed: np.ndarray | None = None
    """A mask over the items."""
    repeats: Repeats = False
    caps: Callable[[Lists, int], Lists] | None = None
    """Takes the best `k` of each row's scored items, passing over those that would break a limit."""
    boost: np.ndarray | None = None
    """Added to each item's score."""
    for_buyers: np.ndarray | None = None
    """A mask of the items that, though not `allowed`, may be listed again for a row that has bought them."""

    def rank(self, histories: Histories, relevant: Histories | None = None) -> Lists:
        """Each row's top `k`. The items in `relevant` lose every tie."""
        pieces = _pieces(histories, relevant, ROWS_PER_RETRIEVAL)
        return _joined([self._rank_piece(*piece) for piece in pieces], self.k)

    def rank_in_shards(self, histories: Histories, relevant: Histories | None, description: str) -> Lists:
        order = histories.by_last_item()
        shards = _pieces(histories.take(order), None if relevant is None else relevant.take(order), ROWS_PER_SHARD)
        lists = _joined(list(map_shards(_rank_shard, self, shards, description)), self.k)
        return Lists(*(column[np.argsort(order)] for column in lists))

    def _rank_piece(
        self, histories: Histories, relevant: Histories | None, depths: tuple[int, ...] = CAPPED_DEPTHS
    ) -> Lists:
        depth = self.k * depths[0] if self.caps and depths else self.k
        best = self._rank_retrieved(histories, relevant, depth) if depths else None
        if best is None:
            size = max(SCORES_PER_BLOCK // histories.n_items, FEWEST_ROWS_PER_BLOCK)
            return _joined([self._rank_catalogue(*block) for block in _pieces(histories, relevant, size)], self.k)
        if self.caps is None:
            return best
        lists = self.caps(best, self.k)
        if len(rows := _cut_short(lists, best)):
            deeper = self._rank_piece(histories.take(rows), relevant and relevant.take(rows), depths[1:])
            lists.items[rows], lists.scores[rows] = deeper
        return lists

    def _rank_retrieved(self, histories: Histories, relevant: Histories | None, k: int) -> Lists | None:
        """The best `k` of a few candidates for each row, or None if the whole catalogue must be scored."""
        if isinstance(self.scoring, Listing) and self.boost is None and self.for_buyers is None:
            best = self.scoring.best(histories, TIED_DEPTH * k, self.allowed, self.repeats)
            return rank_candidates(best.scores, best.items, k, relevant)
        if not isinstance(self.scoring, Retrieving):
            return None
        items = self.scoring.retrieve(histories, k, self.allowed, self.repeats, self.boost)
        if items is None:
            return None
        rows, own = self._exceptions(histories)
        if len(rows):
            columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
            added = np.full((len(items), columns.max() + 1), -1, items.dtype)
            added[rows, columns] = own
            items = distinct(np.hstack([items, added]))
        unpadded = np.where(items < 0, items.max(axis=1, keepdims=True, initial=0), items)
        scores = self.scoring.scores(histories, unpadded)
        if self.boost is not None:
            scores += self.boost[unpadded]
        return rank_candidates(scores, items, k, relevant)

    def _rank_catalogue(self, histories: Histories, relevant: Histories | None) -> Lists:
        if isinstance(self.scoring, Retrieving):
            scores = self.scoring.scores(histories, own=bool(self.repeats))
        else:
            scores = self.scoring.scores(histories)
        if self.boost is not None:
            scores += self.boost
        exceptions = self._exceptions(histories)
        kept = scores[exceptions]
        rule_out(scores, histories, self.allowed, self.repeats)
        scores[exceptions] = kept
        if relevant is not None:
            pairs = relevant.bought.nonzero()
            scores[pairs] = np.nextafter(scores[pairs], -np.inf)
        if self.caps is None:
            return top_k(scores, self.k)
        best = top_k(scores, self.k * CAPPED_DEPTHS[0])
        lists = self.caps(best, self.k)
        rows = _cut_short(lists, best)
        every_item = np.tile(np.arange(histories.n_items, dtype=np.int32), (len(rows), 1))
        lists.items[rows], lists.scores[rows] = self.caps(Lists(every_item, scores[rows]), self.k)
        return lists

    def _exceptions(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The rows, in order, and the items of the purchases that `for_buyers` lets onto a list."""
        if self.for_buyers is None:
            return np.empty(0, int), np.empty(0, int)
        pairs = histories.rows * histories.n_items + histories.items
        barred = pairs[is_barred(histories, self.repeats)]
        return np.divmod(np.setdiff1d(pairs[self.for_buyers[histories.items]], barred), histories.n_items)


def _cut_short(capped: Lists, best: Lists) -> np.ndarray:
    """The rows whose capped list is not full, though there may be more items than the `best` that it was taken from."""
    return np.flatnonzero((capped.items[:, -1] < 0) & (best.items[:, -1] >= 0))


def is_barred(histories: Histories, repeats: Repeats) -> np.ndarray:
    """For each event, whether it keeps its item off the list. A dislike always does, and so does being in the cart."""
    return ~histories.liked | histories.in_cart | (not repeats)


def rule_out(scores: np.ndarray, histories: Histories, allowed: np.ndarray | None, repeats: Repeats) -> None:
    """Set the `scores`, of shape (rows, catalogue), to minus infinity for the items that may not be listed.

    `allowed` is a mask over the items, or None for all.
    """
    if repeats == "only":
        own = scores[histories.rows, histories.items]
        scores[:] = -np.inf
        scores[histories.rows, histories.items] = own
    barred = is_barred(histories, repeats)
    scores[histories.rows[barred], histories.items[barred]] = -np.inf
    if allowed is not None and not allowed.all():
        np.minimum(scores, np.where(allowed, np.float32(np.inf), np.float32(-np.inf)), out=scores)


def rank_candidates(scores: np.ndarray, candidates: np.ndarray, k: int, relevant: Histories | None = None) -> Lists:
    """The top `k` of each row's `candidates`, of which -1 is padding. `scores` has their shape."""
    if relevant is not None:
        scores = np.where(relevant.holds(candidates), np.nextafter(scores, -np.inf), scores)
    places, best = top_k(np.where(candidates < 0, -np.inf, scores), k)
    return Lists(np.where(places < 0, -1, np.take_along_axis(candidates, places, axis=1)), best)


def distinct(candidates: np.ndarray) -> np.ndarray:
    """Each row sorted, with -1 in place of its repeats."""
    candidates = np.sort(candidates, axis=1)
    candidates[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -1
    return candidates


def top_k(scores: np.ndarray, k: int) -> Lists:
    """The `k` highest finite scores of each row. Of equal scores the first wins."""
    lists = Lists(np.full((len(scores), k), -1, np.int32), np.full((len(scores), k), -np.inf, np.float32))
    scores = np.ascontiguousarray(scores, np.float32)
    floors = np.full(len(scores), -np.inf, np.float32)
    if LONG_LIST <= k < scores.shape[1]:  # then most of the work would go to items that later drop out
        group = scores.shape[1] // (GROUPS_PER_PLACE * k) + 1
        groups = scores.shape[1] // group
        maxima = scores[:, : groups * group].reshape(len(scores), group, groups).max(axis=1)
        floors = np.nextafter(np.partition(maxima, -k)[:, -k], floors)
    _fill_top(scores, floors, *lists)
    return lists


@kernel(_nrt=False)
def insert(items: np.ndarray, best: np.ndarray, row: int, item: int, score: float) -> None:
    """Put an item that beats the last of a row's list in its place."""
    one = np.uint64(1)
    place = np.uint64(items.shape[1]) - one
    listed = items[row]
    scores = best[row]
    while place and scores[place - one] < score:
        scores[place] = scores[place - one]
        listed[place] = listed[place - one]
        place -= one
    scores[place] = score
    listed[place] = item


@kernel()
def _fill_top(scores: np.ndarray, floors: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(scores)):
        floor = floors[row]
        for start in range(0, scores.shape[1], 64):
            run = scores[row, start : start + 64]
            contenders = 0
            for at in range(len(run)):  # vectorised, and most runs end here
                contenders += run[at] > floor
            for at in range(len(run) if contenders else 0):
                if run[at] > floor:
                    insert(items, best, row, start + at, run[at])
                    floor = max(floor, best[row, -1])


def _rank_shard(ranker: Ranker, shard: tuple[Histories, Histories | None]) -> Lists:
    return ranker.rank(*shard)


def _pieces(histories: Histories, relevant: Histories | None, size: int) -> list[tuple[Histories, Histories | None]]:
    if 0 < len(histories) <= size:
        return [(histories, relevant)]
    return [
        (histories.take(at), None if relevant is None else relevant.take(at)) for at in slices(len(histories), size)
    ]


def _joined(parts: list[Lists], k: int) -> Lists:
    return Lists(*map(np.concatenate, zip(*parts, strict=True))) if parts else top_k(np.empty((0, 0)), k)
