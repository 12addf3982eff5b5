import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import rdflib
from rdflib.plugins.sparql import prepareQuery

import kg_data
import rulerec
from rulerec.data.histories import Histories
from rulerec.graph.building import build_graph
from rulerec.graph.evidence import with_events, with_evidence
from rulerec.graph.export import property_path, write_rdf
from rulerec.ingest.linking.table import link_table
from rulerec.rules.rule import Rule
from rulerec.rules.walks.walks import Walks

ITEM = "urn:rulerec:item:"
SOURCES_PER_RULE = 6
CUSTOMERS = 60
"""rdflib is slow, so only these give purchases and orders."""


def pairs_by_sparql(rdf, path):
    query = f"""PREFIX : <urn:rulerec:relation:>
        SELECT DISTINCT ?a ?b {{ ?a {path} ?b FILTER (?a != ?b && EXISTS {{ ?b a <urn:rulerec:Item> }}) }}"""
    return {tuple(unquote(node.removeprefix(ITEM)) for node in row) for row in rdf.query(query)}


def test_rdflib_runs_each_rule_to_the_pairs_of_its_walks(sample_run, tmp_path):
    model = sample_run.trained.model
    histories = model.histories.take(slice(CUSTOMERS))
    write_rdf(with_evidence(model.graph, histories, 1), tmp_path / "graph.ttl", histories.bought)
    rdf = rdflib.Graph().parse(tmp_path / "graph.ttl")
    graph = with_events(model.graph, histories, 1)
    items = np.arange(graph.n_items)
    trained = {term.name for own in model.weights.values() for term in own.terms if term.rule}
    planted = {rule for own in kg_data.PLANTED_RULES.values() for rule in own}
    of_each_kind = {"^also_viewed", "title_word/^title_word", "next", "^next/brand/^brand", "^bought/bought"}
    of_each_kind |= {"category/same_order/^category"}
    rules = sorted(trained | planted | of_each_kind)
    nodes = np.array([rdflib.URIRef(ITEM + item) for item in graph.ids[items]], object)
    assert set(rdf.subjects(rdflib.RDF.type, rdflib.URIRef("urn:rulerec:Item"))) == set(nodes)
    walks = Walks(graph, [*map(Rule.parse, rules)])
    joined = walks.features(Histories.of_visitors(items[:, None], len(items)), np.tile(items, (len(items), 1))) > 0

    rng = np.random.default_rng(0)
    for number, rule in enumerate(rules):
        # rdflib enumerates every path, so a long rule is run from a few items, some of which lead nowhere.
        leading = rng.permutation(np.flatnonzero(joined[..., number].any(axis=1)))
        sources = items if rule.count("/") < 2 else [*leading[:SOURCES_PER_RULE], *rng.choice(items, 2)]
        path = prepareQuery(f"ASK {{ ?a {property_path(rule)} ?b }}").algebra.p.p.triples[0][1]
        assert len(leading), rule
        for source in sources:
            reached = set(rdf.objects(nodes[source], path)) & set(nodes) - {nodes[source]}
            assert reached == set(nodes[joined[source, :, number]]), rule


@pytest.fixture(scope="module")
def odd_graph():
    ids = ["a b", "<c>", "d/é%20", "x"]
    items = pd.DataFrame({"item_id": ids, "größe.2 (cm)": ["s>", "s>", "l", "l"]})
    rows = pd.DataFrame({"user_id": ["ann", "ann", "bob", "bob"], "item_id": ["d/é%20", "<c>", "x", "a b"]})
    dataset = rulerec.Dataset.from_frames(rows, items)
    graph = build_graph(dataset, link_table([]))
    graph.nodes.loc[graph.nodes["id"] == "a b", "label"] = '"""\\\n.'  # a reader would join its lines
    return graph, Histories.of_visitors([[0, 2], [1, 3]], 4).bought


@pytest.mark.parametrize("name", ["graph.ttl", "graph.nt"])
def test_odd_ids_and_names_survive_with_either_way_to_write_a_rule(odd_graph, tmp_path, name):
    graph, _ = odd_graph
    write_rdf(graph, tmp_path / name)
    rdf, (size,) = rdflib.Graph().parse(tmp_path / name), graph.named("attribute")
    rule, pairs = f"{size}/^{size}", {("a b", "<c>"), ("<c>", "a b"), ("d/é%20", "x"), ("x", "d/é%20")}
    assert pairs_by_sparql(rdf, property_path(rule)) == pairs
    assert pairs_by_sparql(rdf, re.sub(r"[^/^]+", r":\g<0>", rule)) == pairs
    assert str(rdf.value(rdflib.URIRef(f"{ITEM}a%20b"), rdflib.RDFS.label)) == '"""\\\n.'
    assert pairs_by_sparql(rdf, "^:bought/:bought") == set()


def test_the_export_does_not_tell_which_user_is_which(odd_graph, tmp_path):
    graph, bought = odd_graph
    write_rdf(graph, tmp_path / "one.nt", bought)
    write_rdf(graph, tmp_path / "other.nt", bought[[1, 0]])
    assert (tmp_path / "one.nt").read_bytes() == (tmp_path / "other.nt").read_bytes()
    assert ("x", "a b") in pairs_by_sparql(rdflib.Graph().parse(tmp_path / "one.nt"), "^:bought/:bought")
