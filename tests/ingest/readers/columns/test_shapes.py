"""Orders that span rows, rows that hold an order, properties as rows and graphs' tables. All rows are made up."""

import json

import pandas as pd
import pytest

from rulerec import Dataset
from tests.ingest.readers.conftest import titles, values

ORDERS = [
    {"id": 1, "customer": {"id": 7}, "created_at": "2025-03-01", "lines": [{"id": 5, "sku": "007"}, {"sku": "B"}]},
    {"id": 2, "customer": {"id": 8}, "created_at": "2025-03-02", "lines": [{"id": 6, "sku": "B"}]},
]
LISTS = pd.DataFrame({"order_id": [1, 2], "customer_id": [7, 8], "products": [["007", "B"], ["B"]]})
AS_JSON_TEXT = LISTS.assign(products=[json.dumps(order["lines"]) for order in ORDERS])
BOUGHT = {"orders.csv": "user_id,item_id\nu,a\nv,b", "items.csv": "item_id,title\na,Tin Orchard\nb,Salt Road"}


def lines(dataset):
    return dataset.interactions[["order_id", "user_id", "item_id"]].values.tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("orders.jsonl", "\n".join(map(json.dumps, ORDERS))),
        ("orders.json", json.dumps({"orders": ORDERS}, indent=2)),
        ("orders.parquet", pd.DataFrame(ORDERS)),
        ("orders.parquet", LISTS),
        ("orders.csv", AS_JSON_TEXT.to_csv(index=False)),
        ("orders.csv", 'order_id,customer_id,products\n1,7,"007, B"\n2,8,B'),
        ("orders.csv", "order_id,customer_id,Item 1,Item 2\n1,7,007,B\n2,8,B,"),
        ("orders.csv", "Order Reference,Customer,Order Lines/Product\n1,7,007\n,,B\n2,8,B"),
        ("orders.csv", "Invoice No,Customer,SKU\n1,7,\n,,007\n,,B\n2,8,\n,,B\n,,Total"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_shape_of_an_order_gives_the_same_lines(read_all, name, content):
    assert lines(read_all({name: content})) == [["1", "7", "007"], ["1", "7", "B"], ["2", "8", "B"]]


def test_frames_may_be_nested_too():
    assert lines(Dataset.from_frames(LISTS)) == [["1", "7", "007"], ["1", "7", "B"], ["2", "8", "B"]]


def test_a_cancellation_covers_the_rows_that_go_on_from_it(read_all):
    rows = "Order,Customer,Status,Product\nS001,u,Cancelled,a\n,,,b\nS002,v,Done,a\n,,,c"
    assert lines(read_all({"sales.csv": rows})) == [["S002", "v", "a"], ["S002", "v", "c"]]


def test_an_analytics_export_with_a_refund_of_a_whole_order(read_all):
    def event(name, user, order, *items):
        listed = [{"item_id": item, "item_name": title} for item, title in items]
        return {"event_name": name, "user_pseudo_id": user, "ecommerce": {"transaction_id": order}, "items": listed}

    events = [
        event("page_view", "u", None),
        event("purchase", "u", "T1", ("a", "Kite"), ("(not set)", "(not set)")),
        event("purchase", "v", "T2", ("a", "Kite"), ("b", "Reel")),
        event("refund", "v", "T2"),
    ]
    dataset = read_all({"events_1.jsonl": "\n".join(map(json.dumps, events))})
    assert lines(dataset) == [["T1", "u", "a"]]
    assert titles(dataset)["a"] == "Kite" and "(not set)" not in titles(dataset)


@pytest.mark.parametrize(
    ("text", "users"),
    [
        ("figs,tea,rye\ntea\nrye,figs\nrye,figs", 4),
        ("figs;tea;rye\ntea;;\nrye;figs;\nrye;figs;", 4),
        ("1 2 3 \n2 \n3 1 \n3 1 ", 4),
        ("ida,figs,tea,rye\nida,tea\nben,rye,figs\nben,rye,figs", 2),
    ],
)
def test_a_basket_on_each_line(read_all, text, users):
    rows = read_all({"till.csv": text}).interactions
    assert sorted(rows.groupby("order_id").size()) == [1, 2, 2, 3]
    assert (rows["item_id"].nunique(), rows["user_id"].nunique()) == (3, users)


def test_of_properties_as_rows_the_latest_stands(read_all):
    header = "updated_at,item_id,attribute,value\n"
    dataset = read_all(
        BOUGHT
        | {
            "facts_1.csv": header + "2025-03-02,a,available,0\n2025-03-01,b,available,0\n2025-03-01,a,colour,red",
            "facts_2.csv": header + "2025-03-01,a,available,1\n2025-03-02,b,available,1\n2025-03-01,b,colour,red\n"
            "2025-03-01,b,colour,blue",
        }
    )
    assert dataset.items["available"].tolist() == [False, True]
    assert values(dataset, "colour") == {"a": "red", "b": "blue|red"}


@pytest.mark.parametrize(("day_first", "latest"), [(True, "red"), (False, "blue")])
def test_the_setting_says_how_to_read_the_dates_of_properties(read_all, day_first, latest):
    facts = "updated_at,item_id,attribute,value\n01/02/2025,a,colour,red\n02/01/2025,a,colour,blue\n"
    facts += "01/01/2025,b,colour,red\n01/01/2025,c,colour,blue\n"
    files = {"orders.csv": "user_id,item_id\nu,a\nv,b\nw,c", "facts.csv": facts}
    assert values(read_all(files, day_first=day_first), "colour")["a"] == latest


@pytest.mark.parametrize(
    "graph",
    [
        {"kg.csv": "film,filmLabel,director,directorLabel\nQ1,Tin Orchard,Q9,Orla\nQ2,Salt Road,Q9,Orla"},
        {
            "kg.tsv": "?film\t?filmLabel\t?director\t?directorLabel\n"
            '<Q1>\t"Tin Orchard"@en\t<Q9>\t"Orla"@en\n<Q2>\t\t<Q9>\t'
        },
        {
            "facts.csv": "head_id,head_name,relation,relation_label,tail_id,tail_name,weight\n"
            "Q1,Tin Orchard,P57,director,Q9,Orla,1\nQ2,Salt Road,P57,director,Q9,Orla,1"
        },
        {
            "edges.csv": ":START_ID,:END_ID,:TYPE\nQ1,Q9,director\nQ2,Q9,director",
            "nodes.csv": "id,name\nQ1,Tin Orchard\nQ9,Orla",
        },
    ],
    ids=lambda graph: next(iter(graph)),
)
def test_graphs_as_people_export_them(read_all, graph):
    dataset = read_all(BOUGHT | graph)
    assert dataset.triples.values.tolist() == [["Q1", "director", "Q9"], ["Q2", "director", "Q9"]]
    assert {"Q1": "Tin Orchard", "Q9": "Orla"}.items() <= dict(dataset.names.values).items()


def test_with_no_labels_the_ids_are_names_unless_they_are_codes(read_all):
    named = read_all(BOUGHT | {"kg.csv": "subject,relation,object\nTin_Orchard,by,Orla Venn"})
    assert named.names.values.tolist() == [["Orla Venn", "Orla Venn"], ["Tin_Orchard", "Tin Orchard"]]
    assert read_all(BOUGHT | {"kg.csv": "subject,relation,object\nm.0zz1,by,Q42"}).names.empty


def test_a_graph_that_reading_empties_is_an_error(refusal):
    assert "no triple left" in refusal(BOUGHT | {"kg.csv": "head,relation,tail\na,r,\nb,r,"})
