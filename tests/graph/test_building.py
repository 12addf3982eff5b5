import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.graph.graph import Graph, Step


def graph_of(kg=(), links=(), **frames):
    rows = pd.DataFrame({"user_id": "u", "item_id": ["a", "b", "c"]})
    if kg:
        frames["kg"] = pd.DataFrame(kg, columns=["head", "relation", "tail"])
        frames["links"] = pd.DataFrame(links, columns=["item_id", "entity_id", "kind", "field"])
    return rulerec.Run(rulerec.Dataset.from_frames(rows, **frames)).graph


def facts(graph):
    names = list(graph.relations)
    edges = graph.edges.itertuples(index=False)
    return {(graph.ids[head], names[relation], graph.ids[tail]) for relation, head, tail, _ in edges}


def test_items_take_their_entity_s_edges_and_mentions_lead_to_them():
    links = [("a", "film", "same", ""), ("b", "film", "same", ""), ("c", "film", "mentions", "title")]
    assert facts(graph_of([("film", "director", "x")], links)) == {
        ("a", "director", "x"),
        ("b", "director", "x"),
        ("c", "title_mentions", "a"),
        ("c", "title_mentions", "b"),
    }


def test_mirrored_relations_become_one_that_reads_from_the_item():
    graph = graph_of([("x", "directed", "film"), ("film", "director", "x")], [("a", "film", "same", "")])
    assert facts(graph) == {("a", "director", "x")}
    assert graph.relations["director"].mirrors == "directed"


def test_a_value_that_every_item_has_is_dropped():
    items = pd.DataFrame({"item_id": ["a", "b", "c"], "category": ["All|Cases", "All|Cases", "All"]})
    assert facts(graph_of(items=items)) == {("a", "category", "category=Cases"), ("b", "category", "category=Cases")}


def test_ids_of_different_kinds_never_meet():
    pairs = pd.DataFrame({"item_id": ["a"], "other_item_id": ["x"], "type": "also_bought"})
    graph = graph_of([("film", "about", "x"), ("film", "about", "b")], [("a", "film", "same", "")], associations=pairs)
    assert sorted(graph.kinds[graph.edges["tail"]]) == ["entity", "entity", "outside"]


def test_relation_names_are_safe_in_a_rule_and_distinct(tmp_path):
    values = ["x", "x", "y"]
    graph = graph_of(items=pd.DataFrame({"item_id": ["a", "b", "c"], "size/fit {cm}": values, "bought": values}))
    assert list(graph.relations) == ["attribute_bought", "size_fit_cm", "same_customer", "bought"]
    graph.save(tmp_path)
    assert facts(Graph.load(tmp_path)) == facts(graph)


def test_a_shop_s_own_relation_keeps_a_name_that_we_also_use():
    rows = pd.DataFrame({"user_id": "u", "item_id": ["a", "b", "c"], "position": range(3)})
    pairs = pd.DataFrame({"item_id": ["a"], "other_item_id": ["b"], "type": "next"})
    graph = rulerec.Run(rulerec.Dataset.from_frames(rows, associations=pairs)).graph
    assert graph.named("association") == ["next"]
    assert graph.named("next") == ["order_next"]


@pytest.mark.parametrize(
    ("columns", "relations"),
    [
        ({}, {"same_customer"}),
        ({"order_id": "o"}, {"same_order", "same_customer"}),
        ({"timestamp": "2025-01-01"}, {"same_order", "next"}),
    ],
)
def test_the_relations_of_orders_follow_the_data(columns, relations):
    rows = pd.DataFrame({"user_id": "u", "item_id": ["a", "b", "c"], **columns})
    assert set(rulerec.Run(rulerec.Dataset.from_frames(rows)).graph.relations) == {*relations, "bought"}


def test_telling_title_words_join_items_and_a_rarer_word_weighs_more():
    titles = ["Regency Teacups, for the jug of 6", "REGENCY teacup and saucer", "Regency stand for the jug", "Lantern"]
    titles = [f"Acme {title}" for title in titles + [f"{number}" for number in range(56)]]
    items = pd.DataFrame({"item_id": ["a", "b", "c", *(f"x{number}" for number in range(57))], "title": titles})
    graph = graph_of(items=items)
    moves = graph.transition(Step("title_word")).toarray()
    words = {graph.labels[node]: "".join(graph.ids[moves[:, node] > 0]) for node in np.flatnonzero(moves.any(axis=0))}
    assert words == {"regency": "abc", "teacup": "ab", "jug": "ac"}
    from_b = dict(zip(graph.labels, moves[1], strict=True))
    assert from_b["teacup"] > from_b["regency"]
    assert from_b["teacup"] + from_b["regency"] == pytest.approx(1)
