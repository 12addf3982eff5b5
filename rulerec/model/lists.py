"""Ranks and explains many users' lists, a shard at a time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.model.ranking import ROWS_PER_SHARD, Lists, Ranker
from rulerec.model.reasons import reasons_for
from rulerec.model.scorer import Scorer
from rulerec.shards import map_shards, slices


class Ranked(NamedTuple):
    rows: pd.DataFrame
    """`row`, `rank`, `item`, `score`, and `reason` if asked for."""
    contributions: np.ndarray
    """Each rule's absolute contributions, summed over the lists."""


def ranked_lists(ranker: Ranker, histories: Histories, reasons: bool) -> Ranked:
    shards = [(at.start, histories.take(at)) for at in slices(len(histories), ROWS_PER_SHARD) or [slice(0, 0)]]
    if len(shards) == 1:
        return _rank_shard((ranker, reasons), shards[0])
    rows, contributions = zip(*map_shards(_rank_shard, (ranker, reasons), shards, "Recommending"), strict=True)
    return Ranked(pd.concat(rows, ignore_index=True), np.sum(contributions, axis=0))


def long_form(lists: Lists, reasons: np.ndarray | None, first_row: int = 0) -> pd.DataFrame:
    rows, places = filled = np.nonzero(lists.items >= 0)
    columns = {"row": rows + first_row, "rank": places + 1, "item": lists.items[filled], "score": lists.scores[filled]}
    return pd.DataFrame(columns if reasons is None else {**columns, "reason": pd.array(reasons[filled], dtype="str")})


def _rank_shard(job: tuple[Ranker, bool], shard: tuple[int, Histories]) -> Ranked:
    (ranker, explained), (first_row, histories) = job, shard
    lists = ranker.rank(histories)
    if not explained or not len(histories):
        return Ranked(long_form(lists, np.empty((0, ranker.k), object) if explained else None, first_row), np.zeros(0))
    assert isinstance(ranker.scoring, Scorer)
    reasons, contributions = reasons_for(ranker.scoring, histories, lists.items)
    return Ranked(long_form(lists, reasons, first_row), np.abs(contributions).sum(axis=(0, 1), dtype=float))
