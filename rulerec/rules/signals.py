"""Terms of the score that take no hop: what holds for an item whoever asks, and what a customer has done with it."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import FADING, Histories

SIGNALS = {
    "buy_again:ever": {"repeats"},
    "buy_again:often": {"repeats"},
    "buy_again:share": {"repeats"},
    "buy_again:staple": {"repeats"},
    "buy_again:recent": {"repeats", "sequence"},
    "buy_again:habit": {"repeats", "sequence"},
    "buy_again:season": {"repeats", "dates"},
    "buy_again:due": {"repeats", "dates"},
    "viewed:often": {"browsing"},
    "viewed:saved": {"browsing"},
    "viewed:recent": {"browsing"},
    "trend:week": {"dates"},
    "trend:month": {"dates"},
    "trend:rising": {"dates"},
    "trend:new": {"dates"},
    "trend:new_buyers": {"dates", "repeats"},
    "trend:last_year": {"dates"},
    "trend:views": {"dates", "browsing"},
}
"""What each signal needs of the data."""

WEEK = 7
MONTH = 30
SEASON = 120
YEAR = 365
HABIT_FADING = 0.9
PRIOR_SALES = 2.0
"""Added to both sides of a ratio, so that one sale is no trend."""
MISSED_SALES = 3
"""An item has stopped if it has missed this many expected sales. By chance, that happens one time in twenty."""
PRIOR_PURCHASES = 5
"""An item's rate of repeats starts from this many purchases at the whole shop's rate."""


class Signals:
    """The signals as of the last day of the `known` rows.

    In a trend, one customer counts for `most_votes` purchases at most, and an item needs `least_buyers`.
    """

    def __init__(self, known: Histories, most_votes: float = np.inf, least_buyers: int = 0) -> None:
        self.known = known.purchases
        self._with_browsing = known
        self._most_votes = most_votes
        self._least_buyers = least_buyers
        self._trends: dict[str, np.ndarray] = {}

    def of_items(self, name: str) -> np.ndarray:
        """A trend's value for each item."""
        if name not in self._trends:
            events = self._with_browsing.visits if name == "trend:views" else self.known
            has_buyers = events.popularity >= self._least_buyers
            self._trends[name] = (self._trend(name, events) * has_buyers).astype(np.float32)
        return self._trends[name]

    def of_purchases(self, name: str, histories: Histories) -> np.ndarray:
        """A buy-again signal's value for each entry of `histories.bought`."""
        purchases = histories.purchases
        match name:
            case "buy_again:ever":
                return histories.bought.data
            case "buy_again:often":
                return purchases.by_pair(purchases.liked) - 1
            case "buy_again:share":
                orders = purchases.ages[purchases.starts[purchases.rows]] + 1
                return purchases.by_pair(1 / (orders + 1))  # + 1, so that a single order is not "always"
            case "buy_again:staple":
                return self.repeat_rates[histories.bought.indices]
            case "buy_again:recent" | "buy_again:habit":
                return purchases.by_pair(np.exp(np.log(FADING if "recent" in name else HABIT_FADING) * purchases.ages))
            case "buy_again:season":
                return purchases.by_pair(np.exp(-self.days_ago(purchases) / SEASON))
        return self._due(purchases)

    def of_browsing(self, name: str, histories: Histories) -> sparse.csr_array:
        """Rows by items: one of the signals about what was viewed."""
        if name == "viewed:recent":
            return histories.visits.summed(FADING**histories.visits.ages)
        looks = histories.looks
        weights = self._faded(looks, MONTH)
        return looks.summed(weights * looks.in_cart if name == "viewed:saved" else weights)

    def sales(self, days: float) -> np.ndarray:
        """Each item's number of orders, with each order fading by `1 / e` over `days`."""
        return self._votes(self.known, np.exp(-self.days_ago(self.known) / days))

    def days_ago(self, histories: Histories) -> np.ndarray:
        return np.nan_to_num((self.known.last_time - histories.times) / SECONDS_PER_DAY)

    @cached_property
    def has_stopped(self) -> np.ndarray:
        """A mask of the items that have not sold for a month, though at their old pace they would have by now."""
        since_first, since_last = self._sold_between
        silence = np.minimum(since_last, since_first)
        pace = (self._votes(self.known, self.known.liked) - 1) / (since_first - silence + MONTH)
        return (silence > MONTH) & (pace * silence > MISSED_SALES)

    @cached_property
    def repeat_rates(self) -> np.ndarray:
        """The share of each item's purchases that are repeats, drawn towards the whole shop's."""
        purchases = np.bincount(self.known.items, minlength=self.known.n_items)
        repeats = purchases - self.known.popularity
        usual = repeats.sum() / max(purchases.sum(), 1)
        return (repeats + PRIOR_PURCHASES * usual) / (purchases + PRIOR_PURCHASES)

    def _trend(self, name: str, events: Histories) -> np.ndarray:
        match name:
            case "trend:views":
                return self._votes(events, self._faded(events, WEEK))
            case "trend:rising":
                return (self.sales(MONTH) + PRIOR_SALES) / (self.sales(SEASON) * MONTH / SEASON + PRIOR_SALES)
            case "trend:new":
                return np.exp(-self._sold_between[0] / SEASON)
            case "trend:new_buyers":
                since_first = _extremes(events.places_of_events, self.days_ago(events), events.bought.nnz)[0]
                return np.bincount(events.bought.indices, np.exp(-since_first / MONTH), events.n_items)
            case "trend:last_year":  # the month that began a year ago
                return self._votes(events, np.abs(self.days_ago(events) - YEAR + MONTH / 2) < MONTH)
        return self.sales(WEEK if name == "trend:week" else MONTH)

    def _votes(self, events: Histories, weights: np.ndarray) -> np.ndarray:
        """Each item's sum of the events' `weights`, with a limit on each customer's part."""
        return np.bincount(events.bought.indices, events.by_pair(weights).clip(max=self._most_votes), events.n_items)

    @cached_property
    def _sold_between(self) -> tuple[np.ndarray, np.ndarray]:
        return _extremes(self.known.items, self.days_ago(self.known), self.known.n_items)

    def _faded(self, browsing: Histories, days: float) -> np.ndarray:
        """Each event's weight, which fades by `1 / e` over `days`. Browsing may go on after the last order."""
        now = np.fmax(self.known.last_time, self._with_browsing.looks.last_time)
        return np.exp(-np.nan_to_num(now - browsing.times) / (days * SECONDS_PER_DAY))

    def _due(self, purchases: Histories) -> np.ndarray:
        """Rises as the usual gap between an item's orders passes, and falls once the customer seems to have stopped."""
        counts = purchases.by_pair(purchases.liked)
        since_first, since_last = _extremes(purchases.places_of_events, self.days_ago(purchases), len(counts))
        usual_gap = (since_first - since_last + MONTH) / counts
        gaps_passed = (since_last + 2 * WEEK) / usual_gap  # by the middle of the coming month
        return (counts > 1) * gaps_passed * np.exp(-gaps_passed / 2) * MONTH / (usual_gap + MONTH)


def _extremes(groups: np.ndarray, days: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The most and the fewest `days` in each group."""
    most = np.zeros(n_groups)
    fewest = np.full(n_groups, np.inf)
    np.maximum.at(most, groups, days)
    np.minimum.at(fewest, groups, days)
    return most, fewest
