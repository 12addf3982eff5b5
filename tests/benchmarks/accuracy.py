"""The figures of docs/results.md: `python -m tests.benchmarks.accuracy [SEEDS] [CASE ...]`."""

import json
import os
import sys
import time
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import rulerec
from rulerec.evaluation.metrics import ndcg
from rulerec.evaluation.protocols import Protocol
from rulerec.model.ranking import Ranker
from rulerec.training.trained import evaluate

PHONES, FILMS = "amazon-cellphones", "movielens-freebase"
NEW = {"evaluation": {"candidates": "new"}}


def as_given(dataset):
    return dataset


def without_associations(dataset):
    return replace(dataset, associations=dataset.associations[:0])


def with_new_items(dataset):
    """One item in five, by a checksum of its id, has only test rows and no associations. Other rows train."""
    rows, pairs = dataset.interactions, dataset.associations
    new = [item for item in rows["item_id"].unique() if zlib.crc32(item.encode()) % 5 == 0]
    rows = rows.assign(split=rows["split"].replace("test", "train").mask(rows["item_id"].isin(new), "test"))
    rows = rows[rows["user_id"].isin(rows["user_id"][rows["split"] == "train"])]
    return replace(
        dataset, interactions=rows, associations=pairs[~pairs[["item_id", "other_item_id"]].isin(new).any(axis=1)]
    )


CASES = {
    "phones": (PHONES, as_given, {}),
    "phones-two": (PHONES, as_given, {"training": {"variant": "two"}}),
    "phones-no-associations-ease": (PHONES, without_associations, {"model": "ease"}),
    "phones-new": (PHONES, with_new_items, NEW),
    "films": (FILMS, as_given, {}),
    "films-two": (FILMS, as_given, {"training": {"variant": "two"}}),
    "films-ease": (FILMS, as_given, {"model": "ease"}),
    "films-ncf": (FILMS, as_given, {"model": "ncf"}),
    "films-paper": (FILMS, as_given, {"preset": "paper"}),
    "films-new": (FILMS, with_new_items, NEW),
}


@cache
def read(name):
    return rulerec.read_dataset(Path(os.environ["RULEREC_BENCH_DATA"]) / name)


def measure(case, seed):
    name, change, values = CASES[case]
    started = time.process_time()
    run = rulerec.Run(change(read(name)), rulerec.Settings(seed=seed, **values))
    metrics = run.evaluation.metrics
    gain = metrics["ndcg@10_gain_over"]["without_rules"]
    figures = {key: metrics["test"][key] for key in ("ndcg@10", "recall@10")}
    figures |= {name: baseline["ndcg@10"] for name, baseline in metrics["baselines"].items()}
    figures |= {"gain_low": gain["low"], "gain_high": gain["high"], "cpu_seconds": time.process_time() - started}
    if case.endswith("-new"):  # new items with the same facts tie, and the peers' ties fell as listed
        new = Protocol.of(run.split, "new", run.settings)
        lists = Ranker(run.trained.model.scorer, allowed=new.allowed).rank(new.histories)
        figures["ties_as_listed"] = ndcg(lists.items, new.relevant).mean()
    if case in ("phones", "films"):
        sampled = run.settings.changed({"evaluation": {"candidates": "sampled"}})
        figures["against_99_sampled"] = evaluate(run.trained, run.split, sampled).metrics["test"]["ndcg@10"]
        users = Protocol.of(run.split, "all", run.settings.changed({"evaluation": {"max_users": 5_000}}))
        visitors = replace(users, histories=replace(users.histories, users=np.full(len(users), -1, np.int32)))
        known, unknown = (ndcg(p.lists(run.trained.model.scorer, ""), p.relevant).mean() for p in (users, visitors))
        figures["visitor_share"] = unknown / known
    return figures


def main(seeds=3, *cases):
    rows = []
    for case in cases or CASES:
        for seed in range(int(seeds)):
            rows.append({"case": case, "seed": seed, **measure(case, seed)})
            print(json.dumps(rows[-1]), flush=True)
    table = pd.DataFrame(rows).drop(columns="seed").groupby("case", sort=False).agg(["mean", "std"])
    print(table.stack(level=0).dropna(how="all").round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
