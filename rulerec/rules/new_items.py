"""Which items count as new, and how well each can be expected to sell. `training/new_items.py` fits their weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from rulerec.graph.graph import COUNTED_KINDS, Graph

RIDGE = 3.0


class NewItems(NamedTuple):
    """The items that training could learn nothing about. Both arrays have a value for every item."""

    is_new: np.ndarray
    """An item stays new until the next training, so that its first sales can only raise its score."""
    log_popularity: np.ndarray
    """The logarithm of one plus the item's buyers, as its facts predict it."""

    @classmethod
    def of(cls, graph: Graph, popularity: np.ndarray, is_new: np.ndarray) -> "NewItems":
        return cls(is_new, expected_popularity(graph.without("association", *COUNTED_KINDS), popularity, is_new))

    def updated(self, graph: Graph, popularity: np.ndarray) -> "NewItems":
        """For later data, in which the known items keep their positions and others may follow them."""
        is_new = np.pad(self.is_new, (0, len(popularity) - len(self.is_new)), constant_values=True)
        return self.of(graph, popularity, is_new | (popularity == 0))


def expected_popularity(graph: Graph, popularity: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """Each item's log popularity, as a ridge regression on the facts of the items that are not new predicts it.

    `popularity` has each item's number of buyers, and `is_new` is a mask over the items.
    """
    node_starts, steps, group_starts, neighbours = graph.adjacency
    groups = node_starts[graph.n_items]
    steps = steps[:groups].astype(np.int64)
    degrees = np.diff(group_starts[: groups + 1])
    owners = np.repeat(np.arange(graph.n_items), np.diff(node_starts[: graph.n_items + 1]))
    is_fact = np.repeat(
        [not relation.is_behaviour and relation.kind != "likeness" for relation in graph.relations.values()], 2
    )[steps]

    # The regressors: how many facts of each relation an item has, and which.
    counts = sparse.csr_array((np.log1p(degrees) * is_fact, (owners, steps)), (graph.n_items, len(graph.steps)))
    facts = np.repeat(steps, degrees) * graph.n_nodes + neighbours[: group_starts[groups]]
    distinct, numbers = np.unique(facts, return_inverse=True)
    places = np.repeat(owners, degrees), numbers
    which = sparse.csr_array((np.repeat(is_fact / np.sqrt(degrees), degrees), places), (graph.n_items, len(distinct)))
    x = sparse.hstack([counts, which], format="csr")
    y = np.log1p(popularity[~is_new])
    coefficients = lsqr(x[~is_new], y - y.mean(), damp=np.sqrt(RIDGE), iter_lim=100)[0]
    return (x @ coefficients + y.mean()).astype(np.float32)
