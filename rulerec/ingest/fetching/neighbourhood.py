"""Finds the entities that the items may be, and gathers what an endpoint says about them."""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode

from rulerec.ingest.fetching.endpoint import Endpoint, RdfTerm
from rulerec.ingest.fetching.spellings import common_qualifiers, identifier_spellings, names_for, qualified_names_for
from rulerec.ingest.linking.words import key_of, split_brackets
from rulerec.ingest.readers.rdf.ids import WIKIDATA
from rulerec.ingest.readers.rdf.neighbourhood import WIDEST_FAN
from rulerec.ingest.readers.rdf.statements import ABOUT, LONGEST_VALUE
from rulerec.ingest.readers.rdf.vocabulary import Role, role_of
from rulerec.support.progress import log

MOST_NAMESAKES = 200
"""A title that names more entities than this is passed over. The linker could not choose among them."""
TEXTS_PER_QUERY = 400
ENTITIES_PER_QUERY = 50
WIKIDATA_CLAIM = "http://www.wikidata.org/prop/direct/"
_DBO = "http://dbpedia.org/ontology/"
_DISAMBIGUATES = NamedNode(_DBO + "wikiPageDisambiguates")
_STRING = "<http://www.w3.org/2001/XMLSchema#string>"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_NAMING = f"<http://www.w3.org/2000/01/rdf-schema#label> <{_SKOS}prefLabel> <{_SKOS}altLabel> <http://schema.org/name>"


