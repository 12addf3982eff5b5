"""Ranks lists and gives them their reasons: many customers' a shard at a time, and those of product pages."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.reasons import Reasons
from rulerec.model.queries import Request
from rulerec.ranking.pages import page_rankers, rank_pages
from rulerec.ranking.ranker import Filters, Ranked, Ranker, in_shards


class Listed(NamedTuple):
    """Arrays of rows by ranks. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray
    evidence: np.ndarray
    """Both are empty text unless reasons were asked for."""
    added: np.ndarray
    """Rows by terms: the absolute contributions, summed over each list."""


def lists_for(reasons: Reasons, request: Request) -> Listed:
    """The list of each row of `request`, by the scorer of `reasons`."""
    filters = request.filters
    rankers = [Ranker(reasons.scorer, filters, reasons.scorer.barred)]
    if request.variety:
        rankers.insert(0, replace(rankers[0], filters=replace(filters, caps=request.variety)))
    job = reasons, rankers, request.reasons
    return Listed(*in_shards(_list_shard, job, request.histories, request.histories, "Recommending"))


def _list_shard(job: tuple[Reasons, list[Ranker], bool], histories: Histories) -> Listed:
    """A list that one ranker leaves short is ranked by the next, if there is one."""
    reasons, (first, *others), with_reasons = job
    ranked = first.rank(histories)
    for ranker in others:
        if len(short := np.flatnonzero(ranked.items[:, -1] < 0)):
            for column, again in zip(ranked, ranker.rank(histories.take(short)), strict=True):
                column[short] = again
    return listed(reasons, histories, ranked, with_reasons)


def listed(reasons: Reasons, histories: Histories, ranked: Ranked, with_reasons: bool = True) -> Listed:
    added = np.abs(reasons.contributions(histories, ranked.parts)).sum(axis=1)
    if not (with_reasons and len(histories)):
        blank = np.full(ranked.items.shape, "", object)
        return Listed(ranked.items, ranked.scores, blank, blank, added)
    chosen = reasons.of(histories, ranked.items, ranked.parts)
    return Listed(ranked.items, ranked.scores, chosen.sentences, reasons.evidence[chosen.witnesses], added)


@dataclass(frozen=True)
class ProductPages:
    """Items' complements and alternatives, ranked and explained like any other list."""

    reasons: Mapping[str, Reasons]
    filters: Filters

    def of(self, items: np.ndarray, pages: tuple[str, ...]) -> dict[str, Listed]:
        """Those of the lists that `pages` names, with a row for each of `items`."""
        assortment = self.reasons[pages[0]].scorer.snapshot.assortment
        histories = Histories.of_visitors(items[:, None], len(assortment.items))
        ranked = rank_pages(self._rankers, assortment.twins, histories)
        return {page: listed(self.reasons[page], histories, ranked[page]) for page in pages}

    @cached_property
    def _rankers(self) -> dict[str, Ranker]:
        return page_rankers({name: reasons.scorer for name, reasons in self.reasons.items()}, self.filters)
