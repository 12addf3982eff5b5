import pandas as pd
import pytest


def items(column, values, delimiter="\t"):
    rows = [("item_id", column), *((f"{number:03}", value) for number, value in enumerate(values))]
    return {"items.txt": "".join(f"{item}{delimiter}{value}\n" for item, value in rows)}


def test_a_cell_or_a_list_holds_several_values(read):
    expected = [["000", "Colour name", "blue"], ["000", "Colour name", "red"], ["001", "Colour name", "red"]]
    lists = pd.DataFrame({"item_id": ["000", "001", "002"], "Colour name": [["red", "blue"], ["red"], None]})
    for files in (items("Colour name", ["red | blue|", "red|red", ""]), {"items.parquet": lists}):
        assert read(files).item_attributes.drop(columns="number").values.tolist() == expected


def test_spellings_of_one_value_are_merged(read):
    dataset = read(items("brand", ["Café Co", "CAFÉ  CO", "Cafe\N{COMBINING ACUTE ACCENT} Co", "Café Co", "Zed"]))
    assert dataset.item_attributes["value"].tolist() == ["Café Co"] * 4 + ["Zed"]
    assert "usual spelling to 2 values" in dataset.notes[0]


def test_a_row_of_totals_is_no_item(read):
    assert read({"items.csv": "item_id,price\na,1\nb,2\nTotal,3"}).items["item_id"].tolist() == ["a", "b"]


def test_measures_are_binned_and_keep_their_number(read):
    attributes = read(items("screen", range(1, 101))).item_attributes
    assert attributes["number"].tolist() == list(range(1, 101))
    assert attributes["value"].tolist() == [f"{low} to {low + 9}" for low in range(1, 101, 10) for _ in range(10)]


@pytest.mark.parametrize(
    "prices",
    [("$1,299", "$4.50"), ("1.299 €", "4,50 €"), ("1 299,00", "4,5"), ("USD 1299", "4.5"), ("1'299.00", "4.50")],
)
def test_prices_as_people_write_them(read, prices):
    assert read(items("Price", prices)).item_attributes["number"].tolist() == [1299, 4.5]


def test_an_ambiguous_number_needs_the_setting(read, refusal):
    assert "line 2, column price: '1,299'" in refusal(items("price", ["1,299", "999"]))
    assert "data.decimal" in refusal(items("price", ["1.299", "999"], delimiter=";"))
    assert read(items("price", ["1,299", "999"]), decimal=".").item_attributes["number"].tolist() == [1299, 999]
    assert read(items("price", ["1,299", "999"]), decimal=",").item_attributes["number"].tolist() == [1.299, 999]


def test_a_price_that_is_no_number_is_missing_and_counted(read):
    dataset = read(items("price", ["5", "—", "<div>.a{b:1}</div>", "-", "", "7"]))
    assert dataset.item_attributes["item_id"].tolist() == ["000", "005"]
    assert "price has no number in 3 values" in dataset.notes[0]


def test_dates_are_binned_by_year(read):
    attributes = read(items("released", ["1995-03-01", "01-Jan-1995", "31.12.2001"])).item_attributes
    assert attributes["value"].tolist() == ["1995", "1995", "2001"]


@pytest.mark.parametrize(
    ("column", "codes"),
    [("zip_code", ["1010", "8020"]), ("brandId", ["1", "2"]), ("area", ["01", "22"]), ("cap", ["20121", "50122"])],
)
def test_codes_are_not_measures(read, column, codes):
    attributes = read(items(column, codes * 2)).item_attributes
    assert attributes["value"].tolist() == codes * 2
    assert attributes["number"].isna().all()


@pytest.mark.parametrize(
    ("values", "why"), [(["http://a", "http://b", ""], "unique to each row"), (["x", "x"], "the same in every row")]
)
def test_columns_that_join_nothing_are_reported(read, values, why):
    dataset = read(items("extra", values))
    assert dataset.item_attributes.empty
    assert dataset.notes == [f"items.txt: column extra is {why}, so it gives no relation."]


@pytest.mark.parametrize(
    ("column", "cells", "count"),
    [
        ("mood", ["Calm, Dark", "Dark, Odd", "Calm, Odd, Warm", "Odd"], 4),
        ("author", ["James, Ann", "Ray, James", "James, Ann"], 2),
        ("maker", ["Acme, Inc.", "Zed, Inc.", "Zed, Inc."], 2),
        ("sizes", ["38 40", "38 40", "42 44"], 2),
        ("brand", ["Acme", "Acme", "N/A", "n/a", "Unknown", "unknown"], 1),
    ],
)
def test_lists_are_split_and_names_and_placeholders_are_not_values(read, column, cells, count):
    attributes = read(items(column, cells)).item_attributes
    assert attributes["value"].nunique() == count
    assert attributes["number"].isna().all()


@pytest.mark.parametrize(
    ("column", "cells"),
    [("extra", ["http://x/none.png", "http://x/none.png", "http://x/1.png"]), ("code", ["9.78E+12", "9.78E+12", "12"])],
)
def test_placeholders_relate_nothing(read, column, cells):
    dataset = read(items(column, cells))
    assert dataset.item_attributes.empty
    assert f"column {column}" in dataset.notes[0]
