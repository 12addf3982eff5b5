"""Runs one function over the pieces of a job, in this process or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from itertools import chain, islice
from threading import current_thread
from typing import TYPE_CHECKING, TypeVar

from threadpoolctl import threadpool_limits

from rulerec.support.errors import InputError
from rulerec.support.progress import track

if TYPE_CHECKING:
    from rulerec.shards.cluster import Cluster

Shared = TypeVar("Shared")
Shard = TypeVar("Shard")
Result = TypeVar("Result")

_THREAD_NAME = "rulerec-shard"
"""A shard's own pieces stay on its thread, since the other cores have shards too."""
_cluster: "ContextVar[Cluster | None]" = ContextVar("cluster", default=None)


def map_shards(
    function: Callable[[Shared, Shard], Result], shared: Shared, shards: Iterable[Shard], description: str
) -> Iterator[Result]:
    """Yield `function(shared, shard)` for each shard, in order. `function` is a pure, module-level function."""
    total = len(shards) if isinstance(shards, Sized) else None
    cluster = _cluster.get()
    results = _map_cluster(cluster, function, shared, shards) if cluster else map_threads(function, shared, shards)
    return track(results, description, total)


def send_once(*values: object) -> None:
    """A cluster's workers keep these, which must not change, so that no `shared` value brings them again."""
    if cluster := _cluster.get():
        for value in values:
            cluster.send_once(value)


def map_threads(
    function: Callable[[Shared, Shard], Result], shared: Shared, shards: Iterable[Shard]
) -> Iterator[Result]:
    """As `map_shards`, always in this process. The kernels release the GIL, so threads use every core."""
    threads = thread_count()
    shards = iter(shards)
    first = list(islice(shards, 2))
    if threads == 1 or len(first) < 2 or current_thread().name.startswith(_THREAD_NAME):
        yield from (function(shared, shard) for shard in chain(first, shards))
        return
    # Or each thread's matrix products would start threads of their own, which fight for the same cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads, _THREAD_NAME) as pool:
        yield from _in_order(lambda shard: pool.submit(function, shared, shard), chain(first, shards), threads)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within this block, `map_shards` runs on the Dask scheduler at `address`. An empty address means here."""
    if not address:
        yield
        return
    if not find_spec("distributed"):
        raise InputError("A cluster needs Dask. Install it with: pip install 'rulerec[cluster]'")
    from rulerec.shards.cluster import connect

    with connect(address) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def thread_count() -> int:
    """Every core that this process may use, unless OMP_NUM_THREADS gives a number, as it does for torch."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _map_cluster(
    cluster: "Cluster", function: Callable[[Shared, Shard], Result], shared: Shared, shards: Iterable[Shard]
) -> Iterator[Result]:
    with cluster.sharing(function, shared) as submit:
        yield from _in_order(submit, shards, cluster.threads())


def _in_order(submit: Callable[[Shard], Future[Result]], shards: Iterable[Shard], threads: int) -> Iterator[Result]:
    """Keep every thread busy, without reading far ahead: the shards of a dump do not all fit in memory."""
    running: deque[Future[Result]] = deque()
    for shard in shards:
        running.append(submit(shard))
        if len(running) > 2 * threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
