"""RDF files and graphs as triples and names."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import rdflib

from rulerec.ingest.readers.knowledge import Knowledge
from rulerec.ingest.readers.rdf import facts
from rulerec.ingest.readers.rdf.documents import read_document, terms_of_graph
from rulerec.ingest.readers.rdf.dumps import is_dump, read_dump
from rulerec.ingest.readers.rdf.ids import DBPEDIA, WIKIDATA, full_iri
from rulerec.ingest.readers.rdf.names import NAME_STATEMENTS, find_names
from rulerec.ingest.readers.rdf.neighbourhood import keep_neighbourhood
from rulerec.ingest.readers.rdf.seeds import seed_by_names
from rulerec.ingest.readers.rdf.statements import STATEMENTS, useful_statements
from rulerec.ingest.readers.rdf.vocabulary import relation_names
from rulerec.ingest.readers.tables.ids import canonical_ids
from rulerec.shards import thread_count
from rulerec.support.errors import InputError

SEARCH_MEMORY = "1GiB"
"""Past this, the search of a dump works on disk."""
SEARCH_THREADS = 4
"""More would not fit in that memory."""


def read_rdf(
    sources: Iterable[Path | rdflib.Graph], *, language: str, linked: set[str], texts: Iterable[str]
) -> Knowledge:
    """Read RDF files and rdflib graphs as one graph.

    If any is a dump, only the neighbourhood of the items is kept: that of the `linked` entities or, without links,
    of the entities whose names may occur in `texts`.
    """
    sources = sorted(sources, key=str)
    language = language.lower()
    paths = [source for source in sources if isinstance(source, Path)]
    dumps = list(filter(is_dump, paths))
    notes: list[str] = []

    def statements(source: Path | rdflib.Graph) -> Iterable[pa.Table]:
        if isinstance(source, rdflib.Graph):
            return [useful_statements(terms_of_graph(source), language)]
        return read_dump(source, language, notes) if source in dumps else statements(read_document(source))

    with TemporaryDirectory(prefix="rulerec-") as folder:
        spool = f"{folder}/statements.parquet"
        with pq.ParquetWriter(spool, STATEMENTS, use_dictionary=["predicate", "language"]) as writer:
            for number, source in enumerate(sources):
                for table in statements(source):
                    writer.write_table(_scoped(table, number) if number else table)
        with duckdb.connect(config={"threads": min(thread_count(), SEARCH_THREADS), "temp_directory": folder}) as db:
            _define_tables(db, spool, linked)
            if not _has_names(db) and (tags := _sample(db, "language", NAME_STATEMENTS)):
                notes.append(f"The graph has no names in '{language}'. Set data.language to one that it has: {tags}.")
            if dumps and _seed(db, bool(linked), texts):
                _prune(db, ", ".join(path.name for path in paths), notes)
            else:
                facts.find_mediators(db, "SELECT head AS node FROM edges")
            return _knowledge(db, language, notes)


def _define_tables(db: duckdb.DuckDBPyConnection, spool: str, linked: set[str]) -> None:
    """`statements`, which stay on disk, their edges, and `linked`, under each id that the graph may give them."""
    db.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")
    db.read_parquet(spool).create_view("spool")
    db.execute("CREATE VIEW statements AS FROM spool")
    given = canonical_ids(pd.Series(sorted(linked), dtype="str"))
    spellings = pd.DataFrame({"node": [*given, *map(full_iri, given)], "given": [*given, *given]}, dtype="str")
    db.from_arrow(pa.table(spellings)).create("linked")
    facts.define_edges(db)
    facts.find_mediating_relations(db)


def _scoped(statements: pa.Table, file_number: int) -> pa.Table:
    """`_:b1` in one file is not `_:b1` in another."""
    for position in (0, 2):
        nodes = pc.replace_substring_regex(statements[position], "^_:", f"_:{file_number}:")
        statements = statements.set_column(position, STATEMENTS.names[position], nodes)
    return statements


def _has_names(db: duckdb.DuckDBPyConnection) -> bool:
    return bool(db.sql(f"FROM {NAME_STATEMENTS} AND object <> '' OR subject ^@ '{DBPEDIA}' LIMIT 1").fetchall())


def _seed(db: duckdb.DuckDBPyConnection, has_links: bool, texts: Iterable[str]) -> bool:
    """Make `seeds`, if there is any way to tell where the items are."""
    if has_links:
        db.execute("CREATE TABLE seeds AS SELECT node FROM linked")
    elif _has_names(db) and (texts := [text for text in texts if text]):
        seed_by_names(db, texts)
    else:
        return False
    return True


def _prune(db: duckdb.DuckDBPyConnection, files: str, notes: list[str]) -> None:
    db.execute(f"SET memory_limit = '{SEARCH_MEMORY}'")
    keep_neighbourhood(db)
    db.execute("RESET memory_limit")
    before = db.table("spool").shape[0]
    after = db.table("statements").shape[0]
    found = db.sql("FROM statements WHERE subject IN (FROM seeds) OR object IN (FROM seeds) LIMIT 1").fetchall()
    if before and not found and (links := _sample(db, "given", "linked")):
        raise InputError(
            f"No link matches an entity of {files}. The links have ids such as {links}; "
            f"the graph has {_sample(db, 'subject', 'spool')}. Write the links with the graph's ids."
        )
    if after < before:
        notes.append(f"{files}: kept the {after:,} of {before:,} facts and names within two hops of the items.")


def _sample(db: duckdb.DuckDBPyConnection, column: str, rows: str) -> str:
    first = db.execute(f"SELECT unnest(min({column}, 1000)) FROM {rows}").fetchall()
    return ", ".join(sorted({value for (value,) in first})[:3])


def _knowledge(db: duckdb.DuckDBPyConnection, language: str, notes: list[str]) -> Knowledge:
    find_names(db, language)
    facts.find_facts(db)
    facts.name_blank_nodes(db)
    if mediators := db.table("mediators").shape[0]:
        notes.append(f"Joined the edges around nameless mediator nodes ({mediators:,}), so that they take no hop.")
    # Properties lend relations their labels, but are no entities to link to.
    labels = dict(
        db.sql(
            "SELECT replace(node, '/entity/', '/prop/direct/'), first(label ORDER BY rank, label) FROM names "
            f"WHERE node ^@ '{WIKIDATA}P' GROUP BY node"
        ).fetchall()
    )
    db.execute(
        f"""
        DELETE FROM names WHERE node ^@ '{WIKIDATA}P' OR node IN (SELECT predicate FROM statements);
        DELETE FROM facts WHERE head ^@ '{WIKIDATA}P'
        """
    )
    routes = relation_names((route for (route,) in db.execute("SELECT DISTINCT route FROM facts").fetchall()), labels)
    relations = pd.DataFrame(routes.items(), columns=["route", "name"], dtype="str")
    db.register("relations", pa.table(relations))
    # The linked entities keep the spelling that the links gave them.
    db.execute("CREATE TABLE respelt AS SELECT node, min(given) AS given FROM linked WHERE node <> given GROUP BY node")
    triples = db.sql(
        """
        SELECT DISTINCT coalesce(heads.given, head) AS head, name AS relation, coalesce(tails.given, tail) AS tail
        FROM facts JOIN relations USING (route)
        LEFT JOIN respelt AS heads ON head = heads.node LEFT JOIN respelt AS tails ON tail = tails.node ORDER BY ALL
        """
    )
    names = db.sql(
        """
        SELECT coalesce(given, node) AS entity_id, label FROM names LEFT JOIN respelt USING (node)
        GROUP BY ALL ORDER BY entity_id, min(rank), label
        """
    )
    return Knowledge(triples.to_arrow_table().to_pandas(), names.to_arrow_table().to_pandas(), notes)
