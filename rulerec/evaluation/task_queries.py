"""Turns held-out purchases and the shop's lists into carts and product pages with known answers.

Training and measuring both take their queries from here, each from its own part of the data.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from rulerec.data.histories import Histories
from rulerec.data.kinds import Kinds
from rulerec.evaluation.protocols import EvaluationSet, is_repeat
from rulerec.graph.graph import Graph
from rulerec.ranking.scorer import Scorer
from rulerec.rules.mining.pairs import pair_keys
from rulerec.rules.rule_set import Page
from rulerec.rules.starting_terms import catalogue_pairs, label_relations

Part = Literal["train", "test"]

LARGEST_CART = 4
FEWEST_QUERIES = 20
"""With fewer, a task is neither trained nor measured."""
LONGEST_HISTORY = 10_000
"""A customer with more lines is no ordinary shopper, and each of their many queries would copy them all."""
FEWEST_LISTS = 300
"""A page learns from the shop's own lists if at least this many items have one."""
LIST_PARTS = {"train": (0.0, 1 / 3), "test": (1 / 3, 1 / 2)}
"""Which of the items that have a list are asked about. The other half keep their lists for the rules to walk."""


def cart_queries(
    known: Histories, later: Histories, repeats: bool, most: int, rng: np.random.Generator
) -> EvaluationSet:
    """Orders of `later`, each cut at random into a cart and the rest. Half of the carts are asked as a visitor's.

    `known` has the customers' earlier rows. At most `most` orders are drawn. With `repeats`, answers may be repeats.
    """
    orders = _baskets(later, most, rng)
    sizes = np.diff(orders.starts)
    cart_sizes = rng.integers(1, np.minimum(sizes - 1, LARGEST_CART) + 1)
    in_cart = _places_in_row(orders) < cart_sizes[orders.rows]  # the lines of an order are stored in random sequence
    lines = np.diff(known.starts)
    is_visitor = (rng.random(len(orders)) < 0.5) | (lines[orders.users] > LONGEST_HISTORY)
    past = known.take(np.where(is_visitor, lines.argmin(), orders.users))  # a visitor's row is emptied below
    asked = past.emptied(is_visitor).with_carts(orders.keep(in_cart))
    asked = replace(asked, users=np.where(is_visitor, -1, asked.users).astype(np.int32))
    return EvaluationSet.of(asked, orders.keep(~in_cart), repeats)


def page_queries(
    scorer: Scorer, page: Page, later: Histories, kinds: Kinds, part: Part, most: int, seed: int
) -> tuple[EvaluationSet, Scorer]:
    """At most `most` queries for one list of a product page, and the scorer with their answers hidden from it.

    The answers are the shop's own lists if it has enough, and otherwise the events of `later`. `part` says which of
    those lists are used, so that training and measuring never share one.
    """
    assert scorer.graph is not None and scorer.rules is not None
    if len(np.unique(_listed_pairs(scorer.graph, page)[0])) < FEWEST_LISTS:
        return _event_queries(page, scorer.histories, later, kinds, most, np.random.default_rng(seed)), scorer
    queries, hidden = _list_queries(page, scorer.graph, part, most, seed)
    return queries, replace(scorer, graph=hidden, rules=replace(scorer.rules, by_kind=False))


def _event_queries(
    page: Page, known: Histories, later: Histories, kinds: Kinds, most: int, rng: np.random.Generator
) -> EvaluationSet:
    """Product pages whose answers are events of `later`, so no edge counted from `known` holds them.

    An item's complements are the things of other kinds in its order or, without baskets, that its buyer went on to.
    Its alternatives are the things viewed with it that are of no other kind or, without such visits, the things of
    its own kind that its buyer went on to.
    """
    by_visits = page == "alternative" and later.visits.has_baskets
    if by_visits:
        answers = _baskets(later.visits, most, rng)
        sources = answers.items[rng.integers(answers.starts[:-1], answers.starts[1:])]
    elif page == "complement" and later.has_baskets:
        answers = _baskets(later, most, rng)
        sources = answers.items[answers.starts[:-1]]
    else:
        new = later.keep(later.liked & ~is_repeat(known, later)).without_huge_orders()
        before = known.purchases
        # Few of a customer's items have a later one of their kind, so many more are tried than are kept.
        is_asked = (new.lengths > 0) & (np.diff(before.starts) <= LONGEST_HISTORY)
        events = rng.permutation(np.flatnonzero(is_asked[before.rows]))[: 10 * most]
        answers = new.take(before.rows[events])
        sources = before.items[events]
    closely = page == "alternative" and not by_visits  # the looser matches that a page may list are often wrong
    same, different = (marks[:, 0] for marks in kinds.compare(sources[answers.rows], answers.items[:, None], closely))
    fits = ~different if by_visits else same == (page == "alternative")
    answers = answers.keep(fits & (answers.items != sources[answers.rows]))
    # The asker keeps their user, so that no walk passes through their own purchases.
    asked = replace(Histories.of_visitors(sources[:, None], known.n_items), users=answers.users)
    return EvaluationSet.of(asked, answers, False).take(slice(most))


def _list_queries(page: Page, graph: Graph, part: Part, most: int, seed: int) -> tuple[EvaluationSet, Graph]:
    """Product pages whose answers are the shop's own lists, and the graph without those answers.

    A labelled pair is hidden both ways and in every type of list. Half of the askers lose all their other lists
    too, to stand for the items that have none.
    """
    sources, targets = _listed_pairs(graph, page)
    listed = np.random.default_rng(seed).permutation(np.unique(sources))
    begin, end = (round(share * len(listed)) for share in LIST_PARTS[part])
    askers = listed[begin:end][:most]
    order = np.argsort(sources, kind="stable")
    bounds = (np.searchsorted(sources[order], askers, side) for side in ("left", "right"))
    answers = Histories.of_visitors([targets[order[a:b]] for a, b in zip(*bounds, strict=True)], graph.n_items)

    heads, tails = (graph.edges[end].to_numpy(np.int64) for end in ("head", "tail"))
    labelled = pair_keys(askers[answers.rows].astype(np.int64), answers.items.astype(np.int64))
    is_hidden = np.isin(pair_keys(heads, tails), labelled) | np.isin(heads, askers[::2]) | np.isin(tails, askers[::2])
    is_list = np.array([relation.kind == "association" for relation in graph.relations.values()])
    hidden = replace(graph, edges=graph.edges[~(is_hidden & is_list[graph.edges["relation"]])])
    return EvaluationSet(Histories.of_visitors(askers[:, None], graph.n_items), answers), hidden


def _listed_pairs(graph: Graph, page: Page) -> np.ndarray:
    """Shape (2, pairs): the items of the catalogue that have a list for the page, and the items on it."""
    return catalogue_pairs(graph, label_relations(graph, page))


def _baskets(histories: Histories, most: int, rng: np.random.Generator) -> Histories:
    """A row for each of a sample of the orders of several items."""
    purchases = histories.purchases.without_huge_orders()
    bounds = np.flatnonzero(np.diff(purchases.order_numbers, prepend=-1, append=-1))
    chosen = rng.permutation(np.flatnonzero(np.diff(bounds) > 1))[:most]
    return purchases.spans(purchases.users[purchases.rows[bounds[chosen]]], bounds[chosen], bounds[chosen + 1])


def _places_in_row(histories: Histories) -> np.ndarray:
    return np.arange(len(histories.items)) - histories.starts[histories.rows]
