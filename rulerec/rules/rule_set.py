"""Trained rules: the terms of the score, and their weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from rulerec.rules.terms import Term

FIGURES = ["rule", "association", "hops", "support", "confidence", "lift", "chi_square", "role", "selection_score"]
_NUMBERS = ("base_weight", "new_base", "concave", "indicator", "filters")


class Weights(NamedTuple):
    """A term adds `weight * g(F * (1 + buyers of the item) ** popularity_power / scale)`. Each array is by term."""

    weight: np.ndarray
    scale: np.ndarray
    popularity_power: np.ndarray

    @classmethod
    def zeros(cls, size: int) -> "Weights":
        return cls(np.zeros(size, np.float32), np.ones(size, np.float32), np.zeros(size, np.float32))

    def take(self, positions: np.ndarray | list[int]) -> "Weights":
        return Weights(*(column[positions] for column in self))

    def put(self, positions: np.ndarray | list[int], others: "Weights") -> "Weights":
        """A copy with `others` at those positions."""
        columns = [column.copy() for column in self]
        for column, values in zip(columns, others, strict=True):
            column[positions] = values
        return Weights(*columns)

    def gains(self, log_popularity: np.ndarray) -> np.ndarray:
        """Terms by items: what each feature is multiplied by."""
        return (np.exp(np.outer(self.popularity_power, log_popularity)) / self.scale[:, None]).astype(np.float32)


@dataclass(frozen=True)
class RuleSet:
    terms: tuple[Term, ...]
    known: Weights
    """For items that have sold."""
    new: Weights
    """For items that have not."""
    figures: pd.DataFrame
    """What mining and selection measured of each `rule`. It is for people to read, and no score depends on it."""
    base_weight: float = 1.0
    """What the backbone's score is multiplied by."""
    new_base: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """A new item's base score: the factors of its expected log popularity, of the history's log length, and of 1."""
    concave: bool = True
    indicator: bool = False
    filters: bool = False
    """The `hard` variant: rules add nothing, but an item that none reaches goes to the end of the list."""

    def __len__(self) -> int:
        return len(self.terms)

    def save(self, folder: Path) -> None:
        columns = {"name": [term.name for term in self.terms], "view": [term.view for term in self.terms]}
        weights = self.known._asdict() | {f"new_{name}": values for name, values in self.new._asdict().items()}
        pd.DataFrame(columns, dtype=str).assign(**weights).to_parquet(folder / "terms.parquet", index=False)
        self.figures.to_parquet(folder / "figures.parquet", index=False)
        (folder / "rules.json").write_text(json.dumps({name: getattr(self, name) for name in _NUMBERS}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        table = pd.read_parquet(folder / "terms.parquet")
        return cls(
            terms=tuple(map(Term, table["name"], table["view"])),
            known=Weights(*(table[name].to_numpy(np.float32) for name in Weights._fields)),
            new=Weights(*(table[f"new_{name}"].to_numpy(np.float32) for name in Weights._fields)),
            figures=pd.read_parquet(folder / "figures.parquet"),
            **json.loads((folder / "rules.json").read_text()),
        )
