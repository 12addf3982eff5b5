"""What the name of a file or a database's table says about its content."""

import re
from functools import lru_cache

from rulerec.ingest.readers.columns.headers import in_english, words
from rulerec.settings.data import TableName

LINES = r".*((order|invoice|basket|sales?|transaction)s? ?(item|line|detail|product|position)s?|line ?items)"
UNNAMED = 100
"""The rank of a name that does not suggest the table."""
_LOOSE_NAMES: dict[TableName, list[str]] = {
    "interactions": [
        "ratings|orders|purchases|transactions|sales",
        "(.* )?(order|purchase|sale)s?",
        "(.* )?(interaction|rating|transaction|invoice|basket)s?",
        LINES,
        rf"{LINES}\b.*",
        "(.* )?(event|review|behaviou?r)s?",
    ],
    "items": [
        "products?|movies|catalog|catalogue",
        "(?!.*(cart|basket|wish|order|invoice|sales|ship|quote|credit|refund|return))"
        "(.* )?(item|product|article|book|movie|catalog|catalogue)s?",
    ],
    "users": ["(.* )?(customer|client)s?", "(.* )?(user|member|household|demographic)s?"],
    "kg": ["kg .*|(.* )?(kg|graph|triples)|edges"],
    "entities": ["(.* )?(nodes|entities)"],
}
"""For each table, the patterns that its name may fit, the surest first."""
_BROWSING = {"view": "(page)?view(s|ed)?|clicks?", "cart": "carts?", "wish": "wish ?(lists?|es)|favou?rites"}
_FILLER = r"\b(export(ed)?|data(set)?|all|full|raw|list|table|log|report|history|sample|train|part|v|\d+)\b"
_DATES = r"\d+|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"


@lru_cache(4096)
def name_words(stem: str) -> str:
    """`wc product` for `wc-product-export-1-3-2025`."""
    return " ".join(re.sub(_FILLER, "", in_english(words(stem))).split())


def rank_of(stem: str, table: TableName) -> int:
    """How surely the name suggests the table, from 0. A plain name comes before one with filler words."""
    fits = [re.fullmatch(form, name) for form in _LOOSE_NAMES[table] for name in (stem.lower(), name_words(stem))]
    return next((rank for rank, fit in enumerate(fits) if fit), UNNAMED)


def browsing_kind(stem: str) -> str | None:
    """`view` for `item_views`."""
    return next((kind for kind, form in _BROWSING.items() if re.search(rf"\b({form})\b", words(stem))), None)


def series_of(name: str) -> str:
    """What the parts of one export have in common: their name, less numbers, months and `__prior` or `__train`."""
    return re.sub(rf"{_DATES}|__(prior|train)\b", "", name.lower())


@lru_cache(2**16)
def naming_of(stem: str, noun: str) -> int:
    """3 if the table is `brands` for the noun `brand`, 2 if `shop_brand`, 1 if the noun is `main brand`, and else 0."""
    name = re.sub(r"\b(lang|master|header|dim)\b", "", name_words(stem))
    table, whole, last = (text.replace(" ", "").rstrip("iesy") for text in (name, noun, noun.rpartition(" ")[2]))
    return 0 if len(whole) < 2 else 3 if table == whole else 2 if table.endswith(whole) else int(table == last)
