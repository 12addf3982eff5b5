"""The graph as RDF, on which a rule runs as a SPARQL property path."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, serialize
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import BOUGHT, Graph, Step
from rulerec.graph.together import Link, Together
from rulerec.support.errors import InputError

RELATIONS = "urn:rulerec:relation:"
ITEM = NamedNode("urn:rulerec:Item")
FORMATS = {".ttl": RdfFormat.TURTLE, ".nt": RdfFormat.N_TRIPLES}
_TYPE = NamedNode("http://www.w3.org/1999/02/22-rdf-syntax-ns#type")
_LABEL = NamedNode("http://www.w3.org/2000/01/rdf-schema#label")


def property_path(rule: str) -> str:
    """A rule of rules.csv with the IRIs that its relations have in the export."""
    return re.sub(r"[^/^\s]+", rf"<{RELATIONS}\g<0>>", rule)


def without_rare_pairs(graph: Graph, histories: Histories, min_customers: int, with_purchases: bool = False) -> Graph:
    """The graph without the edges counted from orders or visits that fewer than `min_customers` stand behind.

    An export `with_purchases` tells the orders anyway, so it loses only the edges of visits.
    """
    links: list[Link] = ["same_visit"] if with_purchases else ["same_visit", "same_order", "next"]
    edges = graph.edges
    kept = np.ones(len(edges), bool)
    for number, relation in enumerate(graph.relations.values()):
        if relation.kind in links:
            together = Together(histories.visits if relation.kind == "same_visit" else histories)
            # A pattern's edge, which joins a value, was stored only if it had enough customers.
            own = (edges["relation"] == number) & (edges[["head", "tail"]].max(axis=1) < graph.n_items)
            counts = together.count(relation.kind, edges["head"][own], edges["tail"][own], most=min_customers)
            kept[own] = counts >= min_customers
    return replace(graph, edges=edges[kept])


def without_relations(graph: Graph, names: list[str]) -> Graph:
    """The graph without those relations, nor the patterns about values that only they lead to."""
    edges = graph.edges[~graph.edges["relation"].isin([*map([*graph.relations].index, names)])]
    is_fact = edges["lift"] == 0
    is_left = np.arange(graph.first_user) < graph.n_items
    is_left[edges["tail"][is_fact]] = True
    return replace(graph, edges=edges[is_fact | (is_left[edges["head"]] & is_left[edges["tail"]])])


def write_rdf(graph: Graph, path: str | Path, purchases: sparse.csr_array | None = None) -> None:
    """Write the stored graph. `purchases`, users by items, adds `bought` edges from anonymous users."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path.name}: the name must end in .ttl for Turtle or .nt for N-Triples.")
    nodes = [
        NamedNode(f"urn:rulerec:{kind}:{quote(name, safe='')}")
        for kind, name in zip(graph.kinds, graph.ids, strict=True)
    ]
    triples = chain(_facts(graph, nodes), () if purchases is None else _purchases(purchases, nodes))
    serialize(triples, path, FORMATS[path.suffix.lower()], prefixes={"": RELATIONS})


def _facts(graph: Graph, nodes: list[NamedNode]) -> Iterator[Triple]:
    """A node with no edge is left out unless it is an item, since its name may be a private column's value."""
    for number in np.union1d(np.arange(graph.n_items), graph.edges[["head", "tail"]]):
        yield Triple(nodes[number], _LABEL, Literal(graph.labels[number]))
        if number < graph.n_items:
            yield Triple(nodes[number], _TYPE, ITEM)
    for name in graph.relations:
        relation = NamedNode(RELATIONS + name)
        for head, tail in zip(*graph.ends(Step(name)), strict=True):
            yield Triple(nodes[head], relation, nodes[tail])


def _purchases(purchases: sparse.csr_array, nodes: list[NamedNode]) -> Iterator[Triple]:
    """Users are numbered by what they bought, since the order of their ids would give them away."""
    baskets = sorted(sorted(items.tolist()) for items in np.split(purchases.indices, purchases.indptr[1:-1]))
    bought = NamedNode(RELATIONS + BOUGHT)
    for number, basket in enumerate(baskets):
        yield from (Triple(BlankNode(f"customer{number}"), bought, nodes[item]) for item in basket)
