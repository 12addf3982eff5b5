"""The one training loop: early stopping on validation, weight averaging, and checkpoints to resume from."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from rulerec.backbones.adam import Adam, Group
from rulerec.support.files import replacing
from rulerec.support.progress import track

SECONDS_BETWEEN_CHECKPOINTS = 30.0
CPU = torch.device("cpu")
Parameters = dict[str, Tensor]


class Trainable(nn.Module):
    """What the loop needs of a model."""

    epochs = 60
    """The most epochs; validation usually stops training sooner."""
    patience = 4
    """Validations without a gain before training stops."""
    validate_every = 1
    learning_rate = 0.001
    averaging = 0.0
    """Above 0, the model kept is a moving average of the epochs' weights, with this decay."""

    def __init__(self) -> None:
        super().__init__()
        self._here: Tensor = nn.Buffer(torch.empty(0), persistent=False)
        """It moves with the model, and tells its device more quickly than a search of the parameters."""

    @property
    def device(self) -> torch.device:
        return self._here.device

    def losses(self, rng: np.random.Generator) -> Iterator[Tensor]:
        """One epoch: yield each batch's loss. The loop takes an optimiser step before asking for the next."""
        yield from ()

    def groups(self) -> list[Group]:
        return [Group([*self.parameters()], self.learning_rate)]

    def rate_factor(self, epoch: int) -> float:
        """What the learning rate is multiplied by in an epoch, counted from 0."""
        return 1.0

    def after_step(self) -> None:
        """Runs between the optimiser's step and the next batch, with no gradients: the place to clip weights."""

    def tensor(self, array: np.ndarray) -> Tensor:
        """`array` on the model's device: integers as int64, and other numbers as float32."""
        kind = {"b": torch.bool, "f": torch.float32}.get(array.dtype.kind, torch.int64)
        return torch.as_tensor(array, dtype=kind, device=self.device)


@dataclass
class Curve:
    """How one fit went."""

    name: str
    losses: list[float] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)
    """Epochs done, and the validation figure then."""

    @property
    def best(self) -> tuple[int, float]:
        return max(self.validation, key=lambda point: point[1], default=(len(self.losses), float("nan")))


class Fit:
    """One optimisation of a model. It can stop and go on, also after a kill if it has a folder for checkpoints."""

    def __init__(self, model: Trainable, name: str, seed: int, checkpoints: Path | None = None) -> None:
        self.model = model
        self.seed = seed
        self.curve = Curve(name)
        self.optimizer = Adam(model.groups())
        self.weights: Parameters = {key: weights.detach() for key, weights in model.named_parameters()}
        """The model's own tensors."""
        self.average = _copied(self.weights) if model.averaging else self.weights
        self.best: Parameters = {}
        """The average at the best validation so far, if there has been one."""
        self.latest: Parameters = {}
        """The weights to go on from, while the model holds others."""
        self.checkpoint = checkpoints / f"{name}.safetensors" if checkpoints else None
        if self.checkpoint and self.checkpoint.exists():
            self._resume(self.checkpoint)

    def run(self, epochs: int, validate: Callable[[], float] | None = None) -> Curve:
        """Go on until `epochs` are done in all, or until `validate` stops rising, and leave the model at its best."""
        model = self.model
        curve = self.curve
        if not self.weights:
            curve.validation = curve.validation or ([(0, validate())] if validate else [])
            return curve

        self._show_latest()
        saved_at = time.monotonic()
        for epoch in track(range(len(curve.losses), epochs), curve.name):
            if curve.validation and epoch - curve.best[0] >= model.patience * model.validate_every:
                break
            self._run_epoch(epoch)
            if validate is not None and ((epoch + 1) % model.validate_every == 0 or epoch + 1 == epochs):
                self._show(self.average)
                curve.validation.append((epoch + 1, validate()))
                if curve.best[0] == epoch + 1:
                    self.best = _copied(self.average)
                self._show_latest()
            if self.checkpoint and time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                self._save(self.checkpoint)
                saved_at = time.monotonic()
        self._show(self.best or self.average)
        return curve

    def _run_epoch(self, epoch: int) -> None:
        model = self.model
        rng = np.random.default_rng([self.seed, epoch])  # so that a resumed fit repeats an unbroken one
        losses = []
        model.train()
        with seeded(int(rng.integers(2**31)), model.device):
            for loss in model.losses(rng):
                loss.backward()
                with torch.no_grad():
                    self.optimizer.step(model.rate_factor(epoch))
                    model.after_step()
                losses.append(loss.item())
        model.eval()

        self.curve.losses.append(float(np.mean(losses)) if losses else 0.0)
        if model.averaging:
            for key, weights in self.weights.items():
                self.average[key].lerp_(weights, 1 - min(model.averaging, epoch / (epoch + 3)))

    def _show(self, others: Parameters) -> None:
        """Put other weights into the model, and keep its own to go on from."""
        if others is not self.weights:
            self.latest = _copied(self.weights)
            self.model.load_state_dict(others, strict=False)

    def _show_latest(self) -> None:
        self.model.load_state_dict(self.latest, strict=False)
        self.latest = {}

    def _save(self, path: Path) -> None:
        average = self.average if self.model.averaging else {}
        groups = {"latest": self.weights, "average": average, "best": self.best, "adam": self.optimizer.state}
        tensors = {f"{group}/{key}": part.cpu() for group, parts in groups.items() for key, part in parts.items()}
        with replacing(path) as draft:
            safetensors.torch.save_file(tensors, draft, {"curve": json.dumps(asdict(self.curve))})

    def _resume(self, path: Path) -> None:
        groups: dict[str, Parameters] = {}
        with safetensors.safe_open(path, "pt", device=str(self.model.device)) as file:
            curve = json.loads(file.metadata()["curve"])
            for name in file.keys():  # noqa: SIM118 (not a dict)
                group, key = name.split("/", 1)
                groups.setdefault(group, {})[key] = file.get_tensor(name).clone()
        self.latest = groups["latest"]
        self.average = groups.get("average", self.weights)
        self.best = groups.get("best", {})
        self.optimizer.state = groups["adam"]
        self.curve = Curve(curve["name"], curve["losses"], [(epoch, figure) for epoch, figure in curve["validation"]])


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Within the block, torch's random numbers follow from `seed`. Afterwards the caller's own go on as before."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


def _copied(parameters: Parameters) -> Parameters:
    return {key: weights.clone() for key, weights in parameters.items()}
