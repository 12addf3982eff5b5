"""Entities' names, from the `statements` table."""

from duckdb import DuckDBPyConnection

from rulerec.ingest.readers.rdf.ids import DBPEDIA
from rulerec.ingest.readers.rdf.vocabulary import Role

NAME_STATEMENTS = f"statements WHERE role <= {Role.ALIAS}"
REDIRECTS = f"(FROM statements WHERE role = {Role.REDIRECT})"
NAMES_IN_IRIS = f"""(
    SELECT node, replace(coalesce(try(url_decode(spelt)), spelt), '_', ' ') AS label FROM (
        SELECT DISTINCT node, node[{len(DBPEDIA) + 1}:] AS spelt FROM (
            SELECT unnest([subject, object]) AS node FROM statements
            WHERE subject ^@ '{DBPEDIA}' AND role > {Role.ALIAS}
        ) WHERE node ^@ '{DBPEDIA}'
    )
)"""
"""DBpedia keeps its labels in a file of their own, but its IRIs spell them out."""


def find_names(db: DuckDBPyConnection, language: str) -> None:
    """Make `names(node, label, rank)`, best rank lowest. English serves only where `language` has no name."""
    db.execute(
        f"""
        CREATE TABLE names AS
        WITH labels AS (
            SELECT subject AS node, trim(object) AS label, role, CASE
                WHEN language = $language THEN 0
                WHEN split_part(language, '-', 1) = split_part($language, '-', 1) THEN 1
                WHEN language IN ('', 'mul') THEN 2 ELSE 3 END AS distance
            FROM {NAME_STATEMENTS} AND trim(object) <> ''
        ), chosen AS (
            SELECT node, label, (role = {Role.ALIAS})::INT * 100 + distance * 10 + role AS rank FROM labels
            WHERE distance < 3 OR node NOT IN (SELECT node FROM labels WHERE distance < 3 AND role < {Role.ALIAS})
        )
        SELECT coalesce(redirect.object, node) AS node, label, if(redirect.object IS NULL, rank, 200) AS rank
        FROM (FROM chosen UNION ALL SELECT node, label, 50 FROM {NAMES_IN_IRIS} ANTI JOIN chosen USING (node))
        LEFT JOIN {REDIRECTS} AS redirect ON node = redirect.subject
        """,
        {"language": language},
    )
