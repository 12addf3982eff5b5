"""What the predicates of the common vocabularies mean to us, and what to call the others."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import cache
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


_FREEBASE = r"rdf\.freebase\.com/ns/"
_DBPEDIA = r"(\w+\.)?dbpedia\.org/(ontology|property)/"
_PATTERNS = {
    Role.NAME: [r"www\.w3\.org/.*/(rdf-schema#label|skos/core#prefLabel)", _FREEBASE + r"type\.object\.name"],
    Role.OTHER_NAME: [
        r"(schema\.org|xmlns\.com/foaf/0\.1)/name",
        r"purl\.org/dc/.*/title",
        r"(?!.*dbpedia\.org/property/label).*[/#](name|label)",
    ],
    Role.ALIAS: [r".*[/#](altLabel|alternateName|alias)", _FREEBASE + r"common\.topic\.alias"],
    Role.REDIRECT: [_DBPEDIA + "wikiPageRedirects"],
    Role.TYPE: [
        r"www\.w3\.org/.*/22-rdf-syntax-ns#type",
        _FREEBASE + r"type\.object\.type",
        r"www\.wikidata\.org/prop/direct/P31",
    ],
    Role.FACT: [
        r"www\.w3\.org/.*/(22-rdf-syntax-ns#(first|rest|value)|skos/core#(broader|narrower|related))",
        r"www\.wikidata\.org/prop/direct/P\d+",
    ],
    Role.SCHEMA: [
        r"www\.w3\.org/.*/(22-rdf-syntax-ns|rdf-schema|owl|skos/core|prov|shacl)#.*",
        _FREEBASE + r"(type|common|freebase|kg|dataworld|pipeline|user|base\.ontologies)\..*",
        r"rdf\.freebase\.com/key/.*",
        # Wikidata's statement nodes repeat its direct claims, with qualifiers and references.
        r"(www\.wikidata\.org/prop|wikiba\.se)/.*",
        r"schema\.org/(description|version|softwareVersion|dateModified|isPartOf|inLanguage|sameAs|url|image)",
        r"creativecommons\.org/ns#.*",
        _DBPEDIA + r"(wikiPage.*|abstract|description|thumbnail)",
        r"xmlns\.com/foaf/0\.1/(isPrimaryTopicOf|primaryTopic|depiction|thumbnail|homepage|page)",
        r"purl\.org/dc/.*/description",
    ],
}
_ROLES = {role: re.compile(f"(https?://)?({'|'.join(patterns)})") for role, patterns in _PATTERNS.items()}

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
