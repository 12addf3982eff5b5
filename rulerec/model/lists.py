"""Ranks and explains lists: many users' a shard at a time, and the two of each product page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.reasons import Reasons
from rulerec.model.queries import Filters, Request
from rulerec.ranking.pages import PageScoring, rank_pages
from rulerec.ranking.ranking import ROWS_PER_SHARD, Lists, Ranker
from rulerec.rules.rule_set import Page
from rulerec.shards import map_shards, slices


class Ranked(NamedTuple):
    """Arrays of rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray
    """Empty text unless they were asked for."""
    added: np.ndarray
    """Rows by terms: the absolute contributions, summed over each list. 0 without reasons."""
    applied: np.ndarray
    """Rows by terms: to how many items of each list the term contributes."""


def ranked_lists(reasons: Reasons, request: Request) -> Ranked:
    """The list of each row of `request`, by the scorer of `reasons`."""
    histories = request.histories
    if len(histories) <= ROWS_PER_SHARD:
        return _rank_shard((reasons, request), histories)
    order = histories.by_last_item()
    shards = [histories.take(order[rows]) for rows in slices(len(histories), ROWS_PER_SHARD)]
    options = replace(request, user_ids=request.user_ids[:0], histories=histories.take(slice(0, 0)))
    parts = map_shards(_rank_shard, (reasons, options), shards, "Recommending")
    return Ranked(*(np.concatenate(column)[np.argsort(order)] for column in zip(*parts, strict=True)))


def _rank_shard(job: tuple[Reasons, Request], histories: Histories) -> Ranked:
    reasons, request = job
    scorer = reasons.scorer
    filters = request.filters
    repeats = request.repeats or False
    caps = filters.caps or request.variety
    ranker = Ranker(scorer, filters.k, filters.allowed, repeats, caps, filters.boost, filters.for_buyers)
    lists = ranker.rank(histories)
    if request.variety and len(short := np.flatnonzero(lists.items[:, -1] < 0)):
        lists.items[short], lists.scores[short] = replace(ranker, caps=None).rank(histories.take(short))
    if request.reasons and len(histories):
        return with_reasons(reasons, histories, lists)
    nothing = np.zeros((len(histories), len(scorer.rules or scorer.term_table)))
    return Ranked(*lists, np.full(lists.items.shape, "", object), nothing, nothing)


def with_reasons(reasons: Reasons, histories: Histories, lists: Lists) -> Ranked:
    """The `lists` of the rows of `histories`, with a reason for each item."""
    items, scores = lists
    base, contributions = reasons.parts(histories, items.clip(0))
    contributions[items < 0] = 0
    sentences = reasons.of(histories, items, base, contributions).sentences
    return Ranked(items, scores, sentences, np.abs(contributions).sum(axis=1), (contributions != 0).sum(axis=1))


@dataclass(frozen=True)
class ProductPages:
    """Items' complements and alternatives, ranked and explained like any other list."""

    scorings: Mapping[Page, PageScoring]
    reasons: Mapping[Page, Reasons]

    def of(self, items: np.ndarray, filters: Filters, pages: tuple[Page, ...]) -> dict[Page, Ranked]:
        """Those of the lists that `pages` names, with a row for each of `items`."""
        askers = Histories.of_visitors(items[:, None], len(filters.allowed))
        lists = rank_pages(self.scorings, askers, filters.k, filters.allowed, filters.caps, filters.boost)
        return {page: with_reasons(self.reasons[page], askers, lists[page]) for page in pages}

    def in_turns(self, items: np.ndarray, filters: Filters, pages: tuple[Page, ...]) -> tuple[Lists, np.ndarray]:
        """`k` items in all for each of `items`, and their reasons. Column `c` is of the page `c % len(pages)`.

        The lists take turns, since their scores are on scales of their own. An item of -1 may stand in any column.
        """
        askers = Histories.of_visitors(items[:, None], len(filters.allowed))
        lists = rank_pages(self.scorings, askers, filters.k, filters.allowed, filters.caps, filters.boost)
        others, scores = (np.dstack([lists[page][at] for page in pages]).reshape(len(items), -1) for at in range(2))
        others[np.cumsum(others >= 0, axis=1) > filters.k] = -1
        reasons = np.empty(others.shape, object)
        for at, page in enumerate(pages):
            turns = np.s_[:, at :: len(pages)]
            reasons[turns] = with_reasons(self.reasons[page], askers, Lists(others[turns], scores[turns])).reasons
        return Lists(others, scores), reasons
