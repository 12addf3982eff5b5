"""The table that every RDF reader produces: a row per statement that may be of use."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from rulerec.ingest.readers.rdf.ids import FREEBASE
from rulerec.ingest.readers.rdf.vocabulary import Role, role_of
from rulerec.ingest.readers.tables.delimited import scratch_database

BASE = "http://relative.invalid/"
"""What relative IRIs are resolved against. It is taken off again, so `<Nokia>` has the id `Nokia`."""
LONGEST_VALUE = 100
"""Longer text is prose, which no two entities share."""
ABOUT = "http://schema.org/about"
_MID = rf"^{FREEBASE}([mg]\.)"
_USEFUL = rf"""
    WITH known AS (SELECT unnest($predicates::TEXT[]) AS predicate, unnest($roles::INT[]) AS stated),
    judged AS (
        SELECT *, coalesce(NOT regexp_matches(language, $tags), false) AS is_foreign, CASE
            WHEN stated <= {Role.ALIAS} AND language IS NOT NULL THEN stated
            -- Wikidata also describes its own pages: an article's title is one more name of its subject, and no more.
            WHEN list_contains($predicates::TEXT[], '{ABOUT}')
                AND regexp_matches(subject, '^https?://[\w.-]*wik\w+\.org/wiki/')
            THEN if(predicate = '{ABOUT}' AND subject NOT LIKE '%/Special:EntityData/%', {Role.REDIRECT}, {Role.SCHEMA})
            ELSE if(stated <= {Role.ALIAS}, {Role.FACT}, stated) END AS role
        FROM terms JOIN known USING (predicate)
    )
    SELECT regexp_replace(subject, '{_MID}', '\1') AS subject, predicate,
        if(is_foreign, NULL, regexp_replace(object, '{_MID}', '\1')) AS object,
        language, role
    FROM judged
    WHERE role <= {Role.ALIAS}
        OR role <> {Role.SCHEMA} AND NOT is_foreign AND (language IS NULL OR length(object) <= {LONGEST_VALUE})
"""

Row = tuple[str, str, str, str | None]
TERMS = pa.schema(dict.fromkeys(["subject", "predicate", "object", "language"], pa.string()))
"""`language` is null unless the object is a literal, and empty if that has no tag. Blank nodes start with `_:`."""
STATEMENTS = TERMS.append(pa.field("role", pa.int8()))


def terms_of(rows: Iterable[Row]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(list(rows), pa.struct(TERMS)))


def wanted_tags(language: str) -> str:
    """A pattern for `language` and its stand-ins: untagged, multilingual and English."""
    return f"^(|mul|en|{re.escape(language.partition('-')[0])})(-|$)"


def useful_statements(terms: pa.Table, language: str) -> pa.Table:
    """Give each statement its role, and drop the schema, prose and other languages.

    A name in another language stays without its text, since it shows that its subject is no mediator.
    """
    predicates = pc.unique(terms["predicate"]).to_pylist()
    with scratch_database().cursor() as db:
        db.register("terms", terms)
        values = {
            "predicates": predicates,
            "roles": [int(role_of(iri)) for iri in predicates],
            "tags": wanted_tags(language),
        }
        return db.sql(_USEFUL, params=values).to_arrow_table().cast(STATEMENTS)
