"""In a large catalogue, finds the few items that are worth scoring exactly."""

from typing import TYPE_CHECKING

import numpy as np

from rulerec.data.histories import Histories
from rulerec.model.ranking import Repeats, distinct, rule_out, top_k

if TYPE_CHECKING:
    from rulerec.model.scorer import Scorer

LARGEST_EXACT_CATALOGUE = 30_000
WIDEST_MIDPOINT = 300
BESTSELLERS = 10_000
FROM_BESTSELLERS = 15
FROM_RULES = 30


def candidates_for(
    scorer: "Scorer", histories: Histories, k: int, allowed: np.ndarray | None, repeats: Repeats
) -> np.ndarray | None:
    """The best of the bestsellers, and the best by the rules' narrow midpoints alone. None: score every item."""
    rules = scorer.rules
    if histories.n_items <= LARGEST_EXACT_CATALOGUE or not rules or rules.filters or not rules.known.weight.any():
        return None
    by_popularity = scorer.by_popularity
    pool = (by_popularity if allowed is None else by_popularity[allowed[by_popularity]])[: BESTSELLERS + k]
    if len(pool) < BESTSELLERS + k:
        return None

    by_rules = np.zeros((len(histories), histories.n_items), np.float32)
    for head in scorer.heads:
        head.add_to(by_rules, histories, WIDEST_MIDPOINT)
    rule_out(by_rules, histories, allowed, repeats)
    pool = np.sort(pool)
    places = top_k(scorer.base_scores(histories, pool) + by_rules.take(pool, axis=1), k + FROM_BESTSELLERS).items
    return distinct(np.hstack([np.append(pool, -1)[places], top_k(by_rules, k + FROM_RULES).items]))
