from collections.abc import Iterator
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn


class Trainable(nn.Module):
    """What the one training loop needs of a model."""

    epochs = 60
    """The most epochs; validation usually stops training sooner."""
    patience = 4
    """Validations without a gain before training stops."""
    validate_every = 1
    learning_rate = 0.001
    averaging = 0.0
    """Above 0, the model kept is a moving average of the epochs' weights, with this decay."""

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        """One epoch: yield each batch's loss. The loop takes an optimiser step before asking for the next."""
        yield from ()

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)

    def rate_factor(self, epoch: int) -> float:
        """What the learning rate is multiplied by in an epoch, counted from 0."""
        return 1.0

    def after_step(self) -> None:
        """Runs between the optimiser's step and the next batch, with no gradients: the place to clip weights."""

    def tensor(self, array: np.ndarray) -> Tensor:
        """`array` on the model's device: integers as int64, and other numbers as float32."""
        kind = {"b": torch.bool, "f": torch.float32}.get(array.dtype.kind, torch.int64)
        return torch.as_tensor(array, dtype=kind, device=next(chain(self.parameters(), self.buffers())).device)
