"""What training, ranking, evaluation and wording ask of a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from rulerec.data.histories import Histories, View
from rulerec.data.labelled import LabelledQueries
from rulerec.rules.rule import Rule
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import BACKBONE, POPULARITY, STOPPED, Term
from rulerec.rules.weights import Weights

# A list is ranked by tier, and then by score. A tier adds more to a score than any learned term could.
PINNED_TIER = 900.0
LISTED_TIER = 100.0
FILLER_TIER = -50.0
STOPPED_TIER = -500.0
UNREACHED_TIER = -1_000.0
BARRED_TIER = -1e6
"""An item in this tier is never listed."""
FIRST_WEIGHTS = {"base": 0.1, "rule": 0.2, "fact": 0.1, "trend": 0.2, "buy_again": 0.5, "viewed": 0.5}
FEWEST_QUERIES = 20
"""With fewer, a task is neither trained nor measured."""
LONGEST_HISTORY = 10_000
"""A customer with more lines is no ordinary shopper, and each of their many queries would copy them all."""


@dataclass(frozen=True)
class Pool:
    """What the data offers. Each task takes its terms from here, and screening drops those that add nothing."""

    selected: Sequence[Rule]
    """The mined rules that selection chose."""
    plain: Sequence[Rule]
    """The shortest rule through each kind of evidence."""
    signals: Sequence[str]
    views: Sequence[View]
    """The ways in which a history can be read. The first is the usual one."""
    is_learned: bool = False
    """Whether the weights will be learned. Otherwise they stay at the first guess."""


@dataclass(frozen=True)
class Draw:
    """How to draw queries from a fold."""

    future: Histories
    """The rows that give the labels. The snapshot has those before them."""
    most: int
    repeats: bool
    """Whether items already bought are offered."""
    rng: np.random.Generator
    purpose: Literal["train", "test"] = "train"


class Posed(NamedTuple):
    """Labelled queries, and the snapshot in which their labels cannot be read."""

    queries: list[LabelledQueries]
    snapshot: Snapshot
    by_kind: bool = True
    """Whether the items' kinds limit what a page may list. They do unless the labels are the shop's own lists."""
    protocol: str = ""
    """Where the labels come from, in words."""


class Task:
    name: ClassVar[str]
    place: ClassVar[int]
    """Its place among the tasks, in tables and reports. The first is the main task."""
    title: ClassVar[str]
    is_page: ClassVar[bool] = False
    """Whether its query is one item, and no customer."""
    stand_in: ClassVar[str] = ""
    """The task whose weights it takes if it has too few queries to learn from, and that one has enough."""
    skips_bought: ClassVar[bool] = False
    """Whether the rules leave a customer's own items to the terms for buying again."""
    last_order: ClassVar[str] = "own.last"
    """The template that names an item of the view `last`."""
    prefers_telling_reasons: ClassVar[bool] = False
    """Whether a reason may name a smaller part of the score that means more to a reader."""
    takes_any_pin: ClassVar[bool] = True
    """Whether a pin that names no slot holds for it."""
    typical_pages: ClassVar[int] = 0
    """How many pages are asked to learn what the rules give each bestseller on a typical one."""
    baselines: ClassVar[tuple[str, ...]] = ("confidence", "cosine", "bestsellers")
    """Those that it is measured beside. The main task names none, since it has a fuller evaluation of its own."""

    def claims(self, histories: Histories) -> bool:
        """Whether a customer's query with these histories is its own. What no task claims goes to the first."""
        return False

    def terms(self, pool: Pool, snapshot: Snapshot) -> list[Term]:
        """The terms that it may learn a weight for."""
        return [BACKBONE, POPULARITY, *map(Term, pool.signals)]

    def first_guess(self, pool: Pool, snapshot: Snapshot) -> Weights:
        """Its `terms`, with weights for the signals and the short rules. They stand if it has too few queries.

        A rule's scale is one over the catalogue's size, so its weight multiplies the logarithm of a lift over chance.
        """
        terms = [*dict.fromkeys(self.terms(pool, snapshot))]
        weights = [
            FIRST_WEIGHTS["fact" if term.rule and term.rule.reaches_new_items(snapshot.graph) else term.family]
            for term in terms
        ]
        is_short = [
            term.hops <= 2 and (not term.rule or self.is_page or term.view in ("last", "viewed", pool.views[0]))
            for term in terms
        ]
        scales = [1 / snapshot.graph.n_items if term.rule else 1.0 for term in terms]
        guess = Weights.of(terms, weight=np.multiply(weights, is_short), scale=scales)
        return guess.changed(weight=np.where([term == BACKBONE for term in terms], 1, guess["weight"]))

    def fixed(self, snapshot: Snapshot, weights: Weights, by_kind: bool) -> Weights:
        """The learned `weights`, with what no label could teach. Here, an item that has stopped selling gives way."""
        return weights | Weights.of([STOPPED], weight=STOPPED_TIER)

    def pose(self, snapshot: Snapshot, draw: Draw) -> Posed:
        """Queries whose labels lie in the future of the snapshot."""
        raise NotImplementedError

    def as_queries(self, histories: Histories) -> Histories:
        """Queries like its own, made from customers' histories. They have no labels."""
        return histories

    def barred(self, snapshot: Snapshot, by_kind: bool, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Marks what may not be listed for each row. `items` is one list for all rows, or has a list for each."""
        return np.zeros((1, 1), bool)

    def tiers(
        self, snapshot: Snapshot, by_rules: np.ndarray, typical: np.ndarray, items: np.ndarray
    ) -> np.ndarray | float:
        """The tier of each of `items`, given the sum of its rules' parts here and on a `typical` page."""
        return 0.0


def baskets(histories: Histories) -> Histories:
    """A row for each order of several items."""
    purchases = histories.purchases.without_huge_orders()
    bounds = purchases.order_starts
    chosen = np.flatnonzero(np.diff(bounds) > 1)
    return purchases.spans(purchases.users[purchases.rows[bounds[chosen]]], bounds[chosen], bounds[chosen + 1])
