"""The simulated shop's customers, and its associations: random walks along the planted rules, with noise."""

from collections import defaultdict
from random import Random

from kg_data.planted import PLANTED_RULES
from kg_data.simulation.catalogue import Item
from kg_data.simulation.facts import facts

USERS = 1200
NOISE = 0.15
"""The share of associations that follow no rule."""
WALKS_PER_RULE = 3
FAVOURITE_BRANDS = {"18-24": "Apple", "25-34": "Google", "35-49": "Samsung", "50+": "Nokia"}
"""The brand of phone that each age group is three times as likely to choose."""

Row = dict[str, str]


class Shop:
    def __init__(self, catalogue: list[Item], random: Random) -> None:
        self.random = random
        self.rows = {item.row["item_id"]: item.row for item in catalogue}
        self.items = list(self.rows)
        self.appeal = {item: 0.3 + 3 * random.random() ** 3 for item in self.items}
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
            for item in self.items:
                for rule in rules * WALKS_PER_RULE:
                    if other := self.walk(item, rule):
                        found.add((item, self.choose(self.items) if self.random.random() < NOISE else other, kind))
        return [{"item_id": a, "other_item_id": b, "type": kind} for a, b, kind in sorted(found) if a != b]

    def among(self, items: list[str], *categories: str) -> list[str]:
        return [item for item in items if self.rows[item]["category"] in categories]

    def walk(self, node: str, rule: str) -> str | None:
        """Where one random walk along `rule` ends, unless it gets stuck."""
        for step in rule.split("/"):
            if not self.edges[node, step]:
                return None
            node = self.choose(self.edges[node, step])
        return node

    def choose(self, nodes: list[str]) -> str:
        return self.random.choices(nodes, [self.appeal.get(node, 1) for node in nodes])[0]
