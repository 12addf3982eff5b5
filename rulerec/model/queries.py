"""What can be asked of a model, and the one policy for ids and filters that the library, command and server share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, field_validator

from rulerec.data.assortment import FAMILY, Assortment
from rulerec.data.cells import as_text
from rulerec.data.dataset import low_rating
from rulerec.data.histories import Histories
from rulerec.data.labelled import Repeats
from rulerec.data.vocabulary import Vocabulary
from rulerec.ranking.caps import Caps
from rulerec.ranking.ranker import Filters
from rulerec.settings.merchandising import Merchandising, as_list, place_of
from rulerec.settings.method import RecommendSettings
from rulerec.support.errors import InputError
from rulerec.tasks import MAIN_TASK, PAGES, TASKS

Id = str | int | float
Ids = Iterable[Id] | Id
NUMBER_AS_TEXT = BeforeValidator(lambda given: as_text(given) if type(given) in (int, float) else given)
Text = Annotated[str, NUMBER_AS_TEXT]
Unknown = Literal["error", "fallback"]
REMEMBERED = 16
"""What was worked out for this many kinds of query is kept, since a shop's site asks the same few all day."""
T = TypeVar("T")


class QueryError(InputError):
    """A query that cannot be answered. `field` names the argument at fault."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class UnknownId(QueryError):
    pass


class Listing(Merchandising):
    """What any list takes, in the shop's own ids. The settings stand in for a filter that it does not give."""

    items: list[Text] | None = Field(None, description="List only these items.")
    exclude: list[Text] | None = Field(None, description="Never list these items.")
    unknown: Unknown = Field(
        "error",
        description="With `fallback`, an unknown user or page gets popular items. Other unknowns are passed over.",
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problem = error.errors()[0]
            advice = problem["msg"].removeprefix("Value error, ").replace("Input should", "It must")
            if problem["type"] == "extra_forbidden":
                advice = f"There is no such argument. There are: {', '.join(type(self).model_fields)}"
            place = [*map(str, place_of(problem))]
            raise QueryError(f"{'.'.join(place)} is {problem['input']!r}. {advice}.", place[0]) from None

    @field_validator("items", "exclude", "users", "history", "cart", "viewed", mode="before", check_fields=False)
    @classmethod
    def _as_texts(cls, ids: Ids | None) -> list[str] | None:
        """Pandas makes floats of whole numbers, so 42.0 is the id 42, as it is in a table."""
        return None if ids is None else [*map(as_text, as_list(ids))]


class Query(Listing):
    """The arguments of `Recommender.recommend`. The server's bodies are made of these fields."""

    users: list[Text] | None = None
    history: list[Text] | None = Field(None, description="A visitor's items, oldest first.")
    cart: list[Text] | None = Field(None, description="What is in the cart now.")
    viewed: list[Text] | None = Field(None, description="What is being looked at now.")
    repeats: Literal[True, False, "only"] | None = Field(
        None, description="Whether items already bought are listed. By default, as the data suggests."
    )
    reasons: bool = True


@dataclass(frozen=True)
class Request:
    """A checked query, in the model's integers."""

    user_ids: np.ndarray
    """The id of each row of `histories`; None for a visitor."""
    histories: Histories
    filters: Filters
    reasons: bool
    task: str
    variety: Caps | None
    is_looking: bool
    """Whether the query said what is being looked at now."""

    @property
    def options(self) -> Hashable:
        """Requests with equal options can be ranked in one pass."""
        return self.filters.key, self.reasons, bool(self.variety), self.task, self.is_looking


class PageRequest(NamedTuple):
    """A checked query for one or both lists of a product page."""

    item: int
    pages: tuple[str, ...]
    filters: Filters
    fill: bool
    """Whether bestsellers fill a list that has too few items with evidence."""
    fallback: Request | None
    """For an item that is newer than the model: a new visitor's request."""

    @property
    def options(self) -> Hashable:
        return self.filters.key, self.pages, self.fill, self.item < 0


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
        ids, histories = self.whom(query)
        viewed = _distinct(self._items(query.viewed, "viewed", query.unknown))
        if len(viewed):
            if len(ids) != 1:
                raise QueryError(f"The viewed items belong to one user, but {len(ids)} were given.", "viewed")
            histories = histories.with_views(Histories.of_visitors([viewed], histories.n_items))
        filters = self.filters(query, repeats or False)
        task = next((name for name, task in TASKS.items() if task.claims(histories)), MAIN_TASK)
        # The cap was judged on the published lists, so it holds only for lists like them.
        is_like_published = task == MAIN_TASK and repeats != "only" and filters.k <= self.defaults.k
        variety = self.variety if is_like_published and query.max_per is None else None
        return Request(ids, histories, filters, query.reasons, task, variety, len(viewed) > 0)

    def page_request(self, item: Id, kind: str | None, listing: Listing, fill: bool = True) -> PageRequest:
        """With no `kind`, it is for both lists."""
        if kind not in (None, *PAGES):
            raise QueryError(f"kind is {kind!r}. It must be {' or '.join(map(repr, PAGES))}.", "kind")
        position = self.item(item, listing.unknown)
        fallback = self.request(Query(**dict(listing) | {"history": []})) if position < 0 else None
        return PageRequest(position, (kind,) if kind else tuple(PAGES), self.filters(listing), fill, fallback)

    @cached_property
    def variety(self) -> Caps | None:
        """The cap on families that training chose, unless the setting `max_per` overrides it."""
        if self.defaults.family_cap is None or self.defaults.max_per is not None:
            return None
        return Caps.of(self.assortment, {FAMILY: self.defaults.family_cap})

    def item(self, item: Id, unknown: Unknown = "error") -> int:
        return int(_positions(self.assortment.items, [as_text(item)], "item", unknown)[0])

    def whom(self, query: Query) -> tuple[np.ndarray, Histories]:
        """The ids and the histories of those whom the query is for."""
        if query.users is not None and query.history is not None:
            raise QueryError("Give users or a history, not both.", "history")

        if query.users is not None:
            ids = np.array([*dict.fromkeys(query.users)], object)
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

    def filters(self, listing: Listing, repeats: Repeats = False) -> Filters:
        """An unknown id in `items` or `exclude` matches nothing, since a shop's lists of them outlive its items."""
        key = repr([getattr(listing, field) for field in Listing.model_fields]), repeats
        return remembered(self._known_filters, key, lambda: self._filters(listing, repeats))

    @cached_property
    def _known_filters(self) -> dict[Hashable, Filters]:
        return {}

    def _filters(self, query: Listing, repeats: Repeats) -> Filters:
        allowed = self.assortment.available.copy()
        if query.items is not None:
            allowed &= self._mask(query.items)
        if query.exclude is not None:
            allowed &= ~self._mask(query.exclude)
        for attribute, values in self._by_attribute(query, "where").items():
            allowed &= self._matching(query, "where", attribute, values)
        for attribute, values in self._by_attribute(query, "where_not").items():
            allowed &= ~self._matching(query, "where_not", attribute, values)

        limits = self._by_attribute(query, "max_per")
        caps = Caps.of(self.assortment, limits) if limits else None
        for_buyers = allowed & self.marked if self.marked.any() else None
        k = min(query.k, len(allowed))
        return Filters(k, allowed & ~self.marked, repeats, caps, self._boost(query), for_buyers, self._low_rating)

    def _boost(self, query: Listing) -> np.ndarray | None:
        """For each item, the sum of its boosts. None if nothing is boosted."""
        total = np.zeros(len(self.assortment.items), np.float32)
        for attribute, amounts in self._by_attribute(query, "boost").items():
            if isinstance(amounts, Mapping):
                for value, amount in amounts.items():
                    total[self._having(query, "boost", attribute, value)] += amount
            else:
                total += amounts * self._logarithms(attribute)
        return total if total.any() else None

    def _logarithms(self, attribute: str) -> np.ndarray:
        """Of a measure, by item. A missing one counts as the median, and one of 0 or less as the lowest above that."""
        items, numbers = self._numbers("boost", attribute)
        known = np.log(numbers.clip(numbers[numbers > 0].min(initial=max(numbers.max(), 1))))
        logarithms = np.full(len(self.assortment.items), np.median(known))
        logarithms[items] = known
        return logarithms

    def _numbers(self, field: str, attribute: str) -> tuple[np.ndarray, np.ndarray]:
        if not self.assortment.is_measure(attribute):
            raise QueryError(f"{field} takes {attribute} as a number, but it is not a measure. Name its values.", field)
        return self.assortment.numbers(attribute)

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

    def _items(self, ids: list[str] | None, field: str, unknown: Unknown) -> np.ndarray:
        if ids is None:
            return np.empty(0, np.int32)
        positions = _positions(self.assortment.items, ids, field, unknown)
        return positions[positions >= 0]

    def _mask(self, ids: list[str]) -> np.ndarray:
        mask = np.zeros(len(self.assortment.items), bool)
        mask[self._items(ids, "items", "fallback")] = True
        return mask

    def _matching(self, query: Listing, field: str, attribute: str, values: list | Mapping[str, float]) -> np.ndarray:
        """A mask of the items with any of the values, or with a number in the range."""
        mask = np.zeros(len(self.assortment.items), bool)
        if isinstance(values, Mapping):
            items, numbers = self._numbers(field, attribute)
            mask[items[(values.get("min", -np.inf) <= numbers) & (numbers <= values.get("max", np.inf))]] = True
        else:
            for value in values:
                mask[self._having(query, field, attribute, value)] = True
        return mask

    def _having(self, query: Listing, field: str, attribute: str, given: Id) -> np.ndarray:
        """The items with a value. One from the stored settings may have left the catalogue since, and is no error."""
        value = as_text(given)
        items = self.assortment.having(attribute, value)
        if not len(items) and getattr(query, field) is not None and query.unknown == "error":
            nearest = ", ".join(map(repr, self.assortment.nearest(attribute, value[:100])))
            raise QueryError(f"{field} has {attribute} {value!r}, which no item has. The nearest: {nearest}.", field)
        return items

    def _by_attribute(self, query: Listing, field: str) -> dict:
        """A field of the query, or else of the settings, under the catalogue's own names for the attributes."""
        given = getattr(query, field)
        if given is None:
            given = getattr(self.defaults, field) or {}
        named = {}
        for name, value in given.items():
            attribute = self.assortment.attribute(name)
            if attribute is None:
                choices = ", ".join(self.assortment.attributes)
                raise QueryError(f"{field} names {name!r}, which the items do not have. They have: {choices}.", field)
            named[attribute] = value
        return named


def remembered(kept: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    """`kept[key]`, which is made if it is not there."""
    if len(kept) > REMEMBERED:
        kept.clear()
    return kept.get(key) or kept.setdefault(key, make())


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
