"""The terms that a cart or a product page starts from: plain rules, the shop's own lists, and a person's edits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulerec.graph.associations import association_rank, association_role
from rulerec.graph.graph import KIND_WORD, ORDER_KINDS, Graph, Step
from rulerec.rules.rule import CO_PURCHASE, Rule
from rulerec.rules.rule_set import FIGURES, PAGES, Page, RuleSet, Task, Weights
from rulerec.rules.signals import TRENDS
from rulerec.rules.terms import Term

ROLES = {"alternative": "substitute", "complement": "complement"}
MOST_FACTS = 12
"""How many relations of facts a page starts with. Mining may bring more."""
MOST_BORROWED = 5
STARTING_WEIGHTS = {
    "cart": {"same_order": 1.0, "purchase": 0.3, "word": 0.3},
    "complement": {"same_order": 1.0, "next": 1.0, "purchase": 0.5, "word": 0.2, "fact": 0.05},
    "alternative": {"same_visit": 1.0, "same_order": 0.1, "purchase": 0.2, "word": 0.5, "fact": 0.4, "kind": 1.0},
}
"""Each task's starting weights, by the kind of relation that a rule walks.

The scale is one over the catalogue's size, so a weight multiplies the logarithm of a lift over chance.
"""
DAMPING_POWER = -0.5
"""The popularity power of the rules through sales. Without it they would all lead to the bestsellers."""
NEXT_ORDER_IN_CART = 0.3
"""An untrained cart keeps only this share of the weights of trends and of the base score, so its items count."""
LISTED_SCALE = 1e-4
"""The scale of a shop's own list. With it, and the weight of all other terms together, listed items come first."""
LISTED_BACKWARD = 0.25
"""The share of a list's weight that goes to an item whose own list names the page's item."""
POPULARITY_WEIGHT = 0.05
"""An untrained page's base weight, which mostly breaks ties."""


@dataclass(frozen=True)
class Curation:
    """What an edited rules.csv says. It applies to every task."""

    typed: Sequence[Term] | None = None
    """The enabled terms, or None without such a file."""
    disabled: Sequence[Term] = ()
    lacks_tasks: bool = False
    """Whether the file has no columns for carts and pages. Their rules are then kept, since nobody removed them."""

    def of(self, rules: RuleSet) -> RuleSet:
        """A cart's or a page's rules, without those that the file leaves out."""
        if self.typed is None:
            return rules
        off = {term.name for term in self.disabled} - {term.name for term in self.typed}
        typed_views = {term.name: term for term in self.typed if rules.task in PAGES and not term.reads_browsing}
        kept = {}
        for at in np.argsort(rules.known.weight, kind="stable").tolist():
            term = rules.terms[at]
            if term in self.typed or (self.lacks_tasks and term not in self.disabled and term.name not in off):
                kept[term] = at
            elif term.name in typed_views and term not in self.disabled:  # every view of one item is the same
                kept[typed_views[term.name]] = at
        return replace(rules.take(np.array([*kept.values()], int)), terms=tuple(kept))


def list_relations(graph: Graph, page: Page) -> list[str]:
    """The shop's own lists that belong on a page, such as `also_viewed` for the alternatives."""
    return [name for name in graph.named("association") if association_role(name) == ROLES[page]]


def label_relations(graph: Graph, page: Page) -> list[str]:
    """The most direct of `list_relations`. The page learns to predict these."""
    names = list_relations(graph, page)
    return [name for name in names if association_rank(name) == min(map(association_rank, names))]


def catalogue_pairs(graph: Graph, relations: list[str]) -> np.ndarray:
    """Shape (2, pairs): the ends of those edges of the relations that join two items of the catalogue."""
    pairs = np.hstack([np.empty((2, 0), np.int32), *(graph.ends(Step(name)) for name in relations)])
    return pairs[:, pairs.max(axis=0) < graph.n_items]


def starting_page(graph: Graph, page: Page, popularity: np.ndarray) -> RuleSet:
    """An untrained page's rules: shared orders, buyers and facts, and the shop's own lists.

    `popularity` has each item's number of buyers.
    """
    empty = _no_rules(POPULARITY_WEIGHT)
    return with_shop_lists(_with_starting_terms(replace(empty, task=page, by_kind=True), graph, popularity), graph)


def starting_cart(graph: Graph, next_order: RuleSet, popularity: np.ndarray) -> RuleSet:
    """An untrained cart's rules: those of the `next_order`, with more weight on what the cart holds."""
    shares = np.array([NEXT_ORDER_IN_CART if term.name in TRENDS else 1 for term in next_order.terms], np.float32)
    damped = replace(
        next_order,
        task="cart",
        known=next_order.known._replace(weight=next_order.known.weight * shares),
        new=Weights.zeros(len(next_order)),
        base_weight=NEXT_ORDER_IN_CART * next_order.base_weight,
    )
    return _with_starting_terms(damped, graph, popularity)


