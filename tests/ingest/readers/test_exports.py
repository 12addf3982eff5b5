"""Made-up rows in the shapes that shops' systems and the publishers of sales data write, read with no settings."""

import io

import pandas as pd

from rulerec.ingest.readers.reading import read_dataset


def purchases(dataset, *columns):
    return dataset.interactions[["user_id", "item_id", *columns]].values.tolist()


def values(dataset, attribute):
    rows = dataset.item_attributes[dataset.item_attributes["attribute"] == attribute]
    return rows.groupby("item_id")["value"].agg("|".join).to_dict()


def attributes(dataset):
    return set(dataset.item_attributes["attribute"])


def by_item(dataset, column):
    return dataset.items.set_index("item_id")[column].to_dict()


def day(date):
    return pd.Timestamp(date, tz="UTC").timestamp()


def test_shopify(read):
    orders = """Name,Email,Financial Status,Paid at,Fulfillment Status,Total,Created at,Lineitem quantity,\
Lineitem name,Lineitem price,Lineitem sku,Lineitem fulfillment status,Billing City,Cancelled at,Id,Receipt Number
#11,ida@x.example,paid,2025-01-03 10:00 +0100,unfulfilled,9,2025-01-02 01:00:00 +0100,1,Cap - S,4,C-S,pending,Ulm,,91,
#11,,,,,,2025-01-02 01:00:00 +0100,2,Sock,5,SO,pending,,,,
#12,ben@x.example,paid,,,9,2025-01-04 01:00:00 +0100,1,Cap - L,4,C-L,pending,Hof,2025-01-05 01:00:00 +0100,92,
#12,,,,,,2025-01-04 01:00:00 +0100,1,Sock,5,SO,pending,,,,
#13,ben@x.example,partially_refunded,,fulfilled,4,2025-01-06 01:00:00 +0100,1,Cap - L,4,C-L,fulfilled,Hof,,93,1-7
#13,,,,,,2025-01-06 01:00:00 +0100,1,Tip,1,,fulfilled,,,,
"""
    products = """Handle,Title,Body (HTML),Vendor,Tags,Published,Option1 Name,Option1 Value,Variant SKU,\
Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Image Src,Status
cap,Cap,<p>Warm &amp; dry.</p>,Nordo,"wool, hat",TRUE,Size,S,C-S,shopify,0,deny,https://x.example/1.jpg,active
cap,,,,,,,L,C-L,shopify,0,continue,,
cap,,,,,,,,,,,,https://x.example/2.jpg,
sock,Sock,,Nordo,wool,TRUE,Title,Default Title,SO,,0,deny,,active
vest,Vest,,Sudo,silk,TRUE,Size,S,V-S,shopify,5,deny,,draft
vest,,,,,,,L,V-L,shopify,5,deny,,
"""
    dataset = read({"orders_export_1.csv": orders, "products_export_1.csv": products})
    assert purchases(dataset, "order_id", "timestamp", "quantity") == [
        ["ben@x.example", "C-L", "#13", day("2025-01-06"), 1],
        ["ida@x.example", "C-S", "#11", day("2025-01-02"), 1],
        ["ida@x.example", "SO", "#11", day("2025-01-02"), 2],
    ]
    assert dataset.items.values.tolist()[0] == ["C-L", "Cap", "Warm & dry.", "cap", True, "active", False]
    assert by_item(dataset, "available") == {"C-L": True, "C-S": False, "SO": True, "V-L": False, "V-S": False}
    assert attributes(dataset) == {"Vendor", "Tags", "Size", "price"}
    assert values(dataset, "Tags")["C-L"] == "hat|wool"
    assert values(dataset, "Size") == {"C-L": "L", "C-S": "S", "V-L": "L", "V-S": "S"}


def test_a_shop_without_skus_goes_by_names(read):
    orders = "Name,Email,Lineitem name,Lineitem sku\n#1,a@x.example,Cap,\n#2,b@x.example,Sock,"
    dataset = read({"orders.csv": orders, "products.csv": "Handle,Title,Variant SKU\ncap,Cap,\nsock,Sock,\nvest,Vest,"})
    assert by_item(dataset, "title") == {"Cap": "Cap", "Sock": "Sock", "Vest": "Vest"}


