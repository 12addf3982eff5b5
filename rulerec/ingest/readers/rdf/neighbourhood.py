"""Cuts `statements` down to what rules can reach from the `seeds`.

Each hop scans the statements on disk, so memory grows with the neighbourhood and not with the dump.
"""

from duckdb import DuckDBPyConnection

from rulerec.ingest.readers.rdf.facts import LARGEST_MEDIATOR, find_mediators
from rulerec.ingest.readers.rdf.ids import WIKIDATA
from rulerec.ingest.readers.rdf.names import NAME_STATEMENTS
from rulerec.ingest.readers.rdf.vocabulary import Role
from rulerec.support.progress import track

HOPS = 2
"""A path of four hops between two seeds never strays further than this from both."""
WIDEST_FAN = 500
"""A relation with more edges than this at one node is not followed from there."""


def keep_neighbourhood(db: DuckDBPyConnection) -> None:
    db.execute(
        "CREATE TABLE reached AS SELECT DISTINCT node, 0 AS hop FROM seeds; CREATE TABLE met AS FROM edges LIMIT 0"
    )
    for hop in track(range(1, HOPS + 1), "Finding the items' neighbourhood"):
        _step(db, hop)
        _cross_mediators(db, hop)
    db.execute(
        f"""
        CREATE TABLE kept AS
        SELECT DISTINCT head AS subject, route AS predicate, tail AS object, if(onward, NULL, '') AS language,
            {Role.FACT} AS role
        FROM met WHERE head IN (SELECT node FROM reached) AND (NOT onward OR tail IN (SELECT node FROM reached));

        INSERT INTO kept FROM statements
        WHERE role IN ({Role.TYPE}, {Role.REDIRECT})
            AND if(role = {Role.TYPE}, subject, object) IN (SELECT node FROM reached);
        INSERT INTO reached
        SELECT DISTINCT if(role = {Role.TYPE}, object, subject), NULL FROM kept WHERE role <> {Role.FACT};
        INSERT INTO kept FROM {NAME_STATEMENTS} AND (subject IN (SELECT node FROM reached) OR subject ^@ '{WIKIDATA}P');

        DROP TABLE met;
        CREATE OR REPLACE VIEW statements AS FROM kept
        """
    )


def _step(db: DuckDBPyConnection, hop: int) -> None:
    """Take one hop. A hub's edges are not followed, but are kept in `met` in case their other end is reached anyway."""
    db.execute(
        f"""
        CREATE OR REPLACE TABLE frontier AS SELECT node FROM reached WHERE hop = {hop - 1} EXCEPT FROM mediators;
        CREATE OR REPLACE TABLE around AS FROM touching('frontier');
        INSERT INTO met FROM around;
        INSERT INTO reached
        WITH steps AS NOT MATERIALIZED (
            SELECT head AS origin, route, true AS forward, tail AS node FROM around
            SEMI JOIN frontier ON head = node WHERE onward
            UNION ALL
            SELECT tail, route, false, head FROM around SEMI JOIN frontier ON tail = node WHERE onward
        ), hubs AS (
            SELECT origin, route, forward FROM steps GROUP BY ALL HAVING count(*) > {WIDEST_FAN}
        )
        SELECT DISTINCT node, {hop} FROM steps
        ANTI JOIN hubs USING (origin, route, forward) ANTI JOIN reached USING (node)
        """
    )


def _cross_mediators(db: DuckDBPyConnection, hop: int) -> None:
    """What lies behind a mediator is reached in the same hop. Only blank nodes come in chains."""
    candidates = f"SELECT node FROM reached WHERE hop = {hop}"
    for _ in range(LARGEST_MEDIATOR):
        if not find_mediators(db, candidates):
            return
        db.execute(
            f"""
            INSERT INTO met FROM around;
            CREATE OR REPLACE TABLE behind AS
            SELECT head AS node FROM around UNION SELECT tail FROM around WHERE onward EXCEPT SELECT node FROM reached;
            INSERT INTO reached SELECT node, {hop} FROM behind
            """
        )
        candidates = "FROM behind WHERE node ^@ '_:'"
