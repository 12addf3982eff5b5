"""The shop's pins and blocks, as they apply to one task's lists."""

import datetime
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.histories import Histories
from rulerec.graph.graph import Step
from rulerec.rules.snapshot import Snapshot
from rulerec.support.matrices import entries
from rulerec.tasks import PAGES, Task

STRENGTHS = {"block": -1e9, "pin": 1.0, "pin on another page": -1e-9}
"""These are added up, so a block beats any pins. No item is on two lists of a page, so the other list leaves a pin."""


@dataclass(frozen=True)
class Overrides:
    """Each field has a row for each override."""

    sources: sparse.csr_array
    targets: sparse.csr_array
    """Both mark items."""
    strengths: np.ndarray
    last_days: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, task: Task, snapshot: Snapshot) -> Self | None:
        """From the table that a model stores. None if no row is for the task."""
        is_pin = table["action"] == "pin"
        is_own = (table["slot"] == task.name) | (table["slot"] == "") & (~is_pin | task.takes_any_pin)
        rows = table[is_own | is_pin & table["slot"].isin(["", *PAGES]) & task.is_page]
        if rows.empty:
            return None
        strengths = rows["action"].where(is_own, "pin on another page").map(STRENGTHS).to_numpy(np.float32)
        sources, targets = (
            Histories.of_visitors([items_called(name, snapshot) for name in rows[end]], snapshot.graph.n_items).bought
            for end in ("from", "to")
        )
        return cls(sources, targets, strengths, rows["until"].to_numpy("datetime64[D]"))

    def net(self, histories: Histories) -> sparse.csr_array:
        """Rows by items: positive for a pinned item, and negative for a blocked one."""
        return (_sources_in(histories) @ self.sources.T * self._in_force) @ self.targets

    def at(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """`net` for `items`, which is one list for all rows or has a list for each."""
        return entries(self.net(histories), np.c_[: len(histories)], items)

    def blocks(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        return self.at(histories, items) < 0

    def pinned_to(self, histories: Histories, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each of `items`, the item of its row to which it is pinned."""
        pins = self.targets[:, items].T * (self._in_force > 0)
        return (pins @ self.sources * _sources_in(histories)[rows]).argmax(axis=1)

    @property
    def _in_force(self) -> np.ndarray:
        """A server runs for days, so the date is looked at for each query."""
        return self.strengths * ~(self.last_days < np.datetime64(datetime.date.today()))


def items_called(name: str, snapshot: Snapshot) -> np.ndarray:
    """The positions of the items that an id or `attribute=value` names. A relation of the graph is an attribute too."""
    assortment, graph = snapshot.assortment, snapshot.graph
    if (found := assortment.items.find([name]))[0] >= 0:
        return found
    relation, _, value = map(str.strip, name.partition("="))
    if attribute := assortment.attribute(relation):
        return assortment.having(attribute, value)
    if relation not in graph.relations:
        return found[:0]
    items, nodes = graph.ends(Step(relation))
    return items[(items < graph.n_items) & (graph.labels[nodes] == value)]


def _sources_in(histories: Histories) -> sparse.csr_array:
    """The cart, if there is one. Otherwise every purchase, and the last visit."""
    return histories.carts if histories.in_cart.any() else histories.bought + histories.looks.weights("last")
