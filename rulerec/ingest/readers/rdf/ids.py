"""The spellings of one entity's id."""

import re

FREEBASE = "http://rdf.freebase.com/ns/"
WIKIDATA = "http://www.wikidata.org/entity/"
DBPEDIA = "http://dbpedia.org/resource/"

_WIKIDATA_ID = r"^(?:wd:|https?://www\.wikidata\.org/(?:wiki|entity)/)?(?=Q\d+$)"
_DBPEDIA_ID = r"^(?:dbr:|https?://dbpedia\.org/(?:page|resource)/)"


def full_iri(entity_id: str) -> str:
    """The IRI that a link such as `Q42`, `wd:Q42`, `dbr:Alien` or `<http://...>` stands for."""
    return re.sub(_DBPEDIA_ID, DBPEDIA, re.sub(_WIKIDATA_ID, WIKIDATA, entity_id)).strip("<>")
