"""The step between a shop's own ids and the positions that arrays use."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from rulerec.support.errors import InputError


class Vocabulary:
    """Maps one namespace of the user's own ids to positions and back."""

    def __init__(self, ids: Iterable[str], noun: str) -> None:
        self.ids = np.array(ids if isinstance(ids, pd.Series) else list(ids), dtype=object)
        self.noun = noun
        self._positions = {text: position for position, text in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.noun} ids>"

    def find(self, ids: Iterable[object]) -> np.ndarray:
        """Positions of `ids`, with -1 for an unknown one. The number 42 finds the id "42"."""
        if isinstance(ids, pd.Series):  # a table's column repeats its ids, so each is looked up once
            codes, distinct = pd.factorize(ids, use_na_sentinel=False)
            return self.find(distinct.to_numpy(object))[codes]
        return np.array([self._positions.get(str(text), -1) for text in ids], np.int32)

    def named(self, positions: Iterable[int]) -> pd.api.extensions.ExtensionArray:
        """The ids at `positions`, as a column of text. That of -1 is missing."""
        return pd.array(self.ids, dtype="str").take(np.asarray(positions, int), allow_fill=True)

    def require(self, ids: Iterable[object]) -> np.ndarray:
        """Positions of `ids`, all of which must be known."""
        ids = ids if isinstance(ids, pd.Series) else list(ids)
        positions = self.find(ids)
        if (positions < 0).any():
            unknown = ", ".join(repr(str(text)) for text in np.array(ids, object)[positions < 0][:5])
            raise InputError(f"Unknown {self.noun} id: {unknown}. The model has {len(self):,} {self.noun}s.")
        return positions
