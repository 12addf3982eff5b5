"""Finds the entities that an item's brand, title and description mention."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import filterfalse

from rulerec.ingest.linking.choice import Chooser
from rulerec.ingest.linking.facts import EntityFacts
from rulerec.ingest.linking.likeness import is_one_ordinary_word
from rulerec.ingest.linking.listings import Listing
from rulerec.ingest.linking.names import NameIndex
from rulerec.ingest.linking.spans import Span, spans_in
from rulerec.ingest.linking.table import MENTIONS, ItemLink
from rulerec.ingest.linking.variants import COLOURS, TRADE_WORDS
from rulerec.ingest.linking.words import content_of, is_model_name, is_ordinary_phrase, key_of, split_brackets
from rulerec.support.progress import track
from rulerec.support.words import FUNCTION_WORDS, is_proper, words_of

FEWEST_USES = 3
LEAST_BRAND_SHARE = 0.05
"""A word is a brand if it is the brand of this share of the titles that have it: "Apple" is, a stray "Case" is not."""
BOILERPLATE_SHARE = 0.2
FEWEST_FOR_BOILERPLATE = 20
_RUNNING_TEXT = re.compile(r"(?<!\w)[a-z]\w*,? $")
_ADDRESS = re.compile(r"[.@/]\w")
_FITS = re.compile(r"\b(?:for|fits|compatible with)(?: the)?\s+$", re.IGNORECASE)


class Usage:
    """How the catalogue writes each name: its text shows which are common words, in any language with capitals."""

    def __init__(self) -> None:
        self._lower: Counter[str] = Counter()
        self._capitalised: Counter[str] = Counter()

    def count(self, text: str, span: Span) -> None:
        if _ADDRESS.match(text, span.end):
            return
        if span.text.islower() and not text.islower():
            self._lower[span.key] += 1
        elif span.text[0].isupper() and _RUNNING_TEXT.search(text[max(0, span.start - 30) : span.start]):
            self._capitalised[span.key] += 1

    def is_common(self, key: str) -> bool:
        return self._lower[key] > max(1, self._capitalised[key])

    def is_name(self, key: str) -> bool:
        return self._capitalised[key] >= max(FEWEST_USES, 9 * self._lower[key])


class MentionFinder:
    def __init__(self, listings: list[Listing], index: NameIndex, facts: EntityFacts, titles_are_names: bool) -> None:
        self._listings = listings
        self._index = index
        self._facts = facts
        self._titles_are_names = titles_are_names
        self._brands = Counter(key for listing in listings for key in listing.brand_keys)
        self._usage = Usage()
        self._titles_with: Counter[str] = Counter()
        self._spans: list[list[tuple[str, Span]]] = []
        for listing in track(listings, "Finding names"):
            in_title = list(spans_in(listing.title, index))
            in_description = list(spans_in(listing.description, index))
            self._titles_with.update({span.key for span in in_title})
            for span in in_description:
                self._usage.count(listing.description, span)
            spans = [("title", span) for span in in_title] + [("description", span) for span in in_description]
            self._spans.append([(field, span) for field, span in spans if _looks_like_name(listing, field, span)])
        named = [index.named(key) for key in self._brands]
        models = {span.key: span.names for spans in self._spans for _, span in spans if is_model_name(span.text)}
        self._brand_chooser = Chooser(facts, named)
        self._chooser = Chooser(facts, [*named, *models.values()])

    def links(self, same: dict[str, ItemLink]) -> Iterator[ItemLink]:
        """Yield a link per item and entity, from the first field that has it. `same` is by item."""
        for listing, spans in track(zip(self._listings, self._spans, strict=True), "Linking", len(self._listings)):
            identity = same.get(listing.item_id)
            linked = {identity.entity_id} if identity else set()
            if identity:  # the title is this entity's name, so the names inside it are not mentions
                spans = [(field, span) for field, span in spans if field != "title"]
            for link in self._mentions(listing, spans, linked):
                if link.entity_id not in linked:
                    linked.add(link.entity_id)
                    yield link

    def _mentions(self, listing: Listing, spans: list[tuple[str, Span]], linked: set[str]) -> Iterator[ItemLink]:
        """`linked` grows as the links are taken, and each supports the next."""
        models = {span.names[0].entity for _, span in spans if len(span.names) == 1 and is_model_name(span.text)}
        for field, brand in listing.brands:
            names = list(filterfalse(self._brand_chooser.rules_out, self._index.named(key_of(brand))))
            if choice := self._brand_chooser.choose(names, brand, listing, linked | models):
                yield choice.link(listing, MENTIONS, field, brand, f"the {field} is", 0.9)
        for field, span in spans:
            chooser = self._brand_chooser if span.key in self._brands else self._chooser
            choice = chooser.choose(span.names, span.text, listing, linked | models)
            if choice and (grounds := self._grounds(listing, field, span, choice.name.entity, linked | models)):
                how, confidence = grounds
                confidence -= 0.1 * (field == "description")
                yield choice.link(listing, MENTIONS, field, span.text, f"the {field} has {how}", confidence)

    def _grounds(
        self, listing: Listing, field: str, span: Span, entity: str, linked: set[str]
    ) -> tuple[str, float] | None:
        """Why the words are the entity's name and not just words, with a confidence."""
        text = getattr(listing, field)
        words = content_of(span.text)
        if span.key in listing.brand_keys:
            return "the item's brand", 0.9
        is_model = is_model_name(span.text)
        in_a_name = field == "title" and self._titles_are_names and not listing.is_product
        if in_a_name and not (_FITS.search(text[: span.start]) and (is_model or not is_one_ordinary_word(span.text))):
            return None  # "Dead Man Walking" does not mention "Dead Man".
        if is_model:
            return "the name", 0.9
        if words <= COLOURS | TRADE_WORDS:
            return None
        if not self._facts.about(entity).neighbours.isdisjoint(linked):
            return "a neighbour of another of the item's links,", 0.8
        if self._usage.is_common(span.key):
            return None
        if not is_ordinary_phrase(span.text):
            return "the name", 0.8
        if self._facts.describes_products(entity):
            return "a word that the graph ties to products,", 0.7
        if len(words) > 1:
            return None if self._is_boilerplate(span) else ("the name", 0.7)
        is_brand = self._brands[span.key] > LEAST_BRAND_SHARE * self._titles_with[span.key]
        if is_brand or self._usage.is_name(span.key):
            return "a word that the catalogue uses as a name,", 0.7
        following = words_of(text[span.end :])[:1]
        if field == "title" and span.start == 0 and is_proper(span.key) and FUNCTION_WORDS.isdisjoint(following):
            return "in the brand's place", 0.6
        return None

    def _is_boilerplate(self, span: Span) -> bool:
        titles = self._titles_with[span.key]
        return titles >= max(FEWEST_FOR_BOILERPLATE, BOILERPLATE_SHARE * len(self._listings))


def _looks_like_name(listing: Listing, field: str, span: Span) -> bool:
    text = getattr(listing, field)
    if field == "title" and span.key == key_of(split_brackets(text)[0]):
        return False  # A whole title is the entity or nothing.
    if is_model_name(span.text):
        return True
    uncapitalised = span.text.islower() and not text.islower() and is_ordinary_phrase(span.text)
    too_short = len(span.key) < 3 and span.key.isascii() and not (span.text.isupper() and len(span.key) == 2)
    return any(map(str.isalpha, span.key)) and not uncapitalised and not too_short
