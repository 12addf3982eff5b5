"""True facts about phones of 2010 to 2018 and their makers, and the Turtle that states them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple


class Phone(NamedTuple):
    name: str
    brand: str
    maker: str
    product_line: str
    operating_system: str
    """The one that it came with."""
    connector: str
    successor: str

    @property
    def full_name(self) -> str:
        return self.name if self.name.startswith(self.brand) else f"{self.brand} {self.name}"


DOCK = "30-pin dock connector"
LIGHTNING = "Lightning connector"
MICRO = "Micro-USB"
TYPE_C = "USB-C"
APPLE = ("Apple", "Apple Inc.", "iPhone", "iOS")
GALAXY_S = ("Samsung", "Samsung Electronics", "Galaxy S series", "Android")
GALAXY_NOTE = ("Samsung", "Samsung Electronics", "Galaxy Note series", "Android")
LG_G = ("LG", "LG Electronics", "LG G series", "Android")
HTC_ONE = ("HTC", "HTC Corporation", "HTC One series", "Android")
MOTO_G = ("Motorola", "Motorola Mobility", "Moto G series", "Android")
XPERIA = ("Sony", "Sony Mobile", "Xperia", "Android")
LUMIA = ("Nokia", "Nokia", "Lumia", "Windows Phone")
PIXEL = ("Google", "Google", "Pixel series", "Android")
BLACKBERRY = ("BlackBerry", "BlackBerry Limited", "", "BlackBerry 10")
ONEPLUS = ("OnePlus", "OnePlus", "", "Android")

PHONES = [
    Phone("iPhone 4", *APPLE, DOCK, "iPhone 4S"),
    Phone("iPhone 4S", *APPLE, DOCK, "iPhone 5"),
    Phone("iPhone 5", *APPLE, LIGHTNING, "iPhone 5s"),
    Phone("iPhone 5c", *APPLE, LIGHTNING, ""),
    Phone("iPhone 5s", *APPLE, LIGHTNING, "iPhone 6"),
    Phone("iPhone 6", *APPLE, LIGHTNING, "iPhone 6s"),
    Phone("iPhone 6s", *APPLE, LIGHTNING, "iPhone 7"),
    Phone("iPhone 7", *APPLE, LIGHTNING, "iPhone 8"),
    Phone("iPhone 8", *APPLE, LIGHTNING, ""),
    Phone("iPhone 6 Plus", *APPLE, LIGHTNING, "iPhone 6s Plus"),
    Phone("iPhone 6s Plus", *APPLE, LIGHTNING, "iPhone 7 Plus"),
    Phone("iPhone 7 Plus", *APPLE, LIGHTNING, ""),
    Phone("Galaxy S III", *GALAXY_S, MICRO, "Galaxy S4"),
    Phone("Galaxy S4", *GALAXY_S, MICRO, "Galaxy S5"),
    Phone("Galaxy S5", *GALAXY_S, MICRO, "Galaxy S6"),
    Phone("Galaxy S6", *GALAXY_S, MICRO, "Galaxy S7"),
    Phone("Galaxy S7", *GALAXY_S, MICRO, "Galaxy S8"),
    Phone("Galaxy S8", *GALAXY_S, TYPE_C, "Galaxy S9"),
    Phone("Galaxy S9", *GALAXY_S, TYPE_C, ""),
    Phone("Galaxy Note II", *GALAXY_NOTE, MICRO, "Galaxy Note 3"),
    Phone("Galaxy Note 3", *GALAXY_NOTE, MICRO, "Galaxy Note 4"),
    Phone("Galaxy Note 4", *GALAXY_NOTE, MICRO, "Galaxy Note 5"),
    Phone("Galaxy Note 5", *GALAXY_NOTE, MICRO, ""),
    Phone("Galaxy Note 8", *GALAXY_NOTE, TYPE_C, ""),
    Phone("Galaxy Nexus", "Samsung", "Samsung Electronics", "Google Nexus", "Android", MICRO, "Nexus 4"),
    Phone("Nexus 4", "LG", "LG Electronics", "Google Nexus", "Android", MICRO, "Nexus 5"),
    Phone("Nexus 5", "LG", "LG Electronics", "Google Nexus", "Android", MICRO, "Nexus 5X"),
    Phone("Nexus 5X", "LG", "LG Electronics", "Google Nexus", "Android", TYPE_C, ""),
    Phone("Nexus 6", "Motorola", "Motorola Mobility", "Google Nexus", "Android", MICRO, "Nexus 6P"),
    Phone("Nexus 6P", "Huawei", "Huawei", "Google Nexus", "Android", TYPE_C, ""),
    Phone("Pixel XL", *PIXEL, TYPE_C, "Pixel 2 XL"),
    Phone("Pixel 2 XL", *PIXEL, TYPE_C, ""),
    Phone("Pixel 2", *PIXEL, TYPE_C, "Pixel 3"),
    Phone("Pixel 3", *PIXEL, TYPE_C, ""),
    Phone("LG G2", *LG_G, MICRO, "LG G3"),
    Phone("LG G3", *LG_G, MICRO, "LG G4"),
    Phone("LG G4", *LG_G, MICRO, "LG G5"),
    Phone("LG G5", *LG_G, TYPE_C, "LG G6"),
    Phone("LG G6", *LG_G, TYPE_C, ""),
    Phone("HTC One M7", *HTC_ONE, MICRO, "HTC One M8"),
    Phone("HTC One M8", *HTC_ONE, MICRO, "HTC One M9"),
    Phone("HTC One M9", *HTC_ONE, MICRO, ""),
    Phone("Moto G4", *MOTO_G, MICRO, "Moto G5"),
    Phone("Moto G5", *MOTO_G, MICRO, "Moto G6"),
    Phone("Moto G6", *MOTO_G, TYPE_C, ""),
    Phone("Xperia Z1", *XPERIA, MICRO, "Xperia Z2"),
    Phone("Xperia Z2", *XPERIA, MICRO, "Xperia Z3"),
    Phone("Xperia Z3", *XPERIA, MICRO, ""),
    Phone("Xperia XZ", *XPERIA, TYPE_C, "Xperia XZ1"),
    Phone("Xperia XZ1", *XPERIA, TYPE_C, ""),
    Phone("Lumia 520", *LUMIA, MICRO, "Lumia 525"),
    Phone("Lumia 525", *LUMIA, MICRO, ""),
    Phone("Lumia 920", *LUMIA, MICRO, ""),
    Phone("Lumia 930", *LUMIA, MICRO, "Lumia 950"),
    Phone("Lumia 950", "Microsoft", "Microsoft Mobile", "Lumia", "Windows 10 Mobile", TYPE_C, ""),
    Phone("BlackBerry Z10", *BLACKBERRY, MICRO, "BlackBerry Z30"),
    Phone("BlackBerry Z30", *BLACKBERRY, MICRO, ""),
    Phone("BlackBerry Q10", *BLACKBERRY, MICRO, ""),
    Phone("OnePlus 5", *ONEPLUS, TYPE_C, "OnePlus 5T"),
    Phone("OnePlus 5T", *ONEPLUS, TYPE_C, ""),
]
PARENT_COMPANIES = {
    "AKG": "Harman International",
    "Beats Electronics": "Apple Inc.",
    "Google": "Alphabet Inc.",
    "Harman International": "Samsung Electronics",
    "JBL": "Harman International",
    "LG Electronics": "LG Corporation",
    "Microsoft Mobile": "Microsoft",
    "Motorola Mobility": "Lenovo",
    "Sony Mobile": "Sony Corporation",
}
DEVELOPERS = {
    "Android": "Google",
    "BlackBerry 10": "BlackBerry Limited",
    "Windows 10 Mobile": "Microsoft",
    "Windows Phone": "Microsoft",
    "iOS": "Apple Inc.",
}
ALIASES = {
    DOCK: ["30-pin"],
    LIGHTNING: ["Lightning"],
    TYPE_C: ["USB Type-C"],
    "Apple Inc.": ["Apple"],
    "Beats Electronics": ["Beats by Dr. Dre"],
    "BlackBerry Limited": ["BlackBerry"],
    "Galaxy S III": ["Galaxy S3"],
    "Galaxy Note II": ["Galaxy Note 2"],
    "HTC Corporation": ["HTC"],
    "LG Electronics": ["LG"],
    "Motorola Mobility": ["Motorola"],
    "Samsung Electronics": ["Samsung"],
    "Sony Corporation": ["Sony"],
}
_TYPES = {
    "maker": ("mobile.phone", "business.company"),
    "product_line": ("mobile.phone", "business.product_line"),
    "operating_system": ("mobile.phone", "computer.operating_system"),
    "connector": ("mobile.phone", "computer.connector"),
    "successor": ("mobile.phone", "mobile.phone"),
    "parent_company": ("business.company", "business.company"),
    "developer": ("computer.operating_system", "business.company"),
}
"""The types of each relation's head and tail."""
_HEADER = """\
# Facts about phones and their makers as of 2018, in the style of Freebase. The ids are this project's own.
@prefix ns: <http://rdf.freebase.com/ns/> .
@prefix v: <http://example.org/vocabulary/> .
@prefix : <http://example.org/phones/> .
"""


