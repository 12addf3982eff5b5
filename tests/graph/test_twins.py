"""Relations that say the same become one."""

import pandas as pd

import rulerec
from rulerec.graph.building import build_graph
from rulerec.rules.rule import Rule

BOOKS = range(30)
LINKS = pd.DataFrame({"item_id": [f"b{book}" for book in BOOKS], "entity_id": [f"e{book}" for book in BOOKS]})


def graph_of(books_by_relation, twins=None):
    """Every relation leads from a book to the same person."""
    kg = [(f"e{book}", name, f"p{book // 3}") for name, books in books_by_relation.items() for book in books]
    dataset = rulerec.Dataset.from_frames(
        LINKS[["item_id"]].assign(user_id="u"), kg=pd.DataFrame(kg, columns=["head", "relation", "tail"]), links=LINKS
    )
    return build_graph(dataset, LINKS.assign(kind="same", field=""), twins=twins)


def test_twins_become_the_larger_with_the_edges_of_both_and_either_name_walks_it():
    graph = graph_of({"ontology_author": BOOKS[:25], "property_author": BOOKS[15:], "creator": BOOKS[:24]})
    assert len(graph.named("fact")) == 1 and graph.weights("ontology_author").nnz == 30
    typed = Rule.parse("property_author/^creator").with_own_names(graph)
    assert str(typed) == "ontology_author/^ontology_author"


def test_relations_that_only_overlap_stay_apart():
    graph = graph_of({"director": BOOKS, "writer": BOOKS[:22], "birth_place": BOOKS[:9], "death_place": BOOKS[:9]})
    assert len(graph.named("fact")) == 4


def test_a_stored_model_keeps_the_relations_that_its_rules_name():
    assert len(graph_of({"ontology_author": BOOKS, "property_author": BOOKS}, twins={}).named("fact")) == 2
    apart = {"ontology_author": BOOKS[:5], "property_author": BOOKS[5:]}
    assert graph_of(apart, {"property_author": "ontology_author"}).weights("ontology_author").nnz == 30
