"""What the name of a file or a database's table says about its content."""

import re
from functools import lru_cache

from rulerec.ingest.readers.headers import in_english, words
from rulerec.ingest.readers.vocabulary import VOCABULARY
from rulerec.settings.data import TableName

UNNAMED = 100
"""The rank of a name that does not suggest the table."""
_FILLER = r"\b(export(ed)?|data(set)?|all|full|raw|list|table|log|report|history|sample|train|part|v|\d+)\b"
_DATES = r"\d+|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"


@lru_cache(4096)
def name_words(stem: str) -> str:
    """`wc product` for `wc-product-export-1-3-2025`."""
    return " ".join(re.sub(_FILLER, "", in_english(stem)).split())


def rank_of(stem: str, table: TableName) -> int:
    """How surely the name suggests the table, from 0. A plain name comes before one with filler words."""
    fits = [
        re.fullmatch(form, name)
        for form in VOCABULARY["table_names"][table]
        for name in (stem.lower(), name_words(stem))
    ]
    return next((rank for rank, fit in enumerate(fits) if fit), UNNAMED)


def browsing_kind(stem: str) -> str | None:
    """`view` for `item_views`."""
    forms = VOCABULARY["browsing_names"]
    return next((kind for kind, form in forms.items() if re.search(rf"\b({form})\b", words(stem))), None)


def series_of(name: str) -> str:
    """What the parts of one export have in common: their name, less numbers, months and `__prior` or `__train`."""
    return re.sub(rf"{_DATES}|__(prior|train)\b", "", name.lower())


@lru_cache(2**16)
def naming_of(stem: str, noun: str) -> int:
    """3 if the table is `brands` for the noun `brand`, 2 if `shop_brand`, 1 if the noun is `main brand`, and else 0."""
    name = re.sub(r"\b(lang|master|header|dim)\b", "", name_words(stem))
    table, whole, last = (text.replace(" ", "").rstrip("iesy") for text in (name, noun, noun.rpartition(" ")[2]))
    return 0 if len(whole) < 2 else 3 if table == whole else 2 if table.endswith(whole) else int(table == last)
