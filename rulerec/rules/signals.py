"""Terms of the score that take no hop: buying again, and trends."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import FADING, Histories

BUY_AGAIN = ("buy_again:ever", "buy_again:often", "buy_again:share", "buy_again:staple")
BUY_AGAIN_IN_ORDER = ("buy_again:recent",)
BUY_AGAIN_BY_DATE = ("buy_again:lately", "buy_again:due")
TRENDS = ("trend:week", "trend:month", "trend:year", "trend:rising")
SIGNALS = (*BUY_AGAIN, *BUY_AGAIN_IN_ORDER, *BUY_AGAIN_BY_DATE, *TRENDS)

WEEK = 7
MONTH = 30
SEASON = 120
YEAR = 365
PRIOR_SALES = 2.0
"""Added to both sides of a ratio, so that one sale is no trend."""


class Signals:
    """The signals as of the last day of the `known` rows."""

    def __init__(self, known: Histories) -> None:
        self.known = known.purchases

    def of_items(self, name: str) -> np.ndarray:
        """A trend's value for each item."""
        if name == "trend:rising":
            return (self.sales(MONTH) + PRIOR_SALES) / (self.sales(SEASON) * MONTH / SEASON + PRIOR_SALES)
        return self.sales({"trend:week": WEEK, "trend:month": MONTH, "trend:year": YEAR}[name])

    def of_purchases(self, name: str, histories: Histories) -> np.ndarray:
        """A buy-again signal's value for each entry of `histories.bought`."""
        purchases = histories.purchases

        def summed(values: np.ndarray) -> np.ndarray:
            return purchases.summed(np.broadcast_to(values, purchases.items.shape)).data

        def due():
            days = self.days_ago(purchases)
            counts = summed(np.ones(1))
            places = purchases.places_of_events
            first = np.zeros(len(counts))
            np.maximum.at(first, places, days)
            last = np.full(len(counts), np.inf)
            np.minimum.at(last, places, days)
            gap = (first - last + MONTH) / counts
            x = (last + 14) / gap
            return (counts > 1) * x * np.exp(-x / 2) * MONTH / (gap + MONTH)

        formulas: dict[str, Callable[[], np.ndarray]] = {
            "buy_again:ever": lambda: histories.bought.data,
            "buy_again:often": lambda: summed(np.ones(1)) - 1,
            "buy_again:share": lambda: summed(1 / (purchases.ages[purchases.starts[purchases.rows]] + 2)),
            "buy_again:staple": lambda: self.repeat_rates[histories.bought.indices],
            "buy_again:recent": lambda: summed(FADING**purchases.ages),
            "buy_again:lately": lambda: summed(np.exp(-self.days_ago(purchases) / (2 * MONTH))),
            "buy_again:due": due,
        }
        return formulas[name]().astype(np.float32)

    def sales(self, days: float) -> np.ndarray:
        """Each item's orders, fading by `1 / e` over so many days."""
        weights = np.exp(-self.days_ago(self.known) / days)
        return np.bincount(self.known.items, weights, self.known.n_items).astype(np.float32)

    def days_ago(self, histories: Histories) -> np.ndarray:
        return np.nan_to_num((self.known.last_time - histories.times) / SECONDS_PER_DAY)

    @cached_property
    def repeat_rates(self) -> np.ndarray:
        """The share of each item's purchases that are repeats, drawn towards the whole shop's."""
        purchases = np.bincount(self.known.items, minlength=self.known.n_items)
        repeats = purchases - self.known.popularity
        usual = repeats.sum() / max(purchases.sum(), 1)
        return (repeats + 5 * usual) / (purchases + 5)
