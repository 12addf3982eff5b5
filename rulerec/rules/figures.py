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
    by_rule = dict(list(figures.sort_values("margin", ascending=False, kind="stable").groupby("rule")))
    rows = []
    for text in rules:
        rule = Rule.parse(text)
        own = by_rule.get(text, figures[:0])
        if rule.is_association(graph):  # its edges are hidden from the pairs of every list
            own = own[own["association"].isin(derived_types(graph))]
            role = roles[rule.steps[0].relation]
        else:
            best = own[own["role"] != ""].drop_duplicates("role")
            is_clear = len(best) == 2 and best["margin"].iloc[0] > ROLE_MARGIN * best["margin"].iloc[1]
            role = own["role"].iloc[0] if is_clear and not rule.user_position else ""
        headline = own.iloc[0] if len(own) else {"association": text.lstrip("^") if rule.is_association(graph) else ""}
        rows.append({**headline, "role": role, "rule": text, "hops": len(rule)})
    return pd.DataFrame(rows, columns=[*PAIR_FIGURES, "role"]).astype({"rule": str, "association": str, "role": str})


def _floors(real: np.ndarray, random: np.ndarray) -> np.ndarray:
    """For each rule, the value above which it finds a pair.

    It is 0 where that gives the higher lift, as for a rule of brands, which gives many pairs one value.
    """
    floors = np.quantile(random, 1 - MOST_RANDOM_PAIRS, axis=0, method="higher")
    lifts = [((real > floor).sum(axis=0) + 1) / ((random > floor).sum(axis=0) + 1) for floor in (floors, 0)]
    return np.where(lifts[0] > lifts[1], floors, 0)
