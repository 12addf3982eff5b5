"""Tells a product's own title, "Apple iPhone 5 16GB, Black", from an accessory's, "iPhone 5 Case, Black"."""

import re

from rulerec.ingest.linking.facts import EntityFacts
from rulerec.ingest.linking.listings import Listing
from rulerec.ingest.linking.names import Name, NameIndex
from rulerec.ingest.linking.spans import Span
from rulerec.ingest.linking.words import content_of, is_model_name, key_of, split_brackets
from rulerec.support.words import words_of

COLOURS = frozenset(
    """black white grey gray silver gold red blue green yellow orange pink purple violet brown beige navy teal cyan
    bronze copper graphite charcoal slate titanium platinum champagne""".split()  # noqa: SIM905
)
TRADE_WORDS = frozenset(
    """new used refurbished renewed certified unlocked factory international version edition model prepaid gsm cdma lte
    wifi wi fi cellular dual sim phone smartphone cell mobile hardcover paperback dvd remastered""".split()  # noqa: SIM905
)
_MEASURE = re.compile(
    r"""(?<![\w.])\d+(?:[.,]\d+)?[ -]?(?:(?:[kmgt]b|[gm]hz|mp|inch|[cm]m|k?g|m?l|oz|lbs?)\b|["”])""", re.IGNORECASE
)
_SEPARATOR = re.compile(r"[,;|()\[\]]|\s[-–—/]\s")


def variant_of(listing: Listing, span: Span, index: NameIndex, facts: EntityFacts) -> list[Name]:
    """The names in `span` for which the rest of the title is only their maker and qualifiers."""
    before = listing.title[: span.start]
    after = listing.title[span.end :]
    if span.key in listing.brand_keys:
        return []
    maker = [word for word in words_of(before) if word not in TRADE_WORDS]
    # A colour alone proves nothing: "Barry White" is no variant of "Barry".
    if not (_MEASURE.search(after) or is_model_name(span.text) or listing.is_product or maker):
        return []
    return [
        name
        for name in span.names
        if _is_maker(maker, name, listing, index, facts) and _only_qualifies(after, facts.about(name.entity).type_words)
    ]


def _is_maker(words: list[str], name: Name, listing: Listing, index: NameIndex, facts: EntityFacts) -> bool:
    about = facts.about(name.entity)
    if set(words) <= content_of(" ".join(index.labels[name.entity])):
        return True
    key = key_of(" ".join(words))
    if about.neighbour_keys:  # The graph knows better than the brand: "OtterBox iPhone 5, Black" is a case.
        return any(neighbour.startswith(key) for neighbour in about.neighbour_keys) and (
            set(words) <= about.neighbour_words
        )
    return key in listing.brand_keys or (not listing.is_product and is_model_name(name.text) and bool(index.named(key)))


def _only_qualifies(text: str, type_words: frozenset[str]) -> bool:
    measured = False
    for part in _SEPARATOR.split(split_brackets(f"_{text}")[0]):
        part, measures = _MEASURE.subn(" ", part)
        words = words_of(part)
        other = [
            at for at, word in enumerate(words) if not (word in COLOURS or word in TRADE_WORDS or word in type_words)
        ]
        if other:
            # One other word may name a shade: "16GB Space Gray", "16GB, Black Mist".
            beside = words[other[0] + 1 : other[0] + 2] + (words[other[0] - 1 : other[0]] if measured else [])
            if len(other) > 1 or COLOURS.isdisjoint(beside) or not (measures or measured):
                return False
        measured = measured or bool(measures)
    return True