def test_woocommerce(read):
    orders = """Order Number,Order Status,Order Date,Customer User ID,Email (Billing),Product ID,SKU,\
Item #,Item Name,Quantity
701,wc-completed,2025-02-01 00:00,4,kim@x.example,30,T-R,1,Tee - Red,1
701,wc-completed,2025-02-01 00:00,4,kim@x.example,40,MUG,2,Mug,1
702,wc-failed,2025-02-02 00:00,5,lee@x.example,40,MUG,1,Mug,1
703,wc-processing,2025-02-03 00:00,0,Kim@x.example,30,T-B,1,Tee - Blue,1
704,wc-on-hold,2025-02-04 00:00,0,new@x.example,40,MUG,1,Mug,1
705,wc-pending,2025-02-05 00:00,5,lee@x.example,30,T-R,1,Tee - Red,1
"""
    products = """ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Categories,Parent
30,variable,T,Tee,1,visible,1,,"Clothes, Sale",
31,variation,T-R,Tee - Red,1,visible,1,3,,T
32,variation,T-B,Tee - Blue,1,visible,0,0,,id:30
40,simple,MUG,Mug,1,search,backorder,-2,"Home, Sale",
50,variable,,Hat,-1,visible,1,,Clothes,
51,variation,H-1,Hat - Big,1,visible,1,9,,id:50
"""
    dataset = read({"orders-2025-02-06.csv": orders, "wc-product-export-6-2-2025-1738.csv": products})
    assert purchases(dataset, "guest")[:3] == [["4", "MUG", False], ["4", "T-B", False], ["4", "T-R", False]]
    assert dataset.interactions[["item_id", "guest"]].values.tolist()[3:] == [["MUG", True]]
    assert [item for item, on_sale in by_item(dataset, "available").items() if on_sale] == ["MUG", "T-R"]
    assert by_item(dataset, "parent_id")["T-B"] == "T"
    assert values(dataset, "Categories")["T-B"] == "Clothes|Sale"


def test_magento(read):
    orders = "entity_id,increment_id,state,status,customer_id,created_at\n"
    orders += "1,000001,complete,complete,7,2025-03-01\n2,000002,closed,closed,8,2025-03-02\n"
    orders += "3,000003,complete,complete,,2025-03-03\n"
    lines = "item_id,order_id,product_id,product_type,sku,name,qty_ordered,qty_refunded,qty_canceled\n"
    lines += "1,1,5,simple,J-S,Jacket S,3.0000,1.0000,0.0000\n2,1,6,simple,BAG,Bag,1.0000,0.0000,1.0000\n"
    lines += "3,2,6,simple,BAG,Bag,1.0000,0.0000,0.0000\n4,3,6,simple,BAG,Bag,1.0000,0.0000,0.0000\n"
    products = """sku,name,product_online,visibility,qty,is_in_stock,configurable_variations
J,Jacket,1,"Catalog, Search",0,1,"sku=J-S,size=S|sku=J-M,size=M"
J-S,Jacket S,1,Not Visible Individually,4,1,
J-M,Jacket M,1,Not Visible Individually,0,0,
BAG,Bag,2,"Catalog, Search",4,1,
ZIP,Zip,1,Not Visible Individually,4,1,
"""
    dataset = read({"sales_order.csv": orders, "sales_order_item.csv": lines, "catalog_product.csv": products})
    assert dataset.interactions[["item_id", "quantity", "guest"]].values.tolist() == [
        ["J-S", 2, False],
        ["BAG", 1, True],
    ]
    assert [item for item, on_sale in by_item(dataset, "available").items() if on_sale] == ["J-S"]


