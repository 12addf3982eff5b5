"""Cuts histories into the examples that the logic models learn from."""

import numpy as np

from rulerec.backbones.trainable import BackboneInputs
from rulerec.data.histories import Histories
from rulerec.support.errors import InputError

REDRAWS = 4
FEWEST_BATCHES = 32
SMALLEST_BATCH = 32


def require_order(inputs: BackboneInputs, model: str) -> None:
    if not inputs.timed:
        raise InputError(
            f"{model} learns from the order of each user's purchases, but the interactions have no `timestamp` "
            "column, and no `position`. Add one, or use a model that needs no order, such as bprmf."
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


def order_starts(histories: Histories) -> np.ndarray:
    """For each event, the first event of its order. An example may read only what lies before that."""
    return np.searchsorted(histories.order_numbers, histories.order_numbers)


def has_repeats(histories: Histories) -> bool:
    """Whether customers buy items again. Their own items must then be negatives too, or a model cannot rank them."""
    return bool(histories.liked.sum() > histories.lengths.sum())


def draw_sold(histories: Histories, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Items drawn uniformly from those that have a history."""
    return rng.choice(np.flatnonzero(np.bincount(histories.items)), shape)


def draw_unbought(histories: Histories, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """As `draw_sold`, `count` items for each of `rows`, but none that the row bought.

    A bought item is redrawn only a few times, so that someone who bought everything cannot stall training.
    """
    owners = np.repeat(rows, count)
    items = draw_sold(histories, owners.shape, rng)
    doubtful = np.arange(len(owners))
    for _ in range(REDRAWS):
        if len(doubtful):
            doubtful = doubtful[histories.bought[owners[doubtful], items[doubtful]] > 0]
            items[doubtful] = draw_sold(histories, doubtful.shape, rng)
    return items.reshape(len(rows), count)


def batch_size(count: int, largest: int) -> int:
    """A small dataset gets smaller batches, or an epoch would barely move the model."""
    return min(max(count // FEWEST_BATCHES, SMALLEST_BATCH), largest)


def batches(count: int, largest: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The numbers below `count`, shuffled into batches of about one size."""
    return np.array_split(rng.permutation(count), max(count // batch_size(count, largest), 1)) if count else []
