"""Small generated shops, and a slow twin of the walk kernels."""

from collections import Counter, defaultdict
from itertools import takewhile

import numpy as np
import pandas as pd

import rulerec
from rulerec.data.histories import Histories
from rulerec.graph.graph import BOUGHT, Step
from rulerec.rules.weights import FIGURES, RuleSet, Weights
from rulerec.workflow.stages import STAGES

QUICK = rulerec.Settings.from_values(
    {"mining": {"max_hops": 2}, "training": {"epochs": 2, "l2": 0.05, "rule_loss_weight": 0.1, "dimensions": 8}}
)
BRIEF = QUICK.changed({"training": {"epochs": 1}})
"""For a test that does not mind how good the model is."""
FIRST_DAY = pd.Timestamp("2025-01-01")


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


def rerun(run, changes, first="trained", rules=None):
    """A run with other settings, which takes the stages before `first` from `run`."""
    other = rulerec.Run(run.dataset, run.settings.changed(changes), rules)
    for name in takewhile(lambda name: name != first, STAGES):
        if name in ("split", "links", "graph", "mined", "features", "selected", "tuned"):
            setattr(other, name, getattr(run, name))
    return other


def item_id(number):
    return f"i{number:03}"


def order_lines(fill, customers=150, orders=4, days=100, seed=0):
    """Dated orders. `fill(rng, customer, day, earlier)` gives an order's items, from that customer's earlier orders."""
    rng = np.random.default_rng(seed)
    rows = []
    for customer in range(customers):
        earlier = []
        for number, day in enumerate(np.sort(rng.choice(days, orders, replace=False))):
            earlier.append(list(dict.fromkeys(fill(rng, customer, day, earlier))))
            time = FIRST_DAY + pd.Timedelta(days=day, hours=rng.integers(24))
            rows += [(f"u{customer:03}", item_id(item), f"o{customer}-{number}", time) for item in earlier[-1]]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "order_id", "timestamp"])


def dated_frames(customers=100, items=60, brands=10):
    """Customers keep to one brand, and so often buy an item again. The last item has never sold."""

    def fill(rng, customer, day, earlier):
        return [*rng.choice(np.arange(customer % brands, items, brands), 2), rng.integers(items)]

    numbers = range(items + 1)
    return {
        "interactions": order_lines(fill, customers),
        "items": pd.DataFrame({"item_id": map(item_id, numbers), "brand": [f"Brand {n % brands}" for n in numbers]}),
    }


def every_edge(graph):
    """The stored edges, and those of the purchases."""
    users, items = ([], []) if graph.bought is None else graph.bought.nonzero()
    bought = {"relation": len(graph.relations) - 1, "head": np.add(users, graph.first_user), "tail": items, "weight": 1}
    return pd.concat([graph.edges, pd.DataFrame(bought).astype(graph.edges.dtypes)], ignore_index=True)


def neighbours_of(graph):
    """For each node and step, the weight of the edge to each neighbour."""
    neighbours = defaultdict(dict)
    names = list(graph.relations)
    for relation, head, tail, weight in every_edge(graph).itertuples(index=False):
        neighbours[head, Step(names[relation])][tail] = weight
        neighbours[tail, Step(names[relation], backward=True)][head] = weight
    return neighbours


def with_few_buyers(neighbours, most):
    """The same, where a walk leaves an item only through its last buyers."""
    capped = defaultdict(dict, neighbours)
    for (node, step), buyers in neighbours.items():
        if step == Step(BOUGHT, backward=True):
            capped[node, step] = dict(sorted(buyers.items())[-most:])
    return capped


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


def with_cart(histories, cart):
    return histories.with_carts(Histories.of_visitors([cart] * len(histories), histories.n_items))


def rule_set(terms, weights, **options):
    return RuleSet(tuple(terms), weights, Weights.zeros(len(terms)), pd.DataFrame(columns=FIGURES), **options)