def test_one_file_of_invoices_with_returns_fees_and_guests(folder_of):
    rows = """Invoice,StockCode,Description,Quantity,InvoiceDate,Price,Customer ID,Country
1001,10A,TIN LAMP,6,2010-12-01 08:26,2.5,17.0,Norway
1001,20B,CARRIAGE CLOCK,2,2010-12-01 08:27,9.0,17.0,Norway
1001,C2,Next Day Carriage,1,2010-12-01 08:26,18,17.0,Norway
1002,10A,TIN LAMP,80,2010-12-02 09:00,2.1,18.0,Norway
C1003,10A,TIN LAMP,-80,2010-12-02 09:10,2.1,18.0,Norway
1004,10A,TIN LAMP WITH A LONGER NAME,1,2010-12-03 10:00,4.9,,Spain
1004,20B,CARRIAGE CLOCK,1,2010-12-03 10:00,12,,Spain
1004,DOT,WEBSHOP POSTAGE,1,2010-12-03 10:00,7,,Spain
1005,30C,damaged in the flood,4,2010-12-04 11:00,0.0,,Norway
C1006,M,Manual,-1,2010-12-05 12:00,3,17.0,Norway
"""
    frame = pd.read_csv(io.StringIO(rows))
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as book:
        frame[:5].to_excel(book, sheet_name="Year 1", index=False)
        frame[3:].to_excel(book, sheet_name="Year 2", index=False)
    for path in (folder_of({"gifts.csv.gz": rows}), folder_of({"gifts.xlsx": workbook.getvalue()}) / "gifts.xlsx"):
        dataset = read_dataset(path)
        assert dataset.interactions[["order_id", "item_id", "timestamp", "guest"]].values.tolist() == [
            ["1001", "10A", day("2010-12-01 08:26"), False],
            ["1001", "20B", day("2010-12-01 08:26"), False],
            ["1004", "10A", day("2010-12-03 10:00"), True],
            ["1004", "20B", day("2010-12-03 10:00"), True],
        ]
        assert dataset.interactions["user_id"].tolist()[:2] == ["17", "17"]
        assert by_item(dataset, "title") == {"10A": "TIN LAMP", "20B": "CARRIAGE CLOCK"}
        assert dataset.not_products == ["C2", "DOT", "M"]
        assert dataset.item_attributes.iloc[:, :3].values.tolist() == [["10A", "price", "2.5"], ["20B", "price", "9"]]


def test_an_analytics_log(read):
    log = """event_date,event_timestamp,event_name,user_id,user_pseudo_id,transaction_id,\
item_id,item_name,item_brand,city
20250301,1740787200000000,session_start,,p1,,,,,Graz
20250301,1740787200000000,view_item,,p1,(not set),a,Kite,Luft,Graz
20250301,1740787200000000,purchase,,p1,T1,a,Kite,Luft,Graz
20250301,1740787200000000,add_to_cart,77,p2,(not set),b,Reel,Luft,Linz
20250301,1740787200000000,purchase,77,p2,T2,a,Kite,Luft,Linz
20250301,1740787200000000,purchase,,p3,T3,c,Sail,Wind,Linz
20250302,1740873600000000,refund,,p3,T3,c,Sail,Wind,Linz
"""
    dataset = read({"ga4_events.csv": log})
    assert purchases(dataset, "timestamp") == [["p1", "a", day("2025-03-01")], ["p2", "a", day("2025-03-01")]]
    assert by_item(dataset, "title") == {"a": "Kite", "b": "Reel", "c": "Sail"}
    assert attributes(dataset) == {"item_brand"}
    assert "browsing and no purchase (1 cart, 1 view)" in " ".join(dataset.notes)


def test_a_log_with_no_titles_keeps_bought_and_viewed_items_and_names_the_other_files(read):
    events = "timestamp,visitorid,event,itemid,transactionid\n1433221332117,0,view,8,\n1433221332118,0,addtocart,9,\n"
    events += "1433221332119,0,transaction,9,4000\n1433221332120,1,transaction,9,4001\n"
    dataset = read({"events.csv": events, "item_properties_part1.csv": "x", "photos.tar": "x"})
    assert purchases(dataset, "order_id") == [["0", "9", "4000"], ["1", "9", "4001"]]
    assert dataset.items["item_id"].tolist() == ["8", "9"]
    assert dataset.sources[-1] == "not read: item_properties_part1.csv, photos.tar"


