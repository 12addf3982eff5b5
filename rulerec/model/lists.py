"""Ranks lists and gives them their reasons: many customers' a shard at a time, and those of product pages."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.reasons import Reasons
from rulerec.model.experiment import plain_reasons
from rulerec.ranking.baselines import Baseline
from rulerec.ranking.caps import Caps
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


@dataclass(frozen=True)
class CustomerLists:
    """The lists of one task under one set of filters."""

    reasons: Reasons
    filters: Filters
    variety: Caps | None
    """The model's own cap on families. Unlike `max_per`, it is lifted from a list that it would cut short."""
    with_reasons: bool
    baseline: Baseline | None = None
    """For an experiment's holdout: what ranks in the model's place. Blocks hold for it, but no pin and no boost."""

    def of(self, histories: Histories) -> Listed:
        return Listed(*in_shards(CustomerLists._of_shard, self, histories, histories, "Recommending"))

    def _of_shard(self, histories: Histories) -> Listed:
        ranked = self._ranker.rank(histories)
        if self.baseline:
            unexplained = ranked._replace(parts=np.zeros((*ranked.items.shape, len(self.reasons.scorer.terms))))
            lists = listed(self.reasons, histories, unexplained, False)
            if self.with_reasons:
                return lists._replace(reasons=plain_reasons(self.reasons, self.baseline, histories, ranked.items))
            return lists
        if self.variety and len(short := np.flatnonzero(ranked.items[:, -1] < 0)):
            uncapped = replace(self._ranker, filters=self.filters)
            for column, again in zip(ranked, uncapped.rank(histories.take(short)), strict=True):
                column[short] = again
        return listed(self.reasons, histories, ranked, self.with_reasons)

    @cached_property
    def _ranker(self) -> Ranker:
        scorer = self.reasons.scorer
        if self.baseline:  # with the model's pool, caps and blocks leave it as many items to choose from
            baseline = replace(self.baseline, pool_size=scorer.pool_size)
            blocks = scorer.overrides.blocks if scorer.overrides else None
            return Ranker(baseline, replace(self.filters, boost=None), blocks)
        return Ranker(scorer, replace(self.filters, caps=self.variety or self.filters.caps), scorer.barred)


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

    def of(self, items: np.ndarray, pages: tuple[str, ...], most: float = np.inf) -> dict[str, Listed]:
        """The lists that `pages` names, with a row for each of `items`. Taking turns, they have `most` entries."""
        assortment = self.reasons[pages[0]].scorer.snapshot.assortment
        histories = Histories.of_visitors(items[:, None], len(assortment.items))
        ranked = rank_pages(self._rankers, assortment.twins, histories)
        is_listed = np.dstack([ranked[page].items >= 0 for page in pages])
        turns = is_listed.reshape(len(items), -1).cumsum(axis=1).reshape(is_listed.shape)
        for at, page in enumerate(pages):
            ranked[page].items[turns[..., at] > most] = -1
        return {page: listed(self.reasons[page], histories, ranked[page]) for page in pages}

    @cached_property
    def _rankers(self) -> dict[str, Ranker]:
        return page_rankers({name: reasons.scorer for name, reasons in self.reasons.items()}, self.filters)
