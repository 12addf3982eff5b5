"""What can be asked of a model, and the one policy for ids and filters that the library, command and server share."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from rulerec.data.assortment import FAMILY, Assortment
from rulerec.data.cells import as_text
from rulerec.data.dataset import low_rating
from rulerec.data.histories import Histories
from rulerec.data.labelled import Repeats
from rulerec.data.vocabulary import Vocabulary
from rulerec.ranking.caps import Caps
from rulerec.ranking.ranker import Filters
from rulerec.settings.method import RecommendSettings
from rulerec.support.errors import InputError
from rulerec.tasks import PAGES

Id = str | int | float
Ids = Iterable[Id] | Id
Unknown = Literal["error", "fallback"]
Where = Mapping[str, Ids | Mapping[str, float]]
"""By attribute: its values, or a range with `min`, `max` or both."""
Boost = Mapping[str, Mapping[Any, float]]
"""By attribute and value: what to add to the score."""
LARGEST_BOOST = 1_000
"""Far above any score. Beside a larger one, 32-bit scores could not keep their order."""
_FILTER_FIELDS = ("items", "exclude", "where", "where_not", "boost", "max_per")


class QueryError(InputError):
    """A query that cannot be answered. `field` names the argument at fault."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class UnknownId(QueryError):
    pass


@dataclass(frozen=True)
class Query:
    """The arguments of `Recommender.recommend`, in the shop's own ids."""

    users: Ids | None = None
    history: Ids | None = None
    cart: Ids | None = None
    k: int = 10
    items: Ids | None = None
    exclude: Ids | None = None
    repeats: Repeats | None = None
    where: Where | None = None
    where_not: Where | None = None
    boost: Boost | None = None
    max_per: Mapping[str, int] | None = None
    unknown: Unknown = "error"
    reasons: bool = True
    viewed: Ids | None = None

    def __post_init__(self) -> None:
        if self.unknown not in get_args(Unknown):
            raise QueryError(f'unknown is {self.unknown!r}. It must be "error" or "fallback".', "unknown")


@dataclass(frozen=True)
class Request:
    """A checked query, in the model's integers."""

    user_ids: np.ndarray
    """The id of each row of `histories`; None for a visitor."""
    histories: Histories
    filters: Filters
    reasons: bool
    variety: Caps | None = None
    """The model's own cap on families. Unlike `max_per`, it is lifted from a list that it would cut short."""
    is_looking: bool = False
    """Whether the query said what is being looked at now."""

    @property
    def task(self) -> str:
        return "cart" if self.histories.in_cart.any() else "next_order"

    @property
    def options(self) -> Hashable:
        """Requests with equal options can be ranked in one pass."""
        return self.filters.key, self.reasons, bool(self.variety), self.task, self.is_looking


@dataclass(frozen=True)
class PageRequest:
    """A checked query for one or both lists of a product page."""

    item: int
    pages: tuple[str, ...]
    filters: Filters
    fill: bool = True
    """Whether bestsellers fill a list that has too few items with evidence."""

    @property
    def options(self) -> Hashable:
        return self.filters.key, self.pages, self.fill


