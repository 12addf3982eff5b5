"""The labelled item pairs that rules are mined, selected and weighted on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulerec.data.histories import VISITOR, Histories
from rulerec.graph.evidence import with_evidence
from rulerec.graph.graph import Graph, Step, pair_keys
from rulerec.settings.method import MiningSettings

SAME_CUSTOMER = "same_customer"
"""Pairs from one customer's successive orders."""
HELD_OUT_SHARE = 0.25
"""The share of the associations, and of the customers, that give the pairs. The rest give the edges to walk."""
FEWEST_PAIRS = 2_000
FEWEST_LISTED = 100
"""For this many pairs of purchases, or of one list, up to three quarters are taken, or no rule is significant."""
REDRAWS = 5
MOST_ASSOCIATIONS = 8
"""Only this many association types, the largest, give pairs to mine. Rules may still walk the others."""


def label_pairs(graph: Graph, train: Histories, settings: MiningSettings, seed: int) -> pd.DataFrame:
    """Return `association`, `source`, `target`, `user` (whose history gave the pair) and `label`, half of them 1.

    A negative pair has a positive's source and another positive's target, so both have the same popularity.
    """
    rng = np.random.default_rng(seed)
    associated = {name: _catalogue_pairs(graph, name) for name in graph.named("association")}
    keys = np.concatenate([np.empty(0, np.int64), *(_keys(pairs) for pairs in associated.values())])
    known = pd.Index(keys).unique().sort_values()
    lots = rng.random(len(known))
    mined = largest_associations(graph, settings.association)
    wanted = [name for name in mined if settings.association in ("all", name)]
    positives = {}
    for name in wanted:
        held_out = known[lots < _share(FEWEST_LISTED, len(associated[name]))]
        positives[name] = associated[name][_is_among(associated[name], held_out)]
    if settings.association in derived_types(graph) or settings.derive_pairs or not any(map(len, positives.values())):
        positives |= _pairs_of_customers(graph, train, settings, rng)

    tables = []
    for name, pairs in positives.items():
        pairs = pairs.sample(min(len(pairs), settings.pairs), random_state=rng)
        excluded = known if name in associated else known[:0]
        tables.append(_with_negatives(pairs, excluded, rng).assign(association=name))
    return pd.concat(tables).sort_values(["source", "user"], kind="stable", ignore_index=True)


def largest_associations(graph: Graph, chosen: str) -> list[str]:
    """The association types with the most edges, and the `chosen` one, in the graph's order."""
    names = graph.named("association")
    largest = sorted(names, key=lambda name: -len(graph.ends(Step(name))[0]))[:MOST_ASSOCIATIONS]
    return [name for name in names if name in largest or name == chosen]


def derived_types(graph: Graph) -> list[str]:
    """The association types that come from the training histories."""
    return [SAME_CUSTOMER, *graph.named("same_order")]


def hiding_pairs(graph: Graph, train: Histories, pairs: pd.DataFrame, min_customers: int) -> Graph:
    """The graph with its counted relations, in which no rule can read a pair's own label.

    They are counted without the customers whose histories gave the pairs.
    """
    others = train.emptied(np.isin(train.users, pairs["user"]))
    return with_evidence(without_pairs(graph, pairs), others, min_customers)


def without_pairs(graph: Graph, pairs: pd.DataFrame) -> Graph:
    """Hide the labelled associations, both ways and in every type, so that no rule reads its own label."""
    hidden = pd.Index(_keys(pairs[pairs["label"] & (pairs["user"] == VISITOR)])).unique()
    is_association = np.array([relation.kind == "association" for relation in graph.relations.values()])
    edges = graph.edges.rename(columns={"head": "source", "tail": "target"})
    return replace(graph, edges=graph.edges[~(is_association[edges["relation"]] & _is_among(edges, hidden))])


def _share(wanted: int, available: int) -> float:
    return float(np.clip(wanted / max(available, 1), HELD_OUT_SHARE, 1 - HELD_OUT_SHARE))


def _keys(pairs: pd.DataFrame) -> np.ndarray:
    return pair_keys(pairs["source"].to_numpy(), pairs["target"].to_numpy())


def _is_among(pairs: pd.DataFrame, keys: pd.Index) -> np.ndarray:
    return keys.get_indexer(_keys(pairs)) >= 0


def _catalogue_pairs(graph: Graph, relation: str) -> pd.DataFrame:
    sources, targets = graph.ends(Step(relation))
    pairs = pd.DataFrame({"source": sources, "target": targets, "user": np.int32(VISITOR)})
    return pairs[(sources < graph.n_items) & (targets < graph.n_items)]


def _pairs_of_customers(
    graph: Graph, train: Histories, settings: MiningSettings, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Each purchase with one item of its customer's next order, and with one of its own order."""
    purchases = train.purchases
    if settings.through_behaviour:  # the other customers give the counted relations
        share = _share(FEWEST_PAIRS, len(purchases.items))
        purchases = purchases.keep((rng.random(len(train)) < share)[purchases.rows])
    numbers = purchases.order_numbers
    starts = np.searchsorted(numbers, np.arange(numbers.max(initial=0) + 3))
    events = np.arange(len(numbers))

    def pairs(partners: np.ndarray, usable: np.ndarray | bool) -> pd.DataFrame:
        partners = partners.clip(max=len(events) - 1)
        table = {
            "source": purchases.items,
            "target": purchases.items[partners],
            "user": purchases.users[purchases.rows],
        }
        usable = usable & (purchases.rows[partners] == purchases.rows) & (table["source"] != table["target"])
        return pd.DataFrame(table)[usable]

    in_next = starts[numbers + 1] + (rng.random(len(events)) * np.diff(starts)[numbers + 1]).astype(int)
    found = {SAME_CUSTOMER: pairs(in_next, in_next < len(events))}
    for name in graph.named("same_order"):  # an order's lines are shuffled, so neighbours are a random pair
        found[name] = pairs(events + 1, events + 1 < starts[numbers + 1])
    return {settings.association: found[settings.association]} if settings.association in found else found


def _with_negatives(positives: pd.DataFrame, excluded: pd.Index, rng: np.random.Generator) -> pd.DataFrame:
    """Each positive with a negative. One that finds no usable negative in a few draws is dropped."""
    targets = positives["target"].to_numpy()
    unusable = np.ones(len(positives), bool)
    negatives = positives
    for _ in range(REDRAWS):
        negatives = negatives.assign(target=np.where(unusable, rng.permutation(targets.copy()), negatives["target"]))
        unusable = (negatives["source"] == negatives["target"]).to_numpy() | _is_among(negatives, excluded)
    return pd.concat([positives[~unusable].assign(label=True), negatives[~unusable].assign(label=False)])
