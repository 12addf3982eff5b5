"""The sentences about one customer and one item. Each figure in them is counted from the orders or the browsing."""

import datetime
from copy import copy
from functools import cache, cached_property, reduce
from itertools import pairwise

import numpy as np

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.data.kinds import Kinds
from rulerec.explain.names import relation_words
from rulerec.explain.wording import Steps, Wording
from rulerec.graph.together import Link, Together, entries
from rulerec.ranking.backbones import Condition
from rulerec.rules.signals import VIEWS_TREND, WEEK
from rulerec.rules.terms import Term
from rulerec.settings.wording import RELATION

TREND_DAYS = {"trend:week": 7, "trend:month": 30, "trend:rising": 30}
LEAST_RISE = 1.25
LONG_AGO_DAYS = 180
STAPLE_SHARE = 1 / 3
"""An item is "often ordered again" if more than this share of its buyers have done so."""
FEWEST_FOR_A_HABIT = 3
"""It takes this many orders in a row to speak of a streak, and this many gaps to speak of a rhythm."""
_BOUNDS = {">": "condition.over", "<=": "condition.up_to"}


class Sentences:
    """Counts from the `known` orders. No count of other customers under `min_customers` is ever given.

    Many methods take `histories`, `rows` and further arrays as long as `rows`. Entry `i` of those arrays is about the
    customer in row `rows[i]` of `histories`.
    """

    def __init__(self, known: Histories, wording: Wording, min_customers: int) -> None:
        self.known = known
        self.wording = wording
        self.min_customers = min_customers
        self._is_ordered = bool(wording.graph.named("next"))
        self._windows: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._page_keys: dict[str, str] = {}
        self._kinds: Kinds | None = None
        self._original: Sentences | None = None

    def for_page(self, kinds: Kinds | None) -> "Sentences":
        """For a product page, whose asker is an item and no customer. With `kinds`, being of one kind is a reason."""
        page = copy(self)
        page._original = self
        links = ("same_order", "same_time", "same_visit", "next", "same_customer")
        page._page_keys = {f"counted.{link}": f"related.{link}" for link in links}
        page._page_keys |= {"sales.counted": "related.bestseller"}
        page._kinds = kinds
        return page

    @cached_property
    def together(self) -> Together:
        return self._original.together if self._original else Together(self.known)

    @cached_property
    def viewed_together(self) -> Together:
        return Together(self.known.visits)

    @cached_property
    def repeaters(self) -> np.ndarray:
        """How many customers have bought each item in several orders; 0 if too few to quote."""
        orders = self.known.purchases.summed(np.ones(self.known.liked.sum()))
        counts = np.bincount(orders.indices[orders.data > 1], minlength=self.known.n_items)
        return counts * (counts >= self.min_customers)

    def customers(
        self,
        link: Link,
        histories: Histories,
        rows: np.ndarray,
        firsts: np.ndarray,
        seconds: np.ndarray,
        most: int = 2**31,
    ) -> np.ndarray:
        """How many customers besides the one who asks link each pair in that way, up to `most`; 0 if too few."""
        own, together = (histories.visits, self.viewed_together) if link == "same_visit" else (histories, self.together)
        askers = np.where(entries(own.bought, rows, seconds) > 0, histories.users[rows], -1)
        counts = together.count(link, firsts, seconds, askers, most)
        return counts * (counts >= self.min_customers)

    def are_bought_together(
        self, histories: Histories, rows: np.ndarray, firsts: np.ndarray, seconds: np.ndarray
    ) -> np.ndarray:
        """For each pair, whether enough other customers bought both for their number to be quoted."""
        return self.customers("same_customer", histories, rows, firsts, seconds, self.min_customers) > 0

    def may_show(self, steps: Steps, histories: Histories, rows: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """For each path, whether nothing on it is private and enough other customers stand behind each of its links."""
        allowed = ~self.wording.is_private(steps, paths)
        for link, leg in self.wording.links(steps):
            ends = paths[:, leg.start], paths[:, leg.stop]
            allowed &= self.customers(link, histories, rows, *ends, self.min_customers) > 0
        return allowed

    def as_purchases(self, histories: Histories, rows: np.ndarray, items: np.ndarray, view: str = "all") -> list[str]:
        """Each item as a phrase that says how the customer knows it, such as "A, which you bought"."""
        if self._page_keys:
            return [*map(self.wording.name, items.tolist())]
        keys = np.full(len(items), "own.last" if view == "last" else "own.bought", object)
        if histories.browsing is not None:
            keys[(view == "viewed") | (entries(histories.bought, rows, items) == 0)] = "own.viewed"
        if histories.in_cart.any() and view != "viewed":
            keys[entries(histories.carts, rows, items) > 0] = "own.cart"
        asked = [*zip(keys, items.tolist(), strict=True)]
        phrases = {(key, item): self.wording.say(key, item=self.wording.name(item)) for key, item in set(asked)}
        return [*map(phrases.__getitem__, asked)]

    def of_paths(self, term: Term, histories: Histories, rows: np.ndarray, nodes: np.ndarray) -> list[str]:
        """A sentence for each row of `nodes`, which is a path of the term's rule that `may_show` allows."""
        assert term.rule is not None
        wording = self.wording
        firsts = self.as_purchases(histories, rows, nodes[:, 0], term.view)
        link = wording.link(term.rule.steps)
        if link is None:
            return wording.sentences(term.rule.steps, nodes, firsts)
        return self._counted(link, self.customers(link, histories, rows, nodes[:, 0], nodes[:, -1]), firsts)

    def of_purchases(
        self, histories: Histories, rows: np.ndarray, sources: np.ndarray, items: np.ndarray
    ) -> tuple[list[str], np.ndarray]:
        """Sentences that trace each item to a purchase, and the count of customers that each quotes, or 0."""
        counts = self.customers("same_customer", histories, rows, sources, items)
        counts *= counts > self.together.by_chance(sources, items)
        firsts = self.as_purchases(histories, rows, sources)
        texts = self._counted("same_customer", counts, firsts)
        if self._kinds is not None:
            for at in np.flatnonzero(self._kinds.compare(sources, items[:, None])[0][:, 0] & (counts == 0)).tolist():
                texts[at] = self.wording.say("related.kind", other=firsts[at])
        elif self._page_keys:
            # A complement with nothing to show for it is mostly a bestseller, and is called one.
            of_popularity = cache(self.of_popularity)
            for at in np.flatnonzero(counts == 0).tolist():
                texts[at] = of_popularity(int(items[at])) or texts[at]
        return texts, counts

    def of_repeats(
        self, histories: Histories, rows: np.ndarray, items: np.ndarray, with_others: bool = False
    ) -> list[str]:
        """A sentence for each item that says how its customer has bought it, or that it is in the cart.

        With `with_others` it counts the item's other buyers, so that the items of one order get different sentences.
        """
        bought = histories.keep(histories.liked & ~histories.in_cart)
        keys = bought.rows * bought.n_items + bought.items
        wanted = rows * bought.n_items + items
        events = np.flatnonzero(np.isin(keys, wanted))
        events = events[np.argsort(keys[events], kind="stable")]
        begins, ends = (np.searchsorted(keys[events], wanted, side).tolist() for side in ("left", "right"))
        ages = bought.ages[events].tolist()
        times = bought.local_times[events].tolist()
        orders = np.append(bought.ages + 1, 0)[bought.starts[rows]].tolist()
        return [
            (with_others and self._like_others(item, times[begin:end]))
            or self._repeat(item, ages[begin:end], times[begin:end], n_orders)
            for item, begin, end, n_orders in zip(items.tolist(), begins, ends, orders, strict=True)
        ]

    def of_views(self, histories: Histories, rows: np.ndarray, items: np.ndarray) -> list[str]:
        """A sentence for each item that says how its customer has looked at it."""
        looks = histories.looks
        counts, saves, latest = (
            entries(looks.summed(marks), rows, items).astype(int).tolist()
            for marks in (looks.liked, looks.in_cart, looks.ages == 0)
        )
        keys = [
            "saved" if saved else "times" if count > 1 else "latest" if is_latest else "once"
            for count, saved, is_latest in zip(counts, saves, latest, strict=True)
        ]
        return [self.wording.say(f"viewed.{key}", count=count) for key, count in zip(keys, counts, strict=True)]

    def of_trend(self, name: str, item: int, is_own: bool) -> str:
        """A sentence about the trend `name` for an item, or empty text if plain counts do not bear the trend out.

        `is_own` says that the customer is one of the item's buyers, and so does not count towards `min_customers`.
        """
        say = self.wording.say
        if name == VIEWS_TREND:
            viewers = self._viewers_of_the_week[item]
            # The one who asks may be among them.
            return say("trend.viewed", count=viewers, days=WEEK) if viewers > self.min_customers else ""
        if name not in TREND_DAYS:
            return self.of_popularity(item, is_own)
        days = TREND_DAYS[name]
        buyers, rises = self._window(days)
        if buyers[item] - is_own < self.min_customers:
            return ""
        if rises[item] >= 3:
            return say("trend.multiplied", count=int(rises[item]), days=days)
        if rises[item] >= 2:
            return say("trend.doubled", days=days)
        if rises[item] >= LEAST_RISE:
            return say("trend.rising", percent=int(100 * rises[item] - 100), days=days)
        return say("trend.selling", count=buyers[item], days=days)

    def of_conditions(self, conditions: list[Condition]) -> str:
        """For a rule that a model learned by itself, from those of its conditions that make it hold."""
        say = self.wording.say
        clauses = []
        for of_user, attribute, operator, value in sorted(conditions):
            bounded = value if operator == "=" else say(_BOUNDS[operator], value=value)
            name = self.wording.templates.get(RELATION + attribute, relation_words(attribute))
            clauses.append(say("condition.user" if of_user else "condition.item", attribute=name, value=bounded))
        if not clauses:
            return say("base.history")
        return say("base.rule", rule=reduce(lambda one, other: say("condition.both", first=one, second=other), clauses))

    def of_popularity(self, item: int, is_own: bool = False) -> str:
        buyers = self.known.popularity[item]
        return self._say("sales.counted", count=buyers) if buyers - is_own >= self.min_customers else ""

    def _counted(self, link: Link, counts: np.ndarray, firsts: list[str]) -> list[str]:
        """With a count of 0, the sentence does not even say that anyone bought the two."""
        key = f"counted.{self.wording.link_key(link)}"
        sentence = cache(lambda count, first: self._say(key if count else "base.purchase", count=count, other=first))
        return [*map(sentence, counts.tolist(), firsts)]

    def _say(self, key: str, **fields: object) -> str:
        return self.wording.say(self._page_keys.get(key, key), **fields)

    def _like_others(self, item: int, times: list[float]) -> str:
        """Empty if the customer has not bought the item, or too few others have."""
        others = self.known.popularity[item] - 1
        if not times or np.isnan(times[-1]) or others < self.min_customers:
            return ""
        return self.wording.say("again.like_others", count=others, date=self._date(times[-1]))

    def _date(self, time: float) -> str:
        return self.wording.date(_day(time), _day(self.known.last_time))

    def _repeat(self, item: int, ages: list[int], times: list[float], n_orders: int) -> str:
        """The most striking true thing about a customer's purchases of an item.

        `ages` and `times` are those of the purchases, oldest first, and each time is in its order's own zone.
        An age is how many of their `n_orders` came later.
        """
        say = self.wording.say
        count = len(set(ages))
        streak = next(age for age in range(count + 1) if age not in ages) if self._is_ordered else 0
        if not count:
            return say("again.cart")
        if streak >= FEWEST_FOR_A_HABIT:
            return say("again.always" if streak == n_orders else "again.streak", count=streak)
        if count >= FEWEST_FOR_A_HABIT and 2 * count > n_orders:
            return say("again.share", count=count, orders=n_orders)
        if np.isnan(times[-1]):
            return say("again.once" if count == 1 else "again.times", count=count)

        date = self._date(times[-1])
        if count == 1 and self.repeaters[item] > STAPLE_SHARE * self.known.popularity[item]:
            return say("again.staple", date=date)
        if count == 1 and self.known.last_time - times[-1] > LONG_AGO_DAYS * SECONDS_PER_DAY:
            return say("again.long_ago", date=date)
        if count == 1:
            key = "only_order" if n_orders == 1 else "last_order" if streak else "once_on"
            return say(f"again.{key}", date=date)
        gaps = [(later - earlier) / SECONDS_PER_DAY for earlier, later in pairwise(times)]
        usual = sum(gaps) / len(gaps)
        if len(gaps) >= FEWEST_FOR_A_HABIT and usual >= 2 and usual / 2 <= min(gaps) <= max(gaps) <= 1.5 * usual:
            return say("again.regular", days=round(usual), date=date)
        return say("again.twice_on" if count == 2 else "again.times_on", count=count, date=date)

    @cached_property
    def _viewers_of_the_week(self) -> np.ndarray:
        looks = self.known.looks
        return looks.keep(self.known.now - looks.times < WEEK * SECONDS_PER_DAY).popularity

    def _window(self, days: int) -> tuple[np.ndarray, np.ndarray]:
        """Each item's buyers in the last `days`, and its orders in those days divided by those in the days before."""
        if days not in self._windows:
            purchases = self.known.purchases
            periods = (self.known.last_time - purchases.times) // (days * SECONDS_PER_DAY)
            now = purchases.keep(periods == 0)
            before = purchases.keep(periods == 1)
            orders = [np.bincount(part.items, minlength=purchases.n_items) for part in (now, before)]
            is_comparable = (before.popularity >= self.min_customers) & (periods > 1).any()
            self._windows[days] = now.popularity, is_comparable * orders[0] / np.maximum(orders[1], 1)
        return self._windows[days]


def _day(time: float) -> datetime.date:
    return datetime.date(1970, 1, 1) + datetime.timedelta(days=time // SECONDS_PER_DAY)
