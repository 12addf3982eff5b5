"""What the report can show of each product: what goes with it, what could replace it, and its place in the graph."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulerec.explain.wording import Wording
from rulerec.graph.graph import BOUGHT, COUNTED_KINDS, Step
from rulerec.model.recommender import Recommender

MOST_PRODUCTS = 20_000
"""The bestsellers. Each adds up to a kilobyte to the page."""
RELATED_OF_A_KIND = 4
FACT_BRANCHES = 5
BRANCHES_PER_RELATION = 2
CUSTOMER_BRANCHES = 2
_LISTS = ("complement", "alternative", "branch")


class Branch(NamedTuple):
    """A way from a product to another item: by one edge, or by way of something that the two share."""

    item: int
    relation: str
    backward: bool
    """Whether the first edge points at the product."""
    shared: str
    """Empty for one edge."""
    other: int
    more: int
    """How many further items share the same."""


def product_index(model: Recommender, related: pd.DataFrame, in_rules: set[str]) -> dict[str, Any]:
    """The page's data on the products, bestsellers first.

    `related` is related.parquet, and `in_rules` has the relations that the rules walk.
    `names` has the products, and after them any other item that they lead to. Items and texts are given by their
    positions in `names` and `texts`, since most occur many times. A count of buyers too small to show is 0.
    """
    buyers = model.histories.popularity
    buyers = buyers * (buyers >= model.settings.privacy.min_customers)
    products = np.argsort(-buyers, kind="stable")[:MOST_PRODUCTS]
    pairs = related[related["rank"] <= RELATED_OF_A_KIND].sort_values("rank", kind="stable")
    pairs = pairs.assign(item=model.items.find(pairs["item_id"]), other=model.items.find(pairs["other_item_id"]))
    pairs = pairs[pairs["item"].isin(products)]

    item_numbers = defaultdict(count(len(products)).__next__, zip(products.tolist(), count()))
    text_numbers: dict[str, int] = defaultdict(count().__next__)
    lists: dict[tuple[int, str], list[Any]] = defaultdict(list)
    for item, kind, other, reason in pairs[["item", "kind", "other", "reason"]].itertuples(index=False):
        lists[item, kind].append([item_numbers[other], text_numbers[reason]])
    for item, relation, backward, shared, other, more in [
        *_customer_branches(model, pairs),
        *_fact_branches(model, products, buyers, in_rules),
    ]:
        lists[item, "branch"].append(
            [text_numbers[relation], int(backward), text_numbers[shared], item_numbers[other], more]
        )
    return {
        "products": [
            [model.items.ids[item], int(buyers[item]), *(lists[item, key] for key in _LISTS)]
            for item in products.tolist()
        ],
        "names": [model.titles[item] or model.items.ids[item] for item in item_numbers],
        "texts": [*text_numbers],
    }


def _customer_branches(model: Recommender, pairs: pd.DataFrame) -> Iterator[Branch]:
    """From each product to its first complements, where enough customers bought both for their number to be shown."""
    pairs = pairs[pairs["kind"] == "complement"]
    counts = model.sentences.together().count("same_customer", pairs["item"].to_numpy(), pairs["other"].to_numpy())
    pairs = pairs.assign(customers=counts)[counts >= model.settings.privacy.min_customers]
    first = pairs.groupby("item").head(CUSTOMER_BRANCHES)
    for item, other, customers in first[["item", "other", "customers"]].itertuples(index=False):
        yield Branch(item, BOUGHT, True, f"{customers:,} customers", other, 0)


def _fact_branches(
    model: Recommender, products: np.ndarray, buyers: np.ndarray, in_rules: set[str]
) -> Iterator[Branch]:
    """Each product's rarest facts and its associations, spread over the relations, those of the rules first."""
    wording = model.wording
    graph = wording.graph
    steps = [
        step
        for step in graph.steps
        if graph.relations[step.relation].kind not in ("purchase", *COUNTED_KINDS)
        and not wording.privacy.hides_steps([step])
    ]
    if not steps:
        return
    edges = pd.concat(
        _shown_edges(wording, step, products, buyers).assign(step=number, is_idle=step.relation not in in_rules)
        for number, step in enumerate(steps)
    )
    edges = edges.sort_values(["turn", "is_idle", "more"], kind="stable")
    # Two relations often say the same, as an author and a writer do, or an association and its reverse.
    chosen = edges.drop_duplicates(["item", "shared"]).groupby("item").head(FACT_BRANCHES)
    for item, number, node, other, more in chosen[["item", "step", "node", "other", "more"]].itertuples(index=False):
        shared = wording.name(node) if node >= graph.n_items else ""
        yield Branch(item, wording.noun(steps[number].relation), steps[number].backward, shared, other, more)


def _shown_edges(wording: Wording, step: Step, products: np.ndarray, buyers: np.ndarray) -> pd.DataFrame:
    """Each product's best edges of one step. `other` is the item that an edge's `node` is, or else the bestseller
    that shares it, with `more` items. `turn` is the edge's rank among its product's."""
    n_items = wording.graph.n_items
    hidden = wording.privacy.hidden_nodes
    items, nodes = wording.graph.ends(step)
    edges = pd.DataFrame({"item": items, "node": nodes})[(items < n_items) & ~hidden[items] & ~hidden[nodes]]
    edges = edges.iloc[np.argsort(-buyers[edges["item"]], kind="stable")]
    holders = edges.groupby("node")["item"]
    best = holders.transform("first")
    second = edges["item"].where(holders.cumcount() == 1, -1).groupby(edges["node"]).transform("max")
    is_direct = edges["node"] < n_items
    edges["other"] = edges["node"].where(is_direct, best.where(best != edges["item"], second))
    edges["more"] = (holders.transform("size") - 2).mask(is_direct, 0)
    edges = edges[(edges["other"] >= 0) & edges["item"].isin(products)]

    names = {node: wording.node(node) for node in edges["node"].unique().tolist()}
    shared = {node: name.casefold() for node, (form, name) in names.items() if form != "unnamed" or node < n_items}
    edges = edges.assign(shared=edges["node"].map(shared), sales=buyers[edges["other"]]).dropna()
    edges = edges.sort_values(["more", "sales"], ascending=[True, False], kind="stable")
    edges["turn"] = edges.groupby("item").cumcount()
    return edges[edges["turn"] < BRANCHES_PER_RELATION]
