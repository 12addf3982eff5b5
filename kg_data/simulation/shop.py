"""The simulated shop's customers, and its lists of substitutes and complements, which follow the planted rules."""

from collections import defaultdict
from itertools import product
from random import Random

from kg_data.planted import PLANTED_RULES
from kg_data.simulation.catalogue import Item
from kg_data.simulation.facts import facts

USERS = 1200
DRAWS_PER_RULE = 4
FAVOURITE_BRANDS = {"18-24": "Apple", "25-34": "Google", "35-49": "Samsung", "50+": "Nokia"}
"""The brand of phone that each age group is three times as likely to choose."""

Row = dict[str, str]


class Shop:
    def __init__(self, catalogue: list[Item], random: Random) -> None:
        self.random = random
        self.rows = {item.row["item_id"]: item.row for item in catalogue}
        self.items = list(self.rows)
        self.uses = {item.row["item_id"]: item.use for item in catalogue}
        self.appeal = {item: 0.7 + 3 * random.random() ** 3 for item in self.items}
        phones = {item.entity: item.row["item_id"] for item in catalogue if item.is_phone}
        mentions = [(i.row["item_id"], "title_mentions", i.entity) for i in catalogue if i.entity and not i.is_phone]
        self.edges: dict[tuple[str, str], list[str]] = defaultdict(list)
        for head, relation, tail in [*facts(), *mentions]:
            head = phones.get(head, head)
            tail = phones.get(tail, tail)
            self.edges[head, relation].append(tail)
            self.edges[tail, f"^{relation}"].append(head)

    def users(self) -> list[Row]:
        return [
            {
                "user_id": f"U{number:04}",
                "age_group": self.random.choice(list(FAVOURITE_BRANDS)),
                "country": self.random.choice(["Canada", "Germany", "India", "Ireland", "United States"]),
                "membership": self.random.choice(["basic", "basic", "plus"]),
            }
            for number in range(1, USERS + 1)
        ]

    def associations(self) -> list[Row]:
        found = set()
        for kind, rules in PLANTED_RULES.items():
            for item, rule in product(self.items, rules):
                if others := self._fit_for_list(item, kind, self.reach(item, rule)):
                    found |= {(item, self.choose(others), kind) for _ in range(DRAWS_PER_RULE)}
        return [{"item_id": a, "other_item_id": b, "type": kind} for a, b, kind in sorted(found)]

    def among(self, items: list[str], *categories: str) -> list[str]:
        return [item for item in items if self.category(item) in categories]

    def category(self, item: str) -> str:
        return self.rows[item]["category"]

    def reach(self, start: str, *rules: str) -> list[str]:
        """The other items that the rules lead to."""
        ends = []
        for rule in rules:
            nodes = [start]
            for step in rule.split("/"):
                nodes = [there for here in nodes for there in self.edges[here, step]]
            ends += nodes
        return [end for end in ends if end != start]

    def choose(self, items: list[str]) -> str:
        return self.random.choices(items, [self.appeal[item] for item in items])[0]

    def _fit_for_list(self, item: str, kind: str, reached: list[str]) -> list[str]:
        """A complement is of another category, and a substitute has the same category and use.

        Only an accessory with no such substitute is listed with those for related phones: where the rule
        leads nowhere, for the model before.
        """
        category = self.category(item)
        if "bought" in kind:
            return [other for other in reached if self.category(other) != category]
        alike = [other for other in self.among(self.items, category) if self.uses[other] == self.uses[item]]
        alike.remove(item)
        if kind == "also_viewed":
            return alike
        for_model_before = self.reach(item, "title_mentions/^successor/^title_mentions")
        return [] if alike else self.among(reached or for_model_before, category)
