"""Chooses among the entities that share a name, or declines to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from typing import NamedTuple

from rulerec.ingest.linking.facts import EntityFacts
from rulerec.ingest.linking.listings import Listing
from rulerec.ingest.linking.names import ALIAS, NAME, Name
from rulerec.ingest.linking.table import ItemLink
from rulerec.ingest.linking.words import article_first, content_of, key_of, numbers_in, years_in
from rulerec.support.words import words_of

MOST_NAMESAKES = 200
USUAL_SHARE = 0.05
"""A trait is usual when this share of the catalogue's entities have it."""
FEWEST_TO_RULE_OUT = 20
LEAST_FIT = 0.25
CLEAR_LEAD = 1.6


class Choice(NamedTuple):
    name: Name
    reasons: list[str]
    """What set it apart from its namesakes; empty if it has none."""

    def link(self, listing: Listing, kind: str, field: str, text: str, how: str, confidence: float) -> ItemLink:
        evidence = f"{how} “{self.name.label}”"
        if self.name.rank == ALIAS:
            evidence += ", an alias"
        if self.reasons:
            evidence += f"; told from its namesakes by {' and '.join(self.reasons)}"
        doubt = 0.1 * bool(self.reasons) + 0.05 * (self.name.rank != NAME)
        return ItemLink(listing.item_id, self.name.entity, kind, field, text, round(confidence - doubt, 2), evidence)


class Chooser:
    """Knows what is typical of the entities that the catalogue names beyond doubt, and chooses others like them."""

    def __init__(self, facts: EntityFacts, named: Iterable[list[Name]]) -> None:
        """`named` has, for each of the catalogue's texts, the names that it may stand for."""
        self._about = facts.about
        sure = {names[0] for names in named if count_entities(names) == 1}
        self.certain = {name.entity for name in sure}
        self._entities = {entity for entity in self.certain if facts.about(entity).traits}
        self._traits = Counter(trait for entity in self._entities for trait in facts.about(entity).traits)
        self._neighbours = Counter(other for entity in self._entities for other in facts.about(entity).neighbours)
        qualifiers = [words for name in sure if (words := _kind_words(name))]
        counts = Counter(word for words in qualifiers for word in words)
        self._qualifier_shares = {word: count / len(qualifiers) for word, count in counts.items()}

    def fit(self, name: Name) -> float:
        """The share of the entity's traits that are usual among the others."""
        traits = self._about(name.entity).traits
        usual = USUAL_SHARE * len(self._entities) + (name.entity in self._entities)
        return sum(self._traits[trait] > usual for trait in traits) / max(1, len(traits))

    def rules_out(self, name: Name) -> bool:
        enough = len(self._entities) >= FEWEST_TO_RULE_OUT and bool(self._about(name.entity).traits)
        return enough and self.fit(name) < LEAST_FIT

    def shares_neighbours(self, name: Name) -> bool:
        itself = name.entity in self._entities
        neighbours = self._about(name.entity).neighbours
        return any(self._neighbours[other] > itself or other in self._entities for other in neighbours)

    def qualifier_fit(self, name: Name) -> float:
        shares = [self._qualifier_shares.get(word, 0.0) for word in _kind_words(name)]
        return sum(shares) / len(shares) if shares and max(shares) > USUAL_SHARE else 0.0

    def choose(self, names: list[Name], text: str, listing: Listing, linked: Set[str] = frozenset()) -> Choice | None:
        """Narrow `names` by each test in turn, until one entity is left. `linked` are the item's other entities."""
        if not names or len(names) > MOST_NAMESAKES:
            return None
        reasons = []
        for reason, test in self._tests(text, listing, linked):
            if (before := count_entities(names)) == 1:
                break
            scores = [test(name) for name in names]
            best = max(scores)
            names = [name for name, score in zip(names, scores, strict=True) if score * CLEAR_LEAD >= best]
            if count_entities(names) < before:
                reasons.append(reason)
        if count_entities(names) > 1:
            return None
        return Choice(min(names, key=lambda name: (name.rank, name.label, name.text)), reasons)

    def agreement(self, name: Name, listing: Listing) -> int:
        """How many of the item's other values are the entity's neighbours, or describe it."""
        about = self._about(name.entity)
        described = (_kind_words(name) | about.type_words) & listing.context_words
        others = listing.context_keys - {key_of(name.text)}  # The brand "LG" is no evidence for LG's parent company.
        return len(about.neighbour_keys & others) + len(described)

    def _tests(self, text: str, listing: Listing, linked: Set[str]) -> Iterator[tuple[str, Callable[[Name], float]]]:
        text = article_first(text)
        about = self._about
        yield "the year", lambda name: bool(years_in([name.qualifier]) & listing.years)
        yield "the item's other fields", lambda name: self.agreement(name, listing)
        yield "the item's other links", lambda name: not about(name.entity).neighbours.isdisjoint(linked)
        yield "the types that other items link to", self.fit
        yield "the wording", lambda name: words_of(article_first(name.text)) == words_of(text)
        yield "the qualifiers that other items link to", self.qualifier_fit
        yield "the description", lambda name: len(about(name.entity).neighbour_words & listing.context_words) > 1
        yield "neighbours shared with other items", self.shares_neighbours
        yield "its main name", lambda name: 0.5**name.rank
        yield "the exact spelling", lambda name: article_first(name.label) == text


def count_entities(names: list[Name]) -> int:
    return len({name.entity for name in names})


def contradicts(name: Name, listing: Listing) -> bool:
    """Whether the brackets disagree: "(1996 film)" and 1948, "(2nd generation)" and "(3rd generation)".

    Sources often differ by one year, so that passes.
    """
    if years := years_in([name.qualifier]):
        return bool(listing.years) and min(abs(year - other) for year in years for other in listing.years) > 1
    numbers = set(numbers_in(name.qualifier))
    alike = [bracket for bracket in listing.brackets if _kind_words(name) & content_of(bracket)] if numbers else []
    return any(numbers_in(bracket) and numbers.isdisjoint(numbers_in(bracket)) for bracket in alike)


def _kind_words(name: Name) -> set[str]:
    return {word for word in content_of(name.qualifier) if not word.isdigit()}
