"""RunAll on a simulated shop, and on one ten times its size: `python -m tests.benchmarks.scale [FOLDER]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rulerec
from rulerec.training import scorer
from tests.benchmarks.whole_job import run_all, stage_costs

RELATIONS, HUBS, ITEMS_PER_TOPIC = 300, 10, 50


def simulate(folder, share):
    """At `share` 1: 2 million interactions, 280,000 users, 100,000 items, 5 million triples, hubs of 50,000 edges.

    Users keep to two topics, and half of an item's facts follow its topic. All else is skewed noise.
    """
    rng = np.random.default_rng(0)
    rows, users, items, triples, entities = (int(n * share) for n in (2e6, 280e3, 100e3, 5e6, 600e3))
    topics = items // ITEMS_PER_TOPIC

    def skewed(count, size, power=0.7):
        chances = np.arange(1.0, count + 1) ** -power
        return rng.choice(count, size, p=chances / chances.sum())

    def distinct(size, **columns):
        return pd.DataFrame(columns).drop_duplicates().head(size)

    size = int(rows * 1.3)
    buyers = np.concatenate([np.repeat(np.arange(users), 3), skewed(users, size - 3 * users, 0.5)])
    topic = skewed(topics, (users, 2), 0.5)[buyers, rng.integers(2, size=size)]
    bought = np.where(rng.random(size) < 0.7, skewed(ITEMS_PER_TOPIC, size) * topics + topic, skewed(items, size))
    interactions = distinct(rows, user_id=buyers, item_id=bought).assign(timestamp=rng.integers(1.6e9, 1.7e9, rows))

    size = int(triples * 1.1)
    heads = np.where(rng.random(size) < 0.5, rng.integers(items, size=size), items + rng.integers(entities, size=size))
    relations = skewed(RELATIONS, size, 1.0)
    by_topic = (heads < items) & (relations % 2 == 0)
    tails = np.where(
        by_topic, (heads % topics * 150 + relations // 2 + skewed(4, size)) % entities, skewed(entities, size)
    )
    in_hubs = np.concatenate([rng.choice(items, items // 2, replace=False) for _ in range(HUBS)])
    hubs = np.repeat(np.arange(HUBS), items // 2)
    columns = (in_hubs, heads), (hubs * 7, relations), (entities + hubs, tails)
    kg = distinct(triples, **dict(zip(("head", "relation", "tail"), map(np.concatenate, columns), strict=True)))
    kg = kg.assign(relation="r" + kg["relation"].astype(str), tail=kg["tail"] + items)
    links = pd.DataFrame({"item_id": np.arange(items), "entity_id": np.arange(items)})

    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {"interactions": interactions, "kg": kg, "links": links, "items": links[["item_id"]]}.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def kept_by_retrieval(folder):
    """The share of the exact top ten that remains when candidates are retrieved first."""
    model = rulerec.load(folder)
    users = np.random.default_rng(0).choice(model.users.ids, 2_000, replace=False)
    retrieved = model.recommend(users, reasons=False)
    scorer.LARGEST_EXACT_CATALOGUE = len(model.items)
    exact = model.recommend(users, reasons=False)
    return len(exact.merge(retrieved, on=["user_id", "item_id"])) / len(exact)


def main(folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        root, costs = Path(folder or scratch), {}
        for name, share in (("tenth", 0.1), ("whole", 1)):
            simulate(root / name, share)
            run_all(root / name, root / f"{name}-output")
            costs[name] = stage_costs(root / f"{name}-output")
        ratio = costs["whole"]["cpu_seconds"] / costs["tenth"]["cpu_seconds"]
        table = pd.concat({**costs, "ratio": ratio.to_frame()}, axis=1)
        print(table.round(1).to_string())
        print(f"Retrieval keeps {kept_by_retrieval(root / 'whole-output' / 'model'):.2%} of the exact top ten")


if __name__ == "__main__":
    main(*sys.argv[1:])
