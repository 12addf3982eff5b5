"""A backbone that is someone else's model: a function from the purchases to user and item vectors."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from rulerec.backbones.frozen import UserVectors
from rulerec.backbones.trainable import Backbone, BackboneInputs
from rulerec.data.histories import Histories
from rulerec.settings import Settings
from rulerec.support.errors import InputError

Factorise = Callable[[sparse.csr_matrix], Any]


class Factors(Backbone):
    """The function is called anew at each moment that training goes through, with the rows up to that moment."""

    epochs = 0

    def __init__(self, inputs: BackboneInputs, settings: Settings, function: Factorise | None) -> None:
        """Without a `function`, it is the one that `settings.model` names as `FILE.py:NAME`."""
        super().__init__(inputs, settings, l2=0.0)
        file, _, name = settings.model.rpartition(":")
        function = function or (runpy.run_path(file).get(name) if Path(file).is_file() else None)
        if not callable(function):
            raise InputError(f'model is "{settings.model}", which names no function. Write FILE.py:NAME.')
        self.function = function

    def learn_from(self, histories: Histories) -> None:
        self.histories = histories
        returned = self.function(sparse.csr_matrix(histories.bought, copy=True))
        self.vectors = [
            np.array(vectors, np.float32, order="C", ndmin=2) for vectors in ([0] if returned is None else returned)
        ]
        shapes = [vectors.shape for vectors in self.vectors]
        wanted = [(count, shapes[0][-1]) for count in histories.bought.shape]
        if shapes != wanted or not all(np.isfinite(vectors).all() for vectors in self.vectors):
            raise InputError(
                f"The function for the factors must return two finite arrays, of {wanted[0]} for the users and "
                f"{wanted[1]} for the items. It returned {shapes[:3]}."
            )

    def frozen(self) -> UserVectors:
        users, items = self.vectors
        return UserVectors.of(users, items, np.zeros(self.n_items, np.float32), self.histories)
