import json
import socket

import pytest
import rdflib

from rulerec.ingest.readers.rdf import read_rdf
from rulerec.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")

EX = "http://example.org/"
TURTLE = """
@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
:phone rdfs:label "Téléphone"@fr, "Phone"@en ;
    :madeBy :acme ; :offer [ :seller [ :country :peru ] ] ; :bands (:b1 :b2) .
:madeBy a owl:ObjectProperty ; rdfs:label "made by" ; rdfs:range :Company .
"""
FACTS = {"made_by": "acme", "offer_seller_country": "peru"}
TRIPLES = {(EX + "phone", relation, EX + tail) for relation, tail in [*FACTS.items(), ("bands", "b1"), ("bands", "b2")]}
XML = """<?xml version="1.0"?><!DOCTYPE rdf:RDF [{}]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://example.org/">
<rdf:Description rdf:about="a"><colour>{}</colour></rdf:Description></rdf:RDF>"""


@pytest.fixture
def listener():
    """A loopback address that the test must leave untouched."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.setdefaulttimeout(1)
        yield f"http://127.0.0.1:{server.getsockname()[1]}/context"
        socket.setdefaulttimeout(None)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("name", "syntax"),
    [("kg.ttl", "turtle"), ("kg.rdf.gz", "xml"), ("kg.jsonld", "json-ld"), ("kg.nt", "nt"), ("kg.nq", "nt")],
)
def test_every_syntax_gives_the_same_graph(read, name, syntax):
    text = rdflib.Graph().parse(data=TURTLE).serialize(format=syntax)
    result = read(text.replace(" .\n", " <http://example.org/graph> .\n") if name == "kg.nq" else text, name)
    assert (result.triples, result.names) == (TRIPLES, {EX + "phone": ["Phone"]})


def test_an_rdflib_graph_is_read_like_a_file():
    knowledge = read_rdf([rdflib.Graph().parse(data=TURTLE)], language="fr", linked=set(), texts=[])
    assert set(knowledge.triples.itertuples(index=False, name=None)) == TRIPLES
    assert knowledge.names.to_numpy().tolist() == [[EX + "phone", "Téléphone"]]


def test_an_empty_rdflib_graph_gives_empty_tables():
    knowledge = read_rdf([rdflib.Graph()], language="en", linked=set(), texts=[])
    assert (knowledge.triples.shape, knowledge.names.shape) == ((0, 3), (0, 2))


@pytest.mark.parametrize(("name", "start"), [("kg.nt", ""), ("kg.ttl", "\ufeff@prefix : <x:> .\n")])
def test_typed_literals_keep_their_text(read, nt, caplog, name, start):
    result = read(start + nt(':a :code "007"^^xsd:integer\n:a :born "1979-00"^^xsd:date'), name)
    assert result.triples == {("a", "code", "007"), ("a", "born", "1979-00")}
    assert rdflib.NORMALIZE_LITERALS
    assert not caplog.records


@pytest.mark.parametrize(
    "document",
    [
        lambda where: {"@context": where},
        lambda where: {"@context": [{"@vocab": EX}, [where]]},
        lambda where: {"@context": {"@import": where}},
        lambda where: {"@context": {"part": {"@id": EX + "part", "@context": where}}, "part": {"@id": "b"}},
        lambda where: {"@graph": [{"@context": where, "@id": "b"}]},
    ],
)
def test_a_json_ld_context_is_never_fetched(read, tmp_path, listener, document):
    (tmp_path / "context.json").write_text(json.dumps({"@context": {"@vocab": EX}}))
    for where in listener, (tmp_path / "context.json").as_uri(), "context.json":
        with pytest.raises(InputError, match=r"kg\.jsonld.*nothing is fetched"):
            read(json.dumps({"@id": "a", "colour": "red", **document(where)}), "kg.jsonld")


def test_the_schema_org_context_is_known_by_heart(read, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: pytest.fail("a host was looked up"))
    document = {"@context": "https://schema.org", "@id": "a", "name": "Phone", "brand": {"@id": "acme"}}
    result = read(json.dumps(document), "kg.jsonld")
    assert (result.triples, result.names) == ({("a", "brand", "acme")}, {"a": ["Phone"]})


def test_an_external_xml_entity_is_never_opened(read, tmp_path, listener):
    (tmp_path / "other.txt").write_text("red")
    for where in listener, (tmp_path / "other.txt").as_uri():
        with pytest.raises(InputError, match="'colour' lies in another file"):
            read(XML.format(f'<!ENTITY colour SYSTEM "{where}">', "&colour;"), "kg.rdf")


def test_an_external_dtd_is_ignored_and_internal_entities_are_read(read, listener):
    document = XML.format('<!ENTITY colour "red">', "&colour;").replace("RDF [", f'RDF SYSTEM "{listener}" [')
    assert read(document, "kg.owl").triples == {("a", "colour", "red")}


def test_xml_entities_that_explode_are_refused(read):
    entities = '<!ENTITY e0 "' + "ha" * 50 + '">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(InputError, match="amplification"):
        read(XML.format(entities, "&e9;"), "kg.rdf")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kg.ttl", "@prefix : <x:> .\n:a :p " + "[ :p " * 2000 + ":b" + "]" * 2000 + " ."),
        ("kg.jsonld", "[" * 100_000 + "]" * 100_000),
        ("kg.rdf", XML.format("", "<a>" * 300 + "</a>" * 300)),
    ],
    ids=["turtle", "json-ld", "xml"],
)
def test_deep_nesting_is_refused(read, name, content):
    with pytest.raises(InputError, match=f"{name} is nested too deeply"):
        read(content, name)


def test_a_mistake_in_turtle_is_given_with_its_line(read):
    with pytest.raises(InputError, match=r'kg\.ttl.*line 3.*Prefix "oops:" not bound'):
        read("@prefix : <x:> .\n:a :p :b .\n:a :p oops:c .\n", "kg.ttl")
