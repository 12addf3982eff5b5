"""Converts the model folders of formats 1 to 3 on loading. Customers' lists get the same scores from today's code."""

import json
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from rulerec.graph.associations import association_role
from rulerec.graph.building import build_graph
from rulerec.graph.evidence import COLUMNS, suited_to, with_evidence
from rulerec.graph.graph import COUNTED_KINDS, Graph, Relation
from rulerec.model.shop_data import ShopData
from rulerec.rules.figures import FIGURES
from rulerec.rules.mining.plain import plain_rules
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import CONSTANT, POPULARITY, STOPPED, Term
from rulerec.rules.weights import TaskWeights, Weights, backbone_alone
from rulerec.settings import Settings
from rulerec.tasks import PAGES, TASKS
from rulerec.tasks.task import STOPPED_TIER, Pool

STOPPING = 5
"""A step along the orders could end the walk, with this many times the weight of the median item's edges."""
BACKBONES = {"bprmf": "UserVectors", "ncf": "NeuralVectors", "ease": "ItemMatrix"}
FIRST_COLUMNS = {"rule": "name", "tilt": "popularity_power", "new_tilt": "new_popularity_power"}
NCF_NAMES = {
    "from_user.weight": "user_layer",
    "from_user.bias": "first_biases",
    "from_item.weight": "item_layer",
    "tower.1.weight": "second_layer",
    "tower.1.bias": "second_biases",
    "tower.3.weight": "output_layer",
    "tower.3.bias": "output_bias",
}


def first_format(
    folder: Path, manifest: dict[str, Any]
) -> tuple[dict[str, Any], ShopData, dict[str, np.ndarray], pd.DataFrame]:
    """Format 1's manifest, data and backbone as later formats have them, and the users' attributes, for its NS-ICF."""
    data = _facts(folder, manifest["timed"])
    model = manifest["settings"]["model"]
    added = {
        "backbone": BACKBONES.get(model),
        "trained_users": len(data.users),
        "trained_purchases": int(data.events["liked"].sum()),
        "trained_until": None,
        "min_customers": 1,  # format 1 trained without hiding the items of few buyers
    }
    arrays = safetensors.numpy.load((folder / "backbone.safetensors").read_bytes())
    if model == "ncf":
        arrays = {NCF_NAMES.get(name, name): values for name, values in arrays.items()}
        exponentials = np.exp(arrays["product_weights"])
        arrays["product_weights"] = exponentials / exponentials.mean()
    return manifest | added, data, arrays, pd.read_parquet(folder / "facts" / "user_attributes.parquet")


def graph_of(folder: Path, data: ShopData, settings: Settings) -> Graph:
    """A model without mined rules stored no graph. In the others, a counted edge's weight was not yet a chance."""
    folder /= "graph"
    if not folder.exists():
        graph = suited_to(build_graph(data.dataset(), data.links), data.histories, False)
        return with_evidence(graph, data.histories, settings.privacy.min_customers)
    graph = Graph.load(folder) if (folder / "graph.json").exists() else _first_graph(folder, len(data.items))
    edges = graph.edges.reindex(columns=[*COLUMNS], fill_value=0).astype(COLUMNS)
    for name in chain(*map(graph.named, COUNTED_KINDS)):
        own = graph.edges[graph.edges_of(name)]
        for column, end in (("weight", "head"), ("back_weight", "tail")):
            totals = own.groupby(end)["weight"].sum()
            edges.loc[own.index, column] = own["weight"] / (own[end].map(totals) + STOPPING * totals.median())
    roles = {name: replace(graph.relations[name], role=association_role(name)) for name in graph.named("association")}
    return replace(graph, edges=edges, relations=graph.relations | roles, draws_buyers=False)


