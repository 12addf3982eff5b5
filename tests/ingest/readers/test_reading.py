import random
import subprocess
import sys
from dataclasses import fields

import networkx
import pandas as pd
import pytest
import rdflib

from rulerec import Dataset
from rulerec.data import serialising
from rulerec.ingest.readers.layout import dataset_files
from rulerec.ingest.readers.reading import read_dataset
from rulerec.ingest.readers.summary import describe
from rulerec.settings.data import DataSettings
from rulerec.support.errors import InputError

SHOP = {
    "interactions.csv": "user_id,item_id,rating,timestamp\nu,a,5,3\nu,a,4,1\nu,b,3,2\nv,c,1,2\nv,z,2,2",
    "items.csv": "item_id,title,brand,price\na,Case,Acme,5\na,Cast,Zed,5\nb,Phone,Acme,50\nc,Cable,Zed,x\nd,New,,7",
    "users.csv": "user_id,age\nu,20\nv,30",
    "associations.csv": "item_id,other_item_id,type\na,b,Also Bought\na,outside,viewed\na,b,Also Bought",
    "kg.csv": "head,relation,tail\ne1,maker,e2\ne3,maker,e2",
    "entities.csv": "entity_id,label\ne2,ACM\ne2,Acme Corp\ne2,Acme\ne1,One",
    "links.csv": "item_id,entity_id\na,e1\nb,e3",
}
BOUGHT = {"interactions.csv": SHOP["interactions.csv"]}
PURCHASE = pd.DataFrame({"user_id": [1], "item_id": [2]})


def assert_same(dataset, other, ignore=()):
    for name in {field.name for field in fields(Dataset)} - set(ignore):
        if isinstance(table := getattr(dataset, name), pd.DataFrame):
            pd.testing.assert_frame_equal(table, getattr(other, name))
        else:
            assert table == getattr(other, name)


def test_a_folder_of_tables(read):
    dataset = read(SHOP)
    assert dataset.items.values.tolist() == [
        [item, title, "", "", True, "active" if title else "", False]
        for item, title in zip("abcdz", ["Cast", "Phone", "Cable", "New", ""], strict=True)
    ]
    assert dataset.associations.values.tolist() == [["a", "b", "Also Bought"], ["a", "outside", "viewed"]]
    assert dataset.user_attributes.values.tolist() == [["u", "age", "20", 20], ["v", "age", "30", 30]]
    assert dataset.names["label"].tolist() == ["One", "Acme Corp", "Acme", "ACM"]
    assert dataset.links.values.tolist() == [["a", "e1", "same", ""], ["b", "e3", "same", ""]]


def test_row_order_changes_nothing(read):
    def shuffled(text, seed):
        header, *rows = text.split("\n")
        return "\n".join([header, *random.Random(seed).sample(rows, len(rows))])

    expected = read(SHOP)
    for seed in range(3):
        assert_same(read({name: shuffled(text, seed) for name, text in SHOP.items()}), expected)


@pytest.mark.parametrize("files", [SHOP, BOUGHT])
def test_save_and_load(read, tmp_path, files):
    dataset = read(files)
    serialising.save(dataset, tmp_path)
    assert_same(serialising.load(Dataset, tmp_path), dataset)


def test_frames_give_what_files_give(folder_of):
    folder = folder_of(SHOP)
    frames = {path.stem: pd.read_csv(path) for path in folder.iterdir()}
    frames["items"] = frames["items"].astype({"brand": "category"}).set_index("item_id")
    assert_same(Dataset.from_frames(**frames), read_dataset(folder), ignore=["notes", "sources"])


def test_a_networkx_graph():
    graph = networkx.MultiDiGraph([(1, "acme", {"relation": "maker"})])
    graph.add_edge(1, "usb", key="port")
    graph.add_node("acme", label="Acme")
    dataset = Dataset.from_frames(PURCHASE, kg=graph)
    assert dataset.triples.values.tolist() == [["1", "maker", "acme"], ["1", "port", "usb"]]
    assert dataset.names.values.tolist() == [["acme", "Acme"]]
    undirected = Dataset.from_frames(PURCHASE, kg=networkx.Graph([("b", "a")]))
    assert undirected.triples.values.tolist() == [["a", "related", "b"], ["b", "related", "a"]]


def test_rdf_from_a_file_or_from_rdflib(read):
    turtle = '@prefix : <urn:x:> . :one :maker :acme ; <http://www.w3.org/2000/01/rdf-schema#label> "Un"@fr, "One"@en .'
    graph = rdflib.Graph().parse(data=turtle, format="turtle")
    from_file = read(BOUGHT | {"kg.ttl": turtle}, language="fr")
    for dataset in (from_file, Dataset.from_frames(PURCHASE, kg=graph, settings=DataSettings(language="fr"))):
        assert dataset.triples.values.tolist() == [["urn:x:one", "maker", "urn:x:acme"]]
        assert dataset.names.set_index("entity_id").at["urn:x:one", "label"] == "Un"


def test_a_link_into_an_rdflib_graph_may_be_written_short():
    graph = rdflib.Graph().parse(data="<http://dbpedia.org/resource/Alien> <urn:x:by> <urn:x:scott> .", format="nt")
    links = pd.DataFrame({"item_id": [2], "entity_id": ["dbr:Alien"]})
    assert Dataset.from_frames(PURCHASE, kg=graph, links=links).triples.values.tolist() == [
        ["dbr:Alien", "by", "urn:x:scott"]
    ]


