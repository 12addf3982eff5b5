"""What the lists of a product page share. Their query is one item, as a history of one purchase."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from rulerec.data.histories import Histories
from rulerec.data.labelled import LabelledQueries, is_repeat
from rulerec.graph.graph import Graph, Step, pair_keys
from rulerec.rules.rule import Rule
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import POPULARITY, RECENT_SALES, Term
from rulerec.rules.weights import Weights
from rulerec.support.matrices import marked
from rulerec.tasks.task import LISTED_TIER, LONGEST_HISTORY, Draw, Pool, Posed, Task

FEWEST_LISTS = 300
"""A page learns from the shop's own lists if at least this many items have one."""
LIST_SHARES = {"train": (0.0, 1 / 3), "test": (1 / 3, 1 / 2)}
"""Which of the items that have a list are asked about. The other half keep their lists for the rules to walk."""
LEAST_EVIDENCE = 0.3
"""An item is listed on evidence if the rules add this much to its score."""


class Page(Task):
    is_page = True
    role: ClassVar[str]
    """That of the shop's own lists which belong on it."""

    def labels(self, snapshot: Snapshot, draw: Draw) -> tuple[np.ndarray, Histories, str]:
        """From the events: items, a row of labels for each, and the same in words."""
        raise NotImplementedError

    def is_wrong_kind(self, snapshot: Snapshot, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def reads(self, rule: Rule, snapshot: Snapshot) -> bool:
        """Whether the rule may be one of its terms. The shop's lists are `fixed`, since training hides them."""
        return rule.fits_a_reason(snapshot.graph) and not rule.is_association(snapshot.graph)

    def terms(self, pool: Pool, snapshot: Snapshot) -> list[Term]:
        rules = [rule for rule in (*pool.plain, *pool.selected) if self.reads(rule, snapshot)]
        return [POPULARITY, RECENT_SALES, *(Term(str(rule), "last") for rule in rules)]

    def fixed(self, snapshot: Snapshot, weights: Weights, by_kind: bool) -> Weights:
        """The shop's own list comes first. Next come the items that list the page's item, and lists with no role."""
        graph = snapshot.graph
        own = lists_of(graph, self.role)
        tiers = dict.fromkeys(own, LISTED_TIER)
        tiers |= dict.fromkeys([f"^{name}" for name in own], LISTED_TIER / 2)
        # Only the kinds can tell which page such a list's items belong on.
        tiers |= dict.fromkeys(lists_of(graph, ""), LISTED_TIER / 2 if by_kind else 2 * LEAST_EVIDENCE)
        terms = [Term(name, "last") for name in tiers]
        listed = Weights.of(terms, weight=[*tiers.values()], indicator=True, linear=True)
        return super().fixed(snapshot, weights | listed, by_kind)

    def pose(self, snapshot: Snapshot, draw: Draw) -> Posed:
        """The labels are the shop's own lists if it has enough, and otherwise come from the events."""
        names = lists_of(snapshot.graph, self.role)
        listed = snapshot.graph.joined(names)
        if np.count_nonzero(np.diff(listed.indptr)) >= FEWEST_LISTS:
            queries, hidden = _hidden_lists(snapshot.graph, names, draw)
            protocol = f"the shop's own lists ({', '.join(names)}), hidden, for items whose lists were not trained on"
            return Posed([queries], replace(snapshot, graph=hidden), False, protocol)
        sources, labels, protocol = self.labels(snapshot, draw)
        asked = Histories.of_visitors(sources[:, None], labels.n_items)
        is_barred = self.barred(snapshot, True, asked.take(labels.rows), labels.items[:, None])[:, 0]
        queries = LabelledQueries.of(asked, labels.keep(~is_barred), False).take(slice(draw.most))
        return Posed([queries], snapshot, True, protocol)

    def as_queries(self, histories: Histories) -> Histories:
        return Histories.of_visitors(histories.items[histories.starts[1:] - 1, None], histories.n_items)

    def barred(self, snapshot: Snapshot, by_kind: bool, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Twins of the page's item, things of the wrong kind or for another device, and the other page's lists.

        What the shop lists for this page overrules all but the twins.
        """
        sources = histories.items
        graph = snapshot.graph
        assortment = snapshot.assortment
        others = [name for name in graph.named("association") if graph.relations[name].role not in ("", self.role)]
        is_wrong = assortment.devices.misfits(histories.bought, items) | marked(graph.joined(others), sources, items)
        if by_kind:
            is_wrong |= self.is_wrong_kind(snapshot, sources, items)
        is_wrong &= ~marked(graph.joined(lists_of(graph, self.role)), sources, items)
        return is_wrong | (assortment.twins[sources, None] == assortment.twins[items])


def lists_of(graph: Graph, role: str) -> list[str]:
    return [name for name in graph.named("association") if graph.relations[name].role == role]


def mates(orders: Histories, popularity: np.ndarray, draw: Draw) -> tuple[np.ndarray, Histories]:
    """Items of the `orders`, each with its whole order. A rare item has a page too, so it is drawn more often."""
    lines = _drawn(np.sqrt(popularity[orders.items] + 1) * np.diff(orders.starts)[orders.rows] ** 0.5, draw, 2)
    return orders.items[lines], orders.take(orders.rows[lines])


def went_on_to(known: Histories, draw: Draw) -> tuple[np.ndarray, Histories]:
    """Earlier purchases, each with the items new to their buyer in the future."""
    future = draw.future
    new = future.keep(future.liked & ~is_repeat(known, future)).without_huge_orders()
    before = known.purchases
    is_asked = (new.lengths > 0) & (np.diff(before.starts) <= LONGEST_HISTORY)
    events = np.flatnonzero(is_asked[before.rows])
    # Few of a customer's items have a later one of the right kind, so many more are tried than are kept.
    events = events[_drawn(np.sqrt(known.popularity[before.items[events]]), draw, 5)]
    return before.items[events], new.take(before.rows[events])


def _drawn(frequencies: np.ndarray, draw: Draw, times: int) -> np.ndarray:
    """`times` as many positions as the draw wants, without repeats, each with a chance that is inverse to its entry."""
    return np.argsort(draw.rng.exponential(frequencies))[: times * draw.most]


def _hidden_lists(graph: Graph, names: list[str], draw: Draw) -> tuple[LabelledQueries, Graph]:
    """Pages whose labels are the shop's own lists, and the graph without those.

    A labelled pair is hidden both ways and in every type of list. Half of the pages lose all their other lists too,
    to stand for the items that have none.
    """
    listed = graph.joined(names)
    sources = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(listed.indptr)))
    begin, end = (round(share * len(sources)) for share in LIST_SHARES[draw.purpose])
    sources = draw.rng.permutation(sources[begin:end])[: draw.most]
    rows = listed[sources]
    labels = Histories.of_visitors(np.split(rows.indices, rows.indptr[1:-1]), graph.n_items)

    labelled = pair_keys(sources[labels.rows], labels.items)
    is_hidden = np.zeros(len(graph.edges), bool)
    for name in graph.named("association"):
        ends = graph.ends(Step(name))
        is_hidden[graph.edges_of(name)] = np.isin(pair_keys(*ends), labelled) | np.isin(ends, sources[::2]).any(axis=0)
    queries = LabelledQueries(Histories.of_visitors(sources[:, None], graph.n_items), labels)
    return queries, replace(graph, edges=graph.edges[~is_hidden])