def weights_of(folder: Path, snapshot: Snapshot) -> tuple[dict[str, TaskWeights], pd.DataFrame]:
    """Each task's weights, and the rules' figures.

    A cart that has no weights takes those of the next order, and a page its first guess.
    """
    weights = {"next_order": TaskWeights(backbone_alone(snapshot.backbone))}
    figures = pd.DataFrame(columns=FIGURES)
    if (folder / "rules.parquet").exists():  # format 1
        figures = pd.read_parquet(folder / "rules.parquet")
        numbers = _numbers(folder)
        table = figures.rename(columns=FIRST_COLUMNS).assign(view="all")
        table["weight"] *= numbers["strength"]
        weights["next_order"] = _converted(table, numbers, snapshot)
    for path in folder.glob("rules/**/terms.parquet"):
        numbers = _numbers(path.parent)
        weights[numbers["task"]] = _converted(pd.read_parquet(path), numbers, snapshot)
        figures = pd.read_parquet(folder / "rules" / "figures.parquet")
    weights.setdefault("cart", weights["next_order"])
    for name, page in PAGES.items():
        if name not in weights:
            guess = page.first_guess(Pool([], plain_rules(snapshot.graph), [], ["all"]), snapshot)
            weights[name] = TaskWeights(page.fixed(snapshot, guess, True))
    return weights, figures[FIGURES]


def _numbers(folder: Path) -> dict[str, Any]:
    """What rules.json says of a task, with what the first two formats left unsaid."""
    return {"task": "next_order", "base_weight": 1.0, "by_kind": True} | json.loads((folder / "rules.json").read_text())


def _converted(table: pd.DataFrame, numbers: dict[str, Any], snapshot: Snapshot) -> TaskWeights:
    """`table` has a row for each term. Its columns that begin with `new_` are for the new items."""
    task = TASKS[numbers["task"]]
    terms = [*map(Term, table["name"], table["view"])]

    def weighted(prefix: str) -> Weights:
        columns = {name: table[prefix + name].to_numpy() for name in ("weight", "scale", "popularity_power")}
        weights = Weights.of(terms, linear=not numbers["concave"], indicator=numbers["indicator"], **columns)
        # Even with no weight, a term for buying again makes the rules skip a customer's own items.
        return weights.keep((weights["weight"] > 0) | weights.are("buy_again"))

    if task.is_page:
        base = Weights.of([POPULARITY, STOPPED], weight=[numbers["base_weight"], STOPPED_TIER])
    else:
        base = backbone_alone(snapshot.backbone, numbers["base_weight"])
    new = None
    if task.name == "next_order" and snapshot.new_items and not numbers["filters"]:
        per_popularity, per_length, constant = numbers["new_base"]
        new = Weights.of([POPULARITY, CONSTANT], has_history=[per_popularity, constant], log_items=[0, per_length])
        new |= weighted("new_")
    return TaskWeights(base | weighted(""), new, numbers["filters"], task.skips_bought, numbers["by_kind"])


def _first_graph(folder: Path, n_items: int) -> Graph:
    relations = json.loads((folder / "relations.json").read_text())
    return Graph(
        pd.read_parquet(folder / "nodes.parquet"),
        pd.read_parquet(folder / "edges.parquet").assign(weight=1),
        {name: Relation(**fields) for name, fields in relations.items()},
        n_items,
    )


def _facts(folder: Path, timed: bool) -> ShopData:
    """Format 1 kept the sequence of a user's events, and no times."""
    names = ("users", "items", "item_attributes", "associations", "inferred", "triples", "names", "links")
    tables = {name: pd.read_parquet(folder / "facts" / f"{name}.parquet") for name in names}
    tables["users"]["guest"] = False
    tables["items"] = tables["items"].assign(parent_id="", available=True)
    tables["inferred"]["score"] = 1.0
    events = pd.read_parquet(folder / "histories.parquet")
    events["order"] = events.groupby("user").cumcount().astype(np.int32)
    return ShopData(events=events.assign(position=events["order"].astype(float)) if timed else events, **tables)
