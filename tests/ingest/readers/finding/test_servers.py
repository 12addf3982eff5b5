"""PostgreSQL and MariaDB, and the URLs that lead to them. All rows are made up."""

import luigi
import pytest

from pipeline import LoadData
from rulerec import InputError, read_dataset
from rulerec.ingest.readers.finding.databases import opened
from rulerec.ingest.readers.layout import with_password, without_password
from rulerec.settings.data import DataSettings
from tests.ingest.readers.conftest import values
from tests.ingest.readers.finding.conftest import PASSWORD, execute
from tests.ingest.readers.finding.shop_database import PURCHASES, SCHEMA


@pytest.fixture(scope="module")
def urls(postgres, mariadb):
    found = {"postgres": postgres, "mariadb": mariadb("shop")}
    for url in found.values():
        execute(url, *SCHEMA)
    return found


@pytest.fixture(params=["postgres", "mariadb"])
def url(request, urls):
    return urls[request.param]


def test_tables_are_found_and_joined_and_the_query_that_is_shown_gives_the_same(url):
    dataset = read_dataset(url, DataSettings(sql={"users": "select 7 as user_id where 'a%' like '%'"}))
    assert dataset.interactions[["user_id", "item_id", "order_id"]].values.tolist() == PURCHASES
    assert values(dataset, "brand") == {"1": "Luft", "2": "Luft", "3": "Wind"}
    again = read_dataset(url.replace("mysql:", "mariadb:"), DataSettings(sql=dataset.queries))
    assert again.interactions.equals(dataset.interactions) and again.item_attributes.equals(dataset.item_attributes)


def test_no_query_can_write(url, tmp_path):
    tmp_path.chmod(0o777)
    queries = [
        "with gone as (delete from orders returning *) select * from gone",
        "select lo_create(0)",
        f"select 1, 2 into outfile '{tmp_path}/a'",
        f"select 1 /*! into dumpfile '{tmp_path}/b' */",
        "/*! create table copied */ select 1 as user_id, 2 as item_id",
        f"select $$'$$; commit; copy (select 1) to $$/{tmp_path}/c$$ --'",
        "select '\\''; delete from orders; -- '",
    ]
    for query in queries:
        with pytest.raises(InputError, match=r"data\.sql\.interactions"):
            read_dataset(url, DataSettings(sql={"interactions": query}))
    assert not list(tmp_path.iterdir())
    with opened(without_password(url)) as database:
        assert "copied" not in database.tables and len(next(database.batches("select * from orders"))) == 3


def test_all_tables_are_read_as_of_one_moment(url):
    with opened(without_password(url)) as database:
        list(database.batches("select * from orders"))
        execute(url, "insert into brands values (9, 'Late')")
        brands, _ = database.batches("select * from brands")
    execute(url, "delete from brands where id = 9")
    assert sorted(brands["name"]) == ["Luft", "Wind"]


@pytest.mark.parametrize("login", [":wr0ng@", "@"])
def test_a_refused_login_does_not_show_the_password(url, login):
    with pytest.raises(InputError, match=r"authentication failed|Access denied") as error:
        read_dataset(url.replace(f":{PASSWORD}@", login) + "?password=wr0ng")
    assert "wr0ng" not in str(error.value) and error.value.__cause__ is None


def test_only_a_change_in_the_rows_read_redoes_the_stage_and_no_output_has_the_password(urls, tmp_path, capfd):
    url = urls["postgres"]
    task = LoadData(dataset=url, output_dir=tmp_path)
    assert luigi.build([task], local_scheduler=True)
    execute(url, "delete from sessions", "update orders set status = status where id = 1")  # which moves the row
    assert task.complete()
    execute(url, "update products set price = 5 where id = 2")
    assert not task.complete()
    stored = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    shown = [repr(task), task.task_id, task.job.model_dump_json(), *capfd.readouterr(), *stored]
    assert not any(part in text for text in shown for part in PASSWORD.split("@"))


def test_postgres_partitions_count_once_and_infinity_is_no_time(postgres):
    execute(postgres, "create schema sold")
    url = f"{postgres}?options=-csearch_path=sold"
    execute(
        url,
        "create table purchases (user_id int, item_id int, quantity int, ts timestamptz) partition by list (user_id)",
        "create table purchases_1 partition of purchases for values in (1)",
        "insert into purchases values (1, 1, 1, '2025-01-01 00:00Z'), (1, 2, 1, 'infinity')",
    )
    try:
        dataset = read_dataset(url, DataSettings(files={"interactions": "purchases"}))
    finally:
        execute(postgres, "drop schema sold cascade")
    assert dataset.interactions[["timestamp", "quantity"]].values.tolist() == [[1735689600, 1]] * 2
    assert "purchases_1" not in dataset.unread


def test_mariadbs_bits_binary_ids_and_comments(mariadb):
    url = mariadb("bits")
    ids = "0198c0de-0000-7000-8000-00000000000"
    cells = [f"unhex(replace('{ids}{number}', '-', ''))" for number in (1, 2)]
    execute(
        url,
        "create table products (id binary(16) primary key, name text, active bit(1))",
        "create table sales (customer_id int, what binary(16), foreign key (what) references products (id))",
        f"insert into products values ({cells[0]}, 'Kite', 1), ({cells[1]}, 'Reel', 0)",
        f"insert into sales values (7, {cells[0]})",
    )
    query = "# each sale\nselect `customer_id`, what as item_id from sales"
    for dataset in (read_dataset(url), read_dataset(url, DataSettings(sql={"interactions": query}))):
        assert dataset.interactions.values.tolist() == [["7", f"{ids}1"]]
        assert dataset.items[["title", "available"]].values.tolist() == [["Kite", True], ["Reel", False]]


@pytest.mark.parametrize(
    ("url", "host", "password"),
    [
        ("postgresql://ann:Xy7;pass=9@db.example/shop", "db.example", "Xy7;pass=9"),
        ("postgresql://ann:Xy7@9/z@db.example/shop", "db.example", "Xy7@9/z"),
        ("postgresql://db.example:5432/shop?user=ann@corp&password=Xy7", "db.example", None),
        ("mysql://ann:Xy7@db.example/shop?program_name=a@b", "db.example", "Xy7"),
    ],
)
def test_a_url_goes_to_its_own_host_and_is_shown_without_its_password(url, host, password):
    shown = without_password(url)
    assert "Xy7" not in shown and "9" not in shown and without_password(shown) == shown
    assert (with_password(shown).host, with_password(shown).password) == (host, password)


@pytest.mark.parametrize(
    "text",
    ["postgresql:/ann:Xy7@h/shop", "jdbc:mysql://ann:Xy7@h/shop", "host=h password=Xy7", "--dataset=mysql://a:Xy7@h/s"],
)
def test_a_text_that_is_no_url_is_shown_without_its_password_too(text):
    assert "Xy7" not in without_password(text)
