"""Ranks the lists of a product page together, so that no item is in two."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rulerec.data.histories import Histories
from rulerec.ranking.ranker import Filters, Ranked, Ranker
from rulerec.ranking.scorer import Scorer


def page_rankers(scorers: Mapping[str, Scorer], filters: Filters) -> dict[str, Ranker]:
    """Rankers for `rank_pages`, in the sequence in which they pick. Each ranks twice as deep as a list is long."""
    deeper = replace(filters, k=2 * filters.k)

    def turn(scorer: Scorer) -> int:
        """An item has few things of its kind, so the alternatives pick first, unless the shop's lists taught them."""
        return -scorer.task.place if scorer.weights.by_kind else scorer.task.place

    return {scorer.task.name: Ranker(scorer, deeper, scorer.barred) for scorer in sorted(scorers.values(), key=turn)}


def rank_pages(
    rankers: Mapping[str, Ranker], twins: np.ndarray, histories: Histories, labels: Histories | None = None
) -> dict[str, Ranked]:
    """The lists take turns to pick their best item that is left. Picking an item also removes its `twins`."""
    rankings = {name: ranker.rank(histories, labels) for name, ranker in rankers.items()}
    items = np.stack([ranked.items for ranked in rankings.values()])
    groups = twins[items]
    is_left = items >= 0
    rows = np.arange(len(histories))
    picks = np.full((*items.shape[:2], items.shape[2] // 2), -1)
    for rank in range(picks.shape[2]):
        for page in range(len(items)):
            best = is_left[page].argmax(axis=1)
            found = is_left[page, rows, best]
            picks[page, found, rank] = best[found]
            is_left &= ~found[:, None] | (groups != groups[page, rows, best, None])
    return {name: ranked.at(places) for (name, ranked), places in zip(rankings.items(), picks, strict=True)}
