"""Tells from the titles which device an accessory is for, as in "Slim Case for Nova 5"."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from rulerec.data.families import title_words
from rulerec.support.matrices import marked

_FOR = re.compile(r"\b(?:for|fits|compatible with|für|pour|para)\s+((?:(?!\s[-–—]\s|\swith\s)[^,(\[])+)", re.IGNORECASE)
_SEVERAL = re.compile(r"[/&]|\s(?:and|or)\s|,\s*\d", re.IGNORECASE)
Words = tuple[str, ...]


class Devices:
    """A device is what two titles say that they are for, or two words or more that one is for and another holds.

    `kinds` has a number for each item's kind.
    """

    def __init__(self, titles: np.ndarray, kinds: np.ndarray) -> None:
        purposes = [*map(_purpose, titles)]
        said = Counter(filter(None, purposes))
        texts = [
            words or tuple(title_words(title) if said else ()) for words, title in zip(purposes, titles, strict=True)
        ]
        holders = Counter(run for words in texts for run in _runs(words) if len(run) > 1 and run in said)
        named = {words for words in said if max(said[words], holders[words]) > 1}
        named |= {words for words in said if any(words[at:] in named for at in range(1, len(words) - 1))}
        named -= {words[:1] for words in named if len(words) > 1}  # "for iPad" names a range of devices
        numbers: dict[Words, int] = {}
        for words in sorted(named, key=lambda words: (len(words), words)):
            # "Samsung Galaxy S4" is the "Galaxy S4".
            shorter = (numbers[words[at:]] for at in range(1, len(words) - 1) if words[at:] in numbers)
            numbers[words] = next(shorter, len(numbers))
        self.is_accessory = np.array([words in numbers for words in purposes], bool)
        self.of_items = np.array([_device(words, numbers) for words in texts], int)
        """The device that each item is for, or that it is. -1 for none."""
        self._kinds = kinds
        held = np.flatnonzero(self.of_items >= 0)
        self._by_item = sparse.csr_array(
            (np.ones(len(held)), (held, self.of_items[held])), (len(titles), len(numbers) + 1)
        )
        by_kind = sparse.csr_array((np.ones(len(kinds)), (np.arange(len(kinds)), kinds)))
        self._kinds_made = self._by_item.T @ (by_kind * self.is_accessory[:, None])
        self._own_kinds = self._by_item.T @ (by_kind * ~self.is_accessory[:, None])

    def misfits(self, held: sparse.csr_array, items: np.ndarray) -> np.ndarray:
        """Marks the `items` that are for another device than a row's, where one of their kind is made for the row's.

        Nor does an accessory go with the rivals of its device. `held` is rows by items. `items` is one list for all
        rows, or has a list for each.
        """
        devices = held @ self._by_item
        rows = np.arange(held.shape[0])
        if not devices.nnz:
            return np.zeros((len(rows), items.shape[-1]), bool)
        has_own = marked(devices @ self._kinds_made, rows, self._kinds[items])
        is_rival = marked((held * self.is_accessory) @ self._by_item @ self._own_kinds, rows, self._kinds[items])
        is_other = (self.of_items[items] >= 0) & ~marked(devices, rows, self.of_items[items])
        return is_other & np.where(self.is_accessory[items], has_own, is_rival)


def _purpose(title: str) -> Words:
    """The words after "for". Empty if there are none, or if they name several things."""
    found = _FOR.search(title)
    return tuple(title_words(found[1])) if found and not _SEVERAL.search(title, found.start()) else ()


def _device(words: Words, numbers: dict[Words, int]) -> int:
    """The device with the longest name among the words."""
    return next((numbers[run] for run in _runs(words) if run in numbers), -1)


def _runs(words: Words) -> Iterator[Words]:
    """The longest come first."""
    return (words[at : at + size] for size in range(len(words), 0, -1) for at in range(len(words) - size + 1))
