"""The sentences about one customer and one item. Each figure in them is counted from the orders or the browsing."""

import datetime
from copy import copy
from functools import cache, cached_property, reduce
from itertools import pairwise, starmap

import numpy as np

from rulerec.backbones.frozen import Condition
from rulerec.data.dataset import low_rating
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.explain.clauses import Steps
from rulerec.explain.wording import Wording
from rulerec.graph.together import Link, Together
from rulerec.rules.signals import MONTH, SEASON, WEEK, YEAR
from rulerec.settings.wording import RELATION
from rulerec.support.matrices import entries
from rulerec.support.words import relation_words

TREND_DAYS = {"trend:week": 7, "trend:month": 30, "trend:rising": 30}
LEAST_RISE = 1.25
LONG_AGO_DAYS = 180
STAPLE_SHARE = 1 / 3
"""An item is "often ordered again" if more than this share of its buyers have done so."""
FEWEST_FOR_A_HABIT = 3
"""It takes this many orders in a row to speak of a streak, and this many gaps to speak of a rhythm."""
ON_PAGES = {
    "counted.same_order": "related.same_order",
    "counted.same_time": "related.same_time",
    "counted.same_visit": "related.same_visit",
    "counted.next": "related.next",
    "counted.same_customer": "related.same_customer",
    "popular.counted": "related.bestseller",
    "base.purchase": "related.match",
}
"""The templates that a product page has in place of those for a customer."""
_BOUNDS = {">": "condition.over", "<=": "condition.up_to"}


