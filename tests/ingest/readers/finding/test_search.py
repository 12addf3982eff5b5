"""Tables under any name, found by what they hold and joined on their keys. All rows are made up."""

import io
import tomllib

import pandas as pd
import pytest

from rulerec import InputError, read_dataset
from rulerec.apps.cli import main
from rulerec.settings.data import DataSettings
from tests.ingest.readers.conftest import titles, values

ORDERS = {"orders.csv": "order_id,customer_id,date,sku\n1,u,2025-03-01,A1\n1,u,2025-03-01,B2\n2,v,2025-03-02,C3"}
NAMED = {"A1": "Kite", "B2": "Reel", "C3": "Sail"}


def test_a_feed_and_side_tables_describe_the_items_whatever_their_names(read_all):
    dataset = read_all(
        ORDERS
        | {
            "feed.tsv": "ref\ttitle\tbrand\nA1\tKite\tLuft\nB2\tReel\tLuft\nC3\tSail\tWind",
            "depots.csv": "sku,colour\nA1,red\nB2,blue\nC3,red",
            "levels.csv": "sku;warehouse;quantity\nA1;N;0,00\nA1;S;2,00\nB2;N;0,00\nB2;S;0,00\nC3;N;1,00",
            "labels.csv": "sku,tag\nA1,toy\nA1,beach\nB2,toy\nC3,beach",
        }
    )
    assert titles(dataset) == NAMED
    assert values(dataset, "colour") == {"A1": "red", "B2": "blue", "C3": "red"}
    assert values(dataset, "tag") == {"A1": "beach|toy", "B2": "toy", "C3": "beach"}
    assert dataset.items["available"].tolist() == [True, False, True]
    assert dataset.unread == []


def test_a_partial_side_table_takes_no_item_off_sale(read_all):
    dataset = read_all(ORDERS | {"bestsellers.csv": "sku,badge\nA1,gold"})
    assert dataset.items["available"].tolist() == [True] * 3 and dataset.unread == []


def test_tables_about_something_else_stay_unread_and_say_how_to_read_them(read_all):
    strangers = {
        "later.csv": "user_id,item_id\nu,3",
        "stores.csv": "id,name\n1,North\n2,South\n3,East",
        "answers.csv": "item_id,entity_id\n1,e\n2,e",
        "photos.tar": "x",
    }
    files = strangers | {"interactions.csv": "user_id,item_id,store_id\nu,1,1\nv,2,2"}
    dataset = read_all(files)
    assert set(dataset.items["title"]) == {""} and dataset.item_attributes.empty
    assert dataset.unread == sorted(strangers)
    assert 'data.files.interactions = "later.csv"' in "\n".join(dataset.sources)
    assert read_all(files, files={"interactions": "later.csv"}).items["item_id"].tolist() == ["3"]


NORMALISED = {
    "shop_order.csv": "id,customer_id,status_id,placed_at\n1,7,1,2025-03-01\n2,8,2,2025-03-02\n3,8,1,2025-03-03",
    "shop_orderline.csv": "id,order_id,variant_id,quantity\n1,1,11,1\n2,1,13,2\n3,2,11,1\n4,3,12,1",
    "shop_status.csv": "id,name\n1,Delivered\n2,Cancelled",
    "shop_payment.csv": "id,order_id,amount\n1,1,9\n2,3,4",
    "shop_cartitem.csv": "id,cart_id,variant_id\n1,1,12",
    "shop_variant.csv": "id,product_id,size\n11,1,S\n12,1,L\n13,2,S",
    "shop_product.csv": "id,title,brand_id\n1,Cap,5\n2,Vest,6",
    "shop_brand.csv": "id,name,phone,country_id\n5,Nordo,+44 20 7946 0001,1\n6,Sudo,+44 20 7946 0002,2",
    "shop_country.csv": "id,name\n1,Norway\n2,Chile",
    "shop_product_categories.csv": "id,product_id,category_id\n1,1,2\n2,1,4\n3,2,3",
    "shop_category.csv": "id,name,parent_id\n1,Wear,\n2,Hats,1\n3,Tops,1\n4,Sale,",
    "shop_customer.csv": "id,age\n7,20\n8,30",
}


