from random import Random

import networkx as nx
import pytest

from rulerec.ingest.readers.rdf.neighbourhood import WIDEST_FAN
from rulerec.support.errors import InputError


@pytest.mark.parametrize("seed", range(3))
def test_every_short_path_between_items_survives_and_nothing_far_away(read, seed):
    random = Random(seed)
    facts = {(f"e{random.randrange(150)}", random.choice("pqr"), f"e{random.randrange(150)}") for _ in range(260)}
    graph = nx.Graph((head, tail) for head, _, tail in facts)
    items = random.sample(sorted(graph), 8)
    kept = read("".join("<{}> <{}> <{}> .\n".format(*fact) for fact in facts), linked=items).triples

    paths = [path for item in items for path in nx.all_simple_edge_paths(graph, item, items, cutoff=4)]
    needed = {frozenset(edge) for path in paths for edge in path}
    distance = nx.multi_source_dijkstra_path_length(graph, items)
    assert max(map(len, paths)) == 4
    assert {fact for fact in facts if frozenset(fact[::2]) in needed} <= kept
    assert kept == {fact for fact in facts if min(distance.get(end, 9) for end in fact[::2]) <= 1} != facts


def test_blank_nodes_and_lists_take_no_hop_in_a_dump(read, nt):
    dump = nt("""
        :item :cast _:first
        _:first rdf:first :ann
        _:first rdf:rest _:second
        _:second rdf:first :bob
        _:second rdf:rest rdf:nil
        :bob :address _:home
        _:home :city :rome
        :rome :country :italy
    """)
    expected = {("item", "cast", "ann"), ("item", "cast", "bob"), ("bob", "address_city", "rome")}
    assert read(dump, linked=["item"]).triples == expected


def test_hubs_types_and_values_join_the_items_but_lead_no_further(read, nt):
    shared = [("genre", ":drama"), ("year", '"1979"')]
    lines = [f":film{n} :{relation} {tail}" for n in range(WIDEST_FAN + 1) for relation, tail in shared]
    lines += [":drama :kind_of :fiction", ":film0 rdf:type :Film", ":other rdf:type :Film"]
    result = read(nt("\n".join(lines)), linked=["film0", "film1"])
    assert result.triples == {
        *((film, *fact) for film in ("film0", "film1") for fact in [("genre", "drama"), ("year", "1979")]),
        ("drama", "kind_of", "fiction"),
        ("film0", "type", "Film"),
    }
    assert "kept the 6 of 1,005 facts" in result.notes


def test_without_links_the_seeds_are_the_names_that_the_texts_may_hold(read, nt):
    found = {
        "Amélie": "AMELIE",
        "The Usual Suspects": "Usual Suspects, The (1995)",
        "Il Postino: The Postman": "Postino, Il",
        "Heat (1995 film)": "Heat",
        "Galaxy S4": "Slim case for the Samsung Galaxy S 4, black",
        "Micro-USB": "Braided MicroUSB cable",
        "MASH": "M*A*S*H (1970)",
        "Rocky II": "Rocky 2",
        "Dr. No": "Doctor No",
        "Casablanca": "Cassablanca (1942)",
        "Metropolis": "Metropolys",
        "Se7en": "Seven (Se7en) (1995)",
        "Røyksopp": "Poster of Royksopp",
        "1984": "1984 (1956)",
        "The The": "The The",
        "!!!": "!!!",
        "千と千尋": "千と千尋 (2001)",
    }
    names = [*found, "Lawrence of Arabia", "Black Galaxy", "Metrognome", "Nokia"]
    dump = nt("\n".join(f':e{n} rdfs:label "{name}"\n:e{n} :maker :m{n}' for n, name in enumerate(names)))
    result = read(dump, texts=iter(found.values()))
    assert {name for (name,) in result.names.values()} == set(found)
    assert len(result.triples) == len(found)


def test_a_dump_with_no_names_and_no_links_is_kept_whole(read, nt):
    assert read(nt(":a :maker :b"), texts=["Its name may be in the entities table"]).triples == {("a", "maker", "b")}


def test_links_that_match_nothing_are_an_error_with_ids_from_both_sides(read, nt):
    with pytest.raises(InputError, match=r"No link matches .*kg\.nt.* tt01; the graph has m\.0a"):
        read(nt("ns:m.0a :maker ns:m.0b"), linked=["tt01"])
