"""Latency, errors and memory of `rulerec serve` over loopback, for ten items with reasons.

python -m tests.benchmarks.server [--model FOLDER] [--requests N] [--workers N]
"""

import argparse
import asyncio
import gc
import json
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import rulerec
from rulerec.server.schemas import MOST_HISTORY
from tests.serving import served

CLIENTS = 16
ROUNDS = 10
HEAD = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


def request_bodies(model, count):
    """Random users: half by id, and half as visitors with the same items, up to the server's limit."""
    rng = np.random.default_rng(0)
    histories = model.scorer.histories
    queries = []
    for user in rng.choice(np.flatnonzero(~model.resolver.guests), count):
        items = dict.fromkeys(model.items.ids[histories.items[histories.starts[user] : histories.starts[user + 1]]])
        queries.append({"user": model.users.ids[user]} if rng.random() < 0.5 else {"history": [*items][-MOST_HISTORY:]})
    return np.array([json.dumps(query).encode() for query in queries], object)


async def ask(port, bodies):
    """One client, which sends each request as soon as it has the last answer: milliseconds, NaN for an error.

    The clients share the machine with the server, so they speak HTTP with as little work as they can.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times = []
    for body in bodies:
        started = time.perf_counter()
        writer.write(HEAD % len(body) + body)
        length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        items = json.loads(await reader.readexactly(int(length))).get("items", [])
        right = len(items) == 10 and all(item["reason"] for item in items)
        times.append(1000 * (time.perf_counter() - started) if right else np.nan)
    writer.close()
    return times


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def measure(processes, port, bodies, clients):
    times = []
    memory = []
    started = time.perf_counter()
    cpu_before = cpu_seconds(processes)
    for part in np.array_split(bodies, ROUNDS):
        times += await asyncio.gather(*(ask(port, share) for share in np.array_split(part, clients)))
        memory.append(f"{sum(process.memory_info().rss for process in processes) / 2**20:.0f}")
    seconds = time.perf_counter() - started
    cpu = cpu_seconds(processes) - cpu_before
    times = np.concatenate(times)
    median, p99 = np.nanpercentile(times, [50, 99])
    print(
        f"{clients} at once, {len(times):,} requests: median {median:.1f} ms, p99 {p99:.1f} ms, "
        f"{len(times) / seconds:.0f} a second, {1000 * cpu / len(times):.2f} ms of server CPU each, "
        f"{np.isnan(times).sum()} errors\n  MiB after each tenth: {' '.join(memory)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, one is trained on amazon-cellphones")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--workers", default="1")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.model or Path(scratch, "model")
        if not options.model:
            rulerec.fit(rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"], "amazon-cellphones"))).save(folder)
        bodies = request_bodies(rulerec.load(folder), options.requests)
        gc.freeze()  # a collection in the clients would pass for the server's latency
        with served(folder, "--workers", options.workers) as (process, port):
            server = psutil.Process(process.pid)
            processes = [server, *server.children()]
            while any(worker.cpu_percent(0.5) > 5 for worker in processes):  # further workers start later
                pass
            print(f"Ready after {cpu_seconds(processes):.1f} s of CPU. Load average: {os.getloadavg()[0]:.1f}")
            asyncio.run(measure(processes, port, bodies[: len(bodies) // 10], 1))
            asyncio.run(measure(processes, port, bodies, CLIENTS))


if __name__ == "__main__":
    main()
