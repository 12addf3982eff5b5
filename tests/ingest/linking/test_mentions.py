from dataclasses import replace
from random import Random

import pytest

from kg_data import SAMPLE
from kg_data.simulation import SEED
from kg_data.simulation.catalogue import make_catalogue
from rulerec.ingest.linking import link_items
from rulerec.ingest.readers.reading import read_dataset
from rulerec.settings.method import LinkingSettings

NAMES = ["Galaxy S4", "Galaxy S4 Mini", "iPhone 5", "Samsung Electronics", "Apple Inc.", "Android", "Home Depot"]
COMMON = ["Case", "Black", "Leather", "For", "The", "It", "Fora", "Screen", "Cable", "New", "5", "Generic", "Apple"]
TRIPLES = [("e:Galaxy S4", "maker", "e:Samsung Electronics"), ("e:iPhone 5", "maker", "e:Apple Inc.")]


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("Case for Galaxy S4", {"Galaxy S4"}),
        ("New Black Leather Case for a galaxy s 4", {"Galaxy S4"}),
        ("GALAXY S4 MINI SCREEN PROTECTOR", {"Galaxy S4 Mini"}),
        ("Galaxy S4 Case, Black", {"Galaxy S4"}),
        ("Galaxy S4 - Black Case", {"Galaxy S4"}),
        ("Galaxy S4 32GB Memory Card", {"Galaxy S4"}),
        ("Leather Case (Galaxy S4)", {"Galaxy S4"}),
        ({"title": "OtterBox iPhone 5, Black", "brand": "OtterBox"}, {"iPhone 5"}),
        ("Cable for iPhone5/Galaxy S4™", {"iPhone 5", "Galaxy S4"}),
        ("Case for Apple iPhone 5", {"Apple Inc.", "iPhone 5"}),
        ("Case for iPhone 5s", set()),
        ("Home Depot Gift Card", {"Home Depot"}),
        ({"title": "Wall Charger", "manufacturer": "SAMSUNG"}, {"Samsung Electronics"}),
        ({"title": "Wall Charger", "brand": "Generic"}, set()),
        ({"title": "Slim Cover", "description": "It fits the iPhone 5. Leather, like an apple."}, {"iPhone 5"}),
    ],
)
def test_an_accessory_mentions_names_and_no_common_words(linked, item, expected):
    assert linked([item], NAMES + COMMON, TRIPLES) == dict.fromkeys(expected, "mentions")


def test_a_phone_is_its_entity_and_mentions_its_maker(linked):
    phone = {"title": "Apple iPhone 5 16GB Space Gray, Unlocked", "brand": "Apple"}
    assert linked([phone], NAMES + COMMON, TRIPLES) == {"iPhone 5": "same", "Apple Inc.": "mentions"}


def test_a_brand_is_the_company_that_makes_the_item_not_its_parent(linked):
    names = ["Nexus 4", "LG Corporation", "LG Electronics", ("e:LG Electronics", "LG")]
    triples = [("e:Nexus 4", "maker", "e:LG Electronics"), ("e:LG Electronics", "parent", "e:LG Corporation")]
    links = linked([{"title": "Nexus 4", "brand": "LG"}], names, triples)
    assert links == {"Nexus 4": "same", "LG Electronics": "mentions"}


def test_the_catalogues_own_prose_shows_what_is_a_name(linked):
    def shop(sentence):
        return ["Tarjeta Subway Funda"] + [{"title": "Otro", "description": f"{sentence} {n}."} for n in range(3)]

    assert linked(shop("Una funda de regalo de Subway por"), ["Subway", "Funda"]) == {"Subway": "mentions"}
    assert linked(shop("Visita funda.com por"), ["Subway", "Funda"]) == {"Funda": "mentions"}


def test_the_title_of_a_work_does_not_mention_a_name_inside_it(linked, works):
    assert linked(["Dead Man Walking", *works], ["Dead Man", *works]) == {}


@pytest.fixture(scope="module")
def sample():
    return read_dataset(SAMPLE)


def test_the_sample_links_as_it_was_planted_all_at_once_or_a_few_at_a_time(sample):
    links = link_items(sample, LinkingSettings())
    named = links.merge(sample.names, on="entity_id")
    found = set(zip(named["item_id"], named["label"], named["kind"], strict=True))
    planted = [item for item in make_catalogue(Random(SEED)) if item.entity]
    assert {(item.row["item_id"], item.entity, "same" if item.is_phone else "mentions") for item in planted} <= found
    phones = sample.item_attributes.query("value == 'Phones'")["item_id"]
    assert links.query("kind == 'same'")["item_id"].tolist() == phones.tolist()

    few = sample.items.iloc[::37]
    attributes = sample.item_attributes[sample.item_attributes["item_id"].isin(few["item_id"])]
    alone = link_items(replace(sample, items=few, item_attributes=attributes), LinkingSettings())
    columns = ["item_id", "entity_id", "kind"]
    assert (
        alone[columns].to_numpy().tolist() == links[links["item_id"].isin(few["item_id"])][columns].to_numpy().tolist()
    )


def test_the_order_of_rows_changes_nothing(sample):
    shuffled = replace(
        sample,
        items=sample.items.iloc[::-1],
        triples=sample.triples.sample(frac=1, random_state=0),
        names=sample.names.sort_values("entity_id", ascending=False, kind="stable"),
    )
    assert link_items(shuffled, LinkingSettings()).equals(link_items(sample, LinkingSettings()))
