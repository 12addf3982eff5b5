"""What the name of a file or a database's table says about its content."""

import re

from rulerec.ingest.readers.columns.headers import in_english, words
from rulerec.ingest.readers.finding.sources import Source
from rulerec.ingest.readers.layout import ambiguity
from rulerec.settings.data import TableName

LINES = r".*((order|invoice|basket|sales?|transaction)s? ?(item|line|detail|product|position)s?|line ?items)"
LOGS = "(.* )?(event|review|behaviou?r)s?"
LOOSE_NAMES: dict[TableName, list[str]] = {
    "interactions": [
        "ratings|orders|purchases|transactions|sales",
        "(.* )?(order|purchase|sale)s?",
        "(.* )?(interaction|rating|transaction|invoice|basket)s?",
        LOGS,
    ],
    "items": [
        "products?|movies|catalog|catalogue",
        "(?!.*(cart|basket|wish|order))(.* )?(item|product|article|book|movie|catalog|catalogue)s?",
    ],
    "users": ["(.* )?(customer|client)s?", "(.* )?(user|member|household|demographic)s?"],
    "kg": ["kg .*|(.* )?(kg|graph|triples)|edges"],
    "entities": ["(.* )?(nodes|entities)"],
}
"""For each table, the patterns that its name may fit, the surest first."""
_FILLER = r"\b(export(ed)?|data(set)?|all|full|raw|list|table|log|report|history|sample|train|part|v|\d+)\b"
_DATES = r"\d+|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"
_MOST_COMPARED = 12


def name_words(source: Source) -> str:
    """`wc product` for `wc-product-export-1-3-2025.csv`."""
    return " ".join(re.sub(_FILLER, "", in_english(words(source.stem))).split())


def is_named_as_lines(source: Source) -> bool:
    return bool(re.match(rf"{LINES}\b", name_words(source)))


def by_name(sources: list[Source], table: TableName) -> list[list[Source]]:
    """The sources whose names fit each of the table's patterns. A plain name comes before one with filler words."""
    tiers = []
    for pattern in LOOSE_NAMES[table]:
        for name_of in (lambda source: source.stem.lower(), name_words):
            if tier := [source for source in sources if re.fullmatch(pattern, name_of(source))]:
                tiers.append(tier)
                sources = [source for source in sources if source not in tier]
    return tiers


def are_parts(sources: list[Source]) -> bool:
    """Whether the names differ only in their numbers or months, as the parts of one export do.

    `Sheet1` and `Sheet2` are named so too, and are told apart by their headers.
    """
    if len({re.sub(_DATES, "", source.name.lower()) for source in sources}) != 1:
        return False
    headers = [set(source.sample) for source in sources[:_MOST_COMPARED] if len(sources) > 1 and source.has_header]
    return all(2 * len(header & headers[0]) > min(len(header), len(headers[0])) for header in headers)


def one_table(sources: list[Source], table: TableName, dataset: str) -> list[Source]:
    """The sources, if they are the parts of one table. Otherwise the user must choose."""
    if len(sources) > 1 and not are_parts(sources):
        # Instacart's lines are in order_products__prior and order_products__train.
        are_lines = all(map(is_named_as_lines, sources)) and len({tuple(source.sample) for source in sources}) == 1
        if not are_lines:
            raise ambiguity(dataset, [source.name for source in sources], table)
    return sources
