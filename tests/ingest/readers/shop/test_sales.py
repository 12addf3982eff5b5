import pytest


def values(dataset, attribute):
    rows = dataset.item_attributes[dataset.item_attributes["attribute"] == attribute]
    return rows.groupby("item_id")["value"].agg(sorted).to_dict()


@pytest.mark.parametrize(
    ("header", "parent", "child"),
    [
        ("sku,product_type,parent_item_id", "J-S,configurable,", "J-S,simple,1"),
        ("sku,product_type", "J-S,configurable", "J-S,simple"),
        ("sku,product_type,parent_item_id", "J,configurable,NULL", "J-S,simple,1"),
    ],
)
def test_magento_sells_a_variant_once_and_a_closed_order_is_refunded(read, header, parent, child):
    lines = [f"1,u,Processing,1,{parent}", f"1,u,Processing,1,{child}", f"2,v,Closed,1,{parent}"]
    dataset = read({"orders.csv": "\n".join([f"increment_id,customer_id,status,qty_ordered,{header}", *lines])})
    assert dataset.interactions[["item_id", "quantity"]].values.tolist() == [["J-S", 1]]


def test_packed_attributes_become_columns_but_for_the_cost_and_those_ignored(read):
    packed = [
        "color=Red,cost=3,care=Wash, then dry,tier=A",
        'color="Red"|"Tan",cost=4,care=Wash, then dry,tier=A',
        "color=Tan",
    ]
    products = "sku\tadditional_attributes\n" + "\n".join(
        f"{sku}\t{cell}" for sku, cell in zip("abc", packed, strict=True)
    )
    dataset = read({"products.tsv": products}, ignore_columns=["tier"])
    assert set(dataset.item_attributes["attribute"]) == {"color", "care"}
    assert values(dataset, "color") == {"a": ["Red"], "b": ["Red", "Tan"], "c": ["Tan"]}
    assert values(dataset, "care")["a"] == ["Wash, then dry"]


def test_an_amount_keyed_in_at_the_till_is_no_product(read):
    dataset = read({"sales.csv": "Transaction ID,Customer ID,Item,SKU,Qty\nt1,u,Plum Tart,PT,1\nt1,u,Custom Amount,,1"})
    assert dataset.items["item_id"].tolist() == ["PT"]


def test_a_short_description_is_the_title_where_nothing_else_is(read):
    products = "sku,Description\na,Brass hook\nb,Linen apron"
    items = read({"orders.csv": "user_id,sku\nu,a", "products.csv": products}).items
    assert items[["title", "description"]].values.tolist() == [["Brass hook", ""], ["Linen apron", ""]]
    items = read({"orders.csv": "user_id,sku,Product name\nu,a,Fern\nu,b,Moth", "products.csv": products}).items
    assert items[["title", "description"]].values.tolist() == [["Fern", "Brass hook"], ["Moth", "Linen apron"]]
    assert read({"products.csv": f"sku,Description\na,{'A long story. ' * 20}"}).items["title"].tolist() == [""]


def test_postal_codes_open_ended_counts_and_paths_of_categories(read):
    rows = [
        f"i{n},{1000 * n + 7},{n % 5 + 1 if n else '5+'},Home > {'Hall' if n % 2 else 'Bath > Taps'}" for n in range(14)
    ]
    dataset = read({"products.csv": "\n".join(["sku,seller_zip_code_prefix,seats,category", *rows, "j,7,1,Yard"])})
    assert values(dataset, "seller_zip_code_prefix")["j"] == values(dataset, "seller_zip_code_prefix")["i0"] == ["7"]
    assert values(dataset, "seats")["i0"] == ["5+"]
    assert values(dataset, "category")["i0"] == ["Home", "Home > Bath", "Home > Bath > Taps"]
