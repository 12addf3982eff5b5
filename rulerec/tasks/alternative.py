"""What could replace this item?"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.rules.rule import Rule
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import Term
from rulerec.rules.weights import CONTEXT, TaskWeights, Weights
from rulerec.support.matrices import marked
from rulerec.tasks.page import LEAST_EVIDENCE, Page, mates, went_on_to
from rulerec.tasks.task import BARRED_TIER, Draw, baskets

LIKENESS_WEIGHT = 5.0
LIKENESS_SCALE = 0.02
"""Orders say little about what replaces what. So unless lists or visits taught the page, the nearest titles lead."""
SALES_SHARE = 0.2
"""An item's sales then keep this share of their learned weight."""
BORROWED_WEIGHT = 5.0
"""The weight of its strongest rule, for a customer who is looking at an item."""


class Alternative(Page):
    name = "alternative"
    place = 3
    title = "Alternatives"
    role = "substitute"
    takes_any_pin = False

    def reads(self, rule: Rule, snapshot: Snapshot) -> bool:
        """Being in one order makes no alternative. Nor does a like price, unless a category narrows the choice."""
        kinds = {snapshot.graph.relations[step.relation].kind for step in rule.steps}
        is_measure = any(snapshot.assortment.is_measure(step.relation) for step in rule.steps)
        is_narrowed = snapshot.assortment.kinds.has_category.any()
        is_by_orders = (
            bool(kinds & {"same_order", "next", "same_customer", "purchase"}) and snapshot.histories.has_baskets
        )
        return super().reads(rule, snapshot) and (is_narrowed or not (is_measure or is_by_orders))

    def labels(self, snapshot: Snapshot, draw: Draw) -> tuple[np.ndarray, Histories, str]:
        known = snapshot.histories
        if known.visits.has_baskets:
            words = "things that were viewed in the same visit as the item, in the test rows"
            return *mates(baskets(draw.future.visits), known.popularity, draw), words
        sources, labels = went_on_to(known, draw)
        is_same = snapshot.assortment.kinds.compare(sources[labels.rows], labels.items[:, None])[0][:, 0]
        return (
            sources,
            labels.keep(is_same),
            "things of the item's own kind that its buyers went on to, in the test rows",
        )

    def barred(self, snapshot: Snapshot, by_kind: bool, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Where titles and categories tell the kinds, only the shop's own list may name another kind."""
        kinds = snapshot.assortment.kinds
        return super().barred(snapshot, by_kind or bool((kinds.has_words & kinds.has_category).any()), histories, items)

    def is_wrong_kind(self, snapshot: Snapshot, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Another category or, in a shop whose titles tell the kinds, any but the nearest titles and fellow views.

        If a near title of another kind is bought with the item, as a phone's own cable is, that whole kind is wrong.
        """
        kinds = snapshot.assortment.kinds
        nearest = snapshot.graph.joined(snapshot.graph.named("likeness"))
        is_different = kinds.compare(sources, items)[1]
        by_title = (kinds.has_words & ~kinds.has_category & (np.diff(nearest.indptr) > 0))[sources, None]
        compared = snapshot.graph.joined(snapshot.graph.named("same_visit"))
        is_near = marked(nearest, sources, items) | marked(compared, sources, items)
        companions = (nearest[sources] * snapshot.graph.joined(snapshot.graph.named("same_order"))[sources]).tocoo()
        shape = len(sources), kinds.numbers.max() + 1
        their_kinds = sparse.csr_array((companions.data, (companions.row, kinds.numbers[companions.col])), shape)
        is_companion = marked(their_kinds, np.arange(len(sources)), kinds.numbers[items])
        return np.where(by_title, ~is_near | (is_different & is_companion), is_different)

    def fixed(self, snapshot: Snapshot, weights: Weights, by_kind: bool) -> Weights:
        """The category always counts, since screening cannot see the worth of what every candidate shares."""
        graph = snapshot.graph
        shared = [
            Term(f"{name}/^{name}", "last")
            for name in graph.named("attribute")
            if by_kind and snapshot.assortment.is_category(name)
        ]
        alike = [
            Term(name, "last")
            for name in graph.named("likeness")
            if by_kind and snapshot.assortment.kinds.has_words.any() and not snapshot.histories.visits.has_baskets
        ]
        if alike:
            weights = weights.changed(scale=weights["scale"] / np.where(weights.are("base"), SALES_SHARE, 1))
        scale = 0.5 / max(len(shared), 1)
        weights |= Weights.of(shared, weight=LEAST_EVIDENCE, linear=True, indicator=True, scale=scale)
        weights |= Weights.of(alike, weight=LIKENESS_WEIGHT, scale=LIKENESS_SCALE)
        return super().fixed(snapshot, weights, by_kind)

    def tiers(self, snapshot: Snapshot, by_rules: np.ndarray, typical: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Popularity alone makes no alternative."""
        return np.float32(BARRED_TIER) * (by_rules < LEAST_EVIDENCE)


def reading_views(weights: TaskWeights, alternatives: Weights) -> TaskWeights:
    """For someone who is looking at items now. Unless rules start from those, they lead to their alternatives."""
    if any(term.view == "viewed" for term in weights.terms):
        return weights
    rules = alternatives.keep(alternatives.are("rule"))
    # The shop's lists count like any rule here, since the customer's history has a say too.
    shares = rules["weight"].clip(max=BORROWED_WEIGHT)
    weight = BORROWED_WEIGHT * shares / shares.max(initial=1e-9)
    borrowed = rules.changed(view="viewed", weight=weight, **dict.fromkeys(CONTEXT, 0.0))
    return replace(weights, known=weights.known | borrowed, new=weights.new and weights.new | borrowed)


TASK = Alternative()
