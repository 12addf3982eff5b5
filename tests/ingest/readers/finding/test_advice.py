"""A refusal names its cause, and the settings that it shows give the right dataset."""

import io
import tempfile
import tomllib
import zipfile

import pandas as pd
import pytest

from rulerec import InputError


@pytest.fixture
def follow(read_all):
    """Read files that are refused, with exactly the settings that the one refusal shows."""

    def read(files):
        with pytest.raises(InputError) as error:
            read_all(files)
        message = str(error.value)
        return read_all(files, **tomllib.loads(message[message.index("\n\n[data") :])["data"])

    return read


def test_hours_beside_an_event_are_no_ratings_and_playing_is_no_purchase(follow):
    rows = '71,"Keep, The",purchase,1.0,0\n71,"Keep, The",play,7.0,0\n71,Moss,play,2.0,0\n72,Moss,purchase,1.0,0'
    assert follow({"games.csv": rows}).interactions.values.tolist() == [["71", "Keep, The"], ["72", "Moss"]]


def test_positions_are_guessed_from_the_values(follow):
    dataset = follow({"log.csv": "1970-01-02,71,a,4\n1970-01-03,72,b,5"})
    assert dataset.interactions.values.tolist() == [["71", "a", 86_400, 4], ["72", "b", 172_800, 5]]


def test_one_message_names_the_file_and_every_column(read_all):
    with pytest.raises(InputError) as error:
        read_all({"myynti.csv": "ostaja,tuote,pvm\nu,a,2025-03-01", "kaupat.csv": "kauppa,alue\nk,n"})
    message = str(error.value)
    assert tomllib.loads(message[message.index("\n\n[data") :])["data"] == {
        "files": {"interactions": "myynti.csv"},
        "columns": {"interactions": {"user_id": "...", "item_id": "..."}},
    }
    assert "'ostaja', 'tuote'" in message


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("jokes.csv", "2,7.5,99,0,99\n1,99,99,99,2", [["1", "1", 7.5], ["1", "3", 0], ["2", "4", 2]]),
        ("m.csv", "customer,A,B,C\n007,5,,3\nv,,4,", [["007", "A", 5], ["007", "C", 3], ["v", "B", 4]]),
        ("m.csv", ";11;12;13\n1;1;0;1\n2;0;1;0", [["1", "11"], ["1", "13"], ["2", "12"]]),
        (
            "m.csv",
            "figs,tea,rye,jam\nTRUE,FALSE,TRUE,FALSE\nFALSE,TRUE,FALSE,FALSE",
            [["1", "figs"], ["1", "rye"], ["2", "tea"]],
        ),
        (
            "m.xlsx",
            pd.DataFrame({"user": ["u", "v"], "A": [5, None], "B": [None, 4], "C": None}),
            [["u", "A", 5], ["v", "B", 4]],
        ),
    ],
    ids=["counts first", "ratings", "pivot", "baskets", "workbook"],
)
def test_a_matrix_comes_with_the_query_that_reads_it(follow, name, content, expected):
    assert follow({name: content}).interactions.values.tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.7\n1 0 obj, a, b", "a PDF"),
        (b"PK\x03\x04\x14\x00", "zip archive"),
        (b"<?xml version='1.0'?>\n<orders><order id='1,2'/></orders>", "XML"),
        (b"-- MySQL dump 10.13\nINSERT INTO orders VALUES (1,2);", "SQL dump"),
        ("клиент,товар\nАнна,Чехол".encode("cp1251"), "encoding"),
        ("顧客番号,商品番号\n1,2".encode("shift_jis"), "encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_called_what_it_is(refusal, content, cause):
    message = refusal({"orders.csv": content})
    assert cause in message and "quote" not in message and message.isascii()


def test_a_workbook_with_an_empty_fill(read):
    clean = io.BytesIO()
    pd.DataFrame({"user_id": ["u"], "item_id": ["a"]}).to_excel(clean, index=False)
    broken = io.BytesIO()
    with zipfile.ZipFile(clean) as parts, zipfile.ZipFile(broken, "w") as copy:
        for name in parts.namelist():
            copy.writestr(name, parts.read(name).replace(b"</fills>", b"<fill/></fills>"))
    with pytest.raises(InputError, match=r"orders\.xlsx .* Save it again"):
        read({"orders.xlsx": broken.getvalue()})


def test_a_temporary_folder_that_looks_like_a_partition(read, tmp_path, monkeypatch):
    (tmp_path / "x=1").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "x=1"))
    assert read({"orders.csv": "user_id,item_id\nu,a"}).interactions.values.tolist() == [["u", "a"]]