class Sentences:
    """Counts from the `known` orders. No count of other customers under `min_customers` is ever given.

    Many methods take `histories`, `rows` and further arrays as long as `rows`. Entry `i` of those arrays is about the
    customer in row `rows[i]` of `histories`.
    """

    def __init__(
        self, known: Histories, wording: Wording, min_customers: int, guests: np.ndarray | None = None
    ) -> None:
        """`guests` is a mask of the rows. Their orders are evidence, but a quoted number leaves them out, since one
        guest may have placed many. In a shop of guests alone, each order counts.
        """
        self._everyone = known
        self.known = known if guests is None or guests.all() else known.emptied(guests)
        self.wording = wording
        self.min_customers = min_customers
        self.low_rating = low_rating(known.ratings)
        self._is_ordered = bool(wording.graph.named("next"))
        self._windows: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._counters: dict[tuple[bool, bool], Together] = {}
        self._is_page = False

    def for_page(self) -> "Sentences":
        """For a product page, whose query is an item and no customer."""
        page = copy(self)
        page._is_page = True
        return page

    def together(self, of_visits: bool = False, with_guests: bool = False) -> Together:
        rows = self._everyone if with_guests else self.known
        key = of_visits, rows is self.known
        if key not in self._counters:
            self._counters[key] = Together(rows.visits if of_visits else rows)
        return self._counters[key]

    def rated_low(self, histories: Histories) -> Histories:
        return histories.keep(histories.rated_at_most(self.low_rating))

    def unquotable(self, histories: Histories) -> Histories:
        """The purchases that count in the score but are never a reason: the sensitive, and those rated low.

        A page's own item is no purchase. If it is sensitive, its reasons say "this item".
        """
        is_sensitive = self.wording.privacy.hidden_nodes[histories.items] & (not self._is_page)
        return histories.keep(histories.rated_at_most(self.low_rating) | is_sensitive)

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
        to_quote: bool = True,
    ) -> np.ndarray:
        """How many customers besides the one who asks link each pair of items in that way; 0 if too few.

        Unless the number is `to_quote`, guests count too, and counting stops at `min_customers`.
        """
        own = histories.visits if link == "same_visit" else histories
        left_out = np.where(entries(own.bought, rows, seconds) > 0, histories.users[rows], -1)
        together = self.together(link == "same_visit", not to_quote)
        counts = together.count(link, firsts, seconds, left_out, 2**31 if to_quote else self.min_customers)
        return counts * (counts >= self.min_customers)

    def may_show(self, steps: Steps, histories: Histories, rows: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """For each path, whether nothing on it is private and enough other customers stand behind each of its links.

        A pattern's edge has enough, or it would not be there.
        """
        allowed = ~self.wording.is_private(steps, paths)
        for link, leg in self.wording.links(steps):
            ends = paths[:, [leg.start, leg.stop]]
            asked = allowed & (ends.max(axis=1) < histories.n_items)
            firsts, seconds = ends[asked].T
            allowed[asked] = self.customers(link, histories, rows[asked], firsts, seconds, to_quote=False) > 0
        return allowed

    def as_purchases(self, histories: Histories, rows: np.ndarray, items: np.ndarray, view: str = "all") -> list[str]:
        """Each item as a phrase that says how the customer knows it, such as "A, which you bought"."""
        if self._is_page:
            return [*map(self.wording.name, items.tolist())]
        keys = np.full(len(items), "own.last" if view == "last" else "own.bought", object)
        if histories.browsing is not None:
            keys[(view == "viewed") | (entries(histories.bought, rows, items) == 0)] = "own.viewed"
        if histories.in_cart.any() and view != "viewed":
            keys[entries(histories.carts, rows, items) > 0] = "own.cart"
        phrase = cache(lambda key, item: self.wording.say(key, item=self.wording.name(item)))
        return [*map(phrase, keys, items.tolist())]

    def of_paths(self, steps: Steps, view: str, histories: Histories, rows: np.ndarray, nodes: np.ndarray) -> list[str]:
        """A sentence for each row of `nodes`, which is a path along the steps that `may_show` allows."""
        wording = self.wording
        firsts = self.as_purchases(histories, rows, nodes[:, 0], view)
        if link := wording.link(steps):
            texts = self._counted(link, self.customers(link, histories, rows, nodes[:, 0], nodes[:, -1]), firsts)
        else:
            texts = [*starmap(cache(wording.of_pattern), wording.pattern_ends(steps, nodes).tolist())]
        rest = [at for at, text in enumerate(texts) if not text]
        clauses = iter(wording.sentences(steps, nodes[rest], [firsts[at] for at in rest]))
        return [text or next(clauses) for text in texts]

    def of_purchases(
        self, histories: Histories, rows: np.ndarray, sources: np.ndarray, items: np.ndarray, may_count: bool = True
    ) -> tuple[list[str], np.ndarray]:
        """Sentences that trace each item to a purchase, and the three nodes of each, padded with -1.

        If more customers than chance bought both, and it `may_count` them, the path goes through a customer.
        """
        counts = self.customers("same_customer", histories, rows, sources, items) * may_count
        counts *= counts > self.together().by_chance(sources, items)
        firsts = self.as_purchases(histories, rows, sources)
        counted = self._counted("same_customer", counts, firsts)
        nodes = np.column_stack([sources, np.full(len(rows), self.wording.graph.first_user), items])
        nodes[counts == 0, 1:] = -1
        texts = [text or self._say("base.purchase", other=first) for text, first in zip(counted, firsts, strict=True)]
        return texts, nodes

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
            entries(looks.summed(marks), rows, items).astype(int)
            for marks in (looks.liked, looks.in_cart, looks.ages == 0)
        )
        keys = np.select([saves > 0, counts > 1, latest > 0], ["saved", "times", "latest"], "once")
        return [self.wording.say(f"viewed.{key}", count=count) for key, count in zip(keys, counts, strict=True)]

    def of_trend(self, name: str, item: int, is_own: bool) -> str:
        """A sentence about the trend `name` for an item, or empty text if plain counts do not bear the trend out.

        `is_own` says that the customer is one of the item's buyers, and so does not count towards `min_customers`.
        """
        say = self.wording.say
        if name == "trend:views":
            viewers = self._viewers_of_the_week[item]
            # The one who asks may be among them.
            return say("trend.viewed", count=viewers, days=WEEK) if viewers > self.min_customers else ""
        if name in self._by_date:
            count = self._by_date[name][item]
            return say(name.replace(":", "."), count=count) if count - is_own >= self.min_customers else ""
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

    def of_popularity(self, item: int, is_bestseller: bool, is_own: bool) -> str:
        """Only a bestseller is called popular."""
        buyers = self.known.popularity[item]
        if buyers - is_own >= self.min_customers:
            return self._say("popular.counted" if is_bestseller else "sales.counted", count=buyers)
        if is_bestseller:
            return self._say("popular.plain")
        return self._say("sales.few" if self._everyone.popularity[item] else "sales.none")

    def _counted(self, link: Link, counts: np.ndarray, firsts: list[str]) -> list[str]:
        """Empty text for a count of 0."""
        key = f"counted.{self.wording.link_key(link)}"
        sentence = cache(lambda count, first: self._say(key, count=count, other=first) if count else "")
        return [*map(sentence, counts.tolist(), firsts)]

    def _say(self, key: str, **fields: object) -> str:
        return self.wording.say(ON_PAGES.get(key, key) if self._is_page else key, **fields)

    def _like_others(self, item: int, times: list[float]) -> str:
        """Empty if the customer has not bought the item, or too few others have."""
        others = self.known.popularity[item] - 1
        if not times or np.isnan(times[-1]) or others < self.min_customers:
            return ""
        return self.wording.say("again.like_others", count=others, date=self._date(times[-1]))

    def _date(self, time: float) -> str:
        return self.wording.date(_day(time), _day(self._everyone.last_time))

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
        if count == 1 and self._everyone.last_time - times[-1] > LONG_AGO_DAYS * SECONDS_PER_DAY:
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
    def _by_date(self) -> dict[str, np.ndarray]:
        """For three trends, the customers who bear out their sentence for each item."""
        purchases = self.known.purchases
        days = (self._everyone.last_time - purchases.times) / SECONDS_PER_DAY
        is_new = self._everyone.between(-np.inf, self._everyone.last_time - SEASON * SECONDS_PER_DAY).popularity == 0
        return {
            "trend:new": purchases.popularity * is_new * (days.max(initial=0) > SEASON),
            "trend:new_buyers": purchases.popularity - purchases.keep(days > MONTH).popularity,
            "trend:last_year": purchases.keep(np.abs(days - YEAR + MONTH / 2) < MONTH).popularity,
        }

    @cached_property
    def _viewers_of_the_week(self) -> np.ndarray:
        looks = self.known.looks
        return looks.keep(self._everyone.now - looks.times < WEEK * SECONDS_PER_DAY).popularity

    def _window(self, days: int) -> tuple[np.ndarray, np.ndarray]:
        """Each item's buyers in the last `days`, and its orders in those days divided by those in the days before."""
        if days not in self._windows:
            purchases = self.known.purchases
            periods = (self._everyone.last_time - purchases.times) // (days * SECONDS_PER_DAY)
            now = purchases.keep(periods == 0)
            before = purchases.keep(periods == 1)
            orders = [np.bincount(part.items, minlength=purchases.n_items) for part in (now, before)]
            is_comparable = (before.popularity >= self.min_customers) & (periods > 1).any()
            self._windows[days] = now.popularity, is_comparable * orders[0] / np.maximum(orders[1], 1)
        return self._windows[days]


def _day(time: float) -> datetime.date:
    return datetime.date(1970, 1, 1) + datetime.timedelta(days=time // SECONDS_PER_DAY)