def test_a_normalised_shop(read_all):
    dataset = read_all(NORMALISED)
    assert dataset.interactions[["user_id", "item_id", "order_id", "quantity"]].values.tolist() == [
        ["7", "11", "1", 1],
        ["7", "13", "1", 2],
        ["8", "12", "3", 1],
    ]
    assert dataset.items[["title", "parent_id"]].values.tolist() == [["Cap", "1"], ["Cap", "1"], ["Vest", "2"]]
    assert values(dataset, "brand") == {"11": "Nordo", "12": "Nordo", "13": "Sudo"}
    assert values(dataset, "country")["13"] == "Chile"
    assert values(dataset, "category") == {"11": "Hats|Sale|Wear", "12": "Hats|Sale|Wear", "13": "Tops|Wear"}
    assert set(dataset.item_attributes["attribute"]) == {"brand", "country", "category", "size"}
    assert dataset.unread == ["shop_cartitem.csv", "shop_payment.csv"]


def test_lines_find_their_orders_by_a_shared_header(read_all):
    dataset = read_all(
        {
            "Rental.csv": "RentalId,MemberId,TakenOn\n1,7,2025-03-01\n2,8,2025-03-02",
            "RentalDetail.csv": "RentalId,FilmId\n1,2\n1,1\n2,2",
            "Film.csv": "FilmId,Name\n1,Elm\n2,Fir",
        }
    )
    assert dataset.interactions[["user_id", "item_id", "order_id"]].values.tolist() == [
        ["7", "1", "1"],
        ["7", "2", "1"],
        ["8", "2", "2"],
    ]
    assert titles(dataset) == {"1": "Elm", "2": "Fir"}


@pytest.mark.parametrize("form", ["{}.0", "1000{}"])
def test_a_lookups_ids_are_not_taken_for_the_items_though_the_numbers_match(read_all, form):
    one, two = form.format(1), form.format(2)
    dataset = read_all(
        {
            "orders.csv": f"user_id,item_id\nu,{one}\nv,{two}",
            "items.csv": f"item_id,album_id\n{one},{two}\n{two},{two}\n3,{one}".replace(".0,", ","),
            "albums.csv": f"album_id,title\n{one},Elm\n{two},Fir",
        }
    )
    assert sorted(values(dataset, "album").values()) == ["Elm", "Fir", "Fir"]


def test_an_orders_status_is_not_hidden_by_its_lines(read_all):
    orders = "id,customer_id,status\n1,u,complete\n2,v,cancelled"
    dataset = read_all({"orders.csv": orders, "items.csv": "order_id,sku,status\n1,A1,packed\n2,B2,packed"})
    assert dataset.interactions["item_id"].tolist() == ["A1"]


def test_a_workbook_whose_sheets_are_the_tables(folder_of):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        pd.read_csv(io.StringIO(ORDERS["orders.csv"])).to_excel(book, sheet_name="Sheet1", index=False)
        pd.DataFrame({"sku": [*NAMED], "name": NAMED.values()}).to_excel(book, sheet_name="Sheet2", index=False)
    assert titles(read_dataset(folder_of({"shop.xlsx": content.getvalue()}) / "shop.xlsx")) == NAMED


def test_headers_in_other_languages(read_all):
    dataset = read_all(
        {
            "commandes.csv": "N° commande;Code client;Date de livraison;Date;Réf produit;Quantité\n"
            "101;u;2025-03-09;2025-03-01;A1;2\n102;u;2025-03-09;2025-03-02;A1;-1",
            "produits.csv": "Réf produit;Nom du produit\nA1;Cerf-volant",
        }
    )
    assert dataset.interactions[["user_id", "item_id", "quantity"]].values.tolist() == [["u", "A1", 1]]
    assert dataset.interactions["timestamp"].item() == pd.Timestamp("2025-03-01", tz="UTC").timestamp()
    assert titles(dataset) == {"A1": "Cerf-volant"}


