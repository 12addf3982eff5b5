"""Latency, errors and memory of `rulerec serve` over loopback, for ten items with reasons in each of three slots.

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
from rulerec.apps.server.schemas import MOST_HISTORY
from tests.serving import served

CLIENTS = 16
ROUNDS = 10
HEAD = b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
SLOTS = {"lists": b"/recommend", "carts": b"/recommend", "pages": b"/similar"}


def random_query(model, slot, user, rng):
    """Half of the askers are known by id, and half are visitors. Items are drawn as often as they were bought."""
    histories = model.histories
    is_known = rng.random() < 0.5
    if slot == "lists":
        items = dict.fromkeys(model.items.ids[histories.items[histories.starts[user] : histories.starts[user + 1]]])
        return {"user": model.users.ids[user]} if is_known else {"history": [*items][-MOST_HISTORY:]}
    drawn = list(model.items.ids[rng.choice(histories.items, rng.integers(1, 4))])
    if slot == "carts":
        return {"cart": drawn, "user": model.users.ids[user]} if is_known else {"cart": drawn}
    return {"item": drawn[0]}


def http_requests(model, slot, count):
    rng = np.random.default_rng(0)
    users = rng.choice(np.flatnonzero(~model.resolver.guests), count)
    bodies = (json.dumps(random_query(model, slot, user, rng)).encode() for user in users)
    return np.array([HEAD % (SLOTS[slot], len(body)) + body for body in bodies], object)


async def ask(port, requests):
    """One client, which sends each request as soon as it has the last answer: milliseconds, NaN for an error.

    The clients share the machine with the server, so they speak HTTP with as little work as they can.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times = []
    for request in requests:
        started = time.perf_counter()
        writer.write(request)
        length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        items = json.loads(await reader.readexactly(int(length))).get("items", [])
        right = len(items) == 10 and all(item["reason"] for item in items)
        times.append(1000 * (time.perf_counter() - started) if right else np.nan)
    writer.close()
    return times


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def measure(processes, port, slot, requests, clients):
    times = []
    memory = []
    started = time.perf_counter()
    cpu_before = cpu_seconds(processes)
    for part in np.array_split(requests, ROUNDS):
        times += await asyncio.gather(*(ask(port, share) for share in np.array_split(part, clients)))
        memory.append(f"{sum(process.memory_info().rss for process in processes) / 2**20:.0f}")
    seconds = time.perf_counter() - started
    cpu = cpu_seconds(processes) - cpu_before
    times = np.concatenate(times)
    median, p99 = np.nanpercentile(times, [50, 99])
    print(
        f"{slot}, {clients} at once, {len(times):,} requests: median {median:.1f} ms, p99 {p99:.1f} ms, "
        f"{len(times) / seconds:.0f} a second, {1000 * cpu / len(times):.2f} ms of server CPU each, "
        f"{np.isnan(times).sum()} errors\n  MiB after each tenth: {' '.join(memory)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, one is trained on amazon-cellphones")
    parser.add_argument("--requests", type=int, default=5_000, help="for each slot")
    parser.add_argument("--workers", default="1")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.model or Path(scratch, "model")
        if not options.model:
            rulerec.fit(rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"], "amazon-cellphones"))).save(folder)
        model = rulerec.load(folder)
        requests = {slot: http_requests(model, slot, options.requests) for slot in SLOTS}
        gc.freeze()  # a collection in the clients would pass for the server's latency
        with served(folder, "--workers", options.workers) as (process, port):
            server = psutil.Process(process.pid)
            processes = [server, *server.children()]
            while any(worker.cpu_percent(0.5) > 5 for worker in processes):  # further workers start later
                pass
            print(f"Ready after {cpu_seconds(processes):.1f} s of CPU. Load average: {os.getloadavg()[0]:.1f}")
            for slot, asked in requests.items():
                asyncio.run(measure(processes, port, slot, asked[: len(asked) // 10], 1))
                asyncio.run(measure(processes, port, slot, asked, CLIENTS))


if __name__ == "__main__":
    main()
