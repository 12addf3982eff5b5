"""How well a rule predicts each association, and which one to name it by."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulerec.graph.graph import Graph
from rulerec.rules.features import PairFeatures
from rulerec.rules.mining.pairs import derived_types
from rulerec.rules.mining.search import PAIR_FIGURES, rule_figures
from rulerec.rules.rule import Rule

FIGURES = [*PAIR_FIGURES, "role", "selection_score"]
MOST_RANDOM_PAIRS = 0.05
"""In rules.csv, a rule finds a pair only if it scores it above all but this share of the random pairs.

A rule through customers joins nearly any two items a little. If every joined pair counted, it would look no better than
chance, however well it ranks them.
"""
ROLE_MARGIN = 1.5
"""A rule finds substitutes, or complements, only if it predicts them this many times better than the other kind."""


def figures_by_association(features: PairFeatures, strongest_only: bool = False) -> pd.DataFrame:
    """A row for every rule and association. For `strongest_only`, see `MOST_RANDOM_PAIRS`."""
    rules = pd.DataFrame({"rule": features.values.columns, "hops": [len(Rule.parse(text)) for text in features.values]})
    values = features.values.to_numpy()
    tables = []
    for association, pairs in features.pairs.groupby("association"):
        real = values[pairs.index[pairs["label"]]]
        random = values[pairs.index[~pairs["label"]]]
        floors = _floors(real, random) if strongest_only else 0
        figures = rule_figures((real > floors).sum(axis=0), (random > floors).sum(axis=0), np.array(len(pairs) / 2))
        tables.append(rules.assign(association=association, **figures))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=PAIR_FIGURES)


def headline_figures(figures: pd.DataFrame, graph: Graph, rules: Iterable[str]) -> pd.DataFrame:
    """A row for each of `rules`, with the association that it predicts best, that one's figures, and its `role`."""
    roles = {name: graph.relations[name].role for name in graph.named("association")}
    figures = figures.assign(
        margin=figures["support"] * (2 - 1 / figures["confidence"].clip(0.5)),  # share of positives less negatives
        role=figures["association"].map(lambda name: roles.get(name, "")),
    )
    figures = figures.sort_values("margin", ascending=False, kind="stable")
    parsed = pd.Series({text: Rule.parse(text) for text in rules}, dtype=object)
    lists = {text: rule.steps[0].relation for text, rule in parsed.items() if rule.is_association(graph)}
    # A list's own edges are hidden from the pairs of every list.
    figures = figures[~figures["rule"].isin(lists) | figures["association"].isin(derived_types(graph))]
    table = figures.drop_duplicates("rule").set_index("rule").reindex(parsed.index)

    margins = figures[figures["role"] != ""].drop_duplicates(["rule", "role"]).groupby("rule")["margin"]
    is_clear = ((margins.size() == 2) & (margins.max() > ROLE_MARGIN * margins.min())).reindex(parsed.index).eq(True)
    role = table["role"].where(is_clear & parsed.map(lambda rule: not rule.user_position).astype(bool), "")
    own_lists = pd.Series(lists, dtype=object).reindex(parsed.index)
    table = table.assign(
        role=role.astype(object).mask(own_lists.notna(), own_lists.map(roles)),
        association=table["association"].fillna(own_lists).fillna(""),
        hops=parsed.map(len),
    )
    table = table.reset_index(names="rule")[[*PAIR_FIGURES, "role"]]
    return table.astype({"rule": str, "association": str, "role": str})


def _floors(real: np.ndarray, random: np.ndarray) -> np.ndarray:
    """For each rule, the value above which it finds a pair.

    It is 0 where that gives the higher lift, as for a rule of brands, which gives many pairs one value.
    """
    floors = np.quantile(random, 1 - MOST_RANDOM_PAIRS, axis=0, method="higher")
    lifts = [((real > floor).sum(axis=0) + 1) / ((random > floor).sum(axis=0) + 1) for floor in (floors, 0)]
    return np.where(lifts[0] > lifts[1], floors, 0)
