"""`rulerec recommend`, from its start to its answer, beside another checkout's.

python -m tests.benchmarks.start_to_answer [OLD_CHECKOUT] [--model FOLDER] [--old-model FOLDER] [--rounds N]

Each checkout answers from a model that it trained on amazon-cellphones.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rulerec
from tests.serving import RULEREC

TRAIN = "import rulerec, sys; rulerec.fit(rulerec.read_dataset(sys.argv[1])).save(sys.argv[2])"


def seconds_in(checkout, command, scratch):
    """Wall and CPU seconds. Bytecode is cached, as it is in an installed package, but outside the checkout."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"PYTHONPATH": str(checkout), "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.perf_counter()
    subprocess.run(command, cwd=scratch, env=environment, check=True, stdout=subprocess.DEVNULL)
    wall = time.perf_counter() - started
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(checkouts, models, scratch, rounds):
    """Each checkout's median. They take turns, after one round that fills the caches."""
    user = rulerec.load(models["this checkout"]).users.ids[0]
    times = {name: [] for name in checkouts}
    for _ in range(rounds + 1):
        for name, checkout in checkouts.items():
            times[name].append(seconds_in(checkout, [*RULEREC, "recommend", models[name], f"--user={user}"], scratch))
    return {name: np.median(seconds[1:], axis=0) for name, seconds in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old_checkout", nargs="?", type=Path)
    parser.add_argument("--model", type=Path, help="in place of training this checkout's")
    parser.add_argument("--old-model", type=Path, help="in place of training the old checkout's")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    checkouts = {"this checkout": Path(__file__).resolve().parents[2]}
    if options.old_checkout:
        checkouts["the old one"] = options.old_checkout.resolve()
    given = {"this checkout": options.model, "the old one": options.old_model}
    with tempfile.TemporaryDirectory() as scratch:
        models = {name: (given[name] or Path(scratch, name)).resolve() for name in checkouts}
        for name in checkouts:
            if not given[name]:
                dataset = Path(os.environ["RULEREC_BENCH_DATA"], "amazon-cellphones").resolve()
                seconds_in(checkouts[name], [sys.executable, "-c", TRAIN, dataset, models[name]], Path(scratch))
        medians = measure(checkouts, models, Path(scratch), options.rounds)
    for name, (wall, cpu) in medians.items():
        print(f"{name}: {wall:.2f} s, {cpu:.2f} CPU s")
    if options.old_checkout:
        print("Ratio: {:.2f} by the clock, {:.2f} by CPU time".format(*np.divide(*medians.values())))
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
