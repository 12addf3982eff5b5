"""Facts, from the `statements` table, with the edges on both sides of each mediator joined into one.

A mediator is a node that only ties others together, as Freebase's performance ties a film to an actor.
"""

from duckdb import DuckDBPyConnection

from rulerec.ingest.readers.rdf.names import NAME_STATEMENTS
from rulerec.ingest.readers.rdf.vocabulary import RDF, SCHEMA_TYPES, Role

LARGEST_MEDIATOR = 50
"""A node with more edges than this is a thing in its own right."""
STRAY_NAMES = 0.02
"""The share of mediators that may have a name all the same."""
SAMPLED_STATEMENTS = 2_000_000


def define_edges(db: DuckDBPyConnection) -> None:
    """Make the view `edges(head, route, tail, onward)`. `onward` says that the tail is an entity, not a value."""
    db.execute(
        f"""
        CREATE VIEW edges AS
        SELECT subject AS head, predicate AS route, object AS tail, language IS NULL AS onward FROM statements
        WHERE role = {Role.FACT} AND object NOT IN ('', '{RDF}nil');
        CREATE MACRO touching(nodes) AS TABLE
        FROM edges WHERE head IN (FROM query_table(nodes)) OR onward AND tail IN (FROM query_table(nodes));
        CREATE MACRO is_mid(node) AS node ^@ 'm.' OR node ^@ 'g.';
        CREATE TABLE mediators (node VARCHAR)
        """
    )


def find_mediating_relations(db: DuckDBPyConnection) -> None:
    """Make `mediating`, the relations that lead only to nameless Freebase ids, each from one or two heads, and
    `topical`, the relations that named things have.

    An extract lacks the names of many real entities, or of all but the items, so being nameless is not enough.
    In a large graph a fixed share of the nodes is looked at.
    """
    stride = 1 + db.table("statements").shape[0] // SAMPLED_STATEMENTS
    db.execute(
        f"""
        CREATE TABLE named AS SELECT subject AS node FROM {NAME_STATEMENTS} AND hash(subject) % {stride} = 0;
        CREATE TABLE topical AS
        SELECT route FROM edges WHERE hash(head) % {stride} = 0
        GROUP BY route HAVING avg((head IN (FROM named))::INT) > {STRAY_NAMES};
        CREATE TABLE mediating AS
        WITH arrivals AS (
            SELECT route, count(*) AS heads, is_mid(tail) AS is_mid, tail IN (FROM named) AS is_named,
                tail IN (SELECT node FROM linked) AS is_item
            FROM edges WHERE onward AND hash(tail) % {stride} = 0 GROUP BY route, tail
        )
        SELECT route FROM arrivals WHERE EXISTS (FROM arrivals WHERE is_named AND NOT is_item)
        GROUP BY route HAVING avg((is_named OR is_item OR NOT is_mid)::INT) <= {STRAY_NAMES} AND avg(heads) <= 2
        """
    )


def find_mediators(db: DuckDBPyConnection, among: str) -> bool:
    """Add to `mediators` those among the nodes of a query, and put their edges in `around`. True if there are any."""
    db.execute(
        f"""
        CREATE OR REPLACE TABLE nameless AS
        FROM ({among}) WHERE node ^@ '_:' OR is_mid(node) AND EXISTS (FROM mediating) EXCEPT SELECT node FROM linked
        """
    )
    if not db.table("nameless").shape[0]:
        return False
    db.execute(
        f"""
        DELETE FROM nameless WHERE node IN (SELECT subject FROM {NAME_STATEMENTS} AND subject IN (FROM nameless));
        CREATE OR REPLACE TABLE around AS FROM touching('nameless');
        DELETE FROM nameless WHERE is_mid(node) AND node IN (SELECT head FROM around WHERE route IN (FROM topical));
        INSERT INTO mediators
        SELECT node FROM (
            SELECT head AS node, true AS leaves, false AS is_entered FROM around
            UNION ALL SELECT tail, false, tail ^@ '_:' OR route IN (FROM mediating) FROM around
        ) SEMI JOIN nameless USING (node)
        GROUP BY node HAVING bool_or(is_entered) AND bool_or(leaves) AND count(*) <= {LARGEST_MEDIATOR};
        DELETE FROM around WHERE head NOT IN (FROM mediators) AND tail NOT IN (FROM mediators)
        """
    )
    return bool(db.table("around").shape[0])


def find_facts(db: DuckDBPyConnection) -> None:
    """Make `facts(head, route, tail)`. A route is a predicate, or up to three between tabs, through mediators."""
    db.execute(
        f"""
        -- Walking along an RDF list adds nothing to a route.
        CREATE MACRO longer(route, step) AS if(step ^@ '{RDF}', route, route || chr(9) || step);
        CREATE TABLE exits AS SELECT head, route, tail FROM edges SEMI JOIN mediators ON head = node;
        CREATE TABLE facts AS
        WITH RECURSIVE entries AS (
            SELECT head, route, tail FROM edges ANTI JOIN mediators ON head = node
        ), inside AS (
            FROM entries SEMI JOIN mediators ON tail = node
            UNION
            SELECT inside.head, longer(inside.route, exits.route) AS extended, exits.tail
            FROM inside JOIN exits ON inside.tail = exits.head SEMI JOIN mediators ON exits.tail = node
            WHERE len(split(extended, chr(9))) < 3
        ), joined AS (
            FROM entries
            UNION ALL
            SELECT inside.head, longer(inside.route, exits.route), exits.tail
            FROM inside JOIN exits ON inside.tail = exits.head WHERE inside.head <> exits.tail
        )
        FROM joined ANTI JOIN mediators ON tail = node
        UNION ALL
        SELECT subject, '{RDF}type', object FROM statements ANTI JOIN mediators ON subject = node
        WHERE role = {Role.TYPE} AND NOT regexp_matches(object, '^{SCHEMA_TYPES}')
        """
    )


def name_blank_nodes(db: DuckDBPyConnection) -> None:
    """Replace the arbitrary labels of the remaining blank nodes by a digest of what is said about them."""
    db.execute(
        """
        CREATE MACRO masked(node) AS if(node ^@ '_:', '_:', node);
        CREATE TABLE blanks AS
        SELECT node AS blank, '_:' || md5(string_agg(DISTINCT said, chr(10) ORDER BY said))[:16] AS id FROM (
            SELECT head AS node, route || '>' || masked(tail) AS said FROM facts
            UNION ALL SELECT tail, route || '<' || masked(head) FROM facts
            UNION ALL SELECT node, label FROM names
        ) WHERE node ^@ '_:' AND node NOT IN (SELECT node FROM linked) GROUP BY node;
        UPDATE facts SET head = id FROM blanks WHERE head = blank;
        UPDATE facts SET tail = id FROM blanks WHERE tail = blank;
        UPDATE names SET node = id FROM blanks WHERE node = blank;
        """
    )
