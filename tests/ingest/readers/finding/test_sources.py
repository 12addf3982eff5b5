"""Partitioned folders, database files and queries. All rows are made up."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from pipeline.job import Job
from rulerec import InputError, Settings, read_dataset
from rulerec.ingest.readers.layout import dataset_files
from rulerec.ingest.readers.updates import updated
from rulerec.settings.data import DataSettings
from tests.ingest.readers.conftest import titles, values
from tests.ingest.readers.finding.shop_database import PURCHASES, SCHEMA

PART = pd.DataFrame({"user_id": [Decimal("1.000000000")], "item_id": ["007"]})
MARCH = [pd.Timestamp(f"2025-03-0{day}", tz="UTC").timestamp() for day in (1, 2)]
DAYS = {"orders/day=2025-03-01/part.parquet": PART, "orders/day=2025-03-02/part.parquet": PART}
SALES = "who;what;n;kind\n1;007;2;sale\n1;008;1;gift\n2;008;0;sale"


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        (DAYS | {"orders/_SUCCESS": "", "orders/day=2025-03-01/.part.parquet.crc": "x"}, None),
        (DAYS, "orders/*/*.parquet"),
        (DAYS, "**/*.parquet"),
        ({name.removeprefix("orders/"): part for name, part in DAYS.items()}, None),
        ({f"sales/year=2025/month=3/day={day}/000000_0": PART for day in (1, 2)}, None),
        ({f"orders.parquet/part-0000{at}-c0.snappy.parquet": PART.assign(ts=MARCH[at]) for at in (0, 1)}, None),
        ({f"orders/dt=2025-03-0{day}/part-0.csv": "user_id,item_id\n1,007" for day in (1, 2)}, None),
    ],
)
def test_a_partitioned_folder_is_one_table(folder_of, files, pattern):
    folder = folder_of(files)
    settings = DataSettings(files={"interactions": pattern} if pattern else {})
    dataset = read_dataset(folder, settings)
    assert dataset.interactions.values.tolist() == [["1", "007", time] for time in MARCH]
    assert dataset.unread == []
    assert len(dataset_files(folder, settings)) == 2


def test_a_file_beside_the_partitions_is_a_table_of_its_own(read_all):
    days = {name.removeprefix("orders/"): part for name, part in DAYS.items()}
    assert titles(read_all(days | {"range.csv": "sku,title\n007,Kite"})) == {"007": "Kite"}


def test_a_delta_table_is_refused_since_its_files_hold_deleted_rows(read_all):
    with pytest.raises(InputError, match="Delta"):
        read_all(DAYS | {"orders/_delta_log/0.json": "{}"})


@pytest.fixture(params=["sqlite", "duckdb"])
def database(request, tmp_path):
    path = tmp_path / "shop #1.db"
    with closing(
        sqlite3.connect(path, isolation_level=None) if request.param == "sqlite" else duckdb.connect(path)
    ) as db:
        for statement in SCHEMA:
            db.execute(statement)
    return path


def test_a_database_file_is_read_and_left_as_it_was(database):
    before = database.read_bytes()
    dataset = read_dataset(database)
    assert dataset.interactions[["user_id", "item_id", "order_id"]].values.tolist() == PURCHASES
    assert titles(dataset) == {"1": "Kite", "2": "Reel", "3": "Sail"}
    assert values(dataset, "brand") == {"1": "Luft", "2": "Luft", "3": "Wind"}
    assert dataset.unread == ["sessions"]

    query = "select customer_id, product_id from orders o join order_items on o.id = order_id where product_id > 2;"
    chosen = read_dataset(database.parent, DataSettings(sql={"interactions": query}))
    assert chosen.interactions.values.tolist() == [["8", "3"]]
    for query in ("delete from orders", "select 1; drop table orders", "with t as (select 1) delete from orders"):
        with pytest.raises(InputError, match=r"data\.sql\.interactions"):
            read_dataset(database, DataSettings(sql={"interactions": query}))
    assert database.read_bytes() == before


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_declared_keys_are_followed_whatever_the_headers_say(tmp_path, connect):
    with closing(connect(tmp_path / "shop.db")) as db:
        for statement in [
            "create table makers (nr integer primary key, name text)",
            "create table brands (id integer primary key, name text)",
            "create table books (id int, pk int primary key, title text, brand_id int references makers (nr))",
            "create table members (pk integer primary key)",
            "create table loans (who integer references members (pk), what integer references books (pk))",
            "insert into makers values (1, 'Luft')",
            "insert into brands values (1, 'Wrong')",
            "insert into books values (2, 1, 'Elm', 1), (1, 2, 'Fir', 1), (3, 3, 'Yew', null)",
            "insert into members values (7)",
            "insert into loans values (7, 2)",
        ]:
            db.execute(statement)
        db.commit()
    dataset = read_dataset(tmp_path / "shop.db")
    assert dataset.interactions.values.tolist() == [["7", "2"]]
    assert titles(dataset)["2"] == "Fir" and values(dataset, "brand") == {"1": "Luft", "2": "Luft"}


def test_a_sqlite_file_that_its_owner_keeps_locked_is_read_and_nothing_is_left_beside_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as db:
        db.executescript(";".join(["pragma locking_mode = exclusive", "pragma journal_mode = wal", *SCHEMA]))
        before = sorted(tmp_path.iterdir())
        assert len(read_dataset(tmp_path / "shop.db").interactions) == len(PURCHASES)
        assert sorted(tmp_path.iterdir()) == before


def test_a_run_takes_a_sqlite_file_that_is_written_meanwhile(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as db:
        db.executescript(";".join(SCHEMA))
        job = Job(dataset=tmp_path / "shop.db", output=tmp_path / "output", settings=Settings(), rules=None, cluster="")
        job = job.with_checksums()
        db.execute("insert into sessions values (4, 'd')")
        job.confirm_dataset()
        assert job.with_checksums().dataset_checksum != job.dataset_checksum


def test_the_newest_rows_of_a_live_sqlite_file_count_as_its_content(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as db:
        db.executescript(";".join(["pragma journal_mode = wal", *SCHEMA]))
        assert tmp_path / "shop.db-wal" in dataset_files(tmp_path / "shop.db", DataSettings())
        assert len(read_dataset(f"sqlite:///{tmp_path}/shop.db").interactions) == len(PURCHASES)


@pytest.mark.parametrize("table", ["export", "'export.csv'", "read_csv('export.csv')", "'raw/*.csv'"])
def test_a_query_gives_a_table(folder_of, table):
    folder = folder_of({"export.csv": SALES, "raw/a.csv": SALES, "range.csv": "sku,title\n007,Kite"})
    settings = DataSettings(sql={"interactions": f"select who as user_id, what as item_id from {table} where n > 1"})
    dataset = read_dataset(folder, settings)
    assert dataset.interactions.values.tolist() == [["1", "007"]]
    assert titles(dataset) == {"007": "Kite"}
    assert (folder / "raw/a.csv" in dataset_files(folder, settings)) == ("raw" in table)


def test_a_query_for_the_items_is_all_that_describes_them(read_all):
    files = {"orders.csv": "user_id,sku\nu,a", "range.csv": "sku,title,margin\na,Kite,x\nb,Reel,x\nc,Sail,y"}
    assert read_all(files, sql={"items": "select sku, title from range"}).item_attributes.empty


def test_an_update_does_not_run_the_query_that_came_with_the_model(folder_of):
    known = read_dataset(folder_of({"orders.csv": "user_id,item_id\nu,a"}))
    stored = DataSettings(sql={"interactions": "select error('it ran')"})
    new = folder_of({"orders.csv": "user_id,item_id\nv,a"})
    assert updated(known, {"interactions": new}, stored).interactions["user_id"].tolist() == ["u", "v"]


@pytest.mark.parametrize(
    "query",
    [
        "from '../outside.csv'",
        "from sqlite_scan('a', 'b')",
        "install sqlite",
        "copy export to 'x.csv'",
        "select $$'$$; copy export to $$FOLDER/x.csv$$; from export --'",
    ],
)
def test_a_query_reaches_nothing_but_the_dataset(folder_of, query):
    folder = folder_of({"export.csv": SALES, "../outside.csv": "user_id,item_id\nu,a"})
    with pytest.raises(InputError, match=r"data\.sql\.interactions"):
        read_dataset(folder, DataSettings(sql={"interactions": query.replace("FOLDER", str(folder))}))
    assert [path.name for path in folder.iterdir()] == ["export.csv"]
