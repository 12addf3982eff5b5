"""RunAll as users run it, beside release 0.1.0.

python -m tests.benchmarks.whole_job [CHECKOUT OF 5c0de68] [--only DATASET] [--rounds N]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import kg_data

THIS_CHECKOUT = Path(__file__).parents[2]
CASES = {"amazon-cellphones": [], "amazon-toys/past": ["--model", "srplr"]}
"""Each dataset, with the options of the release's run that today's default run is set against."""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_gib: float
    stages: pd.DataFrame


def run_all(dataset, output=None, options=(), checkout=THIS_CHECKOUT):
    """The cost of the whole command on one thread, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(output or scratch)
        command = [sys.executable, "-m", "luigi", "--module", "pipeline", "RunAll", *options]
        process = subprocess.Popen(
            [*command, "--dataset", Path(dataset).resolve(), "--output", output.resolve()],
            cwd=checkout,
            env={**os.environ, "PYTHONPATH": ".", "OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"RunAll failed on {dataset}"
        records = pd.DataFrame(json.loads(path.read_text()) for path in output.glob("stages/*/stage.json"))
    records = records.sort_values("finished").set_index("stage")
    stages = records[["cpu_seconds"]].assign(peak_gib=records["peak_bytes"] / 2**30)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, stages)


def compile_kernels(checkout=THIS_CHECKOUT):
    """numba keeps what it compiles, so users pay for that once and no measurement should."""
    run_all(kg_data.SAMPLE if checkout == THIS_CHECKOUT else checkout / "kg_data" / "sample", checkout=checkout)


def for_the_release(dataset, folder):
    """The release reads no `position` column, so a copy of such a dataset has a day for each position."""
    interactions = pd.read_csv(dataset / "interactions.csv.gz", dtype=str)
    if "position" not in interactions:
        return dataset
    shutil.copytree(dataset, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    interactions["timestamp"] = 1_500_000_000 + 86_400 * interactions.pop("position").astype(int)
    interactions.to_csv(Path(folder, "interactions.csv.gz"), index=False)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="?", type=Path)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--rounds", type=int, default=1, help="The two take turns, since a machine's speed drifts.")
    options = parser.parse_args()
    compile_kernels()
    if options.release:
        compile_kernels(options.release)
    for name in [options.only] if options.only else CASES:
        dataset = Path(os.environ["RULEREC_BENCH_DATA"]) / name
        for _ in range(options.rounds):
            today = run_all(dataset)
            print(today.stages.round(1).to_string())
            print(f"{name}: {today.cpu_seconds:.1f} CPU s, {today.peak_gib:.1f} GiB", flush=True)
            if options.release:
                with tempfile.TemporaryDirectory() as folder:
                    readable = for_the_release(dataset, folder)
                    before = run_all(readable, options=CASES[name], checkout=options.release).cpu_seconds
                ratio = today.cpu_seconds / before
                print(" ".join(["The release", *CASES[name]]), f"took {before:.1f} CPU s: {ratio:.3f}", flush=True)


if __name__ == "__main__":
    main()
