"""What a few lines of pandas would recommend. Every list is measured against the best of these."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from rulerec.backbones.frozen import BaseScores
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories, View
from rulerec.graph.counting import MOST_ITEMS
from rulerec.support.matrices import entries, strongest_products

NEIGHBOURS = 200
SHRINKAGE = 100.0
BESTSELLER_DAYS = 14
BUY_AGAIN_FADING = 0.9
VIEW_DAYS = 30
NAMES = {
    "popularity": "all-time bestsellers",
    "recent_bestsellers": "recent bestsellers",
    "buy_again": "buy again",
    "recently_viewed": "recently viewed",
    "item_knn": "item-kNN",
    "bestsellers": "bestsellers",
    "confidence": "association rules (confidence)",
    "cosine": "the cosine of co-purchases",
}


@dataclass(frozen=True)
class Baseline:
    """A `Scoring` that is the same for everyone, `usual`, plus a positive amount for a few items of each row."""

    usual: np.ndarray
    personal: Callable[[Histories], sparse.csr_array] | None = None
    pool_size: int = 0

    def estimates(self, histories: Histories, pool: np.ndarray) -> np.ndarray:
        return self.reached(histories)[:, pool].toarray() + self.usual[pool]

    def reached(self, histories: Histories) -> sparse.csr_array:
        nothing = sparse.csr_array((len(histories), histories.n_items), dtype=np.float32)
        return self.personal(histories) if self.personal else nothing

    def parts(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return (entries(self.reached(histories), np.c_[: len(items)], items) + self.usual[items])[..., None]


@dataclass(frozen=True)
class BackboneAlone:
    """The `Scoring` of a backbone without rules."""

    base: BaseScores

    @property
    def usual(self) -> np.ndarray:
        return self.base.impersonal

    @property
    def pool_size(self) -> int:
        return len(self.usual)

    def estimates(self, histories: Histories, pool: np.ndarray) -> np.ndarray:
        return self.base.scores(histories, pool)

    def reached(self, histories: Histories) -> sparse.csr_array:
        return Baseline(self.usual).reached(histories)

    def parts(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return self.base.scores(histories, items.clip(0))[..., None]


class Baselines:
    """Each name of `NAMES` is an attribute, made from the `known` rows when it is first asked for."""

    def __init__(self, known: Histories) -> None:
        self._known = known
        self._is_dated = not np.isnan(known.last_time)

    def for_customers(self, repeats: bool) -> dict[str, Baseline]:
        """By name, the plain ones that the rows allow. `repeats` says whether customers buy items again."""
        names = ["recent_bestsellers" if self._is_dated else "popularity"]
        if repeats:
            names.append("buy_again")
        if self._known.browsing is not None:
            names.append("recently_viewed")
        return {name: getattr(self, name) for name in names}

    @cached_property
    def popularity(self) -> Baseline:
        return Baseline(self._known.popularity.astype(np.float32))

    @cached_property
    def recent_bestsellers(self) -> Baseline:
        """Each sale fades with its age."""
        purchases = self._known.purchases
        days = (purchases.last_time - purchases.times) / SECONDS_PER_DAY
        return Baseline(
            np.bincount(purchases.items, np.exp(-days / BESTSELLER_DAYS), purchases.n_items).astype(np.float32)
        )

    @property
    def bestsellers(self) -> Baseline:
        return self.recent_bestsellers if self._is_dated else self.popularity

    @cached_property
    def buy_again(self) -> Baseline:
        """What the customer has ordered most, later orders counting for more."""
        return self._then_bestsellers(bought_before)

    @cached_property
    def recently_viewed(self) -> Baseline:
        """What the customer has looked at most, each view fading with its age."""
        return self._then_bestsellers(partial(_viewed_before, self._known.now))

    @cached_property
    def item_knn(self) -> Baseline:
        """Shrunk cosine similarity of the items' buyers, keeping each item's nearest neighbours."""
        bought = self._known.bought[self._known.lengths <= MOST_ITEMS]
        norms = np.sqrt(self._known.popularity)
        # Damping the targets finds about the same neighbours as the cosine, whose shrinkage is no product.
        damping = 1 / (norms + SHRINKAGE / (norms.mean() + 1))
        nearest = strongest_products(bought.T.tocsr(), sparse.csr_array(bought * damping, dtype=np.float32), NEIGHBOURS)
        sources, targets = nearest.tocoo().coords
        nearest.data /= damping[targets] * (norms[sources] * norms[targets] + SHRINKAGE)
        return Baseline(np.zeros(len(norms), np.float32), partial(_neighbours, nearest, "all"))

    @cached_property
    def confidence(self) -> Baseline:
        """The share of an item's orders that hold the other, summed over the cart."""
        return self._co_purchases(1, 0)

    @cached_property
    def cosine(self) -> Baseline:
        return self._co_purchases(0.5, 0.5)

    def _co_purchases(self, source_power: float, target_power: float) -> Baseline:
        """Of the orders or, where those are single items, of the buyers."""
        purchases = self._known.purchases.without_huge_orders()
        baskets = purchases.by_order if purchases.has_baskets else purchases.bought[purchases.lengths <= MOST_ITEMS]
        sales = baskets.sum(axis=0).clip(1)
        left, right = (sparse.csr_array(baskets * sales**-power) for power in (source_power, target_power))
        return self._then_bestsellers(
            partial(_neighbours, strongest_products(left.T.tocsr(), right, NEIGHBOURS), "last")
        )

    def _then_bestsellers(self, personal: Callable[[Histories], sparse.csr_array]) -> Baseline:
        sales = self.bestsellers.usual
        return Baseline(1e-3 * sales / sales.max(), personal)


def bought_before(histories: Histories) -> sparse.csr_array:
    return histories.purchases.summed(0.01 + BUY_AGAIN_FADING**histories.purchases.ages)


def _viewed_before(now: float, histories: Histories) -> sparse.csr_array:
    views = histories.looks
    return views.summed(np.exp(-np.nan_to_num(now - views.times) / SECONDS_PER_DAY / VIEW_DAYS))


def _neighbours(similarity: sparse.csr_array, view: View, histories: Histories) -> sparse.csr_array:
    return histories.weights(view) @ similarity
