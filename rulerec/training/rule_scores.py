"""Trained rules, and their part of the score."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.histories import Histories
from rulerec.graph.graph import Graph
from rulerec.rules.rule import Rule
from rulerec.rules.walks import Walks

SHAPE = ["weight", "scale", "tilt"]


@dataclass(frozen=True)
class RuleModel:
    table: pd.DataFrame
    """A row per rule: its figures, `weight`, `scale` and `tilt` for known items, and the same after `new_`."""
    concave: bool
    indicator: bool
    strength: float = 1.0
    """Alpha, which multiplies `weight`. At 0 the rules serve only new items and `similar`."""
    filters: bool = False
    """The `hard` variant: rules add nothing, but an item that none reaches goes to the end of the list."""
    new_base: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """A new item's base score: the factors of its expected size, of the log of the history's length, and of 1."""

    @property
    def for_new_items(self) -> pd.DataFrame:
        return self.table.assign(**{column: self.table[f"new_{column}"] for column in SHAPE})

    def save(self, folder: Path) -> None:
        self.table.to_parquet(folder / "rules.parquet", index=False)
        (folder / "rules.json").write_text(json.dumps({f.name: getattr(self, f.name) for f in fields(self)[1:]}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(pd.read_parquet(folder / "rules.parquet"), **json.loads((folder / "rules.json").read_text()))


class RuleScores:
    """Weighted rules over one graph, for the items that a mask allows. Rules of no weight cost nothing."""

    def __init__(
        self, graph: Graph, rules: pd.DataFrame, model: RuleModel, sizes: np.ndarray, targets: np.ndarray | None = None
    ) -> None:
        self.positions = np.flatnonzero(rules["weight"] > 0)
        """Which rows of `rules` are in use."""
        self.targets = np.ones(graph.n_items, bool) if targets is None else targets
        used, self.concave = rules.iloc[self.positions], model.concave
        self.walks = Walks(graph, [*map(Rule.parse, used["rule"])], model.indicator, targets)
        self.weights, scales, tilts = (used[column].to_numpy(np.float32, copy=True) for column in SHAPE)
        self.gains = np.exp(np.outer(tilts, sizes), dtype=np.float32) / scales[:, None]

    def contributions(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Rows by places by the rules in use."""
        scaled = self.walks.features(histories, items) * self.gains.T[items]
        return self.weights * (np.log1p(scaled) if self.concave else scaled)

    def add_to(self, scores: np.ndarray, histories: Histories, widest: int) -> None:
        self.walks.add_scores(histories, self.weights, self.gains, self.concave, widest, scores)
