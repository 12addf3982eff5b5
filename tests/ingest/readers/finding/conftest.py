"""Real database servers, which the tests start on loopback. Without one installed, its tests are skipped."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import sqlalchemy

PASSWORD = "s3cr3t@w0rd"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the tests of a server, so that it starts once."""
    for item in items:
        for server in {"postgres", "mariadb"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(server))


def execute(url, *statements):
    """Run statements as the database's owner. A statement with parameters is a pair."""
    url = url.replace(PASSWORD, PASSWORD.replace("@", "%40"))
    url = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as db:
        for statement in statements:
            db.exec_driver_sql(*([statement] if isinstance(statement, str) else statement))


def _installed(program):
    if not program:
        (pytest.fail if os.environ.get("RULEREC_REQUIRE_SERVERS") else pytest.skip)("The server is not installed")
    return Path(program).resolve()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """The URL of an empty database."""
    debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs = _installed(shutil.which("initdb") or debian).parent
    owner = "postgres" if os.getuid() == 0 else None  # the server refuses to run as root
    port = _free_port()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, owner)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=home, user=owner, check=True)

        run("initdb", "--username=shop", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--encoding=UTF8")
        options = f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def mariadb():
    """A function that makes an empty database of a given name, and gives its URL."""
    program = _installed(shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin"))
    port = _free_port()
    with tempfile.TemporaryDirectory() as home:
        options = ["--no-defaults", f"--datadir={home}/data", "--innodb-log-file-size=4M", "--innodb-doublewrite=0"]
        options += ["--innodb-file-per-table=0", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
        options += ["--user=root"] * (os.getuid() == 0)
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
        Path(home, "init.sql").write_text(f"grant all on *.* to shop@'127.0.0.1' identified by '{PASSWORD}';\n")
        options += [f"--port={port}", "--bind-address=127.0.0.1", "--skip-name-resolve", f"--socket={home}/socket"]
        options += [f"--init-file={home}/init.sql", f"--log-error={home}/log.err", "--default-time-zone=+02:00"]
        root = f"mysql://shop:{PASSWORD}@127.0.0.1:{port}/"

        def database(name):
            execute(root, f"create database {name} character set utf8mb4")
            return root + name

        with subprocess.Popen([program, *options]) as server:
            try:
                log = Path(home, "log.err")
                deadline = time.monotonic() + 60
                while not log.exists() or "ready for connections" not in log.read_text():
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                yield database
            finally:
                server.kill()
