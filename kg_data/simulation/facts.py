"""True facts about phones of 2010 to 2018 that the simulation needs. The sample's kg.ttl states them, and more."""

import csv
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
RELATIONS = ("maker", "product_line", "operating_system", "connector", "successor")


def facts() -> Iterator[tuple[str, str, str]]:
    """Head, relation and tail, with entities given by name."""
    for phone in PHONES:
        yield from ((phone.name, field, tail) for field in RELATIONS if (tail := getattr(phone, field)))
