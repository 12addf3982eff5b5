"""Shards on Dask distributed."""

import ctypes
import platform
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pickle import Unpickler
from typing import Any, cast

import cloudpickle
from distributed import Client, KilledWorker, Scheduler, Worker, WorkerPlugin, get_worker
from distributed.comm import resolve_address

from rulerec.support.errors import InputError
from rulerec.support.fingerprint import code_fingerprint

PATIENCE_SECONDS = 10
PREFIX = "rulerec"
MALLOC_THRESHOLDS = {-1: 2**26, -3: 2**25}
"""glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the values to which it raises them in an ordinary process."""


class _Shared(WorkerPlugin):
    """The scheduler gives a plugin to each worker once, also to one that joins or restarts later."""

    def __init__(self, value: Any, sent: dict[int, str]) -> None:
        """A part of `value` that was `sent` before travels as the name of its plugin."""
        self.message = BytesIO()
        pickler = cloudpickle.Pickler(self.message)
        pickler.persistent_id = lambda part: sent.get(id(part))
        pickler.dump(value)
        self.message.seek(0)

    def setup(self, worker: Worker) -> None:
        class Receiver(Unpickler):
            def persistent_load(self, name: str) -> Any:
                return cast(_Shared, worker.plugins[name]).value

        _reuse_freed_memory()
        self.value = Receiver(vars(self).pop("message")).load()


@dataclass(frozen=True)
class Cluster:
    client: Client
    until_closed: ExitStack
    sent: dict[int, str] = field(default_factory=dict)
    """By `id`, the plugin of each value that the workers keep."""

    def threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def send_once(self, value: Any) -> None:
        if id(value) not in self.sent:
            self.sent[id(value)] = self.until_closed.enter_context(self._on_workers(value))

    @contextmanager
    def sharing(self, function: Callable[[Any, Any], Any], shared: Any) -> Iterator[Callable[[Any], Any]]:
        """Send `shared` to the workers, and yield a function from a shard to the future of its result."""
        with self._on_workers(partial(function, shared)) as name:
            run = partial(_run_shard, code_fingerprint(), name)
            # Inside a partial, a shard is safe from Dask's search of arguments for tasks and keys.
            yield lambda shard: self.client.submit(partial(run, shard), key=f"shard-{uuid.uuid4().hex}")

    @contextmanager
    def _on_workers(self, value: Any) -> Iterator[str]:
        name = f"{PREFIX} {self.client.id} {uuid.uuid4().hex}"
        plugin = _Shared(value, self.sent)
        try:
            try:
                self.client.register_plugin(plugin, name)
            except OSError:  # a worker died while it was being sent
                self.client.register_plugin(plugin, name)
            del plugin
            yield name
        finally:
            if self.client.status == "running":
                with suppress(OSError):
                    self.client.unregister_worker_plugin(name)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        resolve_address(address)  # given a malformed address, a client hangs as it closes
        client = Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. "
            "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The cluster has no workers. Start one with: dask worker {address}") from error
        _check_workers(client)
        client.run_on_scheduler(_forget_killed_runs)
        with ExitStack() as until_closed:
            yield Cluster(client, until_closed)
    except KilledWorker as error:
        raise InputError(f"One shard killed several workers of {address} in turn. Give them more memory.") from error
    except CancelledError as error:
        raise ConnectionError(f"Lost the Dask scheduler at {address}. Run the command again to resume.") from error
    finally:
        client.close()


def _check_workers(client: Client) -> None:
    """A worker that lacks the package, or has too old a one to answer, gives an error in place of its fingerprint."""
    for address, answer in client.run(code_fingerprint, on_error="return").items():
        if answer != code_fingerprint() and not isinstance(answer, OSError):  # a worker may be dying
            raise _other_code(address)


def _reuse_freed_memory() -> None:
    """Dask has its workers hand back every freed array at once, and fetching the pages again slows a ranking."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in MALLOC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(option, size)


def _other_code(address: str) -> InputError:
    return InputError(
        f"The Dask worker at {address} runs other rulerec code than this machine, and would give other results. "
        "Install the same version everywhere, and restart the workers."
    )


def _run_shard(fingerprint: str, name: str, shard: Any) -> Any:
    if fingerprint != code_fingerprint():  # a worker may join after the run has started
        raise _other_code(get_worker().address)
    plugin: Any = get_worker().plugins[name]
    return plugin.value(shard)


async def _forget_killed_runs(dask_scheduler: Scheduler) -> None:
    """A run that was killed could not take its shared value back."""
    for name in list(dask_scheduler.worker_plugins):
        if name.startswith(f"{PREFIX} ") and name.split()[1] not in dask_scheduler.clients:
            with suppress(OSError, ValueError):
                await dask_scheduler.unregister_worker_plugin(None, name)