@dataclass(frozen=True)
class Resolver:
    """Checks queries against one model."""

    users: Vocabulary
    assortment: Assortment
    histories: Histories
    """A row for each of `users`."""
    guests: np.ndarray
    """A mask over `users`. A guest's id is made up, so it is answered as an unknown id."""
    defaults: RecommendSettings
    marked: np.ndarray
    """A mask of the items that `privacy.sensitive` marks."""

    def request(self, query: Query) -> Request:
        repeats = self.defaults.repeats if query.repeats is None else query.repeats
        if repeats not in (None, True, False, "only"):
            raise QueryError(f'repeats is {repeats!r}. It must be true, false or "only".', "repeats")
        ids, histories = self.whom(query)
        viewed = _distinct(self._items(query.viewed, "viewed", query.unknown))
        if len(viewed):
            if len(ids) != 1:
                raise QueryError(f"The viewed items belong to one user, but {len(ids)} were given.", "viewed")
            histories = histories.with_views(Histories.of_visitors([viewed], histories.n_items))
        filters = replace(self.filters(query), repeats=repeats or False)
        # The cap was judged on the published lists, so it holds only for lists like them.
        is_like_published = repeats != "only" and filters.k <= self.defaults.k and not histories.in_cart.any()
        variety = self.variety if is_like_published and query.max_per is None and not filters.caps else None
        return Request(ids, histories, filters, query.reasons, variety, len(viewed) > 0)

    def page_request(self, item: Id, kind: str | None, query: Query, fill: bool = True) -> PageRequest:
        """Only the filters of `query` count. With no `kind`, it is for both lists."""
        if kind not in (None, *PAGES):
            raise QueryError(f'kind is {kind!r}. It must be "complement" or "alternative".', "kind")
        return PageRequest(self.item(item), (kind,) if kind else tuple(PAGES), self.filters(query), fill)

    @cached_property
    def variety(self) -> Caps | None:
        """The cap on families that training chose, unless the setting `max_per` overrides it."""
        if self.defaults.family_cap is None or self.defaults.max_per is not None:
            return None
        return Caps.of(self.assortment, {FAMILY: self.defaults.family_cap})

    def item(self, item: Id) -> int:
        return int(_positions(self.assortment.items, [as_text(item)], "item", "error")[0])

    def whom(self, query: Query) -> tuple[np.ndarray, Histories]:
        """The ids and the histories of those whom the query is for."""
        if query.users is not None and query.history is not None:
            raise QueryError("Give users or a history, not both.", "history")

        if query.users is not None:
            ids = np.array([*dict.fromkeys(_texts(query.users))], object)
            customers = _positions(self._customers, ids, "users", query.unknown)
            histories = self._known(self._customer_rows[customers])
        elif any(given is not None for given in (query.history, query.cart, query.viewed)):
            ids = np.array([None])
            bought = self._items(query.history, "history", query.unknown)
            bought = bought if self.defaults.repeats else _distinct(bought)
            histories = Histories.of_visitors([bought], self.histories.n_items)
        else:
            rows = np.flatnonzero(~self.guests)
            return self.users.ids[rows], self.histories.take(rows) if self.guests.any() else self.histories

        cart = _distinct(self._items(query.cart, "cart", query.unknown))
        if not len(cart):
            return ids, histories
        if len(ids) != 1:
            raise QueryError(f"A cart belongs to one user, but {len(ids)} were given.", "cart")
        return ids, histories.with_carts(Histories.of_visitors([cart], histories.n_items))

    def filters(self, query: Query) -> Filters:
        """The query's filters, with those of the settings for any that it does not give.

        An unknown id in `items` or `exclude` matches nothing, since a shop's lists of them outlive its items.
        """
        k = min(_count(query.k, "k", "k"), len(self.assortment.items))
        if all(getattr(query, field) is None for field in _FILTER_FIELDS):
            return self._usual_filters if k == self._usual_filters.k else replace(self._usual_filters, k=k)
        return self._filters(query, k)

    @cached_property
    def _usual_filters(self) -> Filters:
        """Most queries give none, and making them would cost each a pass over the catalogue."""
        return self._filters(Query(), Query.k)

    def _filters(self, query: Query, k: int) -> Filters:
        allowed = self.assortment.available.copy()
        if query.items is not None:
            allowed &= self._mask(query.items)
        if query.exclude is not None:
            allowed &= ~self._mask(query.exclude)
        for attribute, values in self._by_attribute(query, "where").items():
            allowed &= self._matching(query, "where", attribute, values)
        for attribute, values in self._by_attribute(query, "where_not").items():
            allowed &= ~self._matching(query, "where_not", attribute, values)

        max_per = self._by_attribute(query, "max_per")
        limits = {name: _count(most, f"max_per of {name}", "max_per") for name, most in max_per.items()}
        caps = Caps.of(self.assortment, limits) if limits else None
        for_buyers = allowed & self.marked if self.marked.any() else None
        return Filters(k, allowed & ~self.marked, False, caps, self.boost(query), for_buyers, self._low_rating)

    def boost(self, query: Query) -> np.ndarray | None:
        """For each item, the sum of the boosts of its values. None if nothing is boosted."""
        boosts = self._by_attribute(query, "boost")
        total = np.zeros(len(self.assortment.items) if boosts else 0, np.float32)
        for attribute, amounts in boosts.items():
            if not isinstance(amounts, Mapping):
                raise QueryError(f"boost of {attribute} is {amounts!r}. It must map values to numbers.", "boost")
            for value, amount in amounts.items():
                if not _is_number(amount) or abs(amount) > LARGEST_BOOST:
                    limits = f"from -{LARGEST_BOOST} to {LARGEST_BOOST}"
                    raise QueryError(f"boost of {value!r} is {amount!r}. It must be a number {limits}.", "boost")
                total[self._having(query, "boost", attribute, as_text(value))] += amount
        return total if total.any() else None

    @cached_property
    def _low_rating(self) -> float:
        return low_rating(self.histories.ratings)

    @cached_property
    def _customers(self) -> Vocabulary:
        return Vocabulary(self.users.ids[~self.guests], "user") if self.guests.any() else self.users

    @cached_property
    def _customer_rows(self) -> np.ndarray:
        """The row of each of `_customers`. It ends in -1, so that an unknown customer's -1 stays -1."""
        return np.append(np.flatnonzero(~self.guests), -1).astype(np.int32)

    def _known(self, rows: np.ndarray) -> Histories:
        """The users' histories. An unknown user, -1, gets an empty one."""
        histories = self.histories.take(rows.clip(0))
        if (rows >= 0).all():
            return histories
        return replace(histories.emptied(rows < 0), users=rows)

    def _items(self, ids: Ids | None, field: str, unknown: Unknown) -> np.ndarray:
        if ids is None:
            return np.empty(0, np.int32)
        positions = _positions(self.assortment.items, _texts(ids), field, unknown)
        return positions[positions >= 0]

    def _mask(self, ids: Ids) -> np.ndarray:
        mask = np.zeros(len(self.assortment.items), bool)
        mask[self._items(ids, "items", "fallback")] = True
        return mask

    def _matching(self, query: Query, field: str, attribute: str, values: Ids | Mapping[str, float]) -> np.ndarray:
        """A mask of the items with any of the values, or with a number in the range."""
        mask = np.zeros(len(self.assortment.items), bool)
        if isinstance(values, Mapping):
            items, numbers = self.assortment.numbers(attribute)
            if not len(items):
                raise QueryError(f"{field} gives a range for {attribute}, which is not a measure. List values.", field)
            low, high = _ends(values, attribute, field)
            mask[items[(low <= numbers) & (numbers <= high)]] = True
        else:
            for value in dict.fromkeys(_texts(values)):
                mask[self._having(query, field, attribute, value)] = True
        return mask

    def _having(self, query: Query, field: str, attribute: str, value: str) -> np.ndarray:
        """The items with a value. One from the stored settings may have left the catalogue since, and is no error."""
        items = self.assortment.having(attribute, value)
        if not len(items) and getattr(query, field) is not None and query.unknown == "error":
            nearest = ", ".join(map(repr, self.assortment.nearest(attribute, value)))
            raise QueryError(f"{field} has {attribute} {value!r}, which no item has. The nearest: {nearest}.", field)
        return items

    def _by_attribute(self, query: Query, field: str) -> dict:
        """A field of the query, or else of the settings, under the catalogue's own names for the attributes."""
        given = getattr(query, field)
        if given is None:
            given = getattr(self.defaults, field) or {}
        if not isinstance(given, Mapping):
            raise QueryError(f"{field} is {given!r}. It must be a mapping whose keys are attributes.", field)
        named = {}
        for name, value in given.items():
            attribute = self.assortment.attribute(str(name))
            if attribute is None:
                choices = ", ".join(self.assortment.attributes)
                raise QueryError(f"{field} names {name!r}, which the items do not have. They have: {choices}.", field)
            named[attribute] = value
        return named


