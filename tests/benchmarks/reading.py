"""Time and memory to read a simulated folder of 2 million interactions and 5 million triples."""

import multiprocessing
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rulerec.ingest.readers.reading import read_dataset

INTERACTIONS = 2_000_000
TRIPLES = 5_000_000


def simulate(folder):
    rng = np.random.default_rng(0)

    def ids(prefix, kinds, count):
        return pa.array([f"{prefix}{number:07}" for number in range(kinds)]).take(rng.integers(kinds, size=count))

    def write(name, **columns):
        csv.write_csv(pa.table(columns), folder / name, csv.WriteOptions(quoting_style="none"))

    times = pd.to_datetime(rng.integers(1.5e9, 1.7e9, INTERACTIONS), unit="s")
    write(
        "interactions.csv",
        user_id=ids("U", 200_000, INTERACTIONS),
        item_id=ids("I", 100_000, INTERACTIONS),
        timestamp=times,
    )
    write(
        "kg.csv", head=ids("e", 10**6, TRIPLES), relation=ids("relation", 200, TRIPLES), tail=ids("e", 10**6, TRIPLES)
    )


def main():
    with TemporaryDirectory() as folder:
        writer = multiprocessing.Process(target=simulate, args=[Path(folder)])  # its memory must not count
        writer.start()
        writer.join()
        start = time.process_time()
        dataset = read_dataset(folder)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(dataset.interactions):,} interactions and {len(dataset.triples):,} triples")
    print(f"{seconds:.1f} CPU seconds, {peak:.2f} GiB at most")


if __name__ == "__main__":
    main()
