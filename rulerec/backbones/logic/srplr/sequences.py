"""Cuts purchases into the windows that SR-PLR trains on, where one causal pass serves every order in a window."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulerec.backbones.logic.examples import Windows, batch_size, order_starts
from rulerec.data.histories import Histories

TARGETS_PER_BATCH = 1024


class Sequences(NamedTuple):
    """A batch of windows, and the purchases that are predicted from them."""

    begins: np.ndarray
    ends: np.ndarray
    targets: np.ndarray
    """The positions of the events to predict. The next two arrays have an entry for each."""
    window_of: np.ndarray
    place_of: np.ndarray
    """The place in its window of the last purchase before the target's order."""

    @property
    def windows(self) -> Windows:
        return Windows(self.begins, self.ends)


def training_sequences(purchases: Histories, size: int, rng: np.random.Generator) -> Iterator[Sequences]:
    """Every purchase after a customer's first order is a target once. Long histories are cut anew each time.

    A batch holds windows of about one length, so that little of it is padding.
    """
    sources = order_starts(purchases) - 1
    first_events = purchases.starts[purchases.rows]
    targets = np.flatnonzero(sources >= first_events)
    if not len(targets):
        return
    sources = sources[targets]
    first_events = first_events[targets]

    # Cuts lie `size` apart, from a random offset, in the rows that do not fit in one window.
    offsets = rng.integers(size, size=len(purchases)) * (np.diff(purchases.starts) > size + 1)
    since_cut = (sources - first_events - offsets[purchases.rows[targets]]) % size
    begins, window_of = np.unique(np.maximum(sources - since_cut, first_events), return_inverse=True)
    counts = np.bincount(window_of)
    ends = sources[np.cumsum(counts) - 1] + 1

    by_length = np.argsort((ends - begins) * rng.uniform(1, 1.5, len(begins)))
    batch_of = np.empty(len(begins), int)
    batch_of[by_length] = np.cumsum(counts[by_length]) // batch_size(len(targets), TARGETS_PER_BATCH)
    by_batch = np.argsort(batch_of[window_of], kind="stable")
    groups = np.split(by_batch, np.flatnonzero(np.diff(batch_of[window_of][by_batch])) + 1)
    for number in rng.permutation(len(groups)):
        chosen = groups[number]
        windows, renumbered = np.unique(window_of[chosen], return_inverse=True)
        places = sources[chosen] - begins[window_of[chosen]]
        yield Sequences(begins[windows], ends[windows], targets[chosen], renumbered, places)