def with_shop_lists(rules: RuleSet, graph: Graph) -> RuleSet:
    """A page with its `list_relations` as terms. Their edges are hidden in training, so their weights are fixed."""
    assert rules.task == "alternative" or rules.task == "complement"
    direct = label_relations(graph, rules.task)
    listed_weight = max(float(rules.known.weight.sum()), 1.0)
    weights: dict[Rule, float] = {}
    for name in list_relations(graph, rules.task):
        weight = listed_weight if name in direct else listed_weight / 2
        weights |= {Rule((Step(name),)): weight, Rule((Step(name, backward=True),)): LISTED_BACKWARD * weight}
    return _with_rules(rules, weights, LISTED_SCALE)


def reading_views(rules: RuleSet | None, alternatives: RuleSet) -> RuleSet:
    """`rules` for someone who is looking at items now, with terms that start from those items.

    If training left no such term, the rules of the pages' `alternatives` are added in the view "viewed". `rules` is
    None for a model without mined rules.
    """
    rules = _no_rules(base_weight=1) if rules is None else rules
    if any(term.view == "viewed" and weight for term, weight in zip(rules.terms, rules.known.weight, strict=True)):
        return rules
    borrowed = alternatives.take(np.flatnonzero([term.rule is not None for term in alternatives.terms]))
    terms = [Term(term.name, "viewed") for term in borrowed.terms]
    rules = rules.with_terms(terms, borrowed.known)
    return replace(rules, new=rules.new.put([*map(rules.terms.index, terms)], borrowed.known))


def borrowed_lists(graph: Graph, task: Task) -> list[Rule]:
    """Rules that lead from an item to the shop's lists of similar items, for the items that have no list.

    Selection would drop them, since it judges on items that do have lists.
    """
    if task != "alternative" and task != "complement":
        return []
    alike = [rule for rule, walks in _plain_rules(graph) if walks not in ORDER_KINDS][:MOST_BORROWED]
    return [Rule((*rule.steps, Step(name))) for rule in alike for name in list_relations(graph, task)]


def _no_rules(base_weight: float) -> RuleSet:
    return RuleSet((), Weights.zeros(0), Weights.zeros(0), pd.DataFrame(columns=FIGURES), base_weight)


def _with_starting_terms(rules: RuleSet, graph: Graph, popularity: np.ndarray) -> RuleSet:
    starting = STARTING_WEIGHTS[rules.task]
    weights = {rule: starting[walks] for rule, walks in _plain_rules(graph) if walks in starting}
    by_facts = {rule: weight for rule, weight in weights.items() if rule.is_all_facts(graph)}
    by_sales = {rule: weight for rule, weight in weights.items() if rule not in by_facts}
    scale = (1 + popularity.mean()) ** DAMPING_POWER / graph.n_items
    return _with_rules(_with_rules(rules, by_sales, scale, DAMPING_POWER), by_facts, 1 / graph.n_items)


def _with_rules(rules: RuleSet, weights: Mapping[Rule, float], scale: float, power: float = 0) -> RuleSet:
    """The view "last" reads the cart, or the page's one item."""
    added = Weights.zeros(len(weights))
    added.weight[:] = [*weights.values()]
    added.scale[:] = scale
    added.popularity_power[:] = power
    return rules.with_terms([Term(str(rule), "last") for rule in weights], added)


def _plain_rules(graph: Graph) -> Iterable[tuple[Rule, str]]:
    """The shortest rule through each kind of evidence, with its key in `STARTING_WEIGHTS`."""

    def shared(name: str) -> Rule:
        return Rule((Step(name), Step(name, backward=True)))

    def n_holders(name: str) -> int:
        return int((graph.ends(Step(name))[0] < graph.n_items).sum())

    yield CO_PURCHASE, "purchase"
    for kind in ORDER_KINDS:
        for name in graph.named(kind):
            yield Rule((Step(name),)), kind
    for name in graph.named("word"):
        if name == KIND_WORD or not _are_named_works(graph):
            yield shared(name), "kind" if name == KIND_WORD else "word"
    facts = sorted([*graph.named("fact"), *graph.named("mention")], key=n_holders, reverse=True)
    for name in [*filter(n_holders, [*graph.named("attribute"), *facts])][:MOST_FACTS]:
        yield shared(name), "fact"


def _are_named_works(graph: Graph) -> bool:
    """Whether most items are entities of a knowledge graph, such as books, whose titles share words by chance."""
    has_facts = np.zeros(graph.n_items, bool)
    for name in graph.named("fact"):
        heads, tails = graph.ends(Step(name))
        has_facts[heads[(heads < graph.n_items) & (tails >= graph.n_items)]] = True
    return bool(has_facts.mean() > 0.5) and KIND_WORD not in graph.relations
