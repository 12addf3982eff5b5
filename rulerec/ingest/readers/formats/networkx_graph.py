"""A networkx graph as the `kg` and `entities` tables."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.tables.table import Table, frame_table

if TYPE_CHECKING:
    import networkx


def networkx_tables(graph: "networkx.Graph") -> tuple[Table, Table]:
    """An undirected edge becomes one each way."""
    directed = graph.to_directed(as_view=True)
    edges = directed.edges(keys=True, data=True) if graph.is_multigraph() else directed.edges(data=True)
    triples = [(head, _relation(data, *key), tail) for head, tail, *key, data in edges]
    names = [(node, name) for node, data in graph.nodes(data=True) if (name := data.get("label", data.get("name")))]
    kg = COLUMNS["kg"]
    entities = COLUMNS["entities"]
    return (
        frame_table(pd.DataFrame(triples, columns=kg.required, dtype=object), kg, "kg"),
        frame_table(pd.DataFrame(names, columns=entities.required, dtype=object), entities, "kg's nodes"),
    )


def _relation(data: dict[str, Any], key: object = None) -> object:
    unnamed = key if isinstance(key, str) else "related"
    return next((data[name] for name in ("relation", "label", "type") if name in data), unnamed)
