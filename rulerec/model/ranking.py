"""The best items for each row, under any scoring function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rulerec.compiling import kernel
from rulerec.data.histories import Histories
from rulerec.shards import map_shards, slices

SCORES_PER_BLOCK = 2**21
FEWEST_ROWS_PER_BLOCK = 64
ROWS_PER_SHARD = 2048
Repeats = bool | Literal["only"]
"""Whether items already bought may be listed, or those alone."""


class Scoring(Protocol):
    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        """A new float32 array: rows by the places of `items`, or rows by the whole catalogue."""


@runtime_checkable
class Retrieving(Scoring, Protocol):
    def retrieve(self, histories: Histories, k: int, allowed: np.ndarray | None, repeats: Repeats) -> np.ndarray | None:
        """Each row's distinct candidates for its top `k`, padded with -1; or None to have every item scored."""


class Lists(NamedTuple):
    """Rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Ranker:
    scoring: Scoring
    k: int = 10
    allowed: np.ndarray | None = None
    """A mask over the items."""
    repeats: Repeats = False
    top: Callable[[np.ndarray, int], Lists] | None = None
    """Takes the lists from the whole catalogue's scores, in place of `top_k`."""

    def rank(self, histories: Histories, relevant: Histories | None = None) -> Lists:
        """Each row's top `k`. The items in `relevant` lose every tie."""
        size = max(SCORES_PER_BLOCK // histories.n_items, FEWEST_ROWS_PER_BLOCK)
        return _joined([self._rank_block(*block) for block in _pieces(histories, relevant, size)], self.k)

    def rank_in_shards(self, histories: Histories, relevant: Histories | None, description: str) -> Lists:
        shards = _pieces(histories, relevant, ROWS_PER_SHARD)
        return _joined(list(map_shards(_rank_shard, self, shards, description)), self.k)

    def _rank_block(self, histories: Histories, relevant: Histories | None) -> Lists:
        if isinstance(self.scoring, Retrieving) and self.top is None and self.repeats != "only":
            candidates = self.scoring.retrieve(histories, self.k, self.allowed, self.repeats)
            if candidates is not None:
                return rank_candidates(self.scoring.scores(histories, candidates.clip(0)), candidates, self.k, relevant)
        scores = self.scoring.scores(histories)
        rule_out(scores, histories, self.allowed, self.repeats)
        if relevant is not None:
            pairs = relevant.bought.nonzero()
            scores[pairs] = np.nextafter(scores[pairs], -np.inf)
        return (self.top or top_k)(scores, self.k)


def rule_out(scores: np.ndarray, histories: Histories, allowed: np.ndarray | None, repeats: Repeats) -> None:
    """Set to minus infinity what may not be listed. That always includes a dislike, and what is in the cart."""
    if repeats == "only":
        own = scores[histories.rows, histories.items]
        scores[:] = -np.inf
        scores[histories.rows, histories.items] = own
    barred = ~histories.liked | histories.in_cart | (not repeats)
    scores[histories.rows[barred], histories.items[barred]] = -np.inf
    if allowed is not None and not allowed.all():
        np.minimum(scores, np.where(allowed, np.float32(np.inf), np.float32(-np.inf)), out=scores)


def rank_candidates(scores: np.ndarray, candidates: np.ndarray, k: int, relevant: Histories | None = None) -> Lists:
    """Order each row's own candidates, of which -1 is padding."""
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
    _fill_top(np.ascontiguousarray(scores, np.float32), *lists)
    return lists


@kernel()
def _fill_top(scores: np.ndarray, items: np.ndarray, best: np.ndarray) -> None:
    last = items.shape[1] - 1
    for row in range(len(scores)):
        floor = best[row, last]
        for start in range(0, scores.shape[1], 64):
            run = scores[row, start : start + 64]
            contenders = 0
            for at in range(len(run)):  # vectorised, and most runs end here
                contenders += run[at] > floor
            for at in range(len(run) if contenders else 0):
                if run[at] > floor:
                    place = last
                    while place and best[row, place - 1] < run[at]:
                        best[row, place] = best[row, place - 1]
                        items[row, place] = items[row, place - 1]
                        place -= 1
                    best[row, place] = run[at]
                    items[row, place] = start + at
                    floor = best[row, last]


def _rank_shard(ranker: Ranker, shard: tuple[Histories, Histories | None]) -> Lists:
    return ranker.rank(*shard)


def _pieces(histories: Histories, relevant: Histories | None, size: int) -> list[tuple[Histories, Histories | None]]:
    return [
        (histories.take(at), None if relevant is None else relevant.take(at)) for at in slices(len(histories), size)
    ]


def _joined(parts: list[Lists], k: int) -> Lists:
    return Lists(*map(np.concatenate, zip(*parts, strict=True))) if parts else top_k(np.empty((0, 0)), k)
