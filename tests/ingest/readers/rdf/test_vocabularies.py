import pandas as pd
import pytest

from rulerec.ingest.readers.rdf.vocabulary import relation_names
from rulerec.ingest.readers.tables.ids import canonical_ids

NS = "http://rdf.freebase.com/ns/"
WD = "http://www.wikidata.org/entity/"
DBR = "http://dbpedia.org/resource/"


def test_the_four_spellings_of_a_freebase_id_are_one():
    spellings = ["/m/012rkqx", "m.012rkqx", "ns:m.012rkqx", NS + "m.012rkqx", f"<{NS}m.012rkqx>"]
    others = ["007", "nan", "", "m/1", "/m/a b", "ns:film.film", DBR + "m.1"]
    assert canonical_ids(pd.Series(spellings + others)).tolist() == ["m.012rkqx"] * 5 + others


def test_freebase(read, nt):
    dump = nt("""
        ns:m.0film ns:type.object.name "Alien"@en
        ns:m.0film ns:common.topic.alias "Alien I"@en
        ns:m.0film ns:type.object.type ns:film.film
        ns:m.0film rdf:type ns:film.film
        ns:m.0film ns:type.object.type ns:common.topic
        ns:m.0film ns:type.object.key "/en/alien"
        ns:m.0film ns:common.topic.notable_types ns:m.0kind
        ns:film.film ns:type.type.instance ns:m.0film
        ns:m.0film ns:film.film.directed_by ns:m.0scott
        ns:m.0scott ns:type.object.name "Скотт"@ru
        ns:m.0scott ns:people.person.nationality ns:m.0uk
        ns:m.0film ns:film.film.starring ns:m.0role
        ns:m.0role ns:type.object.type ns:film.performance
        ns:m.0role ns:film.performance.film ns:m.0film
        ns:m.0role ns:film.performance.actor ns:m.0weaver
        ns:m.0weaver ns:type.object.name "Sigourney Weaver"@en
        ns:m.0weaver ns:people.person.place_of_birth ns:m.0ny
        ns:m.0ny ns:type.object.name "New York"@en
        ns:m.0ny ns:location.location.containedby ns:m.0us
    """)
    result = read(dump.replace("> ", ">\t"), "kg.nt.gz", linked=["/m/0film"])
    assert result.triples == {
        ("m.0film", "type", NS + "film.film"),
        ("m.0film", "directed_by", "m.0scott"),
        ("m.0scott", "nationality", "m.0uk"),
        ("m.0film", "starring_actor", "m.0weaver"),
        ("m.0weaver", "place_of_birth", "m.0ny"),
    }
    assert result.names == {"m.0film": ["Alien", "Alien I"], "m.0weaver": ["Sigourney Weaver"], "m.0ny": ["New York"]}


@pytest.mark.parametrize("named", ["", "az", "azc"], ids=["no names", "only the items'", "some directors'"])
def test_an_entity_whose_name_is_merely_missing_is_no_mediator(read, nt, named):
    facts = "ns:m.0a :director ns:m.0b\nns:m.0z :director ns:m.0c\nns:m.0b :born ns:m.0d\n"
    names = "".join(f'ns:m.0{node} ns:type.object.name "{node}"\n' for node in named)
    result = read(nt(facts + names), linked=["m.0a", "m.0z"])
    assert result.triples >= {("m.0a", "director", "m.0b"), ("m.0b", "born", "m.0d")}


def test_a_nameless_node_with_the_relations_of_named_ones_is_no_mediator(read, nt):
    dump = nt("""
        ns:m.0a :sequel ns:m.0b
        ns:m.0a :genre ns:m.0g
        ns:m.0b :genre ns:m.0g
        ns:m.0a ns:type.object.name "A"
        ns:m.0g ns:type.object.name "Drama"
    """)
    assert {relation for _, relation, _ in read(dump).triples} == {"sequel", "genre"}


@pytest.mark.parametrize("film", ["Q1", "wd:Q1", WD + "Q1"])
def test_wikidata(read, nt, film):
    dump = nt("""
        wd:Q1 rdfs:label "Alien"@en
        wd:Q1 schema:name "Alien"@en
        wd:Q1 skos:altLabel "Alien 1"@en
        wd:Q1 schema:description "1979 film"@en
        wd:Q1 wdt:P31 wd:Q2
        wd:Q2 rdfs:label "film"@en
        wd:Q1 wdt:P57 wd:Q3
        wd:Q1 p:P57 wd:statement/Q1-a
        wd:statement/Q1-a p:statement/P57 wd:Q3
        <https://en.wikipedia.org/wiki/Alien> schema:about wd:Q1
        <https://en.wikipedia.org/wiki/Alien> schema:name "Alien"@en
        wd:Q3 rdfs:label "Ridley Scott"@mul
        wd:Q1 wdt:P495 wd:Q4
        wd:Q1 wdt:P999 wd:Q4
        wd:P57 rdfs:label "director"@en
        wd:P57 skos:altLabel "directed by"@en
        wd:P495 rdfs:label "country of origin"@en
        wd:P495 wdt:P1629 wd:Q4
    """)
    result = read(dump, "kg.nt.bz2", linked=[film])
    tails = {"type": "Q2", "director": "Q3", "country_of_origin": "Q4", "P999": "Q4"}
    assert result.triples == {(film, relation, WD + tail) for relation, tail in tails.items()}
    assert result.names == {film: ["Alien", "Alien 1"], WD + "Q2": ["film"], WD + "Q3": ["Ridley Scott"]}


