"""The whole score: `s(u, i) = base(u, i) + the sum of the terms' contributions`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.ranking.backbones import BaseScores, FrozenBackbone
from rulerec.ranking.new_items import NewItems
from rulerec.ranking.ranking import Repeats
from rulerec.ranking.retrieval import candidates_for
from rulerec.ranking.term_scores import TermScores
from rulerec.rules.rule_set import PAGES, RuleSet, Task
from rulerec.rules.signals import Signals

UNREACHED_PENALTY = 1_000.0
"""In the variant `hard`, an item that no rule reaches comes after all that one does."""
STOPPED_PENALTY = 500.0
"""On a product page, an item that has stopped selling comes after all that still do, even if the shop lists it."""


@dataclass(frozen=True)
class Scorer:
    """Scores items for the task of `rules`. Askers are rows of a `Histories`, and items are positions.

    An argument `items` has the shape (rows, candidates), and so has the result. None stands for the whole catalogue.
    """

    backbone: FrozenBackbone
    histories: Histories
    """The rows that the model knows, a row per user."""
    trained_users: int
    """How many users the backbone was trained on. Later ones came with an update."""
    min_customers: int
    """Purchases of an item with fewer buyers are hidden from the backbone and the walks, to protect those buyers."""
    graph: Graph | None = None
    """For a model with mined rules: the stored graph, with its order relations."""
    rules: RuleSet | None = None
    new_items: NewItems | None = None
    """For a model with weights for new items."""
    other_tasks: Mapping[Task, RuleSet] = field(default_factory=dict)
    """The rules of the cart and of the product pages, for `with_rules`."""

    def with_rules(self, rules: RuleSet) -> Self:
        """A scorer of another task, over the same graph and rows."""
        other = replace(self, rules=rules, new_items=None, other_tasks={})
        vars(other)["walked_graph"] = self.walked_graph  # fills the cache, so that one copy serves every task
        return other

    def scores(self, histories: Histories, items: np.ndarray | None = None, own: bool = True) -> np.ndarray:
        """The whole scores. With `own` false it is quicker, but the scores of a row's bought items may be wrong."""
        if items is not None and self.rules is not None:
            base, contributions = self.parts(histories, items)
            return base + contributions.sum(axis=2)
        scores = self.base_scores(histories, items)
        if self.rules is None:
            return scores
        if self.rules.filters:
            by_terms = np.zeros_like(scores)
            self.known_terms.add_to(by_terms, histories, own)
            return scores - np.float32(UNREACHED_PENALTY) * (by_terms == 0)
        self.known_terms.add_to(scores, histories, own)
        if self.new_terms is not None:
            by_terms = np.zeros(scores.shape, np.float32)
            self.new_terms.add_to(by_terms, histories, own)
            new = np.flatnonzero(self.is_new)
            as_new = self._base_as_new(histories, new) + by_terms[:, new]
            scores[:, new] = np.where(self.is_unsold[new], as_new, np.maximum(as_new, scores[:, new]))
        return scores

    def parts(self, histories: Histories, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base scores, and the contributions, of shape (rows, candidates, terms). They add up to `scores`.

        Without mined rules, the terms are the backbone's `own_rules`.
        """
        base = self.base_scores(histories, items)
        if self.rules is None:
            trained = self.backbone.n_items
            own = self.backbone.own_contributions(self.base.shown(histories), items.clip(max=trained - 1))
            own = own * ((histories.lengths > 0)[:, None] & (items < trained))[..., None]
            return base - own.sum(axis=2), own
        contributions = self.known_terms.contributions(histories, items)
        if self.rules.filters:
            return base - np.float32(UNREACHED_PENALTY) * ~contributions.any(axis=2), np.zeros_like(contributions)
        if self.new_terms is not None and self.is_new[items].any():
            new_base = self._base_as_new(histories, items)
            new_contributions = self.new_terms.contributions(histories, items)
            is_higher = new_base + new_contributions.sum(axis=2) > base + contributions.sum(axis=2)
            as_new = self.is_unsold[items] | (self.is_new[items] & is_higher)
            base[as_new] = new_base[as_new]
            contributions[as_new] = new_contributions[as_new]
        return base, contributions

    def base_scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        """The backbone's weighted score. `items` may also be one list for all rows.

        A product page or an empty history gets popularity instead, and an unsold item a score from its facts.
        """
        chosen = np.arange(histories.n_items) if items is None else items
        shape = len(histories), chosen.shape[-1]
        if self.is_page:
            return np.broadcast_to(self.item_scores[chosen], shape).copy()
        base = self.base.scores(histories, items)
        base *= self.base_weight
        if self.is_unsold.any() and items is not None:  # for the whole catalogue, `scores` does this
            np.copyto(base, self._base_as_new(histories, items), where=self.is_unsold[items])
        if (empty := histories.lengths == 0).any():
            base[empty] = self.item_scores[np.broadcast_to(chosen, shape)[empty]]
        return np.ascontiguousarray(base)

    def base_by_purchase(self, histories: Histories, items: np.ndarray) -> np.ndarray | None:
        """Shape (events, candidates): each event's part in its row's base scores. None if the backbone cannot say."""
        if self.is_page:
            return np.zeros((len(histories.items), items.shape[1]), np.float32)
        parts = self.base.by_purchase(histories, items)
        return None if parts is None else self.base_weight * parts * ~self.is_new[items][histories.rows]

    def retrieve(
        self,
        histories: Histories,
        k: int,
        allowed: np.ndarray | None,
        repeats: Repeats,
        boost: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """As `Retrieving.retrieve`."""
        return candidates_for(self, histories, k, allowed, repeats, boost)

    @cached_property
    def base(self) -> BaseScores:
        is_widely_bought = (self.histories.popularity >= self.min_customers) | (self.min_customers <= 1)
        return BaseScores(self.backbone, is_widely_bought, self.trained_users)

    @property
    def base_weight(self) -> np.float32:
        return np.float32(1 if self.rules is None else self.rules.base_weight)

    @property
    def is_page(self) -> bool:
        return self.rules is not None and self.rules.task in PAGES

    @cached_property
    def term_table(self) -> pd.DataFrame:
        """A row for each term that `parts` speaks of, for people to read: the mined ones, or the backbone's own."""
        if self.rules is None:
            return self.backbone.own_rules()
        terms = self.rules.terms
        table = pd.DataFrame({"rule": [term.name for term in terms], "view": [term.view for term in terms]}, dtype=str)
        table = table.merge(self.rules.figures, how="left").fillna({"association": "", "role": ""})
        weights = self.rules.known.weight * (not self.rules.filters)
        return table.assign(hops=[term.hops for term in terms], weight=weights, new_item_weight=self.rules.new.weight)

    @cached_property
    def is_new(self) -> np.ndarray:
        """A mask of the items that get the higher of their scores as a known item and as a new one."""
        return np.zeros(self.histories.n_items, bool) if self.new_items is None else self.new_items.is_new

    @cached_property
    def is_unsold(self) -> np.ndarray:
        """A mask of the new items that have no other score than the one from their facts."""
        return self.is_new & (self.histories.popularity == 0)

    @cached_property
    def log_popularity(self) -> np.ndarray:
        return np.log1p(self.histories.popularity, dtype=np.float32)

    @cached_property
    def item_scores(self) -> np.ndarray:
        """Each item's base score where the asker does not matter."""
        scores = self.base_weight * self.log_popularity
        return scores - np.float32(STOPPED_PENALTY) * Signals(self.histories).has_stopped if self.is_page else scores

    @cached_property
    def usual_scores(self) -> np.ndarray:
        """Roughly each item's whole score, whoever asks."""
        scores = self.item_scores + self.known_terms.trend_scores
        if self.new_items is None:
            return scores
        return np.maximum(scores, self.base_weight * self.new_items.log_popularity, where=self.is_new, out=scores)

    @cached_property
    def bestsellers(self) -> np.ndarray:
        """Every item, the highest of `usual_scores` first."""
        return np.argsort(-self.usual_scores, kind="stable")

    @cached_property
    def walked_graph(self) -> Graph:
        """The graph that the rules walk: the stored one, with the customers and their purchases."""
        assert self.graph is not None
        return self.graph.with_purchases(self.histories.bought_among(self.base.is_widely_bought))

    @cached_property
    def known_terms(self) -> TermScores:
        """The terms with their weights for items that have sold."""
        rules = self.rules
        assert rules is not None
        return TermScores(self.walked_graph, self.histories, rules, rules.known, self.log_popularity, ~self.is_unsold)

    @cached_property
    def new_terms(self) -> TermScores | None:
        """The terms with their weights for new items, if there are any."""
        if self.rules is None or self.new_items is None or not self.is_new.any():
            return None
        expected = self.new_items.log_popularity
        return TermScores(self.walked_graph, self.histories, self.rules, self.rules.new, expected, self.is_new)

    @property
    def term_scores(self) -> list[TermScores]:
        """Those of `known_terms` and `new_terms` that exist."""
        if self.rules is None:
            return []
        return [self.known_terms] if self.new_terms is None else [self.known_terms, self.new_terms]

    def _base_as_new(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        assert self.rules is not None and self.new_items is not None
        per_popularity, per_length, constant = self.rules.new_base
        offsets = per_length * np.log1p(histories.lengths)[:, None] + constant
        base = per_popularity * self.new_items.log_popularity[items] + offsets
        return np.where(histories.lengths[:, None] > 0, base, 0).astype(np.float32)