def test_aliases_never_become_the_name(read):
    dataset = read(BOUGHT | {"entities.csv": "entity_id,label,aliases\ne,LG,LG Electronics | Goldstar"})
    assert dataset.names["label"].tolist() == ["LG", "LG Electronics", "Goldstar"]


def test_self_loops_and_repeated_headers_are_dropped_and_counted(read):
    dataset = read(BOUGHT | {"kg.txt": "head relation tail\n5511 7 5511\nhead relation tail\n1 7 2"})
    assert dataset.triples.values.tolist() == [["1", "7", "2"]]
    assert dataset.notes[:2] == [
        "kg.txt: dropped 1 row repeating the header.",
        "kg.txt: dropped 1 row joining an entity to itself.",
    ]


def test_triples_without_a_header(read, refusal):
    assert read(BOUGHT | {"kg.tsv": "a\tr\tb\nc\tr\td"}).triples.values.tolist() == [["a", "r", "b"], ["c", "r", "d"]]
    assert "middle column" in refusal(BOUGHT | {"kg.tsv": "a\tb\tr\nc\td\tr"})


def test_freebase_spellings_are_one_entity(read):
    dataset = read(
        BOUGHT
        | {
            "kg.csv": "head,relation,tail\n/m/012rkqx,r,x\nm.012rkqx,r,x",
            "entities.csv": "entity_id,label\nns:m.012rkqx,Name",
            "links.csv": "item_id,entity_id\na,http://rdf.freebase.com/ns/m.012rkqx",
        }
    )
    assert [*dataset.triples["head"], *dataset.names["entity_id"], *dataset.links["entity_id"]] == ["m.012rkqx"] * 3


def test_the_linkers_output_corrected_in_a_spreadsheet(read):
    links = "item_id;entity_id;kind;field;mention;confidence\n'-1;e1;Mentions;title;'=x;0,9\n"
    links += "b;e3;;;;\nc;;same;title;x;1\ngone;e1"
    dataset = read(SHOP | {"items.csv": "item_id\n-1\nb\nc", "links.csv": links})
    assert dataset.links.values.tolist() == [["-1", "e1", "mentions", "title"], ["b", "e3", "same", ""]]
    assert "links.csv: dropped 1 row whose item is not in the catalogue." in dataset.notes


@pytest.mark.parametrize(
    ("changed", "shown"),
    [
        ({"links.csv": "item_id,entity_id\n17,e1"}, ["no link matches an item", "'17'", "'a'"]),
        ({"links.csv": "item_id,entity_id\na,Q5"}, ["no link matches an entity", "'Q5'", "'e1'"]),
        ({"links.csv": "item_id,entity_id,kind\na,e1,near"}, ["line 2, column kind: 'near'"]),
        ({"items.csv": "item_id\n17"}, ["lists none of the items", "'17'", "'a'"]),
        ({"items.tsv": "item_id\na"}, ["items.csv and items.tsv", "[data.files]"]),
    ],
)
def test_tables_that_do_not_fit_together(refusal, changed, shown):
    message = refusal(SHOP | changed)
    assert all(part in message for part in shown)


def test_settings_name_other_files_and_columns(folder_of):
    folder = folder_of({"export/2025 [final].csv": "Käufer;Ware\nu;a", "interactions.csv": "broken"})
    columns = {"interactions": {"user_id": "Käufer", "item_id": "Ware"}}
    settings = DataSettings(files={"interactions": "export/2025 [final].csv"}, columns=columns)
    assert read_dataset(folder, settings).interactions.values.tolist() == [["u", "a"]]
    with pytest.raises(InputError, match=r"data\.files\.items names .*lost\.csv"):
        read_dataset(folder, DataSettings(files={"items": "lost.csv"}))


def test_a_folder_without_interactions(folder_of):
    folder = folder_of({"items.csv": SHOP["items.csv"]})
    assert len(read_dataset(folder, need_interactions=False).items) == 4
    with pytest.raises(InputError, match=r"no interactions table\. It holds items\.csv"):
        read_dataset(folder)
    with pytest.raises(InputError, match="not a folder"):
        read_dataset(folder / "lost")


def test_strangers_are_not_dataset_files(folder_of):
    strangers = dict.fromkeys(["output/links.parquet", "notes.txt", "~$items.xlsx", "._items.csv", "run.toml"], "x")
    folder = folder_of(SHOP | strangers)
    assert dataset_files(folder, DataSettings()) == sorted(folder / name for name in SHOP)


def test_listing_files_imports_nothing_heavy():
    code = (
        "import sys, rulerec.ingest.readers.layout; print({'pandas', 'numpy', 'pyarrow', 'rdflib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_summary(read):
    lines = describe(read(SHOP | {"users.csv": "Customer ID,\x1b[2Jage\nu,20\nv,30", "old.csv": "x"}))
    assert {
        "  users: users.csv, 2 rows (user_id from 'Customer ID')",
        "  not read: old.csv",
        "  5 interactions of 2 users, with timestamps and ratings",
        "  given links: 2 of 5 items",
        "  1 repeat of an item that the user had bought before",
    } <= set(lines)
    assert "\x1b" not in "".join(lines)
