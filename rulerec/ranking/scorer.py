"""The score of one task: `s(query, item)` is the sum of `Scorer.parts`, for ranking and for explaining alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.ranking.overrides import Overrides
from rulerec.ranking.weighted_terms import WeightedTerms
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import BACKBONE, Term
from rulerec.rules.weights import TaskWeights, context_of
from rulerec.tasks import Task
from rulerec.tasks.task import BARRED_TIER, PINNED_TIER, UNREACHED_TIER

LARGEST_WHOLE_CATALOGUE = 30_000
BESTSELLERS = 5_000
"""In a larger catalogue, a query is scored against this many bestsellers, and whatever its rules reach."""
TIER = Term("base:tier")


@dataclass(frozen=True)
class Scorer:
    """A task's weights applied to a snapshot. Queries are rows of a `Histories`, and items are positions."""

    task: Task
    weights: TaskWeights
    snapshot: Snapshot
    overrides: Overrides | None = None
    fills: bool = True
    """Whether a page may list bestsellers for which it has no evidence."""

    @cached_property
    def terms(self) -> list[Term]:
        """What the last axis of `parts` stands for: the known items' terms, the new items', and the tier."""
        return [*self.weights.terms, TIER]

    def parts(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Shape (rows, candidates, terms), for `items` of shape (rows, candidates). An item of -1 is padding."""
        context = self.context(histories)
        parts = np.zeros((*items.shape, len(self.terms)), np.float32)
        known, new, tier = np.split(parts, [len(self.weights.known), -1], axis=2)
        known[:] = self.known.parts(histories, context, items)
        if self.new and (is_new := self.new.features.targets[items]).any():
            new[:] = self.new.parts(histories, context, items)
            as_new = is_new & (self._is_unsold[items] | (new.sum(axis=2) > known.sum(axis=2)))
            known[as_new] = 0
            new[~as_new] = 0
        tier[..., 0] = self._tiers(histories, parts @ self._is_rule, items)
        if self.weights.is_hard_variant:
            parts *= 1 - self._is_rule
        return parts

    def estimates(self, histories: Histories, pool: np.ndarray) -> np.ndarray:
        """As `Scoring.estimates`."""
        context = self.context(histories)
        by_rules, scores = self.known.estimates(histories, context, pool)
        tiers = self._tiers(histories, by_rules, pool)
        scores += tiers
        if not self.weights.is_hard_variant:
            scores += by_rules
        if self.new and len(new := np.flatnonzero(self.new.features.targets[pool])):
            as_new = np.add(*self.new.estimates(histories, context, pool[new]))
            if self.overrides:
                as_new += tiers[:, new]  # type: ignore[index]
            scores[:, new] = np.where(self._is_unsold[pool[new]], as_new, np.maximum(as_new, scores[:, new]))
        return scores

    def reached(self, histories: Histories) -> sparse.csr_array:
        """As `Scoring.reached`."""
        context = self.context(histories)
        reached = self.known.reached(histories, context)
        if self.overrides:
            reached = reached + self.overrides.net(histories).sign() * PINNED_TIER
        return reached + self.new.reached(histories, context) if self.new else reached

    def context(self, histories: Histories) -> np.ndarray:
        """As `context_of`. Ranking and wording ask for it several times, so it is kept with the `histories`."""
        known = self.snapshot.histories
        owner, context = vars(histories).get("_context", (None, None))
        if owner is not known.log_popularity:
            context = context_of(histories, known)
            vars(histories)["_context"] = known.log_popularity, context
        return context

    def barred(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """As `Task.barred`, unless the shop has pinned the item."""
        is_barred = self.task.barred(self.snapshot, self.weights.by_kind, histories, items)
        return is_barred & (self.overrides.at(histories, items) <= 0) if self.overrides else is_barred

    @cached_property
    def usual(self) -> np.ndarray:
        """As `Scoring.usual`. Sales stand in for the backbone."""
        usual = self.known.usual + self.snapshot.histories.log_popularity * (BACKBONE in self.terms)
        return np.where(self._is_unsold, self.new.usual, usual) if self.new else usual

    @property
    def pool_size(self) -> int:
        """Without rules, nothing beyond the pool is reached."""
        return self.pool_beside_rules if self._is_rule.any() else self.snapshot.histories.n_items

    @property
    def pool_beside_rules(self) -> int:
        """Only a backbone can lift an item out of many bestsellers, so a task without one needs few."""
        n_items = self.snapshot.histories.n_items
        if n_items <= LARGEST_WHOLE_CATALOGUE:
            return n_items
        return BESTSELLERS if BACKBONE in self.terms else BESTSELLERS // 20

    @cached_property
    def known(self) -> WeightedTerms:
        return WeightedTerms(self.snapshot, self.weights.known, self.weights.skips_bought)

    @cached_property
    def new(self) -> WeightedTerms | None:
        new_items = self.snapshot.new_items
        if self.weights.new is None or new_items is None or not new_items.is_new.any():
            return None
        return WeightedTerms(self.snapshot, self.weights.new, self.weights.skips_bought, for_new=True)

    def _tiers(self, histories: Histories, by_rules: np.ndarray, items: np.ndarray) -> np.ndarray | float:
        tiers = self.task.tiers(self.snapshot, by_rules, self._typical[items], items)
        if not self.fills:
            tiers = np.where(tiers < 0, np.float32(BARRED_TIER), np.float32(0))
        if self.weights.is_hard_variant:
            tiers = np.float32(UNREACHED_TIER) * (by_rules == 0)
        if self.overrides is None:
            return tiers
        net = self.overrides.at(histories, items)
        return np.select([net > 0, net < 0], [PINNED_TIER, BARRED_TIER], tiers)

    @cached_property
    def _typical(self) -> np.ndarray:
        """For each bestseller, the median of what the rules give it on some items' pages. For other items, 0.

        The pages are spread evenly over the square roots of the sales, since few people see the many idle items'.
        """
        known = self.snapshot.histories
        typical = np.zeros(known.n_items, np.float32)
        if count := self.task.typical_pages:
            shares = np.sqrt(self.snapshot.recent_sales).cumsum()
            items = shares.searchsorted((np.arange(count) + 0.5) / count * shares[-1])
            pages = Histories.of_visitors(items[:, None], known.n_items)
            bestsellers = np.flatnonzero(self.snapshot.is_bestseller)
            typical[bestsellers] = np.median(self.known.estimates(pages, self.context(pages), bestsellers)[0], axis=0)
        return typical

    @cached_property
    def _is_rule(self) -> np.ndarray:
        return np.array([term.family == "rule" for term in self.terms], np.float32)

    @cached_property
    def _is_unsold(self) -> np.ndarray:
        return self.snapshot.histories.popularity == 0
