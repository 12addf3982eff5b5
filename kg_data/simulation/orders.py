"""A simulated year of orders: a phone, then its case, then what goes with them, with repeats, crazes and returns."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

from kg_data.simulation.shop import FAVOURITE_BRANDS, Row, Shop

OPENING_DAY = datetime(2018, 1, 1)
DAYS = 365
MEAN_DAYS_BETWEEN_ORDERS = 30
CHANCE_OF_ANOTHER_ORDER = 0.85
CHANCE_OF_A_CASE_NEXT = 0.7
CHANCE_OF_A_RETURN = 0.01
LINES_PER_ORDER = [1, 1, 2, 2, 3]
MOTIVES = {"habit": 55, "repeat": 20, "craze": 13, "whim": 12}
"""How often each motive decides a line."""
HABITS = {
    "^title_mentions": 5,
    "title_mentions/^title_mentions": 2,
    "connector/^title_mentions": 3,
    "title_mentions/connector/^title_mentions": 2,
    "product_line/^product_line": 1,
}
"""How often each rule leads from something that a customer owns to their next purchase."""
CONSUMABLES = ("Screen Protectors", "Cables")
"""Only these are bought again."""
CRAZE_PEAKS = range(20, DAYS + 40, 40)
"""On each of these days the sales of one item peak. The last craze is still rising when the year ends."""
CRAZE_DAYS = 45
"""How long a craze takes to rise, and again to fade."""
NEVER_BOUGHT = 8


class Orders:
    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.random = shop.random
        self.numbers = count(10001)
        self.phones = shop.among(shop.items, "Phones")
        self.never_bought = self.random.sample(shop.among(shop.items, "Cases"), NEVER_BOUGHT)
        crazes = self.random.sample(shop.among(shop.items, "Headphones", "Mounts and Extras"), len(CRAZE_PEAKS))
        self.peaks = dict(zip(crazes, CRAZE_PEAKS, strict=True))

    def lines(self, user: Row) -> Iterator[Row]:
        """A customer's order lines. A return is a later line with a negative quantity."""
        day = self.random.uniform(0, DAYS - 10)
        owned: list[str] = []
        basket = [self._first_phone(user)]
        while day < DAYS:
            basket = self._filled(basket, owned, day)
            quantities = {item: self._quantity(item) for item in basket}
            yield from self._order(user, day, quantities)
            for item in basket:
                if self.random.random() < CHANCE_OF_A_RETURN and day + 1 < DAYS:
                    yield from self._order(user, day + 1, {item: -quantities[item]})
            if self.random.random() > CHANCE_OF_ANOTHER_ORDER:
                return
            owned += basket
            day += 2 + self.random.expovariate(1 / MEAN_DAYS_BETWEEN_ORDERS)
            basket = self._case_after(basket, owned)

    def _first_phone(self, user: Row) -> str:
        brand = FAVOURITE_BRANDS[user["age_group"]]
        favourites = [phone for phone in self.phones if self.shop.rows[phone]["brand"] == brand]
        return self.shop.choose(self.phones + favourites * 2)

    def _case_after(self, last_order: list[str], owned: list[str]) -> list[str]:
        """The start of the next order: often a case, if the last one held a phone."""
        fitting = [item for phone in last_order for item in self.shop.edges[phone, "^title_mentions"]]
        cases = [case for case in self.shop.among(fitting, "Cases") if self._would_buy(case, owned)]
        return [self.shop.choose(cases)] if cases and self.random.random() < CHANCE_OF_A_CASE_NEXT else []

    def _filled(self, basket: list[str], owned: list[str], day: float) -> list[str]:
        size = self.random.choice(LINES_PER_ORDER)
        while len(basket) < size:
            item = self._wish(owned + basket, day)
            if item and item not in basket and self._would_buy(item, owned):
                basket = [*basket, item]
        return basket

    def _wish(self, owned: list[str], day: float) -> str | None:
        (motive,) = self.random.choices(list(MOTIVES), list(MOTIVES.values()))
        if motive == "habit":
            # Most rules start only from a phone or only from an accessory, so several are tried.
            rules = self.random.choices(list(HABITS), list(HABITS.values()), k=10)
            return next(filter(None, (self.shop.walk(self.random.choice(owned), rule) for rule in rules)), None)
        if motive == "repeat":
            consumables = self.shop.among(owned, *CONSUMABLES)
            return self.random.choice(consumables) if consumables else None
        if motive == "craze":
            heights = [max(CRAZE_DAYS - abs(day - peak), 0) for peak in self.peaks.values()]
            return self.random.choices(list(self.peaks), heights)[0]
        return self.shop.choose(self.shop.items)

    def _would_buy(self, item: str, owned: list[str]) -> bool:
        return item not in self.never_bought and (item not in owned or self._is_consumable(item))

    def _quantity(self, item: str) -> int:
        return self.random.choice([1, 1, 2]) if self._is_consumable(item) else 1

    def _is_consumable(self, item: str) -> bool:
        return self.shop.rows[item]["category"] in CONSUMABLES

    def _order(self, user: Row, day: float, quantities: dict[str, int]) -> list[Row]:
        order = {
            "order_id": f"O{next(self.numbers)}",
            "user_id": user["user_id"],
            "timestamp": f"{OPENING_DAY + timedelta(days=day):%Y-%m-%d %H:%M}",
        }
        return [order | {"item_id": item, "quantity": str(quantity)} for item, quantity in quantities.items()]