def test_kgats_lists_are_no_tables_of_items(read_all):
    listed = "org_id remap_id freebase_id\nB01 0 m.01 Salt, Pepper, and Rain\nB02 1 m.02 Elm"
    dataset = read_all({"train.txt": "0 0 1\n1 1", "test.txt": "1 0", "item_list.txt": listed})
    assert len(dataset.interactions) == 4 and dataset.unread == ["item_list.txt"]


def test_two_tables_of_purchases_are_not_chosen_between(read_all):
    with pytest.raises(InputError, match=r"north\.csv and south\.csv could each hold the interactions"):
        read_all(dict.fromkeys(["north.csv", "south.csv"], ORDERS["orders.csv"]))


def test_the_queries_that_check_prints_give_the_same_dataset(folder_of, capsys):
    lines = NORMALISED["shop_orderline.csv"].split("\n")
    parts = {f"shop_orderline_{at}.csv": f"{lines[0]}\n{line}" for at, line in enumerate(lines[1:])}
    folder = folder_of({name: text for name, text in NORMALISED.items() if name != "shop_orderline.csv"} | parts)
    with pytest.raises(SystemExit):
        main(["check", str(folder)])
    shown = capsys.readouterr().out
    queries = tomllib.loads(shown[shown.index("[data.sql]") : shown.rindex("'''") + 3])["data"]["sql"]
    found, given = read_dataset(folder), read_dataset(folder, DataSettings(sql=queries))
    assert set(queries) == {"interactions", "items"} and len(found.interactions) == 3
    for table in ("interactions", "items", "item_attributes"):
        pd.testing.assert_frame_equal(getattr(given, table), getattr(found, table))


RENTALS = {
    "rental.csv": "rental_id,date,inventory_id,customer_id\n1,2025-05-01,1,u\n2,2025-05-02,2,v\n3,2025-05-03,3,v",
    "inventory.csv": "inventory_id,film_id,store_id\n1,3,1\n2,3,2\n3,1,1",
    "film.csv": "film_id,title\n1,Elm\n2,Fir\n3,Yew",
}


def test_a_bridge_leads_to_the_item_and_its_own_id_is_never_joined_to_the_items(read_all):
    dataset = read_all(RENTALS)
    assert [titles(dataset)[item] for item in dataset.interactions["item_id"]] == ["Yew", "Elm", "Yew"]
    copies = {"files": {"interactions": "rental.csv"}, "columns": {"interactions": {"item_id": "inventory_id"}}}
    assert titles(read_all(RENTALS, **copies)) == {"1": "Yew", "2": "Yew", "3": "Elm"}
    assert set(titles(read_all(RENTALS | {"inventory.csv": "x"}, **copies)).values()) == {""}


def test_a_table_of_lines_is_never_the_catalogue(read_all):
    dataset = read_all(ORDERS | {"invoice_item.csv": "id,order_item_id,sku,name\n1,1,A1,Kite"})
    assert dataset.unread == ["invoice_item.csv"] and dataset.items["available"].all()


def test_a_table_of_stock_stands_over_a_column_of_zeros(read_all):
    products = "sku,title,quantity\nA1,Kite,0\nB2,Reel,0\nC3,Sail,0"
    dataset = read_all(ORDERS | {"products.csv": products, "stock.csv": "sku,quantity\nA1,4\nB2,0\nC3,1"})
    assert dataset.items["available"].tolist() == [True, False, True]


def test_views_in_a_table_of_their_own_are_browsing_and_a_word_among_numbers_is_no_customer(read_all):
    dataset = read_all(
        {
            "purchases.csv": "order_id,user_id,sku,date\n1,7,a,2025-03-02\n2,NA,b,2025-03-03",
            "item-views.csv": "user_id,sku,date\n7,a,2025-03-01\n8,c,2025-03-01\nNA,b,2025-03-01",
            "wishlist.csv": "customer,sku,date\n7,b,2025-03-01",
        }
    )
    assert dataset.interactions["guest"].tolist() == [False, True]
    assert dataset.browsing.values[:, :3].tolist() == [["7", "a", "view"], ["7", "b", "wish"], ["8", "c", "view"]]
