"""A simulated year of orders: a phone, then its case and whatever else fits it, with repeats, crazes and returns."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

from kg_data.simulation.shop import FAVOURITE_BRANDS, Row, Shop

OPENING_DAY = datetime(2018, 1, 1)
DAYS = 365
MEAN_DAYS_BETWEEN_ORDERS = 30
CHANCE_OF_ANOTHER_ORDER = 0.865
CHANCE_OF_A_CASE_NEXT = 0.7
CHANCE_OF_A_RETURN = 0.01
LINES_PER_ORDER = [1, 1, 2, 2, 3]
CHANCE_OF_AN_UPGRADE = 0.08
MOTIVES = {"protection": 40, "power": 22, "repeat": 20, "craze": 13, "whim": 5}
"""How often each motive decides a line."""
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
        self.gadgets = shop.among(shop.items, "Headphones", "Mounts and Extras")
        crazes = self.random.sample(self.gadgets, len(CRAZE_PEAKS))
        self.peaks = dict(zip(crazes, CRAZE_PEAKS, strict=True))

    def lines(self, user: Row) -> Iterator[Row]:
        """A customer's order lines. A return is a later line with a negative quantity."""
        day = self.random.uniform(0, DAYS - 10)
        owned: list[str] = []
        phone = self._first_phone(user)
        basket = [phone]
        while day < DAYS:
            basket = self._filled(basket, phone, owned, day)
            quantities = {item: self._quantity(item) for item in basket}
            yield from self._order(user, day, quantities)
            for item in basket:
                if self.random.random() < CHANCE_OF_A_RETURN and day + 1 < DAYS:
                    yield from self._order(user, day + 1, {item: -quantities[item]})
            if self.random.random() > CHANCE_OF_ANOTHER_ORDER:
                return
            owned += basket
            day += 2 + self.random.expovariate(1 / MEAN_DAYS_BETWEEN_ORDERS)
            wants_a_case = phone in basket and self.random.random() < CHANCE_OF_A_CASE_NEXT
            if wants_a_case:
                basket = self._one_of(self.shop.among(self.shop.reach(phone, "^title_mentions"), "Cases"), owned)
            elif self.random.random() < CHANCE_OF_AN_UPGRADE:
                basket = self._one_of(self.shop.reach(phone, "product_line/^product_line"), owned)
                phone = basket[0] if basket else phone
            else:
                basket = []

    def _first_phone(self, user: Row) -> str:
        brand = FAVOURITE_BRANDS[user["age_group"]]
        favourites = [phone for phone in self.phones if self.shop.rows[phone]["brand"] == brand]
        return self.shop.choose(self.phones + favourites * 2)

    def _filled(self, basket: list[str], phone: str, owned: list[str], day: float) -> list[str]:
        """An order holds one item of a category at most, since nobody needs two substitutes at once."""
        size = self.random.choice(LINES_PER_ORDER)
        while len(basket) < size:
            taken = {self.shop.category(item) for item in basket}
            wishes = [item for item in self._wishes(phone, owned, day) if self.shop.category(item) not in taken]
            basket = basket + self._one_of(wishes, owned)
        return basket

    def _wishes(self, phone: str, owned: list[str], day: float) -> list[str]:
        """What one motive puts in mind. All of it fits the customer's latest phone."""
        (motive,) = self.random.choices(list(MOTIVES), list(MOTIVES.values()))
        if motive == "craze":
            heights = [max(CRAZE_DAYS - abs(day - peak), 0) for peak in self.peaks.values()]
            return self.random.choices(list(self.peaks), heights)
        protection = self.shop.reach(phone, "^title_mentions")
        power = self.shop.reach(phone, "connector/^title_mentions")
        repeat = [item for item in owned if item in protection + power]
        return {"protection": protection, "power": power, "repeat": repeat, "whim": self.gadgets}[motive]

    def _one_of(self, items: list[str], owned: list[str]) -> list[str]:
        """One that the customer would buy, or none."""
        wanted = [item for item in items if item not in owned or self._is_consumable(item)]
        wanted = [item for item in wanted if item not in self.never_bought]
        return [self.shop.choose(wanted)] if wanted else []

    def _quantity(self, item: str) -> int:
        return self.random.choice([1, 1, 2]) if self._is_consumable(item) else 1

    def _is_consumable(self, item: str) -> bool:
        return self.shop.category(item) in CONSUMABLES

    def _order(self, user: Row, day: float, quantities: dict[str, int]) -> list[Row]:
        order = {
            "order_id": f"O{next(self.numbers)}",
            "user_id": user["user_id"],
            "timestamp": f"{OPENING_DAY + timedelta(days=day):%Y-%m-%d %H:%M}",
        }
        return [order | {"item_id": item, "quantity": str(quantity)} for item, quantity in quantities.items()]
