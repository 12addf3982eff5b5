import bz2
import gzip
import re

import pytest

from rulerec.ingest.readers.rdf import read_rdf

PREFIXES = {
    "ns": "http://rdf.freebase.com/ns/",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "p": "http://www.wikidata.org/prop/",
    "dbr": "http://dbpedia.org/resource/",
    "dbo": "http://dbpedia.org/ontology/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "schema": "http://schema.org/",
    "": "",
}
SHORT = re.compile(r"(?<![^\s^])(" + "|".join(PREFIXES) + r"):(\S+)")


class Read:
    """What `read_rdf` gave, as plain values."""

    def __init__(self, knowledge):
        self.triples = set(knowledge.triples.itertuples(index=False, name=None))
        self.names = knowledge.names.groupby("entity_id")["label"].agg(list).to_dict()
        self.notes = " ".join(knowledge.notes)


@pytest.fixture
def read(tmp_path):
    """Write a file, packed as its name says, and read it."""

    def read(content, name="kg.nt", *, language="en", linked=(), texts=()):
        path = tmp_path / name
        pack = {".gz": gzip.compress, ".bz2": bz2.compress}.get(path.suffix, bytes)
        path.write_bytes(pack(content.encode() if isinstance(content, str) else content))
        return Read(read_rdf([path], language=language, linked=set(linked), texts=texts))

    return read


@pytest.fixture
def nt():
    """N-Triples from lines such as `wd:Q1 rdfs:label "x"`. A bare `:a` has the id `a`."""

    def nt(text):
        lines = (SHORT.sub(lambda m: f"<{PREFIXES[m[1]]}{m[2]}>", line.strip()) for line in text.splitlines())
        return "".join(f"{line} .\n" for line in lines if line)

    return nt
