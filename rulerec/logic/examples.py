"""Cuts histories into the examples that the logic models learn from."""

import numpy as np

from rulerec.data.histories import Histories
from rulerec.errors import InputError
from rulerec.training.backbone import Catalogue

REDRAWS = 4
FEWEST_BATCHES, SMALLEST_BATCH = 32, 32


def require_times(catalogue: Catalogue, model: str) -> None:
    if not catalogue.timed:
        raise InputError(
            f"{model} learns from the order of each user's purchases, but the interactions have no `timestamp` "
            "column. Add one, or use a model that needs no times, such as bprmf."
        )


class Windows:
    """A row per run of events, `begins[r]:ends[r]`, oldest first and padded on the right."""

    def __init__(self, begins: np.ndarray, ends: np.ndarray) -> None:
        self.lengths = ends - begins
        places = np.arange(self.lengths.max(initial=1))
        self.real = places < self.lengths[:, None]
        self._events = (begins[:, None] + places)[self.real]

    def of(self, column: np.ndarray) -> np.ndarray:
        """A column of the events, laid out as the windows are, with 0 for padding."""
        values = np.zeros(self.real.shape, column.dtype)
        values[self.real] = column[self._events]
        return values


def latest(histories: Histories, most: int) -> Windows:
    """The last events of each row."""
    return Windows(np.maximum(histories.starts[:-1], histories.starts[1:] - most), histories.starts[1:])


def draw_unbought(histories: Histories, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` items for each of `rows`, uniform over those that have a history and that the row did not buy.

    A bought item is redrawn only a few times, so that someone who bought everything cannot stall training.
    """
    known, owners = np.flatnonzero(np.bincount(histories.items)), np.repeat(rows, count)
    items, doubtful = rng.choice(known, len(owners)), np.arange(len(owners))
    for _ in range(REDRAWS):
        if len(doubtful):
            doubtful = doubtful[histories.bought[owners[doubtful], items[doubtful]] > 0]
            items[doubtful] = rng.choice(known, len(doubtful))
    return items.reshape(len(rows), count)


def batch_size(count: int, largest: int) -> int:
    """A small dataset gets smaller batches, or an epoch would barely move the model."""
    return min(max(count // FEWEST_BATCHES, SMALLEST_BATCH), largest)


def batches(count: int, largest: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The numbers below `count`, shuffled into batches of about one size."""
    return np.array_split(rng.permutation(count), max(count // batch_size(count, largest), 1))
