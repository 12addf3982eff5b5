"""A real PostgreSQL, which these tests start on loopback. Without one installed they are skipped."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import luigi
import psycopg
import pytest

from pipeline import LoadData
from rulerec import InputError, read_dataset
from rulerec.settings.data import DataSettings
from tests.ingest.readers.conftest import values
from tests.ingest.readers.finding.shop_database import PURCHASES, SCHEMA

PASSWORD = "s3cr3t@w0rd"


@pytest.fixture(scope="module")
def port():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        (pytest.fail if os.environ.get("RULEREC_REQUIRE_POSTGRES") else pytest.skip)("PostgreSQL is not installed")
    programs = Path(found).resolve().parent
    owner = "postgres" if os.getuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, owner)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=home, user=owner, check=True)

        run("initdb", "--username=shop", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--encoding=UTF8")
        options = f"-c listen_addresses=127.0.0.1 -c port={free} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            execute(free, *SCHEMA)
            yield free
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def execute(port, *statements):
    with psycopg.connect(host="127.0.0.1", port=port, user="shop", password=PASSWORD, dbname="postgres") as db:
        for statement in statements:
            db.execute(statement)


def url(port, password=PASSWORD):
    return f"postgresql://shop:{password}@127.0.0.1:{port}/postgres"


def test_tables_are_found_and_joined_and_no_query_can_write(port):
    for query in ("with gone as (delete from orders returning *) select * from gone", "select lo_create(0)"):
        with pytest.raises(InputError, match=r"data\.sql\.interactions"):
            read_dataset(url(port), DataSettings(sql={"interactions": query}))
    dataset = read_dataset(url(port), DataSettings(sql={"users": "select 7 as user_id where 'a%' like '%'"}))
    assert dataset.interactions[["user_id", "item_id", "order_id"]].values.tolist() == PURCHASES
    assert values(dataset, "brand") == {"1": "Luft", "2": "Luft", "3": "Wind"}


@pytest.mark.parametrize("form", ["shop:wr0ng@127.0.0.1:{}/postgres", "shop@127.0.0.1:{}/postgres?password=wr0ng"])
def test_a_refused_login_does_not_show_the_password(port, form):
    with pytest.raises(InputError, match="authentication failed") as error:
        read_dataset(f"postgresql://{form.format(port)}")
    assert "wr0ng" not in str(error.value) and error.value.__cause__ is None


def test_only_a_change_in_the_rows_read_redoes_the_stage_and_no_output_has_the_password(port, tmp_path, capfd):
    task = LoadData(dataset=url(port), output_dir=tmp_path)
    assert luigi.build([task], local_scheduler=True)
    execute(port, "delete from sessions", "update orders set status = status where id = 1")  # which moves the row
    assert task.complete()
    execute(port, "update products set price = 5 where id = 2")
    assert not task.complete()
    stored = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    shown = [repr(task), task.task_id, task.job.model_dump_json(), *capfd.readouterr(), *stored]
    assert not any(part in text for text in shown for part in PASSWORD.split("@"))