def test_supermarket_baskets_by_day_number(read):
    baskets = "household_key,BASKET_ID,DAY,PRODUCT_ID,QUANTITY,SALES_VALUE,STORE_ID,RETAIL_DISC,TRANS_TIME,WEEK_NO\n"
    baskets += (
        "1,2698485,3,11,1,1.39,364,-0.6,1631,1\n1,2698485,3,12,0,0,364,0,1631,1\n1,2698490,9,11,2,2.5,364,0,0900,2\n"
    )
    products = (
        "PRODUCT_ID,MANUFACTURER,COMMODITY_DESC,SUB_COMMODITY_DESC\n11,2,ICE,CUBES\n12,2,ICE,CUBES\n13,69,TEA,BAGS"
    )
    dataset = read({"transaction_data.csv": baskets, "product.csv": products})
    assert purchases(dataset, "order_id", "position") == [["1", "11", "2698485", 3], ["1", "11", "2698490", 9]]
    assert attributes(dataset) == {"MANUFACTURER", "COMMODITY_DESC", "SUB_COMMODITY_DESC"}
    assert dataset.item_attributes["number"].isna().all()


def test_supermarket_baskets_in_one_file(read):
    rows = "TRANSACTION_DT,CUSTOMER_ID,AGE_GROUP,PRODUCT_SUBCLASS,PRODUCT_ID,AMOUNT,SALES_PRICE\n"
    rows += "11/1/2000,001,45-49,1104,47,2,30\n11/1/2000,001,45-49,1201,48,1,9\n11/13/2000,002,30-34,1104,47,1,15\n"
    rows += "11/13/2000,002,30-34,1201,48,3,27\n11/13/2000,002,30-34,1201,49,1,5\n"
    dataset = read({"transactions.csv": rows})
    assert purchases(dataset, "timestamp", "quantity")[0] == ["001", "47", day("2000-11-01"), 2]
    assert dataset.item_attributes.iloc[:, :3].values.tolist() == [
        row
        for item, subclass, unit_price in [("47", "1104", "15"), ("48", "1201", "9"), ("49", "1201", "5")]
        for row in ([item, "PRODUCT_SUBCLASS", subclass], [item, "price", unit_price])
    ]


def test_orders_and_their_lines_in_separate_files(read):
    lines = "order_id,product_id,add_to_cart_order,reordered\n"
    dataset = read(
        {
            "orders.csv": "order_id,user_id,eval_set,order_number,order_hour_of_day\n9,1,prior,1,08\n5,1,train,2,07",
            "order_products__prior.csv": lines + "9,1,1,0\n9,2,2,0",
            "order_products__train.csv": lines + "5,1,1,1",
            "products.csv": "product_id,product_name,aisle_id\n1,Figs,4\n2,Plums,4\n3,Soap,6",
            "aisles.csv": "aisle_id,aisle\n4,fruit\n6,bath",
        }
    )
    assert purchases(dataset, "order_id", "position") == [["1", "1", "9", 1], ["1", "1", "5", 2], ["1", "2", "9", 1]]
    assert values(dataset, "aisle") == {"1": "fruit", "2": "fruit", "3": "bath"}


def test_a_fashion_chain(read):
    dataset = read(
        {
            "transactions_train.csv": "t_dat,customer_id,article_id,price,sales_channel_id\n2018-09-20,f3,0108,0.05,2",
            "articles.csv": "article_id,product_code,prod_name,product_type_name,detail_desc\n0108,01,Top,Vest,Thin.",
            "customers.csv": "customer_id,club_member_status,age\nf3,ACTIVE,49\nf4,ACTIVE,20\nf5,LEFT,20",
        }
    )
    assert purchases(dataset, "timestamp") == [["f3", "0108", day("2018-09-20")]]
    assert dataset.items.values.tolist() == [["0108", "Top", "Thin.", "", True, "active", False]]
    assert set(dataset.user_attributes["attribute"]) == {"club_member_status", "age"}


