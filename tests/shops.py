"""Small generated shops, and a slow twin of the walk kernels."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

import rulerec
from rulerec.data.histories import Histories
from rulerec.graph.graph import COUNTED_KINDS, Step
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
    bought = pd.DataFrame(bought).reindex(columns=graph.edges.columns, fill_value=0)
    return pd.concat([graph.edges, bought.astype(graph.edges.dtypes)], ignore_index=True)


def neighbours_of(graph):
    """For each node and step, the chance of moving to each neighbour. A counted edge's weights are those chances."""
    neighbours = defaultdict(dict)
    names = list(graph.relations)
    for edge in every_edge(graph).itertuples(index=False):
        name = names[edge.relation]
        is_counted = graph.relations[name].kind in COUNTED_KINDS
        neighbours[edge.head, Step(name)][edge.tail] = edge.weight
        neighbours[edge.tail, Step(name, backward=True)][edge.head] = edge.back_weight if is_counted else edge.weight
    for (node, step), weights in neighbours.items():
        if graph.relations[step.relation].kind not in COUNTED_KINDS:
            neighbours[node, step] = {other: weight / sum(weights.values()) for other, weight in weights.items()}
    return neighbours


def paths_from(neighbours, rule, source, indicator=False):
    """Every path of a rule, with its probability."""
    paths = [((source,), 1.0)]
    for hop, step in enumerate(rule.steps, 1):
        free = indicator and hop == len(rule)
        paths = [
            ((*nodes, node), chance if free else chance * move)
            for nodes, chance in paths
            for node, move in neighbours[nodes[-1], step].items()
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


def copy_of(model, **parts):
    """A model that a test may change, with any other `parts`."""
    return rulerec.Recommender(*model.stored._replace(**parts))


def with_weights(model, known, task="next_order"):
    return copy_of(model, weights=model.weights | {task: replace(model.weights[task], known=known)})


def terms_of(model, task="next_order"):
    """The table of a task's weights for known items, without the base score."""
    weights = model.weights[task].known
    return weights.keep(~weights.are("base")).table
