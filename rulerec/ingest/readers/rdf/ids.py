"""The spellings of one entity's id."""

import re

FREEBASE = "http://rdf.freebase.com/ns/"
WIKIDATA = "http://www.wikidata.org/entity/"
DBPEDIA = "http://dbpedia.org/resource/"

_WIKIDATA_ID = re.compile(r"(?:wd:|https?://www\.wikidata\.org/(?:wiki|entity)/)?(Q\d+)")
_DBPEDIA_ID = re.compile(r"(?:dbr:|https?://dbpedia\.org/(?:page|resource)/)(.+)")


def full_iri(entity_id: str) -> str:
    """The IRI that a link such as `Q42`, `wd:Q42`, `dbr:Alien` or `<http://...>` stands for."""
    if match := _WIKIDATA_ID.fullmatch(entity_id):
        return WIKIDATA + match[1]
    if match := _DBPEDIA_ID.fullmatch(entity_id):
        return DBPEDIA + match[1]
    return entity_id.removeprefix("<").removesuffix(">")
