import bz2
import csv
import gzip
import io

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from rulerec.ingest.readers.columns.roles import Columns
from rulerec.ingest.readers.tables import streams
from rulerec.ingest.readers.tables.table_files import read_table

IDS = ["000255478X", "007", "7", "9007199254740993"]
CLEAN = "user_id,item_id,rating\nZoë,café,4.5\nJosé,thé,3\n"
SEMICOLONS = "user_id;item_id;rating\nZoë;café;4,5\nJosé;thé;3\n"


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_ids_keep_their_spelling(read, suffix):
    frame = pd.DataFrame({"user_id": "NA", "item_id": [*IDS, "null"]})
    content = {"csv": frame.to_csv(index=False), "jso": frame.to_json(orient="records", lines=True)}
    dataset = read(
        {f"interactions.{suffix}": content.get(suffix[:3], frame), "kg.csv": "head,relation,tail\nnan,r,None"}
    )
    assert dataset.items["item_id"].tolist() == [*IDS, "null"]
    assert set(dataset.interactions["user_id"]) == {"NA"}
    assert dataset.triples.values.tolist() == [["nan", "r", "None"]]


@pytest.mark.parametrize(
    "file",
    [
        {"interactions.parquet": pd.DataFrame({"user_id": [1, 2], "item_id": [42, None]})},
        {"interactions.xlsx": pd.DataFrame({"user_id": [1, 2], "item_id": [42, None]})},
        {"interactions.jsonl": '{"user_id": 1, "item_id": 42.0}\n{"user_id": 2}'},
        {"interactions.csv": "user_id,item_id\n1,42.0\n2,"},
    ],
)
def test_numbers_match_text_ids(read, file):
    dataset = read(file | {"items.csv": "item_id,title\n42,Answer"})
    assert dataset.interactions.values.tolist() == [["1", "42"]]
    assert dataset.items["title"].tolist() == ["Answer"]
    assert "dropped 1 row with no item_id" in dataset.notes[0]


@pytest.mark.parametrize(
    "file",
    [
        {"items.parquet": pd.DataFrame({"item_id": pd.array([9007199254740993, None], dtype="Int64")})},
        {"items.jsonl": '{"item_id": 9007199254740993}\n{"title": "none"}'},
    ],
)
def test_a_gap_does_not_round_long_ids(read, file):
    assert read(file).items["item_id"].tolist() == ["9007199254740993"]


@pytest.mark.parametrize(
    "file", [{"items.csv": "item_id\n9.0072E+15"}, {"items.parquet": pd.DataFrame({"item_id": [2.0**53]})}]
)
def test_ids_already_rounded_are_refused(refusal, file):
    assert "rounded" in refusal(file)


@pytest.mark.parametrize(
    "header", ["User ID,movieId", "userId,asin", "user_id:token,product_id", "customer_id,SKU", "Customer,Product"]
)
def test_headers_are_recognised(read, header):
    assert read({"interactions.csv": f"{header}\nu,i"}).interactions.to_dict("records") == [
        {"user_id": "u", "item_id": "i"}
    ]


@pytest.mark.parametrize("header", ["user_id,sku,product_id", "user_id,sku,item_id", "user_id,thing,other"])
def test_two_fitting_headers_or_none_need_the_setting(read, refusal, header):
    files = {"interactions.csv": f"{header}\nu,first,second"}
    message = refusal(files)
    assert "[data.columns.interactions]\nitem_id =" in message
    assert all(repr(name) in message for name in header.split(","))
    chosen = {"interactions": {"item_id": header.split(",")[1]}}
    assert read(files, columns=chosen).items["item_id"].tolist() == ["first"]


def test_an_optional_column_can_be_turned_off(read, refusal):
    files = {"interactions.csv": "user_id,item_id,timestamp\nu,i,soon"}
    assert "line 2, column timestamp: 'soon'" in refusal(files)
    assert "timestamp" not in read(files, columns={"interactions": {"timestamp": ""}}).interactions


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS,
        SEMICOLONS.encode("cp1252"),
        "sep=;\n" + SEMICOLONS,
        "Orders, by customer;;\n;;\n" + SEMICOLONS + ";;\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " "),
        CLEAN.replace("\n", ",\n"),
        CLEAN + CLEAN.partition("\n")[0],
        ',user_id,item_id,rating\n0,Zoë,café,"4,5"\n1, "José","thé",3',
    ],
)
def test_files_as_people_save_them(read, content):
    assert read({"interactions.csv": content}).interactions.values.tolist() == [
        ["José", "thé", 3],
        ["Zoë", "café", 4.5],
    ]


def test_utf8_in_mixed_scripts_is_not_taken_for_windows_1252(read):
    assert read({"items.csv": "item_id,title\n0,Чехол\n1,£5\n"}).items["title"].tolist() == ["Чехол", "£5"]


def test_another_encoding_can_be_named(read):
    dataset = read({"items.csv": "item_id,title\n1,Чехол".encode("cp1251")}, encoding="windows-1251")
    assert dataset.items["title"].tolist() == ["Чехол"]


