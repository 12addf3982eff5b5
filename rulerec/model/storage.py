"""What a model folder holds: Parquet, JSON and safetensors, and nothing pickled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy

from rulerec.backbones.frozen import ARRAY_BACKBONES, BackboneInputs, FrozenBackbone
from rulerec.data.assortment import Assortment
from rulerec.graph.graph import Graph
from rulerec.model import older_formats
from rulerec.model.folder import FORMAT, MANIFEST, read_folder, stored_settings, write_folder
from rulerec.model.shop_data import ShopData
from rulerec.rules.new_items import NewItems
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.weights import TaskWeights, Weights
from rulerec.settings import Settings
from rulerec.support.errors import InputError, missing_package
from rulerec.support.limits import check_device

STORED_SETTINGS = {
    "model",
    "seed",
    "preset",
    "data",
    "linking",
    "graph",
    "features",
    "training",
    "recommend",
    "wording",
    "experiment",
}


@dataclass(frozen=True)
class TrainedOn:
    """The rows that set the weights. An update brings more rows, and leaves this as it is."""

    purchases: int
    last_time: float | None
    baseline: str = "buy_again"
    """The plain baseline that did best on their held-out part. An experiment's holdout gets its lists."""


class Stored(NamedTuple):
    """All that a model folder holds. These are the arguments of `Recommender`."""

    data: ShopData
    snapshot: Snapshot
    weights: dict[str, TaskWeights]
    figures: pd.DataFrame
    """What mining and selection measured of each `rule`. It is for people to read, and no score depends on it."""
    settings: Settings
    trained_on: TrainedOn
    overrides: pd.DataFrame | None = None
    """As `read_overrides` gives them."""


def coefficients(weights: dict[str, TaskWeights]) -> pd.DataFrame:
    """Every weight in one table, with its `task` and the `items` that it is for: `known` or `new`."""
    tables = {(task, items): own.table for task, both in weights.items() for items, own in both.by_items.items()}
    return pd.concat(tables, names=["task", "items"]).reset_index(["task", "items"]).reset_index(drop=True)


def save_model(folder: Path, model: Stored) -> None:
    data, snapshot, weights, figures, settings, trained_on, overrides = model

    def write(draft: Path) -> None:
        for name, part in (("facts", data), ("graph", snapshot.graph)):
            (draft / name).mkdir()
            part.save(draft / name)
        (draft / "backbone.safetensors").write_bytes(safetensors.numpy.save(snapshot.backbone.arrays()))
        coefficients(weights).to_parquet(draft / "weights.parquet")
        figures.to_parquet(draft / "figures.parquet")
        if overrides is not None:
            overrides.to_parquet(draft / "overrides.parquet")
        if snapshot.new_items is not None:
            pd.DataFrame(snapshot.new_items._asdict()).to_parquet(draft / "expected_popularity.parquet")

    privacy = {"min_customers", "public_columns", "sensitive"}
    sections = dict.fromkeys({*STORED_SETTINGS, settings.model}, True) | {"privacy": privacy}
    manifest = {
        "settings": settings.model_dump(mode="json", include=sections),
        "backbone": type(snapshot.backbone).__name__,
        "trained_users": snapshot.trained_users,
        "trained_items": snapshot.backbone.n_items,
        "trained_purchases": trained_on.purchases,
        "trained_until": trained_on.last_time,
        "baseline": trained_on.baseline,
        "min_customers": snapshot.min_customers,
        "least_support": snapshot.least_support,
        "tasks": {
            task: own.options | {"context": {items: part.context_range for items, part in own.by_items.items()}}
            for task, own in weights.items()
        },
    }
    write_folder(folder, manifest, write)


def load_model(folder: Path, device: str) -> Stored:
    check_device(device)
    return read_folder(folder, lambda checked, manifest: _read(checked, manifest, device))


def _read(folder: Path, manifest: dict[str, Any], device: str) -> Stored:
    settings = stored_settings(manifest, folder)
    try:
        if manifest["format"] == 1:
            manifest, data, arrays, user_attributes = older_formats.first_format(folder, manifest)
        else:
            data, user_attributes = ShopData.load(folder / "facts"), None
            arrays = safetensors.numpy.load((folder / "backbone.safetensors").read_bytes())
        if manifest["backbone"] in ARRAY_BACKBONES:
            backbone: FrozenBackbone = ARRAY_BACKBONES[manifest["backbone"]](**arrays)
        else:
            inputs = data.backbone_inputs(manifest["trained_users"], manifest["trained_items"], user_attributes)
            backbone = _logic_backbone(arrays, inputs, settings, device)
        is_current = manifest["format"] == FORMAT
        graph = Graph.load(folder / "graph") if is_current else older_formats.graph_of(folder, data, settings)
        snapshot = Snapshot(
            data.histories,
            Assortment(data.items, data.item_attributes),
            graph,
            backbone,
            manifest["trained_users"],
            manifest["min_customers"],
            manifest.get("least_support", 0),
            _new_items(folder, data),
        )
        weights, figures = _weights(folder, manifest) if is_current else older_formats.weights_of(folder, snapshot)
        baseline = manifest.get("baseline", TrainedOn.baseline)
        trained_on = TrainedOn(manifest["trained_purchases"], manifest["trained_until"], baseline)
        overrides = pd.read_parquet(path) if (path := folder / "overrides.parquet").exists() else None
        return Stored(data, snapshot, weights, figures, settings, trained_on, overrides)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"The files in {folder} do not fit its {MANIFEST}. Restore the folder from a copy.") from error


def _weights(folder: Path, manifest: dict[str, Any]) -> tuple[dict[str, TaskWeights], pd.DataFrame]:
    table = pd.read_parquet(folder / "weights.parquet")
    tasks = table.pop("task")
    items = table.pop("items")
    weights = {}
    for task, options in manifest["tasks"].items():
        for name, context in options.pop("context").items():
            options[name] = Weights(table, context).keep((tasks == task) & (items == name))
        weights[task] = TaskWeights(**options)
    return weights, pd.read_parquet(folder / "figures.parquet")


def _new_items(folder: Path, data: ShopData) -> NewItems | None:
    """Format 1 had other names, and before format 3 the new items were those with no sales."""
    for path in folder.glob("expected_*.parquet"):
        table = pd.read_parquet(path).rename(columns={"size": "log_popularity"})
        is_new = table.get("is_new", data.histories.popularity == 0)
        return NewItems(np.asarray(is_new), table["log_popularity"].to_numpy())
    return None


def _logic_backbone(
    arrays: dict[str, np.ndarray], inputs: BackboneInputs, settings: Settings, device: str
) -> FrozenBackbone:
    try:
        from rulerec.backbones.registry import load_module  # imports torch, which the other models answer without
    except ModuleNotFoundError as error:
        raise missing_package(error, f"A model trained as {settings.model}") from error
    return load_module(arrays, inputs, settings, device)
