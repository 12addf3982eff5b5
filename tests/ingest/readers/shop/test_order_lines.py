import random
import tomllib

import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.ingest.readers.summary import describe, sample_purchases


def advised(message):
    """The settings that an error's advice spells out."""
    return tomllib.loads(message.partition("\n\n")[2])["data"]


@pytest.mark.parametrize(
    ("header", "known"), [("event_type", "view"), ("action", "view"), ("Order Status", "cancelled")]
)
def test_an_unknown_event_or_status_stops_the_run_with_advice_that_works(read, refusal, header, known):
    files = {"orders.csv": f"user_id,item_id,{header}\nu,a,Geschenkt\nu,b,{known}"}
    message = refusal(files)
    assert advised(message) == {"meanings": {"Geschenkt": "..."}}
    assert read(files, **advised(message.replace("...", "purchase"))).interactions["item_id"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("header", "bought", "not_bought"),
    [("Was", "buy", "pv"), ("purchased", "1", "0"), ("Item status", "", "Cancelled"), ("is_return", "False", "True")],
)
def test_other_ways_to_say_that_a_row_is_no_purchase(read, header, bought, not_bought):
    dataset = read({"orders.csv": f"user_id,order_id,item_id,{header}\nu,1,a,{bought}\nu,1,b,{not_bought}"})
    assert dataset.interactions["item_id"].tolist() == ["a"]


def test_a_databases_null_is_guests_only_if_it_orders_far_more_than_anyone(read):
    for orders, guests in ((2, 0), (6, 6)):
        rows = "".join(f"NULL,a,{order}\n" for order in range(orders))
        users = read({"orders.csv": f"user_id,item_id,order_id\n{rows}u,a,9"}).interactions["user_id"]
        assert users.str.startswith("guest:").sum() == guests


def test_a_missing_header_is_named_with_advice_that_works(read, refusal):
    files = {"ratings.csv": "B0AB000001,A1EXAMPLE,5.0,1500000000\nB0AB000002,A1EXAMPLE,4.0,1500000001"}
    message = refusal(files)
    assert "the header is missing" in message
    assert read(files, **advised(message)).interactions.values.tolist() == [
        ["A1EXAMPLE", "B0AB000001", 1500000000, 5],
        ["A1EXAMPLE", "B0AB000002", 1500000001, 4],
    ]


def test_the_time_is_found_by_words_and_values(read, refusal):
    rows = "household_id,product_id,ship_date,lifetime,{}\nu,a,2025-01-09,12,1970-01-02"
    for header in ("transaction_timestamp", "Wann"):
        assert read({"orders.csv": rows.format(header)}).interactions["timestamp"].tolist() == [86400]
    files = {"orders.csv": "user_id,item_id,Wann,Quand\nu,a,1970-01-02,1970-01-03"}
    assert read(files, **advised(refusal(files))).interactions["timestamp"].tolist() == [86400]
    assert read({"orders.csv": "user,item,Date,Time\nu,a,1/1/1970,01:00"}).interactions["timestamp"].tolist() == [3600]


def test_returns_cancel_as_a_count_of_single_units_would():
    rng = random.Random(0)
    lines = [
        (f"u{rng.randrange(5)}", f"i{rng.randrange(6)}", time, rng.choice([1, 2, 5, -1, -4])) for time in range(300)
    ]
    owned = {}
    for user, item, time, quantity in lines:
        units = owned.setdefault((user, item), [])
        units += [time] * quantity
        del units[max(len(units) + min(quantity, 0), 0) :]
    expected = sorted([*pair, time, units.count(time)] for pair, units in owned.items() for time in set(units))
    rng.shuffle(lines)
    dataset = Dataset.from_frames(pd.DataFrame(lines, columns=["user_id", "item_id", "timestamp", "quantity"]))
    assert dataset.interactions.values.tolist() == expected


