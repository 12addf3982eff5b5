"""Ranks customers for one item."""

from dataclasses import replace

import numpy as np

from rulerec.data.histories import Histories
from rulerec.explain.reasons import Reasons
from rulerec.model.queries import Request
from rulerec.ranking.ranker import ROWS_PER_SHARD
from rulerec.ranking.scorer import Scorer
from rulerec.rules.terms import STOPPED
from rulerec.shards import map_threads, slices

ORDINARY_ITEMS = 32


def audience(reasons: Reasons, request: Request, item: int, k: int, is_sensitive: bool) -> dict[str, np.ndarray]:
    """The columns of the `k` best customers of `request` for an item. A sensitive one is only for its buyers."""
    histories = request.histories
    is_eligible = histories.is_known.copy()
    if request.filters.repeats == "only" or is_sensitive:
        is_eligible &= histories.holds(np.full((len(histories), 1), item))[:, 0]
    is_eligible[histories.rows[(histories.items == item) & request.filters.bars(histories)]] = False
    scorer = reasons.scorer
    if scorer.overrides:  # a pin says nothing of who will buy
        is_eligible &= ~scorer.overrides.blocks(histories, np.array([item]))[:, 0]
        scorer = replace(scorer, overrides=None)
    rows = np.flatnonzero(is_eligible)

    blocks = (histories.take(rows[block]) for block in slices(len(rows), ROWS_PER_SHARD))
    item_and_ordinary = np.append(item, _ordinary_items(scorer.snapshot.histories.popularity))
    parts = map_threads(_comparable_scores, (scorer, item_and_ordinary), blocks)
    scores = np.concatenate([np.empty(0, np.float32), *parts])
    best = np.argsort(-scores, kind="stable")[:k]
    columns = {"user_id": request.user_ids[rows[best]], "rank": np.arange(len(best)) + 1, "score": scores[best]}
    if request.reasons:
        columns["reason"] = np.empty(len(best), object)
        for block in slices(len(best), ROWS_PER_SHARD):
            chosen = histories.take(rows[best[block]])
            items = np.full((len(chosen), 1), item)
            columns["reason"][block] = reasons.of(chosen, items, reasons.scorer.parts(chosen, items)).sentences[:, 0]
    return columns


def _comparable_scores(job: tuple[Scorer, np.ndarray], histories: Histories) -> np.ndarray:
    """Each row's score for the first of the items, on a scale that all customers share.

    Training fixes only the differences between one customer's scores, so the mean of the other items is subtracted. Up
    to a constant, the rest is about the logarithm of the item's share of their purchases. Adding the logarithm of their
    number of purchases favours those who buy more.
    """
    scorer, items = job
    parts = scorer.parts(histories, np.tile(items, (len(histories), 1)))
    scores = parts[..., [term != STOPPED for term in scorer.terms]].sum(axis=2)
    purchases = np.diff(histories.purchases.starts).clip(1)
    return scores[:, 0] - scores[:, 1:].mean(axis=1) + np.log(purchases, dtype=np.float32)


def _ordinary_items(popularity: np.ndarray) -> np.ndarray:
    """Items that have sold, evenly spread from the rarest to the commonest."""
    sold = np.argsort(popularity, kind="stable")[np.count_nonzero(popularity == 0) :]
    return sold[((np.arange(ORDINARY_ITEMS) + 0.5) * len(sold) / ORDINARY_ITEMS).astype(int)]
