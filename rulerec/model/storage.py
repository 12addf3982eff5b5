"""What a model folder holds: Parquet, JSON and safetensors, and nothing pickled."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
import safetensors.numpy

from rulerec.graph.graph import Graph
from rulerec.model import format_1
from rulerec.model.folder import MANIFEST, read_folder, stored_settings, write_folder
from rulerec.model.shop_data import BackboneInputs, ShopData
from rulerec.ranking.backbones import ARRAY_BACKBONES, FrozenBackbone
from rulerec.ranking.new_items import NewItems
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule_set import PAGES, RuleSet, Task
from rulerec.rules.starting_terms import starting_cart, starting_page
from rulerec.settings import Settings
from rulerec.support.errors import InputError, missing_package
from rulerec.support.limits import check_device

STORED_SETTINGS = {"model", "seed", "preset", "data", "linking", "features", "training", "recommend", "wording"}


@dataclass(frozen=True)
class TrainedOn:
    """The rows that set the weights. An update brings more rows, and leaves this as it is."""

    purchases: int
    last_time: float | None


class Stored(NamedTuple):
    """All that a model folder holds. These are the arguments of `Recommender`."""

    data: ShopData
    scorer: Scorer
    settings: Settings
    trained_on: TrainedOn


def save_model(folder: Path, model: Stored) -> None:
    data, scorer, settings, trained_on = model

    def write(draft: Path) -> None:
        (draft / "facts").mkdir()
        data.save(draft / "facts")
        (draft / "backbone.safetensors").write_bytes(safetensors.numpy.save(scorer.backbone.arrays()))
        if scorer.graph is not None and scorer.rules is not None:
            for name, part in (("graph", scorer.graph), ("rules", scorer.rules)):
                (draft / name).mkdir()
                part.save(draft / name)
        for task, rules in scorer.other_tasks.items():
            (draft / "rules" / task).mkdir()
            rules.save(draft / "rules" / task)
        if scorer.new_items is not None:
            pd.DataFrame(scorer.new_items._asdict()).to_parquet(draft / "expected_popularity.parquet")

    privacy = {"min_customers", "public_columns", "sensitive"}
    sections = dict.fromkeys({*STORED_SETTINGS, "experiment", settings.model}, True) | {"privacy": privacy}
    manifest = {
        "settings": settings.model_dump(mode="json", include=sections),
        "backbone": type(scorer.backbone).__name__,
        "trained_users": scorer.trained_users,
        "trained_items": scorer.backbone.n_items,
        "trained_purchases": trained_on.purchases,
        "trained_until": trained_on.last_time,
        "min_customers": scorer.min_customers,
    }
    write_folder(folder, manifest, write)


def load_model(folder: Path, device: str) -> Stored:
    check_device(device)
    return read_folder(folder, lambda checked, manifest: _read(checked, manifest, device))


def _read(folder: Path, manifest: dict[str, Any], device: str) -> Stored:
    settings = stored_settings(manifest, folder)
    try:
        read_parts = format_1.read_parts if manifest["format"] == 1 else _read_parts
        manifest, data, arrays, graph, rules, expected, user_attributes = read_parts(folder, manifest)
        if manifest["backbone"] in ARRAY_BACKBONES:
            backbone: FrozenBackbone = ARRAY_BACKBONES[manifest["backbone"]](**arrays)
        else:
            inputs = data.backbone_inputs(manifest["trained_users"], manifest["trained_items"], user_attributes)
            backbone = _logic_backbone(arrays, inputs, settings, device)
        scorer = Scorer(backbone, data.histories, manifest["trained_users"], manifest["min_customers"], graph, rules)
        scorer = replace(
            scorer, new_items=_new_items(expected, data), other_tasks=_other_tasks(folder, manifest, scorer)
        )
        return Stored(data, scorer, settings, TrainedOn(manifest["trained_purchases"], manifest["trained_until"]))
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"The files in {folder} do not fit its {MANIFEST}. Restore the folder from a copy.") from error


def _new_items(table: pd.DataFrame | None, data: ShopData) -> NewItems | None:
    """Before format 3, the new items were those with no sales."""
    if table is None:
        return None
    is_new = table["is_new"].to_numpy() if "is_new" in table else data.histories.popularity == 0
    return NewItems(is_new, table["log_popularity"].to_numpy())


def _other_tasks(folder: Path, manifest: dict[str, Any], scorer: Scorer) -> dict[Task, RuleSet]:
    """Before format 3, only the next order had weights, so carts and pages get the starting ones."""
    if manifest["format"] >= 3:
        tasks = [task for task in get_args(Task) if f"rules/{task}/rules.json" in manifest["sha256"]]
        return {task: RuleSet.load(folder / "rules" / task) for task in tasks}
    if scorer.graph is None or scorer.rules is None:
        return {}
    popularity = scorer.histories.popularity
    starting: dict[Task, RuleSet] = {page: starting_page(scorer.graph, page, popularity) for page in PAGES}
    if scorer.rules.concave and not scorer.rules.filters and scorer.histories.has_baskets:
        starting["cart"] = starting_cart(scorer.graph, scorer.rules, popularity)
    return starting


def _logic_backbone(
    arrays: dict[str, np.ndarray], inputs: BackboneInputs, settings: Settings, device: str
) -> FrozenBackbone:
    try:
        from rulerec.training.models import load_module  # imports torch, which the other models answer without
    except ModuleNotFoundError as error:
        raise missing_package(error, f"A model trained as {settings.model}") from error
    return load_module(arrays, inputs, settings, device)


def _read_parts(folder: Path, manifest: dict[str, Any]) -> format_1.Parts:
    has_rules = "rules/rules.json" in manifest["sha256"]
    expected = None
    if "expected_popularity.parquet" in manifest["sha256"]:
        expected = pd.read_parquet(folder / "expected_popularity.parquet")
    return format_1.Parts(
        manifest=manifest,
        data=ShopData.load(folder / "facts"),
        arrays=safetensors.numpy.load((folder / "backbone.safetensors").read_bytes()),
        graph=Graph.load(folder / "graph") if has_rules else None,
        rules=RuleSet.load(folder / "rules") if has_rules else None,
        expected_popularity=expected,
    )
