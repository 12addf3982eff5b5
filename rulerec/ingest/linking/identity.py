"""Finds the entity that each item is."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from rulerec.ingest.linking.choice import Choice, Chooser, contradicts
from rulerec.ingest.linking.facts import EntityFacts
from rulerec.ingest.linking.likeness import (
    differs_by_article,
    is_one_ordinary_word,
    is_reworded,
    is_slip,
    is_typo,
    short_forms,
)
from rulerec.ingest.linking.listings import Listing
from rulerec.ingest.linking.names import SHORTENED, Name, NameIndex
from rulerec.ingest.linking.spans import spans_in
from rulerec.ingest.linking.table import SAME, ItemLink
from rulerec.ingest.linking.variants import variant_of
from rulerec.ingest.linking.words import content_of, is_model_name, key_of, split_brackets, years_in
from rulerec.support.progress import track

FEWEST_NAMED = 20


class Way(NamedTuple):
    """A way for a title to stand for a name."""

    wording: str
    confidence: float
    is_guess: bool = False
    """A guess stands only if no other item has the entity."""


WHOLE = Way("is", 0.95)
VARIANT = Way("is a maker and qualifiers around", 0.9)
MISSPELT = Way("is a near spelling of", 0.8)
OTHER_TITLE = Way("has in brackets", 0.75)
SIMILAR = Way("differs slightly from", 0.65, is_guess=True)
SHORTER = Way("is a short form of", 0.65, is_guess=True)
LONGER = Way("is a long form of", 0.6, is_guess=True)
REWORDED = Way("has nearly the words of", 0.6, is_guess=True)


class Reading(NamedTuple):
    way: Way
    text: str
    names: list[Name]


class Match(NamedTuple):
    listing: Listing
    way: Way
    text: str
    choice: Choice


class Identifier:
    def __init__(self, listings: list[Listing], index: NameIndex, facts: EntityFacts) -> None:
        self._index = index
        self._facts = facts
        self._titled = [listing for listing in listings if listing.title.strip()]
        titles = track(self._titled, "Reading titles")
        self._plain = [list(_possible(self._plain_readings(listing), listing)) for listing in titles]
        firsts = [readings[0] for readings in self._plain if readings]
        self._chooser = Chooser(facts, (first.names for first in firsts))
        named = sum(first.way is WHOLE for first in firsts)
        share = named / len(self._titled) if named >= FEWEST_NAMED else 0.0
        self.titles_are_names = share >= 0.1
        """Whether titles are entities' names, as for films and musicians, and not a shop's descriptions."""
        self._most_are_named = share >= 0.5
        """Whether most titles are names.

        An unmatched item is then probably in the graph too, under an unmatched name.
        """

    def links(self) -> list[ItemLink]:
        by_entity = defaultdict(list)
        for listing, plain in track(zip(self._titled, self._plain, strict=True), "Linking", len(self._titled)):
            if match := self._match(listing, plain):
                by_entity[match.choice.name.entity].append(match)
        return [_link(*match) for matches in by_entity.values() for match in self._uncontested(matches)]

    def _match(self, listing: Listing, plain: list[Reading]) -> Match | None:
        for way, text, names in chain(plain, _possible(self._loose_readings(listing), listing)):
            free = (name for name in names if not (way.is_guess and name.entity in self._chooser.certain))
            if names := [name for name in free if not self._is_wrong_type(name, text, listing)]:
                choice = self._chooser.choose(names, text, listing)
                return Match(listing, way, text, choice) if choice else None
        return None

    def _uncontested(self, matches: list[Match]) -> list[Match]:
        """Of the matches with one entity, those that can all be right. Variants share an entity; remakes do not."""
        if len(matches) == 1:
            return matches
        firm = [match for match in matches if not match.way.is_guess]
        dated = [match.listing.years for match in firm if match.way is WHOLE and not match.listing.is_product]
        years = [min(years) for years in dated if years]
        if not years or max(years) - min(years) < 2:
            return firm
        name = firm[0].choice.name
        stated = years_in([name.qualifier, *self._facts.about(name.entity).neighbour_keys])
        return [match for match in firm if match.listing.years & stated]

    def _is_wrong_type(self, name: Name, text: str, listing: Listing) -> bool:
        """Whether the entity is of a type unlike the catalogue's, with nothing else to speak for it.

        A long name or the item's other fields outweigh the type, since a catalogue may hold a few odd items.
        """
        if not self._chooser.rules_out(name):
            return False
        return len(content_of(text)) < 4 and not is_model_name(text) and not self._chooser.agreement(name, listing)

    def _plain_readings(self, listing: Listing) -> Iterator[Reading]:
        title, _ = split_brackets(listing.title)
        surname, _, forename = title.partition(", ")
        texts = [listing.title, title] + ([f"{forename} {surname}"] if 0 < len(forename.split()) < 3 else [])
        for text in dict.fromkeys(texts):
            names = [name for name in self._index.named(key_of(text)) if not differs_by_article(text, name.text)]
            if is_one_ordinary_word(text):  # "Target" need not be "Target Corporation".
                names = _in_full(names)
            yield Reading(WHOLE, text, names)
        for span in islice(spans_in(listing.title, self._index), 3):
            if key_of(title) != span.key:
                yield Reading(VARIANT, span.text, variant_of(listing, span, self._index, self._facts))

    def _loose_readings(self, listing: Listing) -> Iterator[Reading]:
        title, brackets = split_brackets(listing.title)
        key = key_of(title)
        near = [name for name in _in_full(self._index.nearest(key)) if is_slip(title, name.text)]
        mostly_absent = self.titles_are_names and not self._most_are_named
        if " " in title or not mostly_absent:
            yield Reading(MISSPELT, title, [name for name in near if is_typo(title, name.text)])
        if listing.years or not mostly_absent:
            yield Reading(SIMILAR, title, _in_full(self._index.named(key)))
        if listing.is_product:
            return  # The guesses below would take "Leather Case (Galaxy Nexus)" for the phone.
        others = [other.removeprefix("a.k.a. ").removeprefix("aka ") for other in brackets if not years_in([other])]
        if (self.titles_are_names and listing.years) or years_in(brackets):
            yield from self._parts(OTHER_TITLE, others)
        if self._most_are_named:
            yield Reading(SIMILAR, title, near)
        if self.titles_are_names:
            overlapping = _in_full(self._index.overlapping(key))
            longer = [name for name in overlapping if key in map(key_of, short_forms(name.text))]
            if len(content_of(title)) > 1:  # "Tron" is not "Tron: Legacy".
                yield Reading(SHORTER, title, longer)
            reworded = [name for name in overlapping if is_reworded(title, name.text, self._most_are_named)]
            yield Reading(REWORDED, title, reworded)
        if self._most_are_named:
            yield from self._parts(LONGER, others + short_forms(title))

    def _parts(self, way: Way, parts: list[str]) -> Iterator[Reading]:
        for part in parts:
            if not is_one_ordinary_word(part) and not is_model_name(part):
                yield Reading(way, part, _in_full(self._index.named(key_of(part))))


def _possible(readings: Iterator[Reading], listing: Listing) -> Iterator[Reading]:
    for way, text, names in readings:
        if names := [name for name in names if not contradicts(name, listing)]:
            yield Reading(way, text, names)


def _in_full(names: list[Name]) -> list[Name]:
    return [name for name in names if name.rank != SHORTENED]


def _link(listing: Listing, way: Way, text: str, choice: Choice) -> ItemLink:
    confidence = way.confidence - 0.1 * (way is WHOLE and is_one_ordinary_word(text))
    return choice.link(listing, SAME, "title", text, f"the title {way.wording}", confidence)
