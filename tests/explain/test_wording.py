"""Rules and paths in words."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.explain.wording import Wording
from rulerec.graph.building import build_graph
from rulerec.rules.rule import Rule
from rulerec.rules.terms import VIEWS, Term


@pytest.fixture(scope="module")
def wording():
    titles = ["Deep Water", "Deep Water Rising", "Heist, The", "Odd {0} One"]
    items = pd.DataFrame({"item_id": [*"abcd"], "title": titles, "genre": ["Drama", "Drama", "Crime", "Crime"]})
    items["composer"] = ["m.0c1x", "m.0c2y", "m.0c1x", "m.0c2y"]
    rows = pd.DataFrame({"user_id": "u", "item_id": [*"abcd"], "position": [0, 0, 1, 2]})
    facts = [
        *[(film, "film.film.directed_by", "m.02x5m_") for film in "AB"],
        *[(film, "film.film.written_by", "m.0w1") for film in "ACD"],
        *[(film, "film.film.genre", "m.0g1") for film in "AC"],
        ("A", "film.film.sequel", "B"),
    ]
    links = pd.DataFrame({"item_id": [*"abcd"], "entity_id": [*"ABCD"]})
    dataset = rulerec.Dataset.from_frames(
        rows,
        items,
        kg=pd.DataFrame(facts, columns=["head", "relation", "tail"]),
        entities=pd.DataFrame({"entity_id": ["m.0w1"], "label": ["Ann Lee"]}),
        links=links,
    )
    return Wording(build_graph(dataset, links.assign(kind="same", field="")), order_ids=False)


@pytest.mark.parametrize(
    ("rule", "path", "sentence"),
    [
        ("film.film.directed_by/^film.film.directed_by", "a m.02x5m_ b", "It has the same director as Deep Water."),
        (
            "film.film.written_by/^film.film.written_by",
            "c m.0w1 a",
            "It has the same writer (Ann Lee) as “Heist, The”.",
        ),
        ("genre/^genre", "d genre=Crime c", "It has the same genre (Crime) as Odd {0} One."),
        ("composer/^composer", "a composer=m.0c1x c", "It has the same composer as Deep Water."),
        ("film.film.sequel", "a b", "It is the sequel of Deep Water."),
        ("^film.film.sequel", "b a", "It is the predecessor of Deep Water Rising."),
        ("title_word/^title_word", "a water b", "It has “Deep Water” in its name, like Deep Water."),
        ("same_order", "a b", "It has been bought at the same time as Deep Water."),
        ("genre/^genre/film.film.sequel", "a genre=Drama a b", "It is the sequel of Deep Water."),
    ],
)
def test_a_path_in_words(wording, rule, path, sentence):
    ids = [node.removeprefix("title word:") for node in wording.graph.ids]
    nodes = [ids.index(node) for node in path.split()]
    assert wording.sentences(Rule.parse(rule).steps, np.array([nodes]), [wording.name(nodes[0])]) == [sentence]


@pytest.fixture(scope="module")
def borrowed():
    """Relations as DBpedia and Freebase name them, a brand that is linked, and two items with no title."""
    titles = ["Hand Warmer Owl", "Hand Towel", "Red Cake Stands", "Cake Stands Tall", "", ""]
    items = pd.DataFrame({"item_id": [*"abcdef"], "title": titles, "category": ["Mugs", *["Kitchen"] * 4, ""]})
    facts = [
        ("A", "ontology_author", "Ann_Lee_(writer)"),
        ("B", "property_author", "Ann_Lee_(writer)"),
        *[(item, "dc_terms_subject", "cats") for item in "AB"],
        *[("Walt", "film.actor.film", item) for item in "AB"],
        *[(item, "film.film.actor", "m.0x1") for item in "AB"],
        ("C", "film.film.produced_by", "Walt"),
        ("A", "ontology_subsequentWork", "B"),
        ("C", "ontology_wikiPageRedirects", "D"),
    ]
    links = pd.DataFrame({"item_id": [*"abcd"], "entity_id": [*"ABCD"]})
    dataset = rulerec.Dataset.from_frames(
        pd.DataFrame({"user_id": "u", "item_id": [*"abcdef"]}),
        items,
        kg=pd.DataFrame(facts, columns=["head", "relation", "tail"]),
        entities=pd.DataFrame({"entity_id": ["cats"], "label": ["Category:Novels about cats"]}),
        links=links,
    )
    brands = pd.DataFrame({"item_id": [*"ab"], "entity_id": "Sony", "kind": "mentions", "field": "brand"})
    return Wording(build_graph(dataset, pd.concat([links.assign(kind="same", field=""), brands], ignore_index=True)))


@pytest.mark.parametrize(
    ("rule", "path", "sentence"),
    [
        ("ontology_author/^property_author", "a Ann_Lee_(writer) b", "It has the same author (Ann Lee) as A."),
        ("dc_terms_subject/^dc_terms_subject", "a cats b", "It is listed under “Novels about cats”, like A."),
        ("brand_mentions/^brand_mentions", "a Sony b", "It has the same brand (Sony) as A."),
        ("^film.actor.film/film.actor.film", "a Walt b", "It has the same actor (Walt) as A."),
        ("^film.actor.film/^film.film.produced_by", "a Walt c", "It is produced by Walt, an actor in A."),
        ("film.film.produced_by/film.actor.film", "c Walt a", "It features Walt, the producer of A."),
        ("^ontology_subsequentWork", "b a", "It is the predecessor of A."),
        ("title_word/^title_word", "c stand d", "It has “Cake Stands” in its name, like A."),
        ("title_word/^title_word", "a hand b", None),
        ("film.film.actor/^film.film.actor", "a m.0x1 b", None),
        ("ontology_wikiPageRedirects", "c d", None),
    ],
)
def test_a_path_is_fit_to_print_or_is_vague(borrowed, rule, path, sentence):
    ids = [node.removeprefix("title word:") for node in borrowed.graph.ids]
    steps = Rule.parse(rule).steps
    nodes = np.array([[ids.index(node) for node in path.split()]])
    assert borrowed.is_vague(steps, nodes).item() == (sentence is None)
    assert sentence is None or borrowed.sentences(steps, nodes, ["A"]) == [sentence]


@pytest.mark.parametrize(
    ("ends", "sentence"),
    [
        (["category=Mugs", "category=Kitchen"], "People who buy Mugs often add Kitchen."),
        (["b", "category=Mugs"], "People who buy Hand Towel often add Mugs."),
        (["Sony", "b"], "People who buy “Sony” items often add Hand Towel."),
        (["title word:hand"] * 2, "People who buy items with “hand” in the name often add more of them."),
    ],
)
def test_a_pattern_names_both_its_ends(borrowed, ends, sentence):
    assert borrowed.of_pattern(*map([*borrowed.graph.ids].index, ends)) == sentence


def test_one_shared_word_is_named_though_it_is_vague(borrowed):
    path = np.array([[0, [*borrowed.graph.ids].index("title word:hand"), 1]])
    steps = Rule.parse("title_word/^title_word").steps
    assert borrowed.sentences(steps, path, ["A"]) == ["It has “Hand” in its name, like A."]


def test_an_item_with_no_title_is_called_by_its_category(borrowed):
    assert [borrowed.name(item) for item in (4, 5)] == ["an item from Kitchen", "item f"]


def test_no_two_rules_read_alike(wording):
    facts = ["genre", "title_word", *(f"film.film.{name}" for name in ("genre", "directed_by", "written_by"))]
    legs = [f"{name}/^{name}" for name in facts]
    legs += ["film.film.sequel", "^film.film.sequel", "same_order", "next", "^next", "^bought/bought"]
    legs += ["film.film.written_by/^film.film.directed_by", "film.film.directed_by/^film.film.written_by"]
    rules = legs + [f"{first}/{second}" for first in legs for second in legs]
    descriptions = [wording.describe(Term(rule, view)) for rule in rules for view in VIEWS]
    assert len(set(descriptions)) == len(descriptions)
    assert not [text for text in descriptions if any(raw in text for raw in ("_", "^", "film.", "which B"))]


def test_a_rule_is_described_as_its_task_reads_it(wording):
    term = Term("genre/^genre", "last")
    assert wording.describe(term).endswith("as A, which you bought last time")
    assert wording.describe(term, "cart").endswith("as A, which is in your cart")
    assert wording.describe(term, "alternative").endswith("as A")


def test_rules_between_title_words_and_kinds_are_sentences():
    titles = [f"{colour} {kind}" for colour in ("Red Rose", "Blue Tulip", "Mug") for kind in ("Mug", "Plate", "Tray")]
    items = pd.DataFrame({"item_id": titles, "title": titles})
    dataset = rulerec.Dataset.from_frames(pd.DataFrame({"user_id": "u", "item_id": titles}), items)
    wording = Wording(build_graph(dataset, pd.DataFrame(columns=["item_id", "entity_id", "kind", "field"])))
    words = ("title_word", "kind_word")
    assert [wording.describe(Term(f"{there}/^{back}"), "alternative") for there in words for back in words] == [
        "B shares a word of its name with A",
        "B is a kind of thing named in the title of A",
        "B names in its title the same kind of thing as A",
        "B is, by its name, the same kind of thing as A",
    ]


def test_films_that_share_several_genres_are_not_said_to_share_one():
    genres = ["War|Space|Action", "War|Space|Action", "Space|Crime", "Action|Crime"]
    items = pd.DataFrame({"item_id": [*"abcd"], "genre": genres})
    dataset = rulerec.Dataset.from_frames(pd.DataFrame({"user_id": "u", "item_id": [*"abcd"]}), items)
    wording = Wording(build_graph(dataset, pd.DataFrame(columns=["item_id", "entity_id", "kind", "field"])))
    action = [*wording.graph.ids].index("genre=Action")
    paths = np.array([[0, action, 1], [0, action, 3]])
    assert wording.sentences(Rule.parse("genre/^genre").steps, paths, ["A", "A"]) == [
        "It has the same genre (War, Action, Space) as A.",
        "It has the same genre (Action) as A.",
    ]
