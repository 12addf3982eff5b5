import pytest


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("AMELIE", "Amélie"),
        ("Ame\u0301lie", "Amélie"),
        ("Bjork", "Bj%C3%B6rk"),
        ("Royksopp", "Röyksopp"),
        ("Mo", "MØ"),
        ("Kesha", "Ke$ha"),
        ("!!!", "!!!"),
        ("The The", "The The"),
        ("Кино", "Кино (группа)"),
        ("Beatles", "The Beatles"),
        ("Sting, The (1973)", "The Sting"),
        ("Avventura, L' (1960)", "L'Avventura"),
        ("Davis, Miles", "Miles Davis"),
        ("Simon & Garfunkel", "Simon_and_Garfunkel"),
        ("Heat (1995)", "Heat (1995 film)"),
        ("General, The (1927)", "The General (1926 film)"),
        ("Twelve Monkeys", "12 Monkeys"),
        ("Galaxy S 2", "Galaxy S II"),
        ("Shawshank Redemtion, The", "The Shawshank Redemption"),
        ("Metalica", "Metallica"),
        ("My Life in Pink (Ma vie en rose) (1997)", "Ma vie en rose"),
        ("Galaxy S4 16GB, Black", "Samsung Galaxy S4"),
        ("Galaxy S4 16 GB - Black Mist (Unlocked)", "Galaxy S4"),
    ],
)
def test_a_title_is_its_entity_however_it_is_spelt(linked, title, label):
    assert linked([title], [("it", label), "Something Else"]) == {"it": "same"}


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("Taxi Driver (1976)", "Taxi Driver (1954 film)"),
        ("iPad (3rd generation)", "iPad (4th generation)"),
        ("Scary Movie", "Scary Movie 2"),
        ("Nokia Lumia 925", "Nokia Lumia 920"),
        ("Sony Xperia Z", "Sony Xperia S"),
        ("Galaxy S4+", "Galaxy S4"),
        ("Galaxy Tab 2 7", "Galaxy Tab 27"),
        ("Commandments", "Commandment"),
        ("Barry White", "Barry"),
        ("Target", "Target Corporation"),
    ],
)
def test_a_lookalike_is_not_the_entity(linked, title, label):
    assert "same" not in linked([title], [label]).values()


def test_an_alias_links(linked):
    assert linked(["Puff Daddy"], [("combs", "Sean Combs"), ("combs", "Puff Daddy")]) == {"combs": "same"}


def test_namesakes_with_nothing_between_them_give_no_link(linked):
    assert linked(["Fargo"], [("a", "Fargo"), ("b", "Fargo")]) == {}


@pytest.mark.parametrize(
    ("item", "labels", "triples"),
    [
        ("Hamlet (1996)", ("Hamlet (1996 film)", "Hamlet (1948 film)"), []),
        ({"title": "Hamlet", "release_year": "1996"}, ("Hamlet (1996 film)", "Hamlet"), []),
        ("Hamlet (1996)", ("Hamlet", "Hamlet"), [("right", "year", "1996"), ("wrong", "year", "1948")]),
        ({"title": "Hamlet", "director": "Kenneth Branagh"}, ("Hamlet", "Hamlet"), [("right", "by", "kb")]),
        ({"title": "Mercury", "description": "A small planet."}, ("Mercury (planet)", "Mercury (element)"), []),
        ("Heavy Metal", ("Heavy Metal", "Heavy metal"), []),
    ],
)
def test_the_items_own_fields_settle_namesakes(linked, item, labels, triples):
    links = linked([item], [("right", labels[0]), ("wrong", labels[1]), ("kb", "Kenneth Branagh")], triples)
    assert links["right"] == "same"
    assert "wrong" not in links


@pytest.mark.parametrize(("kind", "expected"), [("film", "a"), ("city", "b")])
def test_the_other_items_types_settle_namesakes(linked, kind, expected):
    triples = [("a", "type", "film"), ("b", "type", "city"), ("e:Lisbon", "type", kind), ("e:Paris", "type", kind)]
    names = [("a", "Fargo"), ("b", "Fargo"), "Lisbon", "Paris"]
    assert linked(["Fargo", "Lisbon", "Paris"], names, triples) == {expected: "same"}


def test_the_other_items_qualifiers_settle_namesakes(linked):
    names = ["Air", "Air (band)", "Air (film)", "Muse (band)", "Queen (band)"]
    assert linked(["Air", "Muse", "Queen"], names) == {"Air (band)": "same"}


def test_shared_neighbours_settle_namesakes_of_one_type(linked):
    triples = [("a", "genre", "grunge"), ("b", "genre", "pop"), ("e:Mudhoney", "genre", "grunge")]
    assert linked(["Nirvana", "Mudhoney"], [("a", "Nirvana"), ("b", "Nirvana"), "Mudhoney"], triples) == {"a": "same"}


def test_the_only_namesake_is_refused_if_its_type_is_alien(linked, works):
    triples = [(f"e:{work}", "director", "someone") for work in works]
    assert linked(["Alaska", *works], ["Alaska", *works], [*triples, ("e:Alaska", "capital", "juneau")]) == {}
    assert linked(["Alaska", *works], ["Alaska", *works], [*triples, ("e:Alaska", "director", "x")]) != {}


def test_a_film_and_its_remake_cannot_both_be_one_entity(linked):
    items = ["Cape Fear (1991)", "Cape Fear (1962)"]
    assert linked(items, ["Cape Fear"]) == {}
    assert linked(items, ["Cape Fear"], [("e:Cape Fear", "year", "1991")]) == {"Cape Fear": "same"}


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("Interview with the Vampire", "Interview with the Vampire: The Vampire Chronicles"),
        ("Mary Shelley's Frankenstein", "Frankenstein"),
        ("Bob Marley & The Wailers", "Bob Marley"),
        ("Star Trek: The Wrath of Khan", "Star Trek II: The Wrath of Khan"),
    ],
)
def test_among_named_works_a_leftover_title_takes_a_leftover_name(linked, works, title, label):
    assert linked([title, *works], [label, *works]) == {label: "same"}
    assert linked([title, label, *works], [label, *works]) == {}
    assert linked([title, *works], [label, *works], min_confidence=0.7) == {}
