"""Small generated shops, and a slow twin of the walk kernels."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

import rulerec
from rulerec.graph.graph import Step

QUICK = rulerec.Settings.from_values(
    {"mining": {"max_hops": 2}, "training": {"epochs": 2, "l2": 0.05, "rule_loss_weight": 0.1, "dimensions": 8}}
)


def shop_frames(seed=0, users=150, items=60, brands=10, purchases=6, new_items=4):
    """Customers keep to one brand, colours mean nothing, and the last `new_items` have never sold."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"i{item:03}" for item in range(items + new_items)])
    brand = np.arange(len(ids)) % brands
    rows = []
    for user in range(users):
        chances = np.where(brand[:items] == user % brands, 12.0, 1.0)
        for time, item in enumerate(rng.choice(items, purchases, replace=False, p=chances / chances.sum())):
            part = {purchases - 1: "test", purchases - 2: "valid"}.get(time, "train")
            rows.append((f"u{user:03}", ids[item], 1_700_000_000 + 3600 * time, part))
    viewed = [(ids[a], ids[b]) for a in range(items) for b in range(items) if a != b and brand[a] == brand[b]]
    return {
        "interactions": pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "split"]),
        "items": pd.DataFrame(
            {
                "item_id": ids,
                "title": [f"Thing {name}" for name in ids],
                "brand": [f"Brand {number}" for number in brand],
                "colour": rng.choice(["red", "green", "blue"], len(ids)),
            }
        ),
        "users": pd.DataFrame(
            {"user_id": [f"u{u:03}" for u in range(users)], "club": [f"club {u % brands}" for u in range(users)]}
        ),
        "associations": pd.DataFrame(viewed, columns=["item_id", "other_item_id"])
        .sample(frac=0.6, random_state=seed)
        .assign(type="also_viewed"),
    }


def shop(**options):
    return rulerec.Dataset.from_frames(**shop_frames(**options))


def neighbours_of(graph):
    """For each node and step, the weight of the edge to each neighbour."""
    neighbours = defaultdict(dict)
    names = list(graph.relations)
    for relation, head, tail, weight in graph.edges.itertuples(index=False):
        neighbours[head, Step(names[relation])][tail] = weight
        neighbours[tail, Step(names[relation], backward=True)][head] = weight
    return neighbours


def paths_from(neighbours, rule, source, indicator=False):
    """Every path of a rule, with its probability."""
    paths = [((source,), 1.0)]
    for hop, step in enumerate(rule.steps, 1):
        free = indicator and hop == len(rule)
        paths = [
            ((*nodes, node), chance if free else chance * weight / sum(neighbours[nodes[-1], step].values()))
            for nodes, chance in paths
            for node, weight in neighbours[nodes[-1], step].items()
        ]
    return paths


def walk(neighbours, rule, source, avoid=None, indicator=False):
    ends = Counter()
    for nodes, chance in paths_from(neighbours, rule, source, indicator):
        if avoid not in nodes:
            ends[nodes[-1]] += chance
    return ends
