"""SR-PLR and NCR on Amazon's toys, alone and with mined rules, beside the default model.

Each run is `rulerec.fit` on the past with the default split. `past` is the run's own test, on each user's last past
item, and is the figure to choose by. `future` scores the published lists on the item that each user bought next.
"""

import argparse
import os
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import rulerec
from rulerec.data.labelled import LabelledQueries
from rulerec.evaluation.metrics import paired_gain
from rulerec.training.tuning import Tuned
from tests.benchmarks.accuracy import ndcg_of

BACKBONES = {
    "srplr": {"model": "srplr"},
    "sasrec": {"model": "srplr", "srplr": {"logic": False}},
    "bprmf": {"model": "bprmf"},
    "ncr": {"model": "ncr"},
}
NCR_USERS = 5_000
"""NCR ranks slowly, so its figures and comparisons are for a random sample of the users."""
RUNS = ["srplr", "sasrec", "srplr+rules", "bprmf+rules", "ncr", "ncr+rules"]
COMPARISONS = [
    ("srplr", "sasrec"),
    ("srplr+rules", "srplr"),
    ("srplr+rules", "bprmf+rules"),
    ("ncr+rules", "ncr"),
    ("ncr+rules", "bprmf+rules"),
]


def tuned_once(run, folder):
    """Runs with the same backbone share its tuning."""
    if not (folder / "tuning.json").exists():
        start = time.process_time()
        folder.mkdir(parents=True, exist_ok=True)
        run.tuned.save(folder)
        epoch, figure = run.tuned.curves[-1].best
        seconds = time.process_time() - start
        print(f"{folder.name}: valid {figure:.4f} at epoch {epoch}, {seconds:.0f} CPU s", flush=True)
    return Tuned.load(folder)


def measure(dataset, future, name, folder):
    """Each user's NDCG@10 on the past and on the future."""
    backbone, _, rules = name.partition("+")
    variant = "multi" if rules else "none"
    run = rulerec.Run(dataset, rulerec.Settings(**BACKBONES[backbone], training={"variant": variant}))
    run.tuned = tuned_once(run, folder / backbone)
    start = time.process_time()
    protocol = LabelledQueries.of(run.split.train_and_valid, run.split.test, repeats=False)
    sample = slice(NCR_USERS if backbone == "ncr" else None)
    protocol = protocol.take(np.random.default_rng(0).permutation(len(protocol))[sample])
    past = ndcg_of(run.trained.measured, protocol)
    future = future.sample(frac=1, random_state=0)[sample]
    ranks = future.merge(run.trained.model.recommend(users=list(future["user_id"]), reasons=False), how="left")["rank"]
    print(f"{name}: {time.process_time() - start:.0f} CPU s after tuning, {run.trained.record.get('base_weight')=}")
    return {"past": past, "future": (1 / np.log2(ranks + 1)).fillna(0).to_numpy()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--keep", type=Path, help="A folder for finished runs, which are then not repeated.")
    parser.add_argument("--future", action="store_true", help="Show the final figures too.")
    arguments = parser.parse_args()
    toys = Path(os.environ["RULEREC_BENCH_DATA"]) / "amazon-toys"
    dataset = rulerec.read_dataset(toys / "past")
    future = pd.read_csv(toys / "future.csv.gz", dtype=str, usecols=["user_id", "item_id"])
    parts = ["past", "future"] if arguments.future else ["past"]
    figures = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        for name in arguments.runs:
            path = folder / f"{name}.npz"
            if not path.exists():
                np.savez(path, **measure(dataset, future, name, folder))
            figures[name] = dict(np.load(path))
            print(f"{name}: NDCG@10", *(f"{part} {figures[name][part].mean():.4f}" for part in parts), flush=True)
    for part, (first, second) in product(parts, COMPARISONS):
        if first in figures and second in figures:
            own = figures[first][part]
            gain = paired_gain(own - figures[second][part][: len(own)], 0)
            print(f"{part}: {first} over {second}: {gain.mean:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})")


if __name__ == "__main__":
    main()
