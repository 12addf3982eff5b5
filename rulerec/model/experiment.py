"""Which customers an experiment holds out."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from rulerec.settings.experiment import ExperimentSettings


def in_holdout(user_ids: Iterable[str], experiment: ExperimentSettings) -> np.ndarray:
    """A mask that depends on the name and the id alone, so that every run, server and read-out agrees on it."""
    draws = [int.from_bytes(sha256(f"{experiment.name}:{user}".encode()).digest()[:4]) for user in user_ids]
    return np.array(draws) < experiment.holdout * 2**32
