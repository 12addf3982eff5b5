"""The table that every RDF reader produces: a row per statement that may be of use."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from rulerec.ingest.readers.rdf.ids import FREEBASE
from rulerec.ingest.readers.rdf.vocabulary import Role, role_of

BASE = "http://relative.invalid/"
"""What relative IRIs are resolved against. It is taken off again, so `<Nokia>` has the id `Nokia`."""
LONGEST_VALUE = 100
"""Longer text is prose, which no two entities share."""
ABOUT = "http://schema.org/about"
_WIKI_PAGE = r"^https?://[\w.-]*wik\w+\.org/wiki/"

Row = tuple[str, str, str, str | None]
TERMS = pa.schema(dict.fromkeys(["subject", "predicate", "object", "language"], pa.string()))
"""`language` is null unless the object is a literal, and empty if that has no tag. Blank nodes start with `_:`."""
STATEMENTS = TERMS.append(pa.field("role", pa.int8()))


def terms_of(rows: Iterable[Row]) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(TERMS)
    return pa.table([pa.array(column, pa.string()) for column in columns], schema=TERMS)


def is_foreign(tags: pa.ChunkedArray, language: str) -> pa.ChunkedArray:
    """Which literals are neither in `language` nor in a stand-in for it: untagged, multilingual or English."""
    wanted = {"", "mul", "en", language.split("-")[0]}
    foreign = [tag for tag in pc.unique(tags).drop_null().to_pylist() if tag.split("-")[0] not in wanted]
    return pc.is_in(tags, pa.array(foreign, pa.string()))


def useful_statements(terms: pa.Table, language: str) -> pa.Table:
    """Give each statement its role, and drop the schema, prose and other languages.

    A name in another language stays without its text, since it shows that its subject is no mediator.
    """
    role = _roles(terms)
    literal = terms["language"].is_valid()
    foreign = is_foreign(terms["language"], language)
    is_name = pc.less_equal(role, Role.ALIAS)
    prose = pc.and_(literal, pc.greater(pc.utf8_length(terms["object"]), LONGEST_VALUE))
    useless = pc.or_(pc.equal(role, Role.SCHEMA), pc.and_not(pc.or_(foreign, prose), is_name))
    terms = terms.set_column(2, "object", pc.if_else(foreign, None, terms["object"]))
    kept = terms.append_column("role", role).filter(pc.invert(useless))
    for position in (0, 2):
        kept = kept.set_column(position, TERMS.names[position], _without_freebase_prefix(kept[position]))
    return kept


def _roles(terms: pa.Table) -> pa.ChunkedArray:
    predicates = pc.unique(terms["predicate"])
    roles = pa.array([role_of(predicate) for predicate in predicates.to_pylist()], pa.int8())
    role = roles.take(pc.index_in(terms["predicate"], predicates))
    no_name = pc.and_(pc.less_equal(role, Role.ALIAS), terms["language"].is_null())
    role = pc.if_else(no_name, pa.scalar(Role.FACT, pa.int8()), role)
    # Wikidata also describes its own pages: an article's title is one more name of its subject, and that is all.
    if ABOUT in predicates.to_pylist():
        pages = pc.match_substring_regex(terms["subject"], _WIKI_PAGE)
        role = pc.if_else(pc.and_(pages, pc.greater(role, Role.ALIAS)), pa.scalar(Role.SCHEMA, pa.int8()), role)
        article = pc.and_(pages, pc.equal(terms["predicate"], ABOUT))
        article = pc.and_not(article, pc.match_substring(terms["subject"], "/Special:EntityData/"))
        role = pc.if_else(article, pa.scalar(Role.REDIRECT, pa.int8()), role)
    return role


def _without_freebase_prefix(nodes: pa.ChunkedArray) -> pa.ChunkedArray:
    is_mid = pc.or_(pc.starts_with(nodes, FREEBASE + "m."), pc.starts_with(nodes, FREEBASE + "g."))
    return pc.if_else(is_mid, pc.utf8_replace_slice(nodes, 0, len(FREEBASE), ""), nodes)
