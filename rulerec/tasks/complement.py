"""What goes with this item?"""

import numpy as np

from rulerec.data.histories import Histories
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import RECENT_SALES, Term
from rulerec.rules.weights import Weights
from rulerec.tasks.page import LEAST_EVIDENCE, Page, mates, went_on_to
from rulerec.tasks.task import BARRED_TIER, FILLER_TIER, Draw, Pool, baskets

BESTSELLER_DISCOUNT = 0.3
"""This many times the logarithm of an item's sales is taken off. A bestseller would otherwise head every page."""
ORDINARY_TIER = -0.1
"""For a bestseller that the rules favour as much on most pages. It is only popular, but too likely to go last."""


class Complement(Page):
    name = "complement"
    place = 2
    title = "Complements"
    role = "complement"
    typical_pages = 200

    def reads(self, rule: Rule, snapshot: Snapshot) -> bool:
        """A thing does not go with another because it costs the same."""
        is_measure = any(snapshot.assortment.is_measure(step.relation) for step in rule.steps)
        return super().reads(rule, snapshot) and not is_measure

    def terms(self, pool: Pool, snapshot: Snapshot) -> list[Term]:
        """Beside learned rules of orders, `^bought/bought` predicts no better, and would take their credit."""
        is_needless = pool.is_learned and snapshot.histories.has_baskets
        return [term for term in super().terms(pool, snapshot) if not (is_needless and term.rule == CO_PURCHASE)]

    def labels(self, snapshot: Snapshot, draw: Draw) -> tuple[np.ndarray, Histories, str]:
        known = snapshot.histories
        if known.has_baskets:
            words = "things of another kind that were bought with the item, in the test rows"
            return *mates(baskets(draw.future), known.popularity, draw), words
        return *went_on_to(known, draw), "things of another kind that the item's buyers went on to, in the test rows"

    def is_wrong_kind(self, snapshot: Snapshot, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        return snapshot.assortment.kinds.compare(sources, items)[0]

    def fixed(self, snapshot: Snapshot, weights: Weights, by_kind: bool) -> Weights:
        if by_kind:
            is_sales = np.array([term == RECENT_SALES for term in weights.terms])
            weights = weights.changed(weight=weights["weight"] - BESTSELLER_DISCOUNT * is_sales * weights["scale"])
        direct = Term(snapshot.graph.patterns, "last")
        if direct.name and direct not in weights.terms:  # a sparse shop's few queries may not show its worth
            weights |= Weights.of([direct], weight=LEAST_EVIDENCE, scale=1 / snapshot.graph.n_items)
        return super().fixed(snapshot, weights, by_kind)

    def tiers(self, snapshot: Snapshot, by_rules: np.ndarray, typical: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Only real bestsellers fill a list."""
        without_evidence = np.where(snapshot.is_bestseller[items], np.float32(FILLER_TIER), np.float32(BARRED_TIER))
        is_ordinary = by_rules < LEAST_EVIDENCE + typical
        return np.where(by_rules < LEAST_EVIDENCE, without_evidence, np.float32(ORDINARY_TIER) * is_ordinary)


TASK = Complement()
