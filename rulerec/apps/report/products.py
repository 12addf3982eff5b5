"""What the report can show of each product: what goes with it, what could replace it, and its place in the graph."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from rulerec.graph.graph import BOUGHT, COUNTED_KINDS
from rulerec.model.recommender import Recommender
from rulerec.tasks import MAIN_TASK, PAGES, complement

MOST_PRODUCTS = 20_000
"""The bestsellers. Each adds up to a kilobyte to the page."""
RELATED_OF_A_KIND = 4
BRANCHES = 7
BRANCHES_PER_RELATION = 2
_NOT_DRAWN = ("purchase", "likeness", *COUNTED_KINDS)


def product_index(model: Recommender, related: pd.DataFrame) -> dict[str, Any]:
    """The page's data on the products, bestsellers first. `related` is related.parquet.

    `names` has the products, and after them any other item that they lead to. Items and texts are given by their
    positions in `names` and `texts`, since most occur many times. A count of buyers too small to show is 0.
    """
    buyers = model.histories.popularity
    buyers = buyers * (buyers >= model.settings.privacy.min_customers)
    products = np.argsort(-buyers, kind="stable")[:MOST_PRODUCTS]
    pairs = related[related["rank"] <= RELATED_OF_A_KIND]
    pairs = pairs.assign(item=model.items.find(pairs["item_id"]), other=model.items.find(pairs["other_item_id"]))
    pairs = pairs[pairs["item"].isin(products)]
    branches = pd.concat([_customer_branches(model, pairs), *_fact_branches(model, products, buyers)])
    # Two relations often say the same, as an author and a writer do, or an association and its reverse.
    branches = branches.sort_values(["turn", "is_idle", "more"], kind="stable").drop_duplicates(["item", "node"])

    items = defaultdict(count(len(products)).__next__, zip(products.tolist(), count()))
    texts: dict[str, int] = defaultdict(count().__next__)
    lists: dict[tuple[int, str], list[Any]] = defaultdict(list)
    for pair in pairs.itertuples():
        lists[pair.item, pair.kind].append([items[pair.other], texts[pair.reason], texts[pair.evidence]])
    for way in branches.groupby("item").head(BRANCHES).itertuples():
        lists[way.item, "branch"].append(
            [texts[way.relation], way.backward, texts[way.shared], items[way.other], way.more]
        )
    return {
        "products": [
            [model.items.ids[item], int(buyers[item]), *(lists[item, key] for key in ("branch", *PAGES))]
            for item in products.tolist()
        ],
        "names": [model.titles[item] or model.items.ids[item] for item in items],
        "texts": [*texts],
    }


def _customer_branches(model: Recommender, pairs: pd.DataFrame) -> pd.DataFrame:
    """From each product to its first complements, where enough customers bought both for their number to be shown.

    A branch leads from an `item` along a `relation`, perhaps `backward`, to a `node`. That is the `other` item, or
    what the two have `shared` with `more` items. Branches are shown by their `turn`, and the idle ones last.
    """
    pairs = pairs[pairs["kind"] == complement.TASK.name]
    counts = model.sentences.together().count("same_customer", pairs["item"], pairs["other"])
    pairs = pairs.assign(shared=[f"{count:,} customers" for count in counts], node=-1 - pairs["other"])
    first = pairs[counts >= model.settings.privacy.min_customers].groupby("item").head(BRANCHES_PER_RELATION)
    return first.assign(relation=BOUGHT, backward=True, more=0, turn=-1, is_idle=False)


def _fact_branches(model: Recommender, products: np.ndarray, buyers: np.ndarray) -> Iterator[pd.DataFrame]:
    """For each step along a fact or an association: each product's rarest, which lead on to the bestseller."""
    wording = model.wording
    graph = wording.graph
    hidden = wording.privacy.hidden_nodes
    walked = {step.relation for term in model.weights[MAIN_TASK].terms if term.rule for step in term.rule.steps}
    for step in graph.steps:
        if graph.relations[step.relation].kind in _NOT_DRAWN or wording.privacy.hides_steps([step]):
            continue
        items, nodes = graph.ends(step)
        edges = pd.DataFrame({"item": items, "node": nodes})[(items < graph.n_items) & ~hidden[items] & ~hidden[nodes]]
        edges = edges.iloc[np.argsort(-buyers[edges["item"]], kind="stable")]
        holders = edges.groupby("node")["item"]
        bestseller = holders.transform("first").mask(holders.cumcount() == 0, holders.shift(-1, fill_value=-1))
        is_direct = edges["node"] < graph.n_items
        edges["other"] = edges["node"].where(is_direct, bestseller)
        edges["more"] = (holders.transform("size") - 2).mask(is_direct, 0)
        is_shown = is_direct | ~wording.have_form(edges["node"], "unnamed")
        edges = edges[is_shown & (edges["other"] >= 0) & edges["item"].isin(products)]
        edges = edges.sort_values("more", kind="stable").groupby("item").head(BRANCHES_PER_RELATION)
        yield edges.assign(
            relation=wording.noun(step.relation),
            backward=step.backward,
            shared=[wording.name(node) if node >= graph.n_items else "" for node in edges["node"]],
            turn=edges.groupby("item").cumcount(),
            is_idle=step.relation not in walked,
        )