class Neighbourhood:
    """The statements fetched so far. Only edges that leave an entity are asked for, so that a country or a genre
    never brings in all that points to it."""

    def __init__(self, endpoint: Endpoint, language: str) -> None:
        self.endpoint = endpoint
        self.languages = sorted({language.lower(), language.lower().partition("-")[0], "en", "mul"})
        self.statements: dict[RdfTerm, set[tuple[RdfTerm, RdfTerm]]] = defaultdict(set)
        """The property and value of each entity's statements."""
        self.described: set[RdfTerm] = set()
        """The entities whose facts were asked for. The others in `statements` have only their names."""

    def add_identified(self, identifiers: Mapping[str, str], properties: Sequence[NamedNode]) -> dict[str, NamedNode]:
        """Take each item's identifier, and give the entity of each item whose identifier belongs to exactly one."""
        query = (
            "SELECT ?entity ?text WHERE { VALUES ?text { $values } "
            f"VALUES ?property {{ {' '.join(map(str, properties))} }} ?entity ?property ?text }}"
        )
        spellings = {item: identifier_spellings(identifier) for item, identifier in identifiers.items()}
        texts = [str(Literal(text)) for written in spellings.values() for text in written]
        # DBpedia's server tells a plain text from the same text typed as a string.
        holders = self._holders(query, [*texts, *(f"{text}^^{_STRING}" for text in texts)], "Looking up identifiers")
        found = {item: set().union(*(holders[text] for text in written)) for item, written in spellings.items()}
        entities = {item: found[item].pop() for item in found if len(found[item]) == 1}
        self.describe(entities.values(), "Fetching their facts")
        return entities

    def add_namesakes(self, titles: Sequence[str]) -> None:
        """Add every entity that has one of the titles for its name, with or without a qualifier such as "(novel)"."""
        tags = [None, *self.languages]
        plain = {name for title in titles for name in names_for(title)}
        self._add_named({Literal(name, language=tag) for name in plain for tag in tags}, "Looking up titles")

        # Qualifiers differ by graph, language and kind of item, so they are learned from the names met so far.
        labels = [value for value in self._values(self.statements, [Role.NAME]) if isinstance(value, Literal)]
        qualified = set()
        for tag in tags:
            qualifiers = common_qualifiers(label.value for label in labels if label.language == tag)
            names = {name for title in titles for name in qualified_names_for(title, qualifiers)}
            qualified |= {Literal(name, language=tag) for name in names}
        self._add_named(qualified, "Looking up titles with qualifiers")

    def describe(self, entities: Iterable[RdfTerm], purpose: str) -> None:
        """Fetch the facts of `entities`, and the names of what those lead to."""
        # The server leaves out prose, other languages, and the bulkiest statements that the reader would drop.
        query = f"""SELECT ?entity ?property ?value WHERE {{
            VALUES ?entity {{ $values }}
            ?entity ?property ?value
            FILTER(isIRI(?value) || ({self._is_in_language} && STRLEN(STR(?value)) <= {LONGEST_VALUE}))
            FILTER(?property != <{_DBO}wikiPageWikiLink> && ?property != <http://www.w3.org/2002/07/owl#sameAs>)
            FILTER(!STRSTARTS(STR(?property), "http://www.wikidata.org/prop/P"))
        }}"""
        new = set(entities) - self.described
        self.described |= new
        self._fetch(query, new, ENTITIES_PER_QUERY, purpose)

        properties = {predicate.value for entity in new for predicate, _ in self.statements[entity]}
        # The reader calls a Wikidata relation by the label of its property's entity.
        claims = {NamedNode(iri.replace(WIKIDATA_CLAIM, WIKIDATA)) for iri in properties if WIKIDATA_CLAIM in iri}
        nameless = (self.neighbours(new) | claims) - self.statements.keys()
        self.statements |= {entity: set() for entity in nameless}
        query = (
            f"SELECT ?entity ?property ?value WHERE {{ VALUES ?entity {{ $values }} VALUES ?property {{ {_NAMING} }} "
            f"?entity ?property ?value FILTER({self._is_in_language}) }}"
        )
        self._fetch(query, nameless, TEXTS_PER_QUERY, "Fetching names")

    def neighbours(self, entities: Iterable[RdfTerm], roles: Sequence[Role] = (Role.FACT, Role.TYPE)) -> set[RdfTerm]:
        """The entities that their statements of these roles lead to."""
        return {value for value in self._values(entities, roles) if isinstance(value, NamedNode)}

    def write(self, path: Path) -> int:
        """Write sorted N-Triples, gzipped if the name says so, and give their number."""
        count = 0
        with gzip.GzipFile(path, "wb", mtime=0) if path.suffix.lower() == ".gz" else path.open("wb") as file:
            for entity in sorted(self.statements, key=str):
                if not self._meanings(entity):  # a page that lists namesakes is none of them
                    lines = sorted(f"{entity} {predicate} {value} .\n" for predicate, value in self.statements[entity])
                    file.write("".join(lines).encode())
                    count += len(lines)
        return count

    def _add_named(self, names: set[Literal], purpose: str) -> None:
        query = (
            f"SELECT ?entity ?text WHERE {{ VALUES ?text {{ $values }} VALUES ?property {{ {_NAMING} }} "
            # On Wikidata a Wikipedia article has the name too, and no fact but the entity that it is about.
            f"?named ?property ?text OPTIONAL {{ ?named <{ABOUT}> ?subject ; <http://schema.org/isPartOf> ?wiki "
            'FILTER(CONTAINS(STR(?wiki), ".wik")) } BIND(COALESCE(?subject, ?named) AS ?entity) }'
        )
        holders = self._holders(query, map(str, names), purpose)
        if common := [name for name in sorted(holders) if len(holders[name]) > MOST_NAMESAKES]:
            log.warning("Passed over %s titles, such as %r, that name hundreds of entities.", len(common), common[0])
        found = {entity for entities in holders.values() if len(entities) <= MOST_NAMESAKES for entity in entities}
        self.describe(found, "Fetching their facts")
        for name in names:  # an entity that was found by its article's title has that name too
            for entity in holders.get(name.value, set()) & found:
                if not any(value.value == name.value for _, value in self.statements[entity]):
                    self.statements[entity].add((NamedNode(_SKOS + "altLabel"), Literal(name.value)))

        # On DBpedia, a plain title is often that of a redirect, or of a page that lists its meanings.
        redirected = self.neighbours(found, [Role.REDIRECT])
        self.describe(redirected, "Following redirects")
        keys = {key_of(name.value) for name in names}
        meanings = {meaning for entity in found | redirected for meaning in self._meanings(entity)}
        namesakes = [meaning for meaning in meanings if key_of(_name_in_iri(meaning)) in keys]
        self.describe(namesakes, "Fetching namesakes")

    def _holders(self, query: str, texts: Iterable[str], purpose: str) -> dict[str, set[NamedNode]]:
        """The entities that the query finds for each text."""
        holders: dict[str, set[NamedNode]] = defaultdict(set)
        for row in self.endpoint.select(query, texts, TEXTS_PER_QUERY, purpose):
            if isinstance(entity := row["entity"], NamedNode):
                holders[row["text"].value].add(entity)
        return holders

    def _fetch(self, query: str, entities: set[RdfTerm], per_batch: int, purpose: str) -> None:
        """Keep what the reader can use, except a relation with very many edges at one entity."""
        fetched: dict[tuple[RdfTerm, RdfTerm], set[RdfTerm]] = defaultdict(set)
        for row in self.endpoint.select(query, map(str, entities), per_batch, purpose):
            fetched[row["entity"], row["property"]].add(row["value"])
        for (entity, predicate), values in fetched.items():
            if len(values) <= WIDEST_FAN and (role_of(predicate.value) != Role.SCHEMA or predicate == _DISAMBIGUATES):
                self.statements[entity] |= {(predicate, value) for value in values}

    def _values(self, entities: Iterable[RdfTerm], roles: Sequence[Role]) -> list[RdfTerm]:
        statements = (statement for entity in entities for statement in self.statements.get(entity, ()))
        return [value for predicate, value in statements if role_of(predicate.value) in roles]

    def _meanings(self, entity: RdfTerm) -> list[RdfTerm]:
        return [value for predicate, value in self.statements[entity] if predicate == _DISAMBIGUATES]

    @property
    def _is_in_language(self) -> str:
        return f"LCASE(LANG(?value)) IN ({', '.join(str(Literal(tag)) for tag in ['', *self.languages])})"


def _name_in_iri(entity: RdfTerm) -> str:
    """DBpedia's `.../resource/Matilda_(novel)` gives "Matilda"."""
    return split_brackets(unquote(entity.value.partition("/resource/")[2]).replace("_", " "))[0]