def test_a_return_that_names_its_order_undoes_that_order_alone(read):
    rows = "user_id,item_id,order_id,timestamp,quantity\nu,a,x,1,1\nu,a,y,2,1\nu,a,x,3,-5"
    assert read({"orders.csv": rows}).interactions["order_id"].tolist() == ["y"]


def test_zero_is_a_guest_in_a_shop_and_a_user_in_a_benchmark(read):
    rows = "".join(f"{user},a,{order}\n" for order, user in enumerate([0, 0, 0, 7, 8]))
    shop = read({"orders.csv": "customer_id,product_id,order_id\n" + rows}).interactions
    assert shop["user_id"].nunique() == 5
    assert shop["guest"].sum() == 3
    assert read({"orders.csv": "customer_id,product_id,timestamp\n" + rows}).interactions["user_id"].nunique() == 3
    counted_from_zero = "customer_id,product_id,order_id\n" + rows.replace("7", "1")
    assert "guest" not in read({"orders.csv": counted_from_zero}).interactions


def test_guests_without_an_order_share_a_basket_by_the_moment_and_never_by_the_date(read):
    rows = "user_id,item_id,timestamp\nu,a,1\n,a,{0}\n,b,{0}"
    assert read({"orders.csv": rows.format("2025-01-01 10:30")}).interactions["user_id"].nunique() == 2
    assert read({"orders.csv": rows.format("2025-01-01")}).interactions["user_id"].nunique() == 3


def test_a_title_is_a_charge_only_in_a_shop_and_the_settings_overrule_it(read):
    items = {"items.csv": "item_id,title\na,Delivery\nb,Baby Carriage\nc,Gift wrap"}
    assert len(read(items | {"ratings.csv": "user_id,item_id\nu,a\nu,b\nu,c"}).items) == 3
    shop = items | {"orders.csv": "user_id,item_id,quantity\nu,a,1\nu,b,1\nu,c,1"}
    assert read(shop).items["item_id"].tolist() == ["b", "c"]
    assert read(shop, is_product={"a": True, "c": False}).interactions["item_id"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("ratings", "settings", "bought"),
    [((1, -1), {}, ["a"]), ((5, -1), {}, ["a", "b"]), ((5, 1), {}, ["a", "b"]), ((4, 3.5), {"min_rating": 4}, ["a"])],
)
def test_which_ratings_are_dislikes(read, ratings, settings, bought):
    dataset = read({"ratings.csv": "user_id,item_id,rating\nu,a,{}\nu,b,{}".format(*ratings)}, **settings)
    assert dataset.interactions["item_id"].tolist() == bought
    assert len(dataset.dislikes) == 2 - len(bought)
    assert any("1 purchase with a low rating" in note for note in dataset.notes) == (ratings == (5, 1))


def test_the_latest_opinion_stands(read):
    dataset = read({"ratings.csv": "user_id,item_id,rating,timestamp\nu,a,1,1\nu,a,0,2\nu,b,1,2\nu,b,0,1"})
    assert dataset.interactions["item_id"].tolist() == ["b"]
    assert dataset.dislikes["item_id"].tolist() == ["a"]


def test_purchases_are_shown_as_read_and_the_description_names_no_customer(read):
    dataset = read({"orders.csv": "Email,SKU,Title,Qty,Date\nida@x.example,007,Kite,2,20250110"})
    assert sample_purchases(dataset)[1] == '  ida@x.example bought 007 "Kite", 2025-01-10 00:00 UTC, quantity 2'
    assert "user_id from 'Email', item_id from 'SKU', timestamp from 'Date'" in describe(dataset)[1]
    assert "ida@" not in "".join(describe(dataset))


@pytest.mark.parametrize(
    ("cells", "read_as"), [(("1.200", "3"), [1200, 3]), (("1,000", "3,000"), [1, 3]), (("1.200", "0.5"), [1.2, 0.5])]
)
def test_other_quantities_settle_the_decimal_mark(read, cells, read_as):
    dataset = read({"orders.csv": "user_id;item_id;qty\nu;a;{}\nu;b;{}".format(*cells)})
    assert dataset.interactions["quantity"].tolist() == read_as
