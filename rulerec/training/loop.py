"""The one training loop: early stopping on validation, weight averaging, and checkpoints to resume from."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from rulerec.progress import track
from rulerec.training.trainable import Trainable

SECONDS_BETWEEN_CHECKPOINTS = 30.0
Weights = dict[str, Tensor]


@dataclass
class Curve:
    """How one run of the loop went."""

    name: str
    losses: list[float] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)
    """Epochs done, and the validation figure then."""

    @property
    def best(self) -> tuple[int, float]:
        return max(self.validation, key=lambda point: point[1], default=(len(self.losses), float("nan")))


def train(
    model: Trainable,
    name: str,
    seed: int,
    epochs: int,
    validate: Callable[[], float] | None = None,
    checkpoints: Path | None = None,
) -> Curve:
    """Train for `epochs`, or until `validate` stops rising, and leave the model at its best."""
    if not epochs:
        return Curve(name, validation=[(0, validate())] if validate else [])
    optimizer, curve, saved_at, saved = model.optimizer(), Curve(name), time.monotonic(), False
    rates = [group["lr"] for group in optimizer.param_groups]
    average, best = _copy(model), _copy(model)
    checkpoint = checkpoints / f"{name}.safetensors" if checkpoints else None
    if checkpoint and checkpoint.exists():
        curve, average, best = _resume(checkpoint, model, optimizer)

    for epoch in track(range(len(curve.losses), epochs), name):
        if curve.validation and epoch - curve.best[0] >= model.patience * model.validate_every:
            break
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * model.rate_factor(epoch)
        curve.losses.append(_run_epoch(model, optimizer, np.random.default_rng([seed, epoch])))
        latest, decay = _copy(model), min(model.averaging, epoch / (epoch + 3))
        average = {key: weights.lerp(average[key], decay) for key, weights in latest.items()} if decay else latest
        if validate is None:
            best = average
        elif (epoch + 1) % model.validate_every == 0 or epoch + 1 == epochs:
            model.load_state_dict(average, strict=False)
            curve.validation.append((epoch + 1, validate()))
            best = average if curve.best[0] == epoch + 1 else best
            model.load_state_dict(latest, strict=False)
        if checkpoint and time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            _save(checkpoint, model, optimizer, curve, average, best)
            saved_at, saved = time.monotonic(), True
    if checkpoint and saved:
        _save(checkpoint, model, optimizer, curve, average, best)
    model.load_state_dict(best, strict=False)
    return curve


def _run_epoch(model: Trainable, optimizer: torch.optim.Optimizer, rng: np.random.Generator) -> float:
    torch.manual_seed(int(rng.integers(2**31)))  # each epoch seeds itself, so a resumed run repeats an unbroken one
    model.train()
    losses = []
    for loss in model.losses(rng):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            model.after_step()
        losses.append(loss.item())
    model.eval()
    return float(np.mean(losses)) if losses else 0.0


def _copy(model: Trainable) -> Weights:
    return {key: weights.detach().clone() for key, weights in model.named_parameters()}


def _save(
    path: Path, model: Trainable, optimizer: torch.optim.Optimizer, curve: Curve, average: Weights, best: Weights
) -> None:
    groups = {"latest": _copy(model), "average": average, "best": best, **optimizer.state_dict()["state"]}
    tensors = {f"{group}/{key}": part.cpu().clone() for group, parts in groups.items() for key, part in parts.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path.with_suffix(".partial"), metadata={"curve": json.dumps(asdict(curve))})
    path.with_suffix(".partial").replace(path)


def _resume(path: Path, model: Trainable, optimizer: torch.optim.Optimizer) -> tuple[Curve, Weights, Weights]:
    groups: dict[str, Weights] = {}
    with safe_open(path, "pt", device=str(next(model.parameters()).device)) as file:
        stored = json.loads(file.metadata()["curve"])
        for name in file.keys():  # noqa: SIM118 (not a dict)
            group, key = name.split("/", 1)
            groups.setdefault(group, {})[key] = file.get_tensor(name).clone()
    model.load_state_dict(groups["latest"], strict=False)
    state = {int(group): parts for group, parts in groups.items() if group.isdigit()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    curve = Curve(stored["name"], stored["losses"], [(epoch, figure) for epoch, figure in stored["validation"]])
    return curve, groups["average"], groups["best"]
