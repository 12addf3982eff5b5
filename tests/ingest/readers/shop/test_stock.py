import io

import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.ingest.readers.updates import updated
from rulerec.settings.data import DataSettings

ORDERS = "order_id,customer_id,sku\n1,u,a\n1,u,b\n2,v,c\n"


def shop_of(orders, products, **settings):
    frames = [pd.read_csv(io.StringIO(text), sep=None, engine="python", dtype=str) for text in (orders, products)]
    return Dataset.from_frames(*frames, settings=DataSettings(**settings))


def on_sale(dataset):
    return "".join(dataset.items["item_id"][dataset.items["available"]])


def with_rows(dataset, **columns):
    return updated(dataset, {"items": pd.DataFrame(columns)}, DataSettings())


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Stock", "a;1,200\nb;0,00\nc;3"),
        ("Stock", "a;1.200,00\nb;'-2\nc;10+"),
        ("Stock", "a;on request\nb;0\nc;3"),
        ("Qty on hand", "a;<5\nb;Out of stock\nc;7"),
        ("Warehouse;Available", "a;Ulm;0\na;Hof;4\nb;Ulm;2\nb;Hof;-2\nc;Ulm;not stocked\nc;Hof;9"),
        ("Warehouse;In stock", "a;Ulm;no\na;Hof;yes\nb;Ulm;no\nb;Hof;\nc;Ulm;yes"),
        ("Status", "a;regulär\nb;Draft\nc;regulär"),
        ("Published on online store", "a;TRUE\nb;FALSE\nc;TRUE"),
        ("Sold out", "a;no\nb;yes\nc;no"),
        ("availability", "a;https://schema.org/InStock\nb;https://schema.org/SoldOut\nc;preorder"),
        ("store_view_code;name;product_online", "a;;Awl;1\na;de;Ahle;2\nb;;Bit;2\nb;de;Bohrer;1\nc;;Cog;1"),
    ],
)
def test_stock_and_status_as_shops_write_them(header, rows):
    dataset = shop_of(ORDERS, f"sku;{header}\n{rows}")
    assert on_sale(dataset) == "ac"
    assert dataset.item_attributes.empty


def test_an_item_that_a_shops_file_lacks_is_not_on_sale_but_a_benchmarks_is():
    products = "sku,title\na,Awl\nd,Die"
    assert on_sale(shop_of(ORDERS, products)) == "ad"
    assert on_sale(shop_of(ORDERS, products, columns={"items": {"available": ""}})) == "abcd"
    assert on_sale(shop_of("user_id,sku,rating\nu,a,5\nu,b,4", products)) == "abd"
    assert on_sale(shop_of(ORDERS, "sku,award\na,Gold")) == "abc"


def test_an_update_changes_only_the_fact_that_its_file_has(read):
    shop = read(
        {
            "orders.csv": ORDERS,
            "products.csv": "sku,title,status,stock\na,Awl,archived,5\nb,Bit,active,0\nd,Die,active,3",
        }
    )
    everything = list("abcd")
    assert on_sale(shop) == "d"
    stocked = with_rows(shop, sku=everything, stock=9)
    assert on_sale(stocked) == "bd"
    assert on_sale(with_rows(shop, sku=everything, status="active")) == "acd"
    assert on_sale(with_rows(stocked, sku=everything, status="active")) == "abcd"
    assert on_sale(with_rows(shop, sku=everything, title="Renamed")) == "cd"


def test_withdrawing_a_parent_withdraws_its_variants_and_stock_never_sells_a_heading(read):
    shop = read({"orders.csv": ORDERS, "products.csv": "sku,title,parent\np,Pin,\na,,p\nb,,p\nc,Cog,"})
    assert on_sale(with_rows(shop, sku=["p"], stock=4)) == "abc"
    assert on_sale(with_rows(shop, sku=["p"], status="draft")) == "c"


def test_shopify_variants_with_no_sku_keep_their_stock_and_status(read):
    orders = "Name,Email,Lineitem name,Lineitem sku\n#1,a@x.example,Tee - S / Red,\n#2,a@x.example,Pin,0417\n"
    orders += "#3,b@x.example,Bag,\n#4,b@x.example,Fez - M,\n#5,b@x.example,Mug,M1"
    products = """Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,Inventory Qty,Status
tee,Tee,Size,S,Colour,Red,,0,active
tee,,,L,,Red,,2,
tee,,,,,,,,
pin,Pin,Title,Default Title,,,'0417,0,active
bag,Bag,Title,Default Title,,,,6,active
fez,Fez,Size,M,,,,6,archived
mug,Mug,Title,Default Title,,,M1,6,active
"""
    items = read({"orders.csv": orders, "products.csv": products}).items.set_index("item_id")
    assert items["listing_status"].eq("removed").sum() == 0
    assert items["available"].to_dict() == {
        **dict.fromkeys(["0417", "Fez - M", "Tee - S / Red"], False),
        **dict.fromkeys(["Bag", "M1", "Tee - L / Red"], True),
    }


@pytest.mark.parametrize("sold", [["Cap - S", "Cap - L", "Hat"], ["Hat", "Hat", "Cap - S"]])
def test_a_shopify_shop_with_no_sku_at_all_keeps_its_variants_apart(sold):
    orders = "Name,Email,Lineitem name,Lineitem sku\n" + "\n".join(f"#1,a@x.example,{name}," for name in sold)
    products = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Qty\n"
    products += "cap,Cap,Size,S,,0\ncap,,,L,,4\nhat,Hat,Title,Default Title,,2"
    assert shop_of(orders, products).items[["item_id", "title", "parent_id", "available"]].values.tolist() == [
        ["Cap - L", "Cap", "cap", True],
        ["Cap - S", "Cap", "cap", False],
        ["Hat", "Hat", "hat", True],
    ]
