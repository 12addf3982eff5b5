import pandas as pd

from rulerec import Dataset


def prices_of(lines, columns, items=None):
    rows = pd.DataFrame(lines, columns=["item_id", *columns])
    rows = rows.assign(user_id=[f"u{line}" for line in rows.index], order_id=rows.index)
    attributes = Dataset.from_frames(rows, items).item_attributes
    prices = attributes[attributes["attribute"].str.lower() == "price"]
    return dict(zip(prices["item_id"], prices["number"], strict=True))


def test_an_items_price_is_its_usual_one_whatever_the_discounts_and_slips():
    paid = {"mug": ["4,95", "3,50", "4,95", "495,00", "0,00", "0,00", "0,00", "5,20"], "pot": ["1.299,00", "1.100,00"]}
    lines = [(item, price) for item, prices in paid.items() for price in prices]
    assert prices_of(lines, ["Unit price"]) == {"mug": 4.95, "pot": 1100}


def test_rows_marked_test_give_no_price():
    lines = [("mug", 5, "train"), ("mug", 9, "test"), ("mug", 9, "Test"), ("pot", 20, "train"), ("lid", 2, "test")]
    assert prices_of(lines, ["price", "split"]) == {"mug": 5, "pot": 20}


def test_a_lines_amount_is_divided_by_its_quantity_and_an_orders_total_is_no_price():
    lines = [("mug", 2, 10.5), ("mug", 4, 21.0), ("pot", 3, 90.0), ("pot", 1, 30.0)]
    assert prices_of(lines, ["quantity", "amount"]) == {"mug": 5.25, "pot": 30}
    totals = [(item, 1, total) for total in (12.5, 40.5, 300.5) for item in ("mug", "pot")] + [("lid", 1, 41.5)]
    assert prices_of(totals, ["quantity", "amount"]) == {}


def test_the_products_file_has_the_last_word_unless_its_only_price_is_a_cost():
    lines = [("mug", 5), ("pot", 20)]
    listed = pd.DataFrame({"item_id": ["mug", "pot"], "Price": [6, 25]})
    assert prices_of(lines, ["price"], listed) == {"mug": 6, "pot": 25}
    assert prices_of(lines, ["price"], listed.rename(columns={"Price": "Cost price"})) == {"mug": 5, "pot": 20}
