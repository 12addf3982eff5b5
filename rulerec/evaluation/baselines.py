"""What a few lines of pandas would recommend. Every run is measured against the best of these."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.graph.together import Together, entries, places_of, strongest_products
from rulerec.ranking.ranking import Lists, Repeats, Scoring, is_barred
from rulerec.ranking.retrieval import best_of_few

NEIGHBOURS = 200
SHRINKAGE = 100.0
BESTSELLER_DAYS = 14
BUY_AGAIN_FADING = 0.9
VIEW_DAYS = 30


class Baseline:
    """A score that is the same for everyone, `usual`, plus a positive one for a few items of each row."""

    usual: np.ndarray

    def personal(self, histories: Histories) -> sparse.csr_array:
        """Rows by items."""
        return sparse.csr_array((len(histories), histories.n_items), dtype=np.float32)

    def scores(self, histories: Histories, items: np.ndarray | None = None) -> np.ndarray:
        scores = self.personal(histories).toarray() + self.usual
        return scores if items is None else np.take_along_axis(scores, items, axis=1)

    def best(self, histories: Histories, k: int, allowed: np.ndarray | None, repeats: Repeats) -> Lists:
        """As `Listing.best`."""
        allowed = np.ones(histories.n_items, bool) if allowed is None else allowed
        personal = self.personal(histories)
        barred = histories.keep(is_barred(histories, repeats))
        bars = barred.summed(np.full(len(barred.items), -np.inf))
        if repeats != "only":
            return best_of_few(personal, bars, allowed, self.usual, k, self._bestsellers)
        own = histories.bought.copy()
        own.data = entries(personal * histories.bought, *places_of(own))
        return best_of_few(own, bars, allowed, self.usual, k)

    @cached_property
    def _bestsellers(self) -> np.ndarray:
        return np.argsort(-self.usual, kind="stable")


class Bestsellers(Baseline):
    """The same list for everyone."""

    def __init__(self, sales: np.ndarray) -> None:
        self.usual = sales.astype(np.float32)

    @classmethod
    def recent(cls, known: Histories) -> "Bestsellers":
        """Each sale fades with its age."""
        purchases = known.purchases
        days = (purchases.last_time - purchases.times) / SECONDS_PER_DAY
        return cls(np.bincount(purchases.items, np.exp(-days / BESTSELLER_DAYS), known.n_items))

    @property
    def tie_breaks(self) -> np.ndarray:
        return 1e-3 * self.usual / self.usual.max()


class BuyAgain(Baseline):
    """What the customer has ordered most, later orders counting for more, and then the bestsellers."""

    def __init__(self, bestsellers: Bestsellers) -> None:
        self.usual = bestsellers.tie_breaks

    def personal(self, histories: Histories) -> sparse.csr_array:
        purchases = histories.purchases
        return purchases.summed(0.01 + BUY_AGAIN_FADING**purchases.ages)


class RecentlyViewed(Baseline):
    """What the customer has looked at most, each view fading with its age, and then the bestsellers."""

    def __init__(self, known: Histories, bestsellers: Bestsellers) -> None:
        self.now = known.now
        self.usual = bestsellers.tie_breaks

    def personal(self, histories: Histories) -> sparse.csr_array:
        views = histories.looks
        days = np.nan_to_num(self.now - views.times) / SECONDS_PER_DAY
        return views.summed(np.exp(-days / VIEW_DAYS))


class ItemKnn(Baseline):
    """Shrunk cosine similarity of the items' buyers, keeping each item's nearest neighbours."""

    def __init__(self, known: Histories) -> None:
        norms = np.sqrt(known.popularity)
        # Damping the targets finds about the same neighbours as the cosine, whose shrinkage is no product.
        damping = 1 / (norms + SHRINKAGE / (norms.mean() + 1))
        damped = sparse.csr_array(known.bought * damping, dtype=np.float32)
        nearest = strongest_products(known.bought.T.tocsr(), damped, NEIGHBOURS).tocoo()
        sources, targets = nearest.coords
        cosines = nearest.data / damping[targets] / (norms[sources] * norms[targets] + SHRINKAGE)
        self.similarity = sparse.csr_array((cosines, (sources, targets)), nearest.shape, np.float32)
        self.usual = np.zeros(known.n_items, np.float32)

    def personal(self, histories: Histories) -> sparse.csr_array:
        return histories.bought @ self.similarity


def plain_baselines(known: Histories, repeats: bool, others: dict[str, Scoring] | None = None) -> dict[str, Scoring]:
    """By name, the baselines that the `known` rows allow: bestsellers, any `others`, buying again, and views.

    `repeats` says whether customers buy items again.
    """
    dated = not np.isnan(known.last_time)
    bestsellers = Bestsellers.recent(known) if dated else Bestsellers(known.popularity)
    baselines: dict[str, Scoring] = {"recent_bestsellers" if dated else "popularity": bestsellers, **(others or {})}
    if repeats:
        baselines["buy_again"] = BuyAgain(bestsellers)
    if known.browsing is not None:
        baselines["recently_viewed"] = RecentlyViewed(known, bestsellers)
    return baselines


class CoPurchase(Baseline):
    """The cosine of two items' orders or, where orders are single items, of their buyers. For carts and pages."""

    def __init__(self, known: Histories) -> None:
        together = Together(known)
        baskets = together.orders if known.has_baskets else together.customers
        norms = np.sqrt(np.bincount(baskets.indices, minlength=known.n_items).clip(1))
        scaled = sparse.csr_array(baskets / norms, dtype=np.float32)
        self.cosines = strongest_products(scaled.T.tocsr(), scaled, NEIGHBOURS)
        self.usual = np.zeros(known.n_items, np.float32)

    def personal(self, histories: Histories) -> sparse.csr_array:
        """The sum of the cosines with the items in the cart."""
        return histories.carts @ self.cosines

    def neighbours(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each item's nearest items, padded with -1, and their cosines."""
        at = self.cosines.indptr[items, None] + np.arange(NEIGHBOURS)
        at[at >= self.cosines.indptr[items + 1, None]] = -1
        return np.append(self.cosines.indices, -1)[at], np.append(self.cosines.data, np.float32(0))[at]
