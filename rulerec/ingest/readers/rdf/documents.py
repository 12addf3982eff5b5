"""Turtle, RDF/XML, JSON-LD and the like, through rdflib, which is never allowed to fetch anything."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pyarrow as pa
import rdflib

from rulerec.ingest.readers.layout import RDF_SYNTAXES
from rulerec.ingest.readers.rdf.statements import BASE, Row, terms_of
from rulerec.ingest.readers.tables.streams import format_suffix, read_bytes
from rulerec.support.errors import InputError

DEEPEST_XML = 200
_SCHEMA_ORG = re.compile(r"https?://schema\.org/?")


def read_document(path: Path) -> rdflib.Dataset:
    """Every statement in the file, in whichever named graph."""
    data = read_bytes(path)
    syntax = RDF_SYNTAXES[format_suffix(path)]
    graph = rdflib.Graph()
    try:
        if syntax == "xml":
            _check_xml(data)
        elif syntax == "json-ld":
            data = json.dumps(json.loads(data, object_hook=_with_local_context)).encode()
        else:
            data = data.decode("utf-8-sig").encode()
        with _literals_as_written():
            graph.parse(data=data, format=syntax, publicID=BASE)
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Save it as N-Triples.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except Exception as error:  # rdflib's parsers raise anything from AssertionError to IndexError
        raise InputError(f"{path} cannot be read as {syntax}: {' '.join(str(error).split())[:300]}") from error
    if not len(graph.store):
        raise InputError(f"{path} holds no RDF statements. Fill it or remove it.")
    return rdflib.Dataset(graph.store)


def terms_of_graph(graph: rdflib.Graph) -> pa.Table:
    statements = graph.quads() if isinstance(graph, rdflib.ConjunctiveGraph) else graph
    return terms_of(_row(*statement[:3]) for statement in statements)


def _row(subject: Any, predicate: Any, value: Any) -> Row:
    language = (value.language or "").lower() if isinstance(value, rdflib.Literal) else None
    return _text(subject), _text(predicate), _text(value), language


def _text(term: Any) -> str:
    # rdflib leaves an escaped surrogate pair as two characters.
    text = str(term).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return f"_:{text}" if isinstance(term, rdflib.BNode) else text.removeprefix(BASE)


@contextmanager
def _literals_as_written() -> Iterator[None]:
    """Stop rdflib from turning `"007"^^xsd:integer` into 7, and from logging a traceback for each odd date."""
    logger = logging.getLogger("rdflib.term")
    before = rdflib.NORMALIZE_LITERALS, logger.disabled
    rdflib.NORMALIZE_LITERALS = False
    logger.disabled = True
    try:
        yield
    finally:
        rdflib.NORMALIZE_LITERALS, logger.disabled = before


def _with_local_context(node: dict[str, Any]) -> dict[str, Any]:
    for key in node.keys() & {"@context", "@import"}:
        node[key] = _local(node[key], key)
    return node


def _local(context: Any, key: str) -> Any:
    if isinstance(context, list):
        return [_local(part, key) for part in context]
    if not isinstance(context, str):
        return context
    if key == "@context" and _SCHEMA_ORG.fullmatch(context):
        return {"@vocab": "http://schema.org/", "id": "@id", "type": "@type"}
    raise ValueError(f"its {key} is at {context[:100]!r}, and nothing is fetched. Paste the context into the file.")


def _check_xml(data: bytes) -> None:
    """A dry run that refuses external entities and deep nesting. Expat itself refuses entities that explode."""
    depth = 0

    def entity(name: str, is_parameter: bool, value: str | None, *source: str | None) -> None:
        if value is None:
            raise ValueError(f"the entity {name!r} lies in another file, and none is opened. Write its text in.")

    def nest(change: int) -> None:
        nonlocal depth
        depth += change
        if depth > DEEPEST_XML:
            raise RecursionError

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = entity
    parser.StartElementHandler = lambda name, attributes: nest(1)
    parser.EndElementHandler = lambda name: nest(-1)
    parser.Parse(data, True)
