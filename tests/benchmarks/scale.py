"""RunAll on a simulated shop, and on one ten times its size: `python -m tests.benchmarks.scale [SHARE [FOLDER]]`."""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import rulerec
from rulerec.ranking import scorer
from tests.benchmarks.whole_job import compile_kernels, run_all

RELATIONS = 300
HUBS = 10
ITEMS_PER_TOPIC = 50
FIRST_SECOND = 1_640_995_200
SECONDS = 2 * 365 * 86_400


def skewed(rng, count, size, power=0.7):
    chances = np.arange(1.0, count + 1) ** -power
    return rng.choice(count, size, p=chances / chances.sum())


def order_lines(rng, lines, users, items):
    """Two years of orders, of two lines on average. Customers keep to two topics, and often rebuy their first item."""
    topics = items // ITEMS_PER_TOPIC
    n_orders = lines // 2
    customers = np.concatenate([np.arange(users), skewed(rng, users, n_orders - users, 0.5)])
    orders = np.concatenate([np.arange(n_orders), rng.integers(n_orders, size=lines - n_orders)])
    buyers = customers[orders]
    topic = skewed(rng, topics, (users, 2), 0.5)[buyers, rng.integers(2, size=lines)]
    in_topic = skewed(rng, ITEMS_PER_TOPIC, lines) * topics + topic
    bought = np.where(rng.random(lines) < 0.7, in_topic, skewed(rng, items, lines))
    bought = np.where(rng.random(lines) < 0.15, bought[buyers], bought)
    times = FIRST_SECOND + rng.integers(SECONDS, size=n_orders)
    return pd.DataFrame({"user_id": buyers, "item_id": bought, "order_id": orders, "timestamp": times[orders]})


def facts(rng, triples, entities, items):
    """Half of an item's facts follow its topic, each hub has half of the items, and all else is skewed noise."""
    size = int(triples * 1.1)
    heads = np.where(rng.random(size) < 0.5, rng.integers(items, size=size), items + rng.integers(entities, size=size))
    relations = skewed(rng, RELATIONS, size, 1.0)
    of_topic = (heads % (items // ITEMS_PER_TOPIC) * 150 + relations // 2 + skewed(rng, 4, size)) % entities
    tails = np.where((heads < items) & (relations % 2 == 0), of_topic, skewed(rng, entities, size))
    in_hubs = np.concatenate([rng.choice(items, items // 2, replace=False) for _ in range(HUBS)])
    hubs = np.repeat(np.arange(HUBS), items // 2)
    parts = [
        pd.DataFrame({"head": in_hubs, "relation": hubs * 7, "tail": items + entities + hubs}),
        pd.DataFrame({"head": heads, "relation": relations, "tail": items + tails}),
    ]
    kg = pd.concat(parts).drop_duplicates().head(triples)
    return kg.assign(relation="r" + kg["relation"].astype(str))


def write_tables(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def simulate(folder, share):
    """At `share` 1: 2 million order lines, 280,000 customers, 100,000 items and 5 million triples."""
    rng = np.random.default_rng(0)
    lines, users, items, triples, entities = (int(n * share) for n in (2e6, 280e3, 100e3, 5e6, 600e3))
    links = pd.DataFrame({"item_id": np.arange(items), "entity_id": np.arange(items)})
    interactions = order_lines(rng, lines, users, items)
    kg = facts(rng, triples, entities, items)
    write_tables(folder, interactions=interactions, kg=kg, links=links, items=links[["item_id"]])


def kept_by_retrieval(folder):
    """The share of the exact top ten that remains when candidates are retrieved first."""
    model = rulerec.load(folder)
    users = np.random.default_rng(0).choice(model.users.ids, 2_000, replace=False)
    retrieved = model.recommend(users, reasons=False)
    with mock.patch.object(scorer, "LARGEST_WHOLE_CATALOGUE", len(model.items)):
        exact = rulerec.load(folder).recommend(users, reasons=False)
    return len(exact.merge(retrieved, on=["user_id", "item_id"])) / len(exact)


def main(share=1, folder=None):
    compile_kernels()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(folder or scratch)
        costs = {}
        for name, part in (("tenth", 0.1), ("whole", 1)):
            simulate(root / name, part * float(share))
            costs[name] = run_all(root / name, root / f"{name}-output").stages
        ratio = costs["whole"]["cpu_seconds"] / costs["tenth"]["cpu_seconds"]
        print(pd.concat({**costs, "ratio": ratio.to_frame()}, axis=1).round(1).to_string())
        print(f"Retrieval keeps {kept_by_retrieval(root / 'whole-output' / 'model'):.2%} of the exact top ten")


if __name__ == "__main__":
    main(*sys.argv[1:])
