"""The feature vectors of labelled item pairs: `x(a, b) = [P(b|a,R1), ..., P(b|a,Rn)]`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.data.serialising import load_table, save_table
from rulerec.graph.graph import Graph
from rulerec.rules.mining.pairs import hiding_pairs
from rulerec.rules.rule import Rule
from rulerec.rules.walks.walks import Walks
from rulerec.settings.method import FeatureSettings
from rulerec.shards import map_shards, slices

FILE = "pair_features.parquet"
PUBLISHED = ["item_id", "other_item_id", "association", "label"]
RULES_PER_SHARD = 32
UNSEEN_SCALE = 0.1
"""The scale of a rule that joins no labelled pair."""


@dataclass(frozen=True)
class PairFeatures:
    pairs: pd.DataFrame
    values: pd.DataFrame
    """A row per pair and a column per rule."""

    def save(self, folder: Path) -> None:
        """A rule that is named like one of the first columns is put in brackets, which mean nothing in a path."""
        save_table(self.pairs, folder / "pairs.parquet")
        values = self.values.rename(columns={name: f"({name})" for name in PUBLISHED})
        save_table(self.pairs[PUBLISHED].astype({"label": np.int8}).join(values), folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        values = load_table(folder / FILE).drop(columns=PUBLISHED)
        return cls(load_table(folder / "pairs.parquet"), values.rename(columns=lambda name: name.strip("()")))

    def scales(self, settings: FeatureSettings) -> pd.Series:
        """What each rule's feature is divided by: its median over the pairs that it joins."""
        if settings.g == "identity":
            return pd.Series(1.0, self.values.columns)
        medians = [np.median(x[x > 0]) if x.any() else UNSEEN_SCALE for x in self.values.to_numpy().T]
        return pd.Series(medians, self.values.columns, float)


def pair_features(
    graph: Graph,
    train: Histories,
    rules: Sequence[Rule],
    pairs: pd.DataFrame,
    settings: FeatureSettings,
    min_customers: int,
) -> PairFeatures:
    """Walk every rule between the two items of each of `pairs`, as `label_pairs` gives them.

    The walks use `graph` with the events of `train`, but without the edges that would give a pair's label away.
    """
    hidden = hiding_pairs(graph, train, pairs, min_customers).with_purchases(train.widely_bought(min_customers).bought)
    # Each positive pair is followed by a negative with the same source and user, so one walk serves both.
    sources = Histories.of_visitors(pairs["source"].to_numpy()[::2, None], graph.n_items)
    sources = replace(sources, users=pairs["user"].to_numpy(np.int32, copy=True)[::2].copy())
    job = hidden, sources, pairs["target"].to_numpy().reshape(-1, 2), settings.last_step == "indicator"
    order = sorted(range(len(rules)), key=rules.__getitem__)  # rules that begin alike share a shard, and their hops
    positions = [order[at] for at in slices(len(rules), RULES_PER_SHARD)]
    shards = [[rules[at] for at in shard] for shard in positions]
    values = np.empty((len(rules), len(pairs)), np.float32)
    for at, found in zip(positions, map_shards(_walk_shard, job, shards, "Walking item pairs"), strict=True):
        values[at] = found.T
    return PairFeatures(pairs, pd.DataFrame(values.T, columns=pd.Index([*map(str, rules)], dtype=str), copy=False))


def _walk_shard(job: tuple[Graph, Histories, np.ndarray, bool], rules: Sequence[Rule]) -> np.ndarray:
    graph, sources, targets, indicator = job
    return Walks(graph, rules, indicator).features(sources, targets).reshape(targets.size, len(rules))
