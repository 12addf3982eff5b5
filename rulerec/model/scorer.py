"""The whole score: `s(u, i) = base(u, i) + the sum of the rules' contributions`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.model.ranking import distinct, top_k
from rulerec.training.backbone import Backbone
from rulerec.training.rule_scores import RuleModel, RuleScores
from rulerec.training.rule_weights import sizes_of

LARGEST_EXACT_CATALOGUE = 30_000
"""Above this, only the candidates that `Scorer.retrieve` finds are scored."""
WIDEST_MIDPOINT, BESTSELLERS = 300, 10_000
FROM_BESTSELLERS, FROM_RULES = 15, 30
UNREACHED_PENALTY = 1_000.0
TYPICAL_ITEMS = 4


@dataclass(frozen=True)
class Scorer:
    backbone: Backbone
    histories: Histories
    """The rows that the model knows, a row per user."""
    graph: Graph | None = None
    """The stored graph, for a model with mined rules."""
    rules: RuleModel | None = None
    expected_sizes: np.ndarray | None = None
    """Each item's log popularity as its facts predict it, for a model with weights for new items."""

    @cached_property
    def rule_table(self) -> pd.DataFrame:
        """The rules that `contributions` speaks of: the mined ones, or the backbone's own."""
        return self.backbone.own_rules() if self.rules is None else self.rules.table

    @cached_property
    def is_new(self) -> np.ndarray:
        """The items that are scored from their facts alone."""
        return (self.histories.popularity == 0) & (self.expected_sizes is not None)

    @cached_property
    def typical_items(self) -> np.ndarray:
        """A few items that stand for a typical purchase, evenly spread from the rarest sale to the commonest."""
        sales = np.sort(self.histories.popularity).cumsum()
        places = np.searchsorted(sales, sales[-1] * (np.arange(TYPICAL_ITEMS) + 0.5) / TYPICAL_ITEMS)
        return np.argsort(self.histories.popularity, kind="stable")[places]

    @cached_property
    def co_purchases(self) -> np.ndarray:
        """For each item, how many other purchases its buyers made."""
        return self.histories.bought.T @ (self.histories.lengths - 1.0)

    @cached_property
    def walked_graph(self) -> Graph:
        assert self.graph is not None
        return self.graph.with_purchases(self.histories.bought)

    @cached_property
    def sizes(self) -> np.ndarray:
        sizes = sizes_of(self.histories.popularity)
        return sizes if self.expected_sizes is None else np.where(self.is_new, self.expected_sizes, sizes)

    @cached_property
    def heads(self) -> list[RuleScores]:
        """The rules as weighted for known items and for new ones. Each item is in at most one."""
        if self.rules is None:
            return []
        known = self.rules.table.assign(weight=self.rules.table["weight"] * self.rules.strength)
        return [
            RuleScores(self.walked_graph, rules, self.rules, self.sizes, targets)
            for rules, targets in ((known, ~self.is_new), (self.rules.for_new_items, self.is_new))
            if targets.any() and rules["weight"].any()
        ]

    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        scores = self._plain_base(histories, items)
        filters = self.rules is not None and self.rules.filters
        by_rules = np.zeros_like(scores) if filters else scores
        for head in self.heads:
            if items is None:
                head.add_to(by_rules, histories, histories.n_items)
            else:
                by_rules += head.contributions(histories, items).sum(axis=2)
        return scores - np.float32(UNREACHED_PENALTY) * (by_rules == 0) if filters else scores

    def retrieve(self, histories: Histories, k: int, allowed: np.ndarray | None, repeats: bool) -> np.ndarray | None:
        """In a large catalogue: the best of the bestsellers, and the best by the rules' narrow midpoints alone."""
        if histories.n_items <= LARGEST_EXACT_CATALOGUE or not self.rules or self.rules.filters:
            return None
        pool = (self._by_size if allowed is None else self._by_size[allowed[self._by_size]])[: BESTSELLERS + k]
        if not self.rules.strength or len(pool) < BESTSELLERS + k:
            return None
        by_rules = np.zeros((len(histories), histories.n_items), np.float32)
        for head in self.heads:
            head.add_to(by_rules, histories, WIDEST_MIDPOINT)
        if not repeats:
            by_rules[histories.rows, histories.items] = -np.inf
        if allowed is not None and not allowed.all():
            by_rules[:, ~allowed] = -np.inf
        pool = np.sort(pool)
        places = top_k(self._plain_base(histories, pool) + by_rules.take(pool, axis=1), k + FROM_BESTSELLERS).items
        return distinct(np.hstack([np.append(pool, -1)[places], top_k(by_rules, k + FROM_RULES).items]))

    @cached_property
    def _by_size(self) -> np.ndarray:
        return np.argsort(-self.sizes, kind="stable")

    def parts(self, histories: Histories, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The base scores, and rows by places by `rule_table` of contributions. They add up to `scores`."""
        if self.rules is None:
            with torch.no_grad():
                own = self.backbone.own_contributions(histories, self.backbone.tensor(items)).cpu().numpy()
            own = own * (histories.lengths > 0)[:, None, None]
            return self.scores(histories, items) - own.sum(axis=2), own
        contributions = np.zeros((*items.shape, len(self.rule_table)), np.float32)
        if self.rules.filters:
            return self.scores(histories, items), contributions
        for head in self.heads:
            contributions[..., head.positions] += head.contributions(histories, items)
        return self._plain_base(histories, items), contributions

    def _plain_base(self, histories: Histories, items: np.ndarray | None) -> np.ndarray:
        """The backbone's score; for a new item, one from its facts; for an empty history, popularity."""
        trained, added = self.backbone.n_items, histories.n_items - self.backbone.n_items
        seen = replace(histories.keep(histories.items < trained), n_items=trained) if added else histories
        base = self.backbone.scores(seen, None if items is None else items.clip(max=trained - 1))
        if items is None and added:
            base = np.pad(base, ((0, 0), (0, added)))
        if self.rules is not None and self.is_new.any():
            per_size, per_length, constant = self.rules.new_base
            offsets = per_length * np.log1p(histories.lengths)[:, None] + constant
            chosen = np.arange(histories.n_items)[None] if items is None else items
            np.copyto(base, per_size * self.sizes[chosen] + offsets.astype(np.float32), where=self.is_new[chosen])
        if (empty := histories.lengths == 0).any():
            popularity = sizes_of(self.histories.popularity)
            base[empty] = popularity if items is None else popularity[np.broadcast_to(items, base.shape)[empty]]
        return np.ascontiguousarray(base)
