"""SR-PLR and NCR on Amazon's toys, alone and with mined rules, beside the default model.

Each user's last past item validates, and their one future item is the test, ranked among all that they have not bought.
"""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import rulerec
from rulerec.evaluation.metrics import ndcg, paired_gain
from rulerec.evaluation.protocols import Protocol
from rulerec.training.tuning import Tuned

BACKBONES = {
    "srplr": {"model": "srplr"},
    "sasrec": {"model": "srplr", "srplr": {"logic": False}},
    "bprmf": {"model": "bprmf"},
    "ncr": {"model": "ncr"},
}
RUNS = ["srplr", "sasrec", "srplr+rules", "bprmf+rules", "ncr", "ncr+rules"]
COMPARISONS = [
    ("srplr", "sasrec"),
    ("srplr+rules", "srplr"),
    ("srplr+rules", "bprmf+rules"),
    ("ncr+rules", "ncr"),
    ("ncr+rules", "bprmf+rules"),
]


def toys():
    folder = Path(os.environ["RULEREC_BENCH_DATA"]) / "amazon-toys"
    dataset = rulerec.read_dataset(folder / "past")
    past = dataset.interactions
    is_last = past["position"] == past.groupby("user_id")["position"].transform("max")
    future = pd.read_csv(folder / "future.csv.gz", dtype=str, usecols=["user_id", "item_id"])
    future = future.assign(position=past["position"].max() + 1, split="test")
    rows = pd.concat([past.assign(split=np.where(is_last, "valid", "train")), future])
    return replace(dataset, interactions=rows.sort_values(["user_id", "item_id"], ignore_index=True))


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


def measure(dataset, name, folder):
    """Each user's NDCG@10."""
    backbone, _, rules = name.partition("+")
    variant = "multi" if rules else "none"
    run = rulerec.Run(dataset, rulerec.Settings(**BACKBONES[backbone], training={"variant": variant}))
    run.tuned = tuned_once(run, folder / backbone)
    start = time.process_time()
    protocol = Protocol.of(run.split.train_and_valid, run.split.test, repeats=False)
    figures = ndcg(protocol.lists(run.trained.measured.scorer), protocol.relevant)
    print(f"{name}: {time.process_time() - start:.0f} CPU s after tuning, {run.trained.record.get('base_weight')=}")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--keep", type=Path, help="A folder for finished runs, which are then not repeated.")
    arguments = parser.parse_args()
    dataset = toys()
    figures = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        for name in arguments.runs:
            path = folder / f"{name}.npy"
            if not path.exists():
                np.save(path, measure(dataset, name, folder))
            figures[name] = np.load(path)
            print(f"{name}: NDCG@10 {figures[name].mean():.4f}, {len(figures[name])} users", flush=True)
    for first, second in COMPARISONS:
        if first in figures and second in figures:
            gain = paired_gain(figures[first] - figures[second], 0)
            print(f"{first} over {second}: {gain.mean:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})")


if __name__ == "__main__":
    main()