def test_books_with_prefixed_headers_and_backslashes(read):
    books = '"ISBN";"Book-Title";"Year-Of-Publication"\n"01X";"\\"R\\" is; Rain &amp; Rust";"1990"\n"02";"Elm";"0"\n'
    dataset = read(
        {"BX-Books.csv": books, "BX-Book-Ratings.csv": '"User-ID";"ISBN";"Book-Rating"\n"1";"02";"0"\n"1";"01X";"9"'}
    )
    assert by_item(dataset, "title") == {"01X": '"R" is; Rain & Rust', "02": "Elm"}
    assert purchases(dataset, "rating") == [["1", "01X", 9], ["1", "02", 0]]
    assert values(dataset, "Year-Of-Publication") == {"01X": "1990"}


def test_the_id_column_is_the_one_whose_values_match(read):
    ratings = {"ratings.csv": "book_id,user_id\n1,1\n2,1\n3,2"}
    by_id = read(ratings | {"books.csv": "id,book_id,title\n1,500,Elm\n2,1,Fir\n3,77,Yew"})
    by_header = read(ratings | {"books.csv": "id,book_id,title\n1,2,Fir\n2,1,Elm\n3,3,Yew"})
    assert by_item(by_id, "title") == by_item(by_header, "title") == {"1": "Elm", "2": "Fir", "3": "Yew"}
    unnamed = read({"orders.csv": "customer,Ware\nu,k-1", "items.csv": "Nummer,name\nk-1,Elm\nk-2,Fir"})
    assert by_item(unnamed, "title") == {"k-1": "Elm", "k-2": "Fir"}


def test_an_order_number_without_dates_gives_the_sequence(read):
    dataset = read({"baskets.csv": "CUSTOMER_ID,ORDER_NUMBER,MATERIAL_NUMBER\n0,2,7\n0,1,8\n1,1,7"})
    assert purchases(dataset, "position") == [["0", "7", 2], ["0", "8", 1], ["1", "7", 1]]


def test_a_marketplace_that_numbers_its_customers_anew_for_each_order(read):
    orders = "id_order,id_customer,id_product,current_state\n1,c1,a,Payment accepted\n2,c2,b,Shipped\n3,c3,a,Canceled"
    dataset = read({"orders.csv": orders, "clients.csv": "id_customer,customer_unique_id\nc1,ida\nc2,ida\nc3,ben"})
    assert purchases(dataset) == [["ida", "a"], ["ida", "b"]]


def test_a_tills_only_file_with_optional_skus_and_lines_that_are_fees(folder_of):
    rows = """Receipt No,Customer,Item,SKU,Qty,Line type
1,ida,Oat Bun,B1,2,product
1,ida,Day Soup,,1,product
1,ida,Gift wrap,,1,fee
2,Walk-in Customer,Day Soup,,1,product
3,ida,Oat Bun,B1,1-,product
4,ida,Oat Bun,B1,0,product
"""
    dataset = read_dataset(folder_of({"items-2025-01-01.csv": rows}))
    assert by_item(dataset, "title") == {"B1": "Oat Bun", "Day Soup": "Day Soup"}
    assert dataset.interactions[["item_id", "quantity", "guest"]].values.tolist() == [
        ["Day Soup", 1, True],
        ["B1", 1, False],
        ["Day Soup", 1, False],
    ]


def test_a_product_without_a_sku_is_joined_on_its_title(read):
    orders = "Name,Email,Lineitem name,Lineitem sku\n#1,a@x.example,Cap,C\n#2,b@x.example,Sock,\n#3,b@x.example,Cap,C"
    products = "Title,Variant SKU,Status,Cost per item\nCap,C,active,2\nSock,,draft,1"
    dataset = read({"orders.csv": orders, "products.csv": products})
    assert by_item(dataset, "available") == {"C": True, "Sock": False}
    assert dataset.item_attributes.empty
