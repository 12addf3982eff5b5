"""A networkx graph as the `kg` and `entities` tables."""

from typing import TYPE_CHECKING, Any

from rulerec.ingest.readers.formats.plain import rows_table
from rulerec.ingest.readers.tables.table import Tables

if TYPE_CHECKING:
    import networkx


def networkx_tables(graph: "networkx.Graph") -> Tables:
    """An undirected edge becomes one each way."""
    directed = graph.to_directed(as_view=True)
    edges = directed.edges(keys=True, data=True) if graph.is_multigraph() else directed.edges(data=True)
    triples = [(head, _relation(data, *key), tail) for head, tail, *key, data in edges]
    names = [(node, name) for node, data in graph.nodes(data=True) if (name := data.get("label", data.get("name")))]
    return {"kg": rows_table(triples, "kg", "kg"), "entities": rows_table(names, "entities", "kg's nodes")}


def _relation(data: dict[str, Any], key: object = None) -> object:
    unnamed = key if isinstance(key, str) else "related"
    return next((data[name] for name in ("relation", "label", "type") if name in data), unnamed)
