"""In a large catalogue, finds the few items that are worth scoring exactly."""

from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.ranking.ranking import Lists, Repeats, insert, is_barred, top_k
from rulerec.rules.walks.hops import Rows, as_rows
from rulerec.support.compiling import kernel

if TYPE_CHECKING:
    from rulerec.ranking.scorer import Scorer

LARGEST_EXACT_CATALOGUE = 30_000
BEAM = 1_000
PAGE_BEAM = 5_000
"""The most edges that a rule follows in one hop: for one customer, and for a page, which has few bestsellers."""
BESTSELLERS = 5_000
FROM_BESTSELLERS = 15
FROM_RULES = 10
FROM_OWN = 90
"""How many more candidates than the list's length come from the bestsellers, the rules, and a customer's own items."""


def is_large(n_items: int) -> bool:
    return n_items > LARGEST_EXACT_CATALOGUE


def best_allowed(scorer: "Scorer", allowed: np.ndarray, count: int) -> np.ndarray:
    """The `count` items in the mask `allowed` that usually score highest, in the catalogue's order."""
    return np.sort(scorer.bestsellers[allowed[scorer.bestsellers]][:count])


def candidates_for(
    scorer: "Scorer",
    histories: Histories,
    k: int,
    allowed: np.ndarray | None,
    repeats: Repeats,
    boost: np.ndarray | None,
) -> np.ndarray | None:
    """Each row's candidates, padded with -1, or None if the whole catalogue should be scored.

    They are the best of the bestsellers, and of the items that were viewed or that strong paths reach. The last four
    arguments are those of a `Ranker`.
    """
    rules = scorer.rules
    if not is_large(histories.n_items) or not rules or rules.filters or not rules.known.weight.any():
        return None
    allowed = np.ones(histories.n_items, bool) if allowed is None else allowed
    usual = scorer.usual_scores if boost is None else scorer.usual_scores + boost
    own = _own_scores(scorer, histories, repeats)
    if repeats == "only":
        best = best_of_few(own, own, allowed, usual, k + FROM_OWN).items
        return np.sort(best[:, : max((best >= 0).any(axis=0).sum(), 1)], axis=1)
    # A page's base score is the same for every asker, so it lifts no item out of the many bestsellers.
    pool = best_allowed(scorer, allowed, k + (FROM_BESTSELLERS if scorer.is_page else BESTSELLERS))
    if boost is not None:  # the pool gains the items that the boost puts first
        raised = np.argpartition(np.where(allowed, -usual, np.inf), len(pool) - 1)[: len(pool)]
        pool = np.union1d(pool, raised)
    beam = PAGE_BEAM if scorer.is_page else BEAM
    reached = reduce(add, [terms.reached(histories, beam) for terms in scorer.term_scores])
    in_pool = np.zeros((len(histories), len(pool)), np.float32)
    for terms in scorer.term_scores:
        terms.add_rule_scores(in_pool, histories, pool)
    if histories.browsing is not None:
        viewed = reduce(add, [terms.viewed_scores(histories) for terms in scorer.term_scores])
        own = own + viewed * histories.bought
        reached = reached + viewed
        in_pool += viewed[:, pool].toarray()

    own_in_pool = own[:, pool].tocoo()
    in_pool[own_in_pool.coords] = own_in_pool.data  # the walks have let these items count as evidence for themselves
    in_pool += scorer.base_scores(histories, pool)
    in_pool += sum(terms.trend_scores[pool] for terms in scorer.term_scores) + (0 if boost is None else boost[pool])
    from_pool = np.append(pool, -1)[top_k(in_pool, k + FROM_BESTSELLERS).items]

    is_outside = allowed.copy()
    is_outside[pool] = False
    outside = best_of_few(reached, own, is_outside, usual, k + FROM_RULES)
    return np.sort(np.hstack([from_pool, outside.items]), axis=1)


def best_of_few(
    parts: sparse.csr_array,
    overrides: sparse.csr_array,
    allowed: np.ndarray,
    usual: np.ndarray,
    k: int,
    others: np.ndarray | None = None,
) -> Lists:
    """Each row's best `k` of the `allowed` items for which it has entries, and of `others`.

    An item scores `usual`, plus its entry in `overrides` or else the sum of its entries in `parts`. `others` must be
    sorted by `usual`, the highest first.
    """
    lists = top_k(np.empty((parts.shape[0], 0)), k)
    fillers = np.empty(0, np.int64) if others is None else others[allowed[others]]
    _fill_from_few(as_rows(parts), as_rows(overrides), allowed, usual, fillers, lists)
    return lists


def _own_scores(scorer: "Scorer", histories: Histories, repeats: Repeats) -> sparse.csr_array:
    """Rows by items: what buying again adds to each item of a history, or minus infinity if it may not be listed."""
    scores = np.where(is_barred(histories, repeats), -np.inf, 0)
    if repeats:
        one_event_each = np.empty(histories.bought.nnz, int)
        one_event_each[histories.purchases.places_of_events] = np.flatnonzero(histories.liked)
        scores[one_event_each] += sum(terms.buy_again_scores(histories) for terms in scorer.term_scores)
    return histories.summed(scores)


@kernel()
def _fill_from_few(
    parts: Rows, overrides: Rows, allowed: np.ndarray, usual: np.ndarray, others: np.ndarray, lists: Lists
) -> None:
    totals = np.zeros(len(allowed), np.float32)
    last_rows = np.full(len(allowed), -1, np.int32)  # the last row that has had an entry for each item
    reached = np.empty(len(allowed) + 1, np.uint32)
    items, best = lists
    for row in range(len(items)):
        size = np.uint64(0)
        for rows, kept in ((parts, np.float32(1)), (overrides, np.float32(0))):
            for at in range(rows.starts[row], rows.starts[row + 1]):
                item = rows.columns[at]
                totals[item] = kept * totals[item] + rows.values[at]
                reached[size] = item
                size += np.uint64(last_rows[item] != row)
                last_rows[item] = row

        floor = best[row, -1]
        for item in reached[:size]:
            score = totals[item] + usual[item]
            totals[item] = 0
            if score > floor and allowed[item]:
                insert(items, best, row, item, score)
                floor = best[row, -1]
        for other in others:
            if usual[other] <= best[row, -1]:
                break
            if last_rows[other] != row:
                insert(items, best, row, other, usual[other])