def facts() -> Iterator[tuple[str, str, str]]:
    """Head, relation and tail, with entities given by name."""
    for phone in PHONES:
        yield from ((phone.name, field, tail) for field, tail in phone._asdict().items() if tail and field in _TYPES)
    yield from ((company, "parent_company", parent) for company, parent in PARENT_COMPANIES.items())
    yield from ((system, "developer", company) for system, company in DEVELOPERS.items())


def turtle() -> str:
    types: dict[str, str] = {}
    said = defaultdict(list)
    for head, relation, tail in facts():
        types[head], types[tail] = _TYPES[relation]
        said[head].append(f"v:{types[head]}.{relation} {_id(tail)}")
    full_names = {phone.name: [phone.full_name] for phone in PHONES if phone.full_name != phone.name}
    paragraphs = [_HEADER]
    for name in sorted(types, key=_id):
        aliases = full_names.get(name, []) + ALIASES.get(name, [])
        lines = [f'{_id(name)} ns:type.object.name "{name}"@en']
        lines += [f'ns:common.topic.alias "{alias}"@en' for alias in aliases]
        paragraphs.append(" ;\n    ".join([*lines, f"ns:type.object.type v:{types[name]}", *said[name]]) + " .\n")
    return "\n".join(paragraphs)


def _id(name: str) -> str:
    return ":" + "_".join(re.findall(r"\w+", name.lower()))
