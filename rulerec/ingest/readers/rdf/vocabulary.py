"""What the predicates of the common vocabularies mean to us, and what to call the others."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import cache
from pathlib import Path
from urllib.parse import unquote

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"


class Role(IntEnum):
    """What a statement is for. The three kinds of name come in order of preference."""

    NAME = 0
    OTHER_NAME = 1
    ALIAS = 2
    REDIRECT = 3
    TYPE = 4
    FACT = 5
    SCHEMA = 6


_PATTERNS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_ROLES = {Role[name]: re.compile(f"(https?://)?({'|'.join(patterns)})") for name, patterns in _PATTERNS.items()}

SCHEMA_TYPES = (
    r"http://(www\.w3\.org/(1999|2000|2002|2004)/|wikiba\.se/|dbpedia\.org/class/yago/|www\.ontologydesignpatterns\."
    r"|schema\.org/(Thing|Dataset)$|www\.wikidata\.org/prop/|rdf\.freebase\.com/ns/(type|common|freebase|kg|base|user)\.)"
)
"""The start of classes that say nothing about what an entity is."""


@cache
def role_of(predicate: str) -> Role:
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(predicate)), Role.FACT)


def relation_names(routes: Iterable[str], labels: Mapping[str, str]) -> dict[str, str]:
    """Name each route, which is a predicate or the tab-separated predicates that pass through mediators.

    A name is the last word of each predicate, or the label of a Wikidata property. Routes that would share a name
    take more words: `film.film.genre` and `music.artist.genre` become `film_genre` and `artist_genre`.
    """
    choices = {route: _names_by_length(route, labels) for route in routes}
    while True:
        uses = Counter(names[0] for names in choices.values())
        shared = [route for route, names in choices.items() if uses[names[0]] > 1 and len(names) > 1]
        if not shared:
            return {route: names[0] for route, names in choices.items()}
        for route in shared:
            del choices[route][0]


def _names_by_length(route: str, labels: Mapping[str, str]) -> list[str]:
    if route == RDF + "type":
        return ["type"]
    first, *later = (_words(predicate, labels) for predicate in route.split("\t"))
    ending = [words[-1] for words in later]
    return ["_".join(first[-count:] + ending) for count in range(1, len(first) + 1)]


def _words(predicate: str, labels: Mapping[str, str]) -> list[str]:
    parts = re.split(r"[/#.:]", unquote(predicate))
    if predicate in labels:
        parts.append(labels[predicate])
    words = (re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", part)).strip("_") for part in parts)
    return [word if re.fullmatch(r"P\d+", word) else word.lower() for word in words if word] or ["related"]
