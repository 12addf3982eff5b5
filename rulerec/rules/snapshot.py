"""All that the terms read: the shop as it stood at one moment."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rulerec.backbones.frozen import BaseScores, FrozenBackbone
from rulerec.data.assortment import Assortment
from rulerec.data.histories import Histories
from rulerec.graph.evidence import with_evidence
from rulerec.graph.graph import Graph
from rulerec.graph.support import Support
from rulerec.rules.new_items import NewItems
from rulerec.rules.signals import MONTH, Signals

MOST_VOTES = 2.0
"""In a trend, one customer counts for this many purchases at most."""
BESTSELLERS = 30


@dataclass(frozen=True)
class Snapshot:
    histories: Histories
    """A row per user."""
    assortment: Assortment
    graph: Graph
    """With its counted relations, and without the customers."""
    backbone: FrozenBackbone
    trained_users: int
    """How many users the backbone was trained on. Later ones came with an update."""
    min_customers: int
    """An edge needs this many customers, and so does an item before its purchases are shown to the backbone."""
    least_support: int = 0
    """Nothing personal lifts an item that fewer other customers link to the query, and no trend one of fewer buyers."""
    new_items: NewItems | None = None

    def as_of(self, histories: Histories) -> Self:
        """With other rows, and the graph's relations counted from them."""
        return replace(self, histories=histories, graph=with_evidence(self.graph, histories, self.min_customers))

    @cached_property
    def base(self) -> BaseScores:
        is_widely_bought = (self.histories.popularity >= self.min_customers) | (self.min_customers <= 1)
        return BaseScores(self.backbone, is_widely_bought, self.trained_users)

    @cached_property
    def walked_graph(self) -> Graph:
        """The graph with the customers and their purchases."""
        return self.graph.with_purchases(self.histories.bought_among(self.base.is_widely_bought))

    @cached_property
    def support(self) -> Support | None:
        return Support(self.walked_graph, self.least_support) if self.least_support else None

    @cached_property
    def support_with_lists(self) -> Support | None:
        """For rules that go on from other customers' purchases to what the shop lists with those."""
        return self.support and Support(self.walked_graph, self.least_support, self.graph.named("association"))

    @cached_property
    def without_support(self) -> Self:
        """For a quick search whose lists nobody sees. It shares all that this one has worked out."""
        other = copy(self)
        vars(other).update(support=None, support_with_lists=None, signals=self.signals, walked_graph=self.walked_graph)
        return other

    @cached_property
    def signals(self) -> Signals:
        return Signals(self.histories, MOST_VOTES if self.least_support else np.inf, self.least_support)

    @cached_property
    def recent_sales(self) -> np.ndarray:
        return self.signals.sales(MONTH)

    @cached_property
    def is_bestseller(self) -> np.ndarray:
        """A mask of the few items that may be called popular: the tenth that sells best, and `BESTSELLERS` at most."""
        sales = self.recent_sales * (self.histories.popularity >= self.min_customers)
        count = np.clip(len(sales) // 10, 10, BESTSELLERS)
        return sales > np.sort(np.append(0, sales))[-count - 1 :][0]
