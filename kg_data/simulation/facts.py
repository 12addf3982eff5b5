"""True facts about phones of 2010 to 2018 and their makers, and the Turtle that states them."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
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
with Path(__file__).with_name("phones.csv").open(encoding="utf-8", newline="") as _file:
    PHONES = [Phone(**row) for row in csv.DictReader(_file)]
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