def test_a_workbook_with_a_cover_sheet_and_a_title(read):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        pd.DataFrame([["Export of 2025"]]).to_excel(book, sheet_name="Cover", header=False, index=False)
        rows = [["Sales", None, None], [None] * 3, ["User ID", "SKU", "Date"], [1, "007", pd.Timestamp("1970-01-02")]]
        pd.DataFrame(rows).to_excel(book, sheet_name="Rows", header=False, index=False, startcol=1)
    dataset = read({"interactions.xlsx": content.getvalue()})
    assert dataset.interactions.values.tolist() == [["1", "007", 86400]]
    assert dataset.notes == ["interactions.xlsx: read the sheet Rows and not Cover."]


@pytest.mark.parametrize("delimiter", "\t,")
def test_stray_quotes_merge_no_rows(read, delimiter):
    titles = ['5" screen', '"Weird Al" live', '"Unclosed', "=SUM(A1)", "<script>", '7" screen']
    lines = "".join(f"{number}{delimiter}{title}\n" for number, title in enumerate(titles))
    assert read({"items.txt": f"item_id{delimiter}title\n{lines}"}).items["title"].tolist() == titles


def test_two_stray_quotes_in_a_tsv_are_not_one_cell(read):
    assert read({"items.tsv": 'item_id\ttitle\n1\t"Big\n2\tscreen 5"\n'}).items["title"].tolist() == [
        '"Big',
        'screen 5"',
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.text('aé "\n,;|', max_size=6)] * 2), max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_reads_what_the_csv_module_writes_and_knows_each_line(tmp_path_factory, rows, delimiter, quote_all):
    text = io.StringIO()
    expected = {}
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([["Title"], ["Rule", "enabled"]])
    for row in rows:
        expected[text.getvalue().count("\n") + 1] = [cell.strip() for cell in row]
        writer.writerow(row)
    path = tmp_path_factory.getbasetemp() / "rules.csv"
    path.write_bytes(text.getvalue().encode())
    table = read_table(path, Columns(["rule"], ["enabled"]))
    found = {line: [rule, enabled] for line, rule, enabled in table.rows.itertuples()}
    assert found == {line: cells for line, cells in expected.items() if any(cells)}


@pytest.mark.parametrize("title", ["red, large", "a,b,c,d,e,f"])
def test_a_row_with_too_many_cells_is_named(refusal, title):
    assert "items.csv, line 3: more than the 2 cells" in refusal({"items.csv": f"item_id,title\n1,ok\n2,{title}\n"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("items.csv", "", "empty"),
        ("items.csv", "\n \n", "empty"),
        ("items.csv.gz", "", "empty"),
        ("items.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut off"),
        ("items.csv.bz2", bz2.compress(CLEAN.encode())[:-9], "cut off"),
        ("items.csv.gz", CLEAN.encode(), "cannot be read"),
        ("items.csv", bytes(range(256)), "not text"),
        ("items.parquet", CLEAN, "not a whole Parquet"),
        ("items.xlsx", CLEAN, "not a whole xlsx"),
        ("items.xls", CLEAN, "Save it as"),
        ("items.jsonl", '{"item_id": 1}\n{"item_id": ', "line 2"),
        ("items.jsonl", '{"item_id": ' + "[" * 21 + "]" * 21 + "}", "nested"),
        ("items.jsonl", '{"item_id": ' + "[" * 100_000, "nested"),
        ("items.jsonl", "{'item_id': " + "[" * 100_000, "nested"),
        ("interactions.csv", "user_id,item_id\n", "no row"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_broken_file_is_named(refusal, name, content, cause):
    message = refusal({name: content})
    assert name in message
    assert cause in message


def test_limits_on_a_line_and_on_growth(refusal):
    assert "line 2: longer than 16 MiB" in refusal({"items.csv": b"item_id\n" + b"x" * (streams.MAX_LINE_BYTES + 1)})
    swollen = gzip.compress(b"1\n" * 2**19) * (streams.GROWTH_EXEMPT_BYTES // 2**20 + 1)
    assert "200 times its size" in refusal({"items.csv.gz": swollen})


@pytest.mark.parametrize("kind", ["text", "category", "number"])
def test_a_small_parquet_file_that_unpacks_to_a_huge_table_is_refused(refusal, kind):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, 20_000), ["x" * 10_000])
    content = io.BytesIO()
    table = pa.table({"item_id": pa.repeat(1, 5_000_000) if kind == "number" else column})
    parquet.write_table(table, content, store_schema=kind == "category")
    assert "200 times its size" in refusal({"items.parquet": content.getvalue()})


def test_a_stray_quote_beside_real_quoting_and_apostrophes(read):
    rows = 'item_id,title\n1,"a, b"\n2,"Weird Al" live\n3,\'70s\n4,Lovin\''
    assert read({"items.csv": rows}).items["title"].tolist() == ["a, b", '"Weird Al" live', "'70s", "Lovin'"]


def test_a_rounded_id_in_the_catalogue_is_dropped_unless_it_was_bought(read, refusal):
    items = {"items.csv": "item_id\n899999\n9e+05\n900001"}
    dataset = read(items | {"orders.csv": "user_id,item_id\nu,899999"})
    assert dataset.items["item_id"].tolist() == ["899999", "900001"]
    assert "'9e+05'" in dataset.notes[0]
    assert "line 3, column item_id: '9e+05'" in refusal(items | {"orders.csv": "user_id,item_id\nu,899999\nu,900000"})
