import hashlib
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pandas as pd
import pytest

import rulerec
from rulerec.apps.server.reloading import ModelFolder
from tests.hostile_shop import USER
from tests.serving import served


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def with_a_new_item(folder):
    return rulerec.load(folder).add_items(pd.DataFrame({"item_id": ["new"], "brand": ["<img src=b0.png>"]}))


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_workers_take_up_a_replaced_model_and_fail_no_request(folder):
    done = Event()

    def ask_until_done():
        statuses = set()
        while not done.wait(0.02):
            statuses.add(client.post("/recommend", json={"user": USER}).status_code)
        return statuses

    def served_models():
        """Each request has a connection of its own, so any worker may answer it."""
        answers = [client.get("/health").json() for _ in range(20)]
        return {(health["model_id"], health["items"]) for health in answers}

    def model_id():
        return hashlib.sha256((folder / "model.json").read_bytes()).hexdigest()[:12]

    def port_is_free():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    options = {"trust_env": False, "timeout": 60, "headers": {"Connection": "close"}}
    with (
        served(folder, "--workers", "2") as (first_worker, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
    ):
        with ThreadPoolExecutor() as pool:
            statuses = pool.submit(ask_until_done)
            try:
                assert served_models() == {(model_id(), 60)}
                with_a_new_item(folder).save(folder)
                until(lambda: served_models() == {(model_id(), 61)})
            finally:
                done.set()
        assert statuses.result() == {200}
        counted = r'rulerec_requests_total{route="/health",status="200"} (\S+)'
        (of_both_workers,) = {re.search(counted, client.get("/metrics").text)[1] for _ in range(10)}
        assert float(of_both_workers) >= 40

        first_worker.send_signal(signal.SIGSTOP)
        try:
            until(lambda: client.get("/health").json()["items"] == 61)  # only the second worker can answer
        finally:
            first_worker.kill()
        until(port_is_free)


def test_a_half_copied_model_is_passed_over_until_it_is_whole(folder, tmp_path, caplog):
    followed = ModelFolder(folder)
    followed.open()
    assert followed.replacement() is None
    with_a_new_item(folder).save(tmp_path / "next")
    shutil.copy(tmp_path / "next" / "model.json", folder)
    assert [followed.replacement(), followed.replacement()] == [None, None]
    assert caplog.text.count("Still serving the earlier model") == 1
    shutil.copytree(tmp_path / "next", folder, dirs_exist_ok=True)
    assert followed.replacement().health.items == 61
    shutil.rmtree(folder)
    assert followed.replacement() is None
