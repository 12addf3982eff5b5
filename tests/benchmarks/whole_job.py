"""RunAll as users run it, by itself or in turns with another checkout.

python -m tests.benchmarks.whole_job DATASET... [--beside CHECKOUT] [--rounds N] [--threads N] [--FLAG=VALUE...]

Any other flag goes to RunAll, as `--device=cuda` or `--cluster=ADDRESS`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import kg_data

THIS_CHECKOUT = Path(__file__).parents[2]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_gib: float
    wall_seconds: float
    stages: pd.DataFrame


def run_all(dataset, output=None, options=(), checkout=THIS_CHECKOUT, threads=1):
    """The cost of the whole command, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(output or scratch)
        command = [sys.executable, "-m", "luigi", "--module", "pipeline", "RunAll", *options]
        started = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--dataset", Path(dataset).resolve(), "--output", output.resolve()],
            cwd=checkout,
            env={**os.environ, "OMP_NUM_THREADS": str(threads)},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - started
        assert status == 0, f"RunAll failed on {dataset}"
        records = pd.DataFrame(json.loads(path.read_text()) for path in output.glob("stages/*/stage.json"))
    records = records.sort_values("finished").set_index("stage")
    stages = records[["cpu_seconds", "wall_seconds"]].assign(peak_gib=records["peak_bytes"] / 2**30)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, wall_seconds, stages)


def compile_kernels(checkout=THIS_CHECKOUT):
    """numba keeps what it compiles, so users pay for that once and no measurement should."""
    run_all(kg_data.SAMPLE if checkout == THIS_CHECKOUT else checkout / "kg_data" / "sample", checkout=checkout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--rounds", type=int, default=1, help="The two take turns, since a machine's speed drifts.")
    parser.add_argument("--threads", type=int, default=1)
    options, flags = parser.parse_known_args()
    checkouts = [THIS_CHECKOUT, options.beside] if options.beside else [THIS_CHECKOUT]
    for checkout in checkouts:
        compile_kernels(checkout)
    for dataset in options.datasets:
        for checkout in checkouts * options.rounds:
            cost = run_all(dataset, options=flags, checkout=checkout, threads=options.threads)
            print(cost.stages.round(1).to_string())
            figures = f"{cost.cpu_seconds:.1f} CPU s, {cost.wall_seconds:.1f} s by the clock, {cost.peak_gib:.2f} GiB"
            print(f"{dataset} in {checkout}: {figures}", flush=True)


if __name__ == "__main__":
    main()
