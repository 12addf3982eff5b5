"""Chooses how many variants of one thing a customer's list may hold."""

from typing import NamedTuple

import numpy as np

from rulerec.data.assortment import FAMILY, Assortment
from rulerec.data.splits import Split
from rulerec.evaluation.metrics import ndcg
from rulerec.evaluation.protocols import EvaluationSet, K
from rulerec.evaluation.verdict import FEWEST_USERS
from rulerec.model.caps import Caps
from rulerec.ranking.ranking import Ranker
from rulerec.ranking.scorer import Scorer
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone

MOST_COST = 0.01
"""The share of NDCG@10 that variety may cost."""
MOST_CUSTOMERS = 3_000
DEPTH = 10 * K
"""Each customer's items are ranked once, this far, and every cap takes its list from them."""


class Variety(NamedTuple):
    family_cap: int | None
    """The most items of one family in a list, or None for no limit."""
    choice: str
    """A sentence that says which cap was chosen, and why."""


def choose_variety(backbone: Backbone, split: Split, assortment: Assortment, settings: Settings) -> Variety:
    """The tightest cap that costs under `MOST_COST` on the validation rows.

    The tuned `backbone` judges it alone, since the rules' weights are learned from those very rows. A standard error
    is added to each cost, so that a few customers' luck cannot bring in a costly cap.
    """
    recommend = settings.recommend
    if recommend.max_per is not None:
        return Variety(None, "Lists are capped as recommend.max_per says.")
    if recommend.family_cap is not None:
        return Variety(recommend.family_cap, f"{_held(recommend.family_cap)}: recommend.family_cap says so.")
    if settings.preset == "paper":
        return Variety(None, "Families are not capped in the lists, as they are not in the paper.")
    largest_family = int(assortment.values(FAMILY).sum(axis=0).max())
    if largest_family == 1:
        return Variety(None, "Lists need no cap on families: no item has a variant.")
    repeats = split.repeats(recommend.repeats)
    protocol = EvaluationSet.for_training(split.train, split.valid, repeats, MOST_CUSTOMERS, settings.seed)
    if len(protocol) < FEWEST_USERS:
        return Variety(None, "Families are not capped in the lists: too few customers are in validation to judge it.")

    min_customers = settings.privacy.min_customers
    backbone.learn_from(split.train.widely_bought(min_customers))
    scorer = Scorer(backbone.frozen(), split.train, len(split.train), min_customers)
    best = Ranker(scorer, DEPTH, protocol.allowed, repeats).rank(protocol.histories)
    uncapped = ndcg(best.items[:, :K], protocol.relevant)
    chosen = Variety(None, f"Families are not capped in the lists: any cap may cost {MOST_COST:.0%} of NDCG@10.")
    for cap in reversed(range(1, min(K, largest_family))):
        losses = uncapped - ndcg(Caps.of(assortment, {FAMILY: cap})(best, K).items, protocol.relevant)
        if losses.mean() + losses.std() / np.sqrt(len(losses)) >= MOST_COST * uncapped.mean():
            break
        cost = max(losses.mean(), 0) / uncapped.mean()
        chosen = Variety(cap, f"{_held(cap)}, which costs {cost:.1%} of NDCG@10 on the validation rows.")
    return chosen


def _held(cap: int) -> str:
    return f"A list holds at most {cap} {'item' if cap == 1 else 'items'} of one family"