def _texts(ids: Ids) -> list[str]:
    """Pandas makes floats of whole numbers, so 42.0 is the id 42, as it is in a table."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return [*map(as_text, ids if several else [ids])]  # type: ignore[arg-type]


def _distinct(positions: np.ndarray) -> np.ndarray:
    """In their order. For a few items this is several times faster than `pd.unique`."""
    return np.fromiter(dict.fromkeys(positions.tolist()), np.int32)


def _positions(vocabulary: Vocabulary, ids: Iterable[str], field: str, unknown: Unknown) -> np.ndarray:
    if unknown == "fallback":
        return vocabulary.find(ids)
    try:
        return vocabulary.require(ids)
    except InputError as error:
        raise UnknownId(str(error), field) from None


def _ends(bounds: Mapping[str, float], attribute: str, field: str) -> tuple[float, float]:
    """The lowest and the highest number of a range."""
    if not bounds or set(bounds) - {"min", "max"} or not all(map(_is_number, bounds.values())):
        raise QueryError(f"{field} of {attribute} is {bounds!r}. A range has a number as min, max or both.", field)
    low, high = bounds.get("min", -np.inf), bounds.get("max", np.inf)
    if low > high:
        raise QueryError(f"{field} of {attribute} has a min of {low}, which is above its max of {high}.", field)
    return low, high


def _is_number(value: Any) -> bool:
    """True is no number here, and neither is NaN or anything beyond the floats."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and abs(value) <= sys.float_info.max


def _count(value: object, name: str, field: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise QueryError(f"{name} is {value!r}. It must be a whole number of at least 1.", field)
    return int(value)
