"""What each heuristic of training adds: `python -m tests.benchmarks.heuristics [--seeds N] [DATASET ...]`.

These figures decide what stays, so no test row and no future is read. A shop is measured on the last rows of its past,
and a benchmark on its validation rows.
"""

import argparse
from dataclasses import replace
from unittest.mock import patch

import pandas as pd

import rulerec
from rulerec.training.losses import TrainableWeights
from tests.benchmarks.accuracy import on_every_task, read

SHOPS = ["online-retail", "amazon-grocery", "tmall-browsing", "instacart"]
DATASETS = [*(f"{shop}/past" for shop in SHOPS), "facebook-books", "steam-reviews"]
_with_context = TrainableWeights.__init__


def _never_with_context(self, start, examples, learned, with_context=True):
    _with_context(self, start, examples, learned, False)


WITHOUT = {
    "context": lambda: patch.object(TrainableWeights, "__init__", _never_with_context),
    "smooth NDCG": lambda: patch("rulerec.training.losses.NDCG_WEIGHT", 0),
    "several folds": lambda: patch("rulerec.data.folds.MOST_FOLDS", 1),
}


def without_test_rows(dataset):
    """The validation rows take the place of the test rows. With none marked, the split is the automatic one."""
    rows = dataset.interactions
    if "split" not in rows:
        return dataset
    rows = rows[rows["split"] != "test"]
    if (rows["split"] == "valid").any():
        return replace(dataset, interactions=rows.assign(split=rows["split"].replace("valid", "test")))
    return replace(dataset, interactions=rows.drop(columns="split"))


def by_task(run):
    return pd.Series({task: own.mean() for task, own in on_every_task(run).items()}).rename({"all": "next order"})


def gains(dataset, seed):
    """The default's NDCG@10 in each task, and its gain over a run without each heuristic."""
    default = rulerec.Run(dataset, rulerec.Settings(seed=seed))
    figures = {"default": by_task(default)}
    for name, removed in WITHOUT.items():
        other = rulerec.Run(dataset, default.settings)
        for stage in ("split", "links", "graph", "features", "selected"):
            setattr(other, stage, getattr(default, stage))
        if name != "several folds":  # the backbone is tuned on the first fold
            other.tuned = default.tuned
        with removed():
            figures[name] = figures["default"] - by_task(other)
    return pd.DataFrame(figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    options = parser.parse_args()
    for name in options.datasets:
        dataset = without_test_rows(read(name))
        table = pd.concat(gains(dataset, seed) for seed in range(options.seeds)).groupby(level=0)
        print(name, table.agg(["mean", "std"]).round(4).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
