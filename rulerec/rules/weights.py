"""What training learns: a weight for each term, apart from any data that it is applied to.

A term adds `w * g(F * (1 + buyers of the item) ** popularity_power / scale)` to a score. `F` is its feature, and `g` is
`log1p` unless the term is `linear`. `w` is its `weight`, plus a slope for each figure of the query's `CONTEXT`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rulerec.backbones.frozen import FrozenBackbone
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.rules.terms import BACKBONE, POPULARITY, Term

CONTEXT = [
    "has_history",
    "log_items",
    "log_orders",
    "log_idle_days",
    "repeat_share",
    "log_last_lines",
    "last_popularity",
]
"""The figures that describe a query. `context_of` works them out."""
_DEFAULTS = {"weight": 0.0, "scale": 1.0, "popularity_power": 0.0, "linear": False, "indicator": False}
_DEFAULTS |= dict.fromkeys(CONTEXT, 0.0)
_ANY_CONTEXT = [[bound] * len(CONTEXT) for bound in (-1e9, 0.0, 1e9)]


@dataclass(frozen=True)
class Weights:
    table: pd.DataFrame
    """A row per term: `name`, `view`, and the numbers above. With `indicator`, a rule's last hop counts 0 or 1."""
    context_range: list[list[float]] = field(default_factory=lambda: _ANY_CONTEXT)
    """The lowest, the mean and the highest context of training. The slopes start at the mean, and stop at the ends."""

    @classmethod
    def of(cls, terms: Iterable[Term] = (), **columns: Any) -> Self:
        """Each of `columns` is one value, or has one for each term. A term of the base score is linear."""
        terms = list(terms)
        linear = np.array([term.family in ("base", "formula") for term in terms], bool) | columns.pop("linear", False)
        given = _DEFAULTS | columns | {"linear": linear}
        texts = {field: pd.array([getattr(term, field) for term in terms], "str") for field in ("name", "view")}
        numbers = {name: np.full(len(terms), given[name], type(default)) for name, default in _DEFAULTS.items()}
        return cls(pd.DataFrame(texts | numbers))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy(bool if column in ("linear", "indicator") else np.float32, copy=True)

    def __or__(self, other: "Weights") -> Self:
        """With the terms of `other` too, which replace equal ones."""
        is_kept = [term not in other.terms for term in self.terms] + [True] * len(other)
        return replace(self, table=pd.concat([self.table, other.table], ignore_index=True)).keep(is_kept)

    @cached_property
    def terms(self) -> list[Term]:
        return [*map(Term, self.table["name"], self.table["view"])]

    def are(self, *families: str) -> np.ndarray:
        """A mask of the terms of those families."""
        return np.array([term.family in families for term in self.terms], bool)

    @property
    def is_signed(self) -> np.ndarray:
        """A mask of the terms whose weight may be negative. No reason rests on those."""
        return self.are("base", "formula") & [term != BACKBONE for term in self.terms]

    def keep(self, mask: np.ndarray | Sequence[bool]) -> Self:
        return replace(self, table=self.table.take(np.flatnonzero(mask)).reset_index(drop=True))

    def changed(self, **columns: Any) -> Self:
        return replace(self, table=self.table.assign(**columns))

    def at(self, context: np.ndarray) -> np.ndarray:
        """Rows by terms: `w` for each row of `context`."""
        low, mean, high = self._range
        weights, slopes, floors = self._arrays
        return np.maximum(weights + (np.minimum(np.maximum(context, low), high) - mean) @ slopes, floors)

    def without_history(self, weights: Mapping[Term, float]) -> Self:
        """With these weights for a query that has no history. Those of every other query stay."""
        low, mean, high = self._range
        low = np.append(0, low[1:])
        now = self["weight"] + (low.clip(0) - mean) @ self._arrays[1]
        change = np.array([weights.get(term, own) - own for term, own in zip(self.terms, now, strict=True)])
        changed = self.changed(weight=self["weight"] + (1 - mean[0]) * change, has_history=self["has_history"] - change)
        return replace(changed, context_range=np.array([low, mean, high]).tolist())

    def gains(self, log_popularity: np.ndarray) -> np.ndarray:
        """Terms by items: what each feature is multiplied by."""
        return np.exp(np.outer(self["popularity_power"], log_popularity)) / self["scale"][:, None]

    @cached_property
    def _range(self) -> np.ndarray:
        return np.array(self.context_range, np.float32)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        floors = np.where(self.is_signed, -np.inf, 0).astype(np.float32)
        return self["weight"], self.table[CONTEXT].to_numpy(np.float32).T, floors


@dataclass(frozen=True)
class TaskWeights:
    """All that one task has learned."""

    known: Weights
    new: Weights | None = None
    """For the items that are too new to have evidence. One that has sold gets the higher of its two scores."""
    is_hard_variant: bool = False
    """Whether the rules add nothing, but an item that none reaches goes to the end of the list."""
    skips_bought: bool = False
    """Whether the rules leave a customer's own items to the terms for buying again."""
    by_kind: bool = True
    """Whether the items' kinds limit what a page may list. They do unless it learned from the shop's own lists."""

    @property
    def by_items(self) -> dict[str, Weights]:
        return {"known": self.known} | ({"new": self.new} if self.new else {})

    @property
    def options(self) -> dict[str, bool]:
        return {name: value for name, value in vars(self).items() if isinstance(value, bool)}

    @cached_property
    def terms(self) -> list[Term]:
        return [term for weights in self.by_items.values() for term in weights.terms]


def backbone_alone(backbone: FrozenBackbone, weight: float = 1.0) -> Weights:
    """The backbone's score, divided among any rules that it learned by itself. With no history, popularity ranks."""
    formulas = [Term(f"formula:{rule}") for rule in backbone.own_rules()["rule"]]
    base = Weights.of([BACKBONE, POPULARITY], weight=[0, weight], has_history=[weight, -weight])
    return base | Weights.of(formulas, weight=weight)


def context_of(histories: Histories, known: Histories) -> np.ndarray:
    """Rows by `CONTEXT`: a few figures about each query, as of the last day of the `known` rows."""
    purchases = histories.purchases
    lengths = histories.lengths
    last_order = histories.weights("last")
    lines = np.diff(last_order.indptr)
    ordered = purchases.keep(~purchases.in_cart)
    n_events = np.diff(purchases.starts)
    has_ordered = np.diff(ordered.starts) > 0
    orders = np.append(ordered.ages + 1, 0)[ordered.starts[:-1]] * has_ordered
    idle = np.nan_to_num(known.last_time - np.append(np.nan, ordered.times)[ordered.starts[1:]]) * has_ordered
    figures = [
        lengths > 0,
        np.log1p(lengths),
        np.log1p(orders),
        np.log1p(idle.clip(0) / SECONDS_PER_DAY),
        (n_events - lengths) / np.maximum(n_events, 1),
        np.log1p(lines),
        last_order @ known.log_popularity / np.maximum(lines, 1),
    ]
    return np.array(figures, np.float32).T
