"""A header is believed only where the values agree with it. All rows are made up."""

import json
import random

import pytest

from rulerec import InputError
from tests.ingest.readers.conftest import titles, values

NAMES = ["Oar", "Net", "Keel", "Sail", "Rope"]


def baskets(count):
    rng = random.Random(0)
    return [(order, line, name) for order in range(count) for line, name in enumerate(rng.sample(NAMES, 3), 1)]


def bought(dataset):
    return sorted(map(tuple, dataset.interactions[["order_id", "item_id"]].values.tolist()))


@pytest.mark.parametrize("header", ["Item No", "order_item_id", "Product ID"])
def test_a_lines_number_is_not_its_item(read_all, header):
    lines = baskets(4)
    numbers = [900 + at if header == "order_item_id" else line for at, (_, line, _) in enumerate(lines)]
    rows = [f"S{order},u{order},{number},{name}" for (order, _, name), number in zip(lines, numbers, strict=True)]
    dataset = read_all({"orders.csv": "\n".join([f"Order No,Customer,{header},Item Name", *rows])})
    assert bought(dataset) == sorted((f"S{order}", name) for order, _, name in lines)


@pytest.mark.parametrize("number", ["{line}", "{order}0{line}"])
def test_with_no_title_to_take_instead_a_lines_number_is_refused(read_all, number):
    rows = [f"S{order},u{order},{number.format(line=line, order=order)}" for order, line, _ in baskets(20)]
    with pytest.raises(InputError, match="values of Item No do not fit"):
        read_all({"orders.csv": "\n".join(["Order No,Customer,Item No", *rows])})


def test_a_product_whose_variants_have_their_own_names_is_still_the_item(read_all):
    rows = [f"S{order},u{order},{NAMES.index(name)},{name} {order % 6}" for order, _, name in baskets(20)]
    assert len(read_all({"orders.csv": "\n".join(["Order No,Customer,Item ID,Item Name", *rows])}).items) == 5


def test_a_receipts_number_that_restarts_each_day_is_no_order(read_all):
    rows = [
        f"{order % 3},C{order},2025-03-0{1 + order // 3} 12:0{order},Ida,{name}{order},{order == 5}"
        for order, _, name in baskets(6)
    ]
    dataset = read_all({"till.csv": "\n".join(["Order No,Kitchen Ticket Id,Date,Cashier,SKU,Void?", *rows])})
    assert dataset.interactions.groupby("user_id").size().to_dict() == {f"C{order}": 3 for order in range(5)}


def test_a_column_of_unknown_meaning_is_never_passed_over_for_the_receipt(refusal):
    assert 'user_id = "..."' in refusal({"orders.csv": "order_id,Payer,sku\n1,ida,a\n2,ida,b"})


def test_copies_that_share_a_title_are_pointed_out_with_the_way_to_join_them(read_all):
    files = {
        "loans.csv": "patron,barcode,title\n1,51,Elm Road\n2,52,Elm Road\n2,53,Fir Bay\n3,51,Elm Road\n3,53,Fir Bay"
    }
    assert "'Elm Road' repeat under several ids" in " ".join(read_all(files).notes)
    assert len(read_all(files, columns={"interactions": {"item_id": "title"}}).items) == 2


@pytest.mark.parametrize(
    "text",
    [
        'order_id,user_id,Details\n1,u,"SKU: a, Qty: 2, Name: Oar, ash|SKU: b, Qty: 1, Name: Net"',
        'order_id,user_id,line_items\n1,u,"name:Oar, ash|product_id:a|quantity:2;name:Net|product_id:b|quantity:1"',
        'order_id,user_id,line_item_1,line_item_2\n1,u,"name:Oar, ash|sku:a|quantity:2",name:Net|sku:b|quantity:1',
        'name,partner_id,order_line/product_id,order_line/qty\nS1,u,"[a] Oar, ash",2\n,,[b] Net,1',
    ],
    ids=["records", "fields", "numbered", "coded"],
)
def test_lines_written_inside_cells(read_all, text):
    dataset = read_all({"orders.csv": text})
    assert dataset.interactions[["user_id", "item_id", "quantity"]].values.tolist() == [["u", "a", 2], ["u", "b", 1]]
    assert titles(dataset) == {"a": "Oar, ash", "b": "Net"} and dataset.interactions["order_id"].nunique() == 1


def test_a_visitors_events_in_one_record(read_all):
    events = [{"aid": 5, "ts": 1700000000, "type": "clicks"}, {"aid": 6, "ts": 1700000900, "type": "orders"}]
    dataset = read_all({"log.jsonl": json.dumps({"session": 3, "events": events})})
    assert dataset.interactions.values.tolist() == [["3", "6", 1700000900]] and len(dataset.browsing) == 1


def test_an_events_value_is_a_rating_only_where_the_event_is_one(read_all):
    rows = "USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\nu,a,rating,4\nu,b,purchase,19.5"
    assert read_all({"log.csv": rows}).interactions["rating"].fillna(0).tolist() == [4, 0]


def test_an_orders_own_time_stands_beside_its_invoices(read_all):
    rows = "id_customer,id_product,invoice_date,date_add,date_upd\nu,a,1970-01-05,1970-01-02,1970-01-09"
    assert read_all({"orders.csv": rows}).interactions["timestamp"].tolist() == [86_400]


def test_letters_among_sizes_stay_and_an_escaped_minus_one_is_a_draft(read):
    rows = [f"i{at},{size},1" for at, size in enumerate([*range(36, 54), "M", "M"])]
    dataset = read({"items.csv": "\n".join(["sku,size,Published", *rows, "j,XL,'-1"])})
    assert [values(dataset, "size")[item] for item in ("i19", "j")] == ["M", "XL"]
    assert dataset.items.query("not available")["item_id"].tolist() == ["j"]


@pytest.mark.parametrize(
    "graph",
    [
        "_id,_labels,name,title,_start,_end,_type\n0,:Film,,elm road,,,\n1,:Person,ona,,,,\n,,,,0,1,BY",
        '/a/[/r/BY/,/c/en/elm_road/,/c/en/ona/]\t/r/BY\t/c/en/elm_road/n\t/c/en/ona\t{"weight": 1.0}',
    ],
    ids=["neo4j", "conceptnet"],
)
def test_graphs_with_nodes_or_further_columns_among_their_edges(read_all, graph):
    dataset = read_all({"orders.csv": "user_id,item_id\nu,a", "kg.csv": graph})
    names = dict(dataset.names.values)
    ((head, relation, tail),) = dataset.triples.values
    assert (names[head], relation[-2:], names[tail]) == ("elm road", "BY", "ona")
