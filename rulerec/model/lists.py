"""Ranks and explains many users' lists, a shard at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulerec.data.histories import Histories
from rulerec.model.queries import Request
from rulerec.model.ranking import ROWS_PER_SHARD, Ranker
from rulerec.model.reasons import reasons_for
from rulerec.model.scorer import Scorer
from rulerec.shards import map_shards, slices


class Ranked(NamedTuple):
    """Rows by places. A list that runs out of items ends in -1."""

    items: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray
    """Empty text unless they were asked for."""
    contributions: np.ndarray
    """Rows by rules: the absolute contributions, summed over each list. No columns without reasons."""


def ranked_lists(scorer: Scorer, request: Request) -> Ranked:
    histories = request.histories
    if len(histories) <= ROWS_PER_SHARD:
        return _rank_shard((scorer, request), histories)
    shards = [histories.take(rows) for rows in slices(len(histories), ROWS_PER_SHARD)]
    options = replace(request, user_ids=request.user_ids[:0], histories=histories.take(slice(0, 0)))
    parts = map_shards(_rank_shard, (scorer, options), shards, "Recommending")
    return Ranked(*map(np.concatenate, zip(*parts, strict=True)))


def _rank_shard(job: tuple[Scorer, Request], histories: Histories) -> Ranked:
    scorer, request = job
    filters = request.filters
    ranker = Ranker(scorer, filters.k, filters.allowed, request.repeats or False, filters.caps)
    items, scores = ranker.rank(histories)
    if not request.reasons or not len(histories):
        return Ranked(items, scores, np.full(items.shape, "", object), np.zeros((len(items), 0)))
    reasons, contributions = reasons_for(scorer, histories, items)
    return Ranked(items, scores, reasons, np.abs(contributions).sum(axis=1))
