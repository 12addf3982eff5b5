"""Each task's training queries, from one window of held-out rows, and the likeliest items for each query."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulerec.data.assortment import Assortment
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.evaluation.protocols import EvaluationSet
from rulerec.evaluation.task_queries import cart_queries, page_queries
from rulerec.graph.orders import with_orders
from rulerec.ranking import retrieval
from rulerec.ranking.pages import PageScoring
from rulerec.ranking.ranking import distinct, is_barred, rule_out, top_k
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule_set import Page
from rulerec.rules.signals import MONTH, Signals
from rulerec.rules.walks.lanes import LANES
from rulerec.shards import map_threads, slices
from rulerec.training.hyperparameters import CANDIDATES, LARGE_SHOP

SCORES_PER_BLOCK = 2**21
ROWS_PER_SEARCH = 256


class Candidates(NamedTuple):
    """Some queries, and the items among which each must find its answers."""

    scorer: Scorer
    """Its rows and its graph do not hold the answers."""
    queries: EvaluationSet
    items: np.ndarray
    """Shape (queries, candidates). -1 is padding."""

    def take(self, rows: np.ndarray | slice) -> "Candidates":
        return Candidates(self.scorer, self.queries.take(rows), self.items[rows])

    def answerable(self) -> "Candidates":
        """Only the queries that have an answer among their candidates. The others could teach nothing."""
        return self.take(np.flatnonzero(self.queries.relevant.holds(self.items).any(axis=1)))


class HeldOut(NamedTuple):
    """The validation rows or the test rows, as answers to learn from. Both histories have a row for every user."""

    name: str
    held_out: Histories
    known: Histories
    """All the rows up to the window's end."""
    by_time: bool
    """Whether all its rows are later than all the rows before it, so that trends can be learned."""
    repeats: bool
    """Whether items already bought are offered."""


