"""Chooses how many variants of one thing a customer's list may hold."""

from typing import NamedTuple

import numpy as np

from rulerec.backbones.frozen import BaseScores
from rulerec.backbones.trainable import Backbone
from rulerec.data.assortment import FAMILY, Assortment
from rulerec.data.folds import validation_folds
from rulerec.data.labelled import LabelledQueries
from rulerec.data.splits import Split
from rulerec.evaluation.metrics import K, ndcg
from rulerec.evaluation.verdict import FEWEST_USERS
from rulerec.ranking.baselines import BackboneAlone
from rulerec.ranking.caps import Caps
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.settings import Settings

MOST_COST = 0.01
"""The share of NDCG@10 that variety may cost."""
MOST_CUSTOMERS = 2_000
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
    if recommend.family_cap is not None:
        return Variety(recommend.family_cap, f"{_held(recommend.family_cap)}: recommend.family_cap says so.")
    if settings.preset == "paper":
        return Variety(None, "Families are not capped in the lists, as they are not in the paper.")
    largest_family = int(assortment.values(FAMILY).sum(axis=0).max())
    if largest_family == 1:
        return Variety(None, "Lists need no cap on families: no item has a variant.")
    repeats = split.repeats(recommend.repeats)
    fold = validation_folds(split, settings.several_folds)[0]
    past = fold.get_past()
    queries = LabelledQueries.of_returning(
        past, fold.future, repeats, MOST_CUSTOMERS, np.random.default_rng(settings.seed)
    )
    if len(queries) < FEWEST_USERS:
        return Variety(None, "Families are not capped in the lists: too few customers are in validation to judge it.")

    shared = past.widely_bought(settings.privacy.min_customers)
    backbone.learn_from(shared)
    scoring = BackboneAlone(BaseScores(backbone.frozen(), shared.popularity > 0, len(past)))
    best = Ranker(scoring, Filters(DEPTH, queries.allowed, repeats)).rank(queries.histories)
    uncapped = ndcg(best.items[:, :K], queries.labels)
    chosen = Variety(None, f"Families are not capped in the lists: any cap may cost {MOST_COST:.0%} of NDCG@10.")
    for cap in reversed(range(1, min(K, largest_family))):
        places = Caps.of(assortment, {FAMILY: cap}).top(best.items, best.scores, K).items
        losses = uncapped - ndcg(np.where(places < 0, -1, np.take_along_axis(best.items, places, 1)), queries.labels)
        if losses.mean() + losses.std() / np.sqrt(len(losses)) >= MOST_COST * uncapped.mean():
            break
        cost = max(losses.mean(), 0) / uncapped.mean()
        chosen = Variety(
            cap, f"{_held(cap)}, which costs {cost:.1%} of NDCG@10 on the validation rows. Any max_per takes its place."
        )
    return chosen


def _held(cap: int) -> str:
    return f"A list holds at most {cap} {'item' if cap == 1 else 'items'} of one family"
