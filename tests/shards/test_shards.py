import os
import signal
import socket
import sys
import time
import uuid
from itertools import count, islice

import dask
import distributed
import pytest

from rulerec import InputError
from rulerec.shards import cluster as dask_shards
from rulerec.shards import map_shards, on_cluster, send_once, slices, thread_count
from tests.pipeline.clusters import loopback_cluster


class Stamped:
    """Gets a new stamp each time that it arrives in a process."""

    def __init__(self):
        self.stamp = uuid.uuid4()

    def __reduce__(self):
        return Stamped, ()


def scale(factor, shard):
    return factor * shard


def who(shared, shard):
    time.sleep(0.02)
    return os.getpid(), shared.stamp


def die_once(marker, shard):
    if shard == 7 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return shard**2


def process_id():
    return os.getpid()


def refuse(shared, shard):
    raise InputError(f"line {shard} is wrong")


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(2) as cluster:
        yield cluster


@pytest.fixture(params=["1 thread", "3 threads", "cluster"])
def anywhere(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3" if request.param == "3 threads" else "1")
    with on_cluster(request.getfixturevalue("cluster").scheduler_address if request.param == "cluster" else ""):
        yield


def test_slices_cover_the_length_once():
    assert [list(range(7)[at]) for at in slices(7, 3)] == [[0, 1, 2], [3, 4, 5], [6]] and slices(0, 3) == []


@pytest.mark.parametrize(("setting", "threads"), [("", 3), ("2", 2), ("4,2", 4), ("0", 3), ("many", 3)])
def test_the_threads_are_the_cores_allowed_or_the_number_set(monkeypatch, setting, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 5, 7}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert thread_count() == threads


@pytest.mark.parametrize("shards", [[], [4], list(range(20)), [(len, "ab"), ["c"]]])
def test_results_come_in_order(anywhere, shards):
    assert list(map_shards(scale, 3, shards, "")) == [3 * shard for shard in shards]


def test_shards_are_read_only_a_little_ahead(anywhere):
    endless = count()
    assert list(islice(map_shards(scale, 2, endless, ""), 5)) == [0, 2, 4, 6, 8]
    assert next(endless) <= 12


def test_an_error_keeps_its_type_and_message(anywhere):
    with pytest.raises(InputError, match="line 0 is wrong"):
        list(map_shards(refuse, None, range(3), ""))


def test_the_shared_value_reaches_each_worker_once_and_is_taken_back(cluster):
    with on_cluster(cluster.scheduler_address):
        seen = set(map_shards(who, Stamped(), range(40), ""))
    processes = {process for process, _ in seen}
    assert len(seen) == len(processes) == 2 and os.getpid() not in processes
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("rulerec")]


def who_of_first(shared, shard):
    return who(shared[0], shard)


def test_what_is_sent_once_reaches_each_worker_once_in_many_jobs(cluster):
    model = Stamped()
    with on_cluster(cluster.scheduler_address):
        send_once(model, model)
        seen = {found for job in range(3) for found in map_shards(who_of_first, [model, job], range(8), "")}
    assert len(seen) == len({process for process, _ in seen}) == 2
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("rulerec")]


def test_what_a_killed_run_shared_is_dropped_by_the_next(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        client.register_plugin(distributed.WorkerPlugin(), "rulerec Client-gone 1")
    with on_cluster(cluster.scheduler_address):
        assert "rulerec Client-gone 1" not in cluster.scheduler.worker_plugins


def test_a_worker_with_other_code_is_refused_at_the_start_or_when_it_joins(cluster, monkeypatch):
    with on_cluster(cluster.scheduler_address), pytest.raises(InputError, match="other rulerec code"):
        monkeypatch.setattr(dask_shards, "code_fingerprint", process_id)
        list(map_shards(scale, 2, range(3), ""))
    with pytest.raises(InputError, match="other rulerec code"), on_cluster(cluster.scheduler_address):
        pass


def test_a_worker_killed_midway_changes_no_result(cluster, tmp_path):
    with on_cluster(cluster.scheduler_address):
        send_once(marker := tmp_path / "died")  # the worker that takes its place must get this too
        assert list(map_shards(die_once, marker, range(30), "")) == [n**2 for n in range(30)]
    assert (tmp_path / "died").exists()


def test_losing_the_scheduler_gets_a_message(monkeypatch):
    monkeypatch.setattr(dask_shards, "PATIENCE_SECONDS", 1)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        loopback_cluster(1) as doomed,
        pytest.raises(ConnectionError, match="Lost the Dask scheduler"),
        on_cluster(doomed.scheduler_address),
    ):
        for _ in map_shards(who, Stamped(), range(200), ""):
            doomed.sync(doomed.scheduler.close)


def test_a_cluster_that_cannot_work_gets_a_message(monkeypatch):
    def error_at(address):
        with pytest.raises(InputError) as caught, on_cluster(address):
            pass
        return str(caught.value)

    monkeypatch.setattr(dask_shards, "PATIENCE_SECONDS", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in error_at(address)
        assert "tcp://HOST:8786" in error_at(f"http://{address}")
        with loopback_cluster(0) as empty:
            assert "no workers" in error_at(empty.scheduler_address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "rulerec[cluster]" in error_at(address)