def for_next_order(scorer: Scorer, window: HeldOut, seed: int) -> list[Candidates]:
    """The customers who bought in the window. `scorer` knows the rows before it.

    A window of time is cut into parts, and each is predicted from all the rows before it. What is in fashion at one
    moment is a few items, and weights fitted to that moment alone would follow their luck.
    """
    held_out = window.held_out
    if not window.by_time or not len(held_out.times):
        return [_customers(scorer, held_out, window, CANDIDATES.users, seed)]
    bounds = [*pairwise(_cut_times(held_out))][: 1 if len(scorer.histories.items) > LARGE_SHOP.lines else None]
    parts = []
    for number, (start, end) in enumerate(bounds):
        earlier = knowing(scorer, window.known.before(start)) if number else scorer
        later = held_out.keep((start <= held_out.times) & (held_out.times < end))
        parts.append(_customers(earlier, later, window, CANDIDATES.users // len(bounds), seed))
    return parts


def for_cart(scorer: Scorer, window: HeldOut, rng: np.random.Generator) -> Candidates:
    """The window's orders, each cut into a cart and the rest. `scorer` has the cart's rules and the earlier rows."""
    queries = cart_queries(scorer.histories, window.held_out, window.repeats, CANDIDATES.carts, rng)
    return find_candidates(scorer, [queries], window.by_time, rng)


def for_page(scorer: Scorer, page: Page, window: HeldOut, assortment: Assortment, seed: int) -> Candidates:
    """Queries for one list of a product page. `scorer` has the page's rules and the rows before the window.

    If the answers are the shop's own lists, the result's scorer has a graph without them, and `by_kind` turned off.
    """
    queries, scorer = page_queries(scorer, page, window.held_out, assortment.kinds, "train", CANDIDATES.pages, seed)
    rng = np.random.default_rng(seed)
    if scorer.rules is not None and scorer.rules.by_kind and len(queries):
        queries = _with_fewer_bestsellers(queries, scorer.histories.popularity, rng)
    found = find_candidates(scorer, [queries], False, rng)
    # Alternatives train against items of every kind, so that the rules for the kind get weight and become reasons.
    if page == "alternative":
        return found
    barred = PageScoring(scorer, assortment, page).barred(found.queries.histories.items, found.items.clip(0))
    return found._replace(items=np.where(barred, -1, found.items)).answerable()


def as_in_the_paper(scorer: Scorer, known: Histories, rng: np.random.Generator) -> Candidates:
    """Purchases of the training rows themselves, against items drawn at random. `scorer` knows those rows."""
    histories = known.purchases.take(rng.permutation(np.flatnonzero(known.lengths > 1))[: CANDIDATES.users])
    shape = len(histories), CANDIDATES.at_random
    bought = histories.items[rng.integers(histories.starts[:-1, None], histories.starts[1:, None], shape)]
    drawn = rng.choice(np.flatnonzero(known.popularity), (len(histories), CANDIDATES.from_base))
    return Candidates(scorer, EvaluationSet(histories, histories), distinct(np.hstack([bought, drawn])))


def find_candidates(
    scorer: Scorer, sets: Sequence[EvaluationSet], with_trends: bool, rng: np.random.Generator
) -> Candidates:
    """The best items by the base score and by the terms, a few at random, and `with_trends` the month's bestsellers.

    The queries of all the `sets` come back in a random sequence, without those that have no answer among them.
    """
    known = scorer.histories
    sold = np.flatnonzero(known.popularity)
    bestsellers = np.argsort(-Signals(known).sales(MONTH), kind="stable")[: CANDIDATES.from_trends * with_trends]
    assert scorer.rules is not None
    searcher = scorer.with_rules(scorer.rules)  # a copy, so that the hops which it builds go when the search ends
    is_retrieved = retrieval.is_large(known.n_items) and scorer.rules.known.weight.any()
    search = _retrieved_items if is_retrieved else _best_items
    block = ROWS_PER_SEARCH if is_retrieved else LANES * (SCORES_PER_BLOCK // (LANES * known.n_items) + 1)
    lists = []
    for queries in sets:
        found = [*map_threads(search, searcher, map(queries.take, slices(len(queries), block)))]
        best = np.concatenate([np.empty((0, CANDIDATES.from_base + CANDIDATES.from_rules), np.int32), *found])
        drawn = rng.choice(sold, (len(queries), CANDIDATES.at_random))
        others = np.hstack([np.tile(bestsellers, (len(queries), 1)), drawn])
        histories = queries.histories
        others[(histories.keep(histories.in_cart) if queries.repeats else histories).holds(others)] = -1
        lists.append(distinct(np.hstack([best, others])))

    together = EvaluationSet(
        histories=Histories.stacked([queries.histories for queries in sets]),
        relevant=Histories.stacked([queries.relevant for queries in sets]),
    )
    answerable = Candidates(scorer, together, np.concatenate(lists)).answerable()
    return answerable.take(rng.permutation(len(answerable.items)))


def _best_items(scorer: Scorer, queries: EvaluationSet) -> np.ndarray:
    histories = queries.histories
    by_base = scorer.base_scores(histories) if scorer.is_page else scorer.base.scores(histories)
    by_terms = np.zeros_like(by_base)
    scorer.known_terms.add_to(by_terms, histories, bool(queries.repeats))
    by_terms[by_terms == 0] = -np.inf
    for scores in (by_base, by_terms):
        rule_out(scores, histories, queries.allowed, queries.repeats)
    return np.hstack([top_k(by_base, CANDIDATES.from_base).items, top_k(by_terms, CANDIDATES.from_rules).items])


def _retrieved_items(scorer: Scorer, queries: EvaluationSet) -> np.ndarray:
    """As `_best_items`, at a cost that does not grow with the catalogue."""
    histories = queries.histories
    allowed = np.ones(histories.n_items, bool) if queries.allowed is None else queries.allowed
    pool = retrieval.best_allowed(scorer, allowed, retrieval.BESTSELLERS)
    by_base = scorer.base_scores(histories, pool)
    barred = histories.keep(is_barred(histories, queries.repeats))
    by_base[barred.summed(np.ones(len(barred.items)))[:, pool].nonzero()] = -np.inf
    from_base = np.append(pool, -1)[top_k(by_base, CANDIDATES.from_base).items]

    k = (CANDIDATES.from_rules - retrieval.FROM_BESTSELLERS - retrieval.FROM_RULES) // 2
    from_rules = scorer.retrieve(histories, k, allowed, queries.repeats)
    assert from_rules is not None
    padding = np.full((len(histories), CANDIDATES.from_rules - from_rules.shape[1]), -1)
    return np.hstack([from_base, from_rules, padding]).astype(np.int32)


def knowing(scorer: Scorer, rows: Histories) -> Scorer:
    """The scorer with `rows` as its known histories, and with the graph's order relations counted from them."""
    assert scorer.graph is not None
    return replace(scorer, histories=rows, graph=with_orders(scorer.graph, rows.widely_bought(scorer.min_customers)))


def _with_fewer_bestsellers(queries: EvaluationSet, popularity: np.ndarray, rng: np.random.Generator) -> EvaluationSet:
    """A bestseller is bought with everything, and would head every page. So most such answers are dropped."""
    buyers = 1 + popularity[queries.relevant.items]
    is_kept = rng.random(len(buyers)) < (np.quantile(buyers, 0.25) / buyers) ** CANDIDATES.bestseller_power
    return EvaluationSet.of(queries.histories, queries.relevant.keep(is_kept), False)


def _customers(scorer: Scorer, later: Histories, window: HeldOut, most: int, seed: int) -> Candidates:
    """Where repeats are offered, each customer is asked twice: among all items, and among those new to them.

    Otherwise the weights would serve buying again, and neglect the rest.
    """
    choices = sorted({False, window.repeats})
    sets = [EvaluationSet.for_training(scorer.histories, later, own, most // len(choices), seed) for own in choices]
    return find_candidates(scorer, sets, window.by_time, np.random.default_rng(seed))


def _cut_times(window: Histories) -> np.ndarray:
    """The times that divide a window into equal parts of whole days, with its start and its end."""
    first = window.times.min()
    parts = round((window.last_time - first) / SECONDS_PER_DAY / CANDIDATES.days_per_cut)
    inner = np.linspace(first, window.last_time, np.clip(parts, 1, CANDIDATES.most_cuts) + 1)[1:-1]
    return np.concatenate([[first], first + (inner - first) // SECONDS_PER_DAY * SECONDS_PER_DAY, [np.inf]])