def test_dbpedia(read, nt):
    dump = nt("""
        dbr:Alien_(film) rdfs:label "Alien (film)"@en
        dbr:Alien_(film) rdf:type dbo:Film
        dbr:Alien_(film) rdf:type owl:Thing
        dbr:Alien_(film) owl:sameAs wd:Q1
        dbr:Alien_(film) dbo:wikiPageWikiLink dbr:Space
        dbr:Alien_(film) dbo:abstract "A film."@en
        dbr:Alien_(film) dbo:musicComposer dbr:Andr%C3%A9_Previn
        dbr:Star_Beast dbo:wikiPageRedirects dbr:Alien_(film)
    """)
    result = read(dump, "kg.ttl.bz2", texts=["Alien"])
    film = DBR + "Alien_(film)"
    composer = DBR + "Andr%C3%A9_Previn"
    assert result.triples == {(film, "type", "http://dbpedia.org/ontology/Film"), (film, "music_composer", composer)}
    assert result.names == {film: ["Alien (film)", "Star Beast"], composer: ["André Previn"]}


@pytest.mark.parametrize(
    ("language", "name"), [("en", "in en"), ("de", "in de"), ("pt-BR", "in pt-br"), ("fi", "in en")]
)
def test_of_forty_labels_the_chosen_language_names_the_entity(read, language, name):
    tags = ["en", "en-gb", "de", "de-at", "pt", "pt-br", *(f"q{a}{b}" for a in "ab" for b in "abcdefghijklmnopq")]
    dump = "".join(f'<a> <http://www.w3.org/2000/01/rdf-schema#label> "in {tag}"@{tag} .\n' for tag in tags)
    names = read(dump, language=language).names["a"]
    assert names[0] == name
    assert {label[3:5] for label in names} == {name[3:5]}


def test_a_graph_named_in_another_language_says_so(read, nt):
    assert "Set data.language to one that it has: fr." in read(nt(':a rdfs:label "Étui"@fr\n:a :p :b')).notes


def test_relations_that_would_share_a_name_take_more_words():
    routes = [NS + "film.film.genre", NS + "music.artist.genre", "http://x.org/v#worksWith", "http://x.org/a%20b-c"]
    assert list(relation_names(routes, {}).values()) == ["film_genre", "artist_genre", "works_with", "a_b_c"]


def test_wikidatas_turtle_for_one_entity_gives_only_its_facts(read, nt):
    facts = nt('wd:Q1 rdfs:label "Alien"@en\nwd:Q1 wdt:P57 wd:Q3\nwd:Q3 rdfs:label "Ridley Scott"@en')
    page = """
        @prefix schema: <http://schema.org/> . @prefix wd: <http://www.wikidata.org/entity/> .
        @prefix wikibase: <http://wikiba.se/ontology#> . @prefix cc: <http://creativecommons.org/ns#> .
        <https://www.wikidata.org/wiki/Special:EntityData/Q1> a schema:Dataset ; schema:about wd:Q1 ;
            cc:license <http://creativecommons.org/publicdomain/zero/1.0/> ; schema:softwareVersion "1.0.0" ;
            wikibase:sitelinks 2 .
        <https://en.wikipedia.org/wiki/Alien> a schema:Article ; schema:about wd:Q1 ; schema:inLanguage "en" ;
            schema:isPartOf <https://en.wikipedia.org/> ; schema:name "Alien"@en .
        <https://en.wikipedia.org/> wikibase:wikiGroup "wikipedia" .
        wd:Q1 a wikibase:Item, <http://www.wikidata.org/prop/novalue/P155> .
    """
    whole = read(page + facts, "kg.ttl")
    plain = read(facts, "kg.nt")
    assert whole.triples == plain.triples == {(WD + "Q1", "P57", WD + "Q3")}
    assert whole.names == plain.names


def test_an_infobox_field_called_label_is_no_name(read, nt):
    result = read(
        nt('dbr:Rome <http://dbpedia.org/property/label> "Ave. sea temp. °C"@en\ndbr:Rome dbo:country dbr:Italy')
    )
    assert result.names[DBR + "Rome"] == ["Rome"]
