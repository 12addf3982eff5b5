"""The features `F(query, item)` of some terms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rulerec.data.histories import Histories
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import BACKBONE, POPULARITY, RECENT_SALES, STOPPED, Term
from rulerec.rules.walks.walks import Walks
from rulerec.rules.weights import Weights
from rulerec.support.matrices import entries


class TermFeatures:
    """Those of the terms of `weights`, over one snapshot. `for_new` gives them for the new items alone.

    With `skips_bought`, rules give nothing to an item that the customer has bought, if any term is for buying again.
    """

    def __init__(self, snapshot: Snapshot, weights: Weights, skips_bought: bool, for_new: bool = False) -> None:
        self.snapshot = snapshot
        self.terms = terms = weights.terms
        self.log_popularity = snapshot.histories.log_popularity
        self.targets = np.ones(len(self.log_popularity), bool)
        if for_new and snapshot.new_items:
            self.targets, self.log_popularity = snapshot.new_items
        self.skips_bought = skips_bought and weights.are("buy_again").any()
        self.of_items = np.flatnonzero(weights.are("base", "trend") & [term != BACKBONE for term in terms])
        """The positions of the terms that are the same whoever asks."""
        self.walked = np.flatnonzero(weights.are("rule"))
        self.through_customers = [at for at, term in enumerate(terms) if term.rule and term.rule.user_position]
        self.formulas = np.flatnonzero(weights.are("formula"))
        self._indicators = weights["indicator"][self.walked]

    @cached_property
    def walks(self) -> Walks:
        walked = [self.terms[at] for at in self.walked]
        rules = [term.rule for term in walked if term.rule]
        return Walks(self.snapshot.walked_graph, rules, self._indicators, self.targets, [term.view for term in walked])

    @cached_property
    def item_features(self) -> np.ndarray:
        """Items by the terms `of_items`."""
        values = [self._of_items(self.terms[at]) for at in self.of_items]
        return np.array(values, np.float32).reshape(-1, len(self.targets)).T.copy()

    def of(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Shape (rows, candidates, terms), for `items` of shape (rows, candidates). An item of -1 is padding."""
        items = np.where(self.targets[items], items, -1)
        features = np.zeros((*items.shape, len(self.terms)), np.float32)
        features[..., self.of_items] = self.item_features[items]
        signals = self.snapshot.signals
        places = histories.places(items)
        for at, term in enumerate(self.terms):
            if term.family == "buy_again" and places.max(initial=-1) >= 0:
                features[..., at] = np.append(signals.of_purchases(term.name, histories), 0)[places]
            elif term.family == "viewed" and histories.browsing is not None:
                features[..., at] = entries(signals.of_browsing(term.name, histories), np.c_[: len(items)], items)
        features[..., self.walked] = self.walks.features(
            histories, np.where((places >= 0) & self.skips_bought, -1, items)
        )

        is_supported = self.supported(histories, items)
        features[..., self.through_customers] *= is_supported[..., None]
        if BACKBONE in self.terms:
            whole = self.backbone(histories, items.clip(0), is_supported)
            if len(self.formulas):
                features[..., self.formulas] = self.snapshot.base.by_formula(histories, items.clip(0))
            features[..., self.terms.index(BACKBONE)] = whole - features[..., self.formulas].sum(axis=2)
        features[items < 0] = 0
        return features

    def supported(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """As `Support.of`. It is counted only if a term needs it."""
        if BACKBONE in self.terms:
            support = self.snapshot.support
        else:
            support = self.snapshot.support_with_lists if self.through_customers else None
        return support.of(histories, items) if support else np.ones((1, 1), bool)

    def backbone(self, histories: Histories, items: np.ndarray, is_supported: np.ndarray) -> np.ndarray:
        """The backbone's scores. An item without support gets no more than it would from someone with no history."""
        scores = self.snapshot.base.scores(histories, items)
        if is_supported.all():
            return scores
        return np.minimum(scores, self.snapshot.base.impersonal[items], out=scores, where=~is_supported)

    def _of_items(self, term: Term) -> np.ndarray:
        if term.family == "trend":
            return self.snapshot.signals.of_items(term.name)
        if term == RECENT_SALES:
            return np.log1p(self.snapshot.recent_sales)
        if term == STOPPED:
            return self.snapshot.signals.has_stopped
        return self.log_popularity if term == POPULARITY else np.ones(len(self.targets))


def g(x: np.ndarray, linear: np.ndarray | Sequence[bool]) -> np.ndarray:
    """What scaled features add, for each unit of weight. `linear` is by their last axis. `x` is overwritten."""
    straight = x[..., linear]
    x[..., linear] = 0
    np.log1p(x, out=x)
    x[..., linear] = straight
    return x
