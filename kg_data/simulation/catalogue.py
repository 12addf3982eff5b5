"""The simulated shop's items. The accessories, most of their brands, and all prices and colours are invented."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from kg_data.simulation.facts import DOCK, LIGHTNING, MICRO, PHONES, TYPE_C

COLOURS = ["Black", "White", "Silver", "Grey", "Blue", "Red", "Gold", "Green"]
WAREHOUSES = ["North", "South", "East", "West", "Central", "Harbour"]
BRANDS = ["Armorix", "Brisko", "Calvano", "Dunmoor", "Elvetta", "Fennik", "Gravik", "Holloway & Finch"]
CASES = ["Slim Case", "Rugged Case with Kickstand", "Leather Wallet Case", "Flip Cover", "Silicone Bumper Case"]
PROTECTORS = ["Tempered Glass Screen Protector", "Anti-Glare Screen Protector (3-Pack)", "Privacy Screen Protector"]
PLUGS = {DOCK: "30-Pin", LIGHTNING: "Lightning", MICRO: "Micro-USB", TYPE_C: "USB-C"}
POWER = {
    "Cables": ["Cable, 1 m", "Cable, 2 m", "Braided Cable, 1.5 m", "Coiled Cable", "Short Cable (2-Pack)"],
    "Chargers": ["Wall Charger", "Car Charger", "Charging Stand", "Power Bank, 5000 mAh"],
}
AUDIO_BRANDS = {"Beats by Dr. Dre": "Beats Electronics", "JBL": "JBL", "AKG": "AKG", "Sony": "Sony Corporation"}
AUDIO = ["In-Ear Headphones", "On-Ear Headphones", "Wireless Earphones"]
UNIVERSAL = ["Dashboard Mount", "Bike Mount", "Desk Stand", "Selfie Stick", "Stylus Pen", "Running Armband"]


class Item(NamedTuple):
    row: dict[str, str]
    """Its line in `items.csv`."""
    entity: str
    """The phone that it is or the entity that its title mentions, if any. The linker has to find this out."""
    use: str
    """What it shares with its substitutes: a phone's family, an accessory's phone or plug, or a gadget's kind."""

    @property
    def is_phone(self) -> bool:
        return self.row["category"] == "Phones"


def make_catalogue(random: Random) -> list[Item]:
    items = []
    for number, (title, brand, category, entity, use, (low, high)) in enumerate(_products(random), 1):
        colour = random.choice(COLOURS)
        row = {
            "item_id": f"P{number:03}",
            "title": title.format(colour=colour),
            "brand": brand,
            "category": category,
            "price": f"{random.randint(low, high)}.99",
            "colour": colour,
            "warehouse": random.choice(WAREHOUSES),
            "parent_id": "",
        }
        items.append(Item(row, entity, use))
    headphones = [item for item in items if item.row["category"] == "Headphones"]
    for number, item in enumerate(headphones, 1):
        item.row["parent_id"] = f"H{number:02}"
        items.append(_in_another_colour(item, f"P{len(items) + 1:03}", random))
    return items


def _in_another_colour(item: Item, item_id: str, random: Random) -> Item:
    colour = random.choice([colour for colour in COLOURS if colour != item.row["colour"]])
    title = item.row["title"].removesuffix(item.row["colour"]) + colour
    return item._replace(row=item.row | {"item_id": item_id, "title": title, "colour": colour})


def _products(random: Random) -> Iterator[tuple[str, str, str, str, str, tuple[int, int]]]:
    """Title, brand, category, entity, use and range of prices."""
    for phone in PHONES:
        style = random.choice(["{}", "{} ({{colour}})", "{}, {{colour}}, Unlocked", "{} - Unlocked"])
        family = phone.product_line or phone.brand
        yield style.format(phone.full_name), phone.brand, "Phones", phone.name, family, (89, 599)
    for phone in PHONES:
        for category, kinds, count in ("Cases", CASES, 3), ("Screen Protectors", PROTECTORS, random.randint(1, 2)):
            for kind in random.sample(kinds, count):
                brand = random.choice(BRANDS)
                name = random.choice([phone.name, phone.full_name])
                ending = ", {colour}" if category == "Cases" else ""
                yield f"{brand} {kind} for {name}{ending}", brand, category, phone.name, phone.name, (5, 34)
    for connector, plug in PLUGS.items():
        for category, kinds in POWER.items():
            for kind in kinds:
                brand = random.choice(BRANDS)
                yield f"{brand} {plug} {kind}", brand, category, connector, plug, (4, 29)
    for brand, company in AUDIO_BRANDS.items():
        for kind in AUDIO:
            yield f"{brand} {kind}, {{colour}}", brand, "Headphones", company, kind, (24, 179)
    for kind in UNIVERSAL:
        for brand in random.sample(BRANDS, 3):
            yield f"{brand} {kind}, {{colour}}", brand, "Mounts and Extras", "", kind, (5, 24)
