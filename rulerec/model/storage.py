"""The model folder: Parquet, JSON and safetensors under a manifest with a format version and checksums."""

from pathlib import Path
from typing import Any

import pandas as pd
from safetensors.torch import load_file, save_file

from rulerec.data.histories import Histories
from rulerec.errors import InputError
from rulerec.graph.graph import Graph
from rulerec.model.facts import Facts
from rulerec.model.folder import MANIFEST, read_folder, write_folder
from rulerec.model.scorer import Scorer
from rulerec.settings import Settings
from rulerec.training.backbone import Backbone, Catalogue, create_backbone
from rulerec.training.rule_scores import RuleModel


def save_model(folder: Path, facts: Facts, scorer: Scorer, settings: Settings, timed: bool) -> None:
    sections = {"model", "seed", "linking", "features", "training", "recommend", settings.model}

    def write(draft: Path) -> None:
        (draft / "facts").mkdir()
        facts.save(draft / "facts")
        scorer.histories.save(draft / "histories.parquet")
        save_backbone(scorer.backbone, draft / "backbone.safetensors")
        if scorer.graph is not None and scorer.rules is not None:
            (draft / "graph").mkdir()
            scorer.graph.save(draft / "graph")
            scorer.rules.save(draft)
        if scorer.expected_sizes is not None:
            pd.DataFrame({"size": scorer.expected_sizes}).to_parquet(draft / "expected_sizes.parquet")

    stored = settings.model_dump(mode="json", include=sections)
    write_folder(folder, {"settings": stored, "trained_items": scorer.backbone.n_items, "timed": timed}, write)


def load_model(folder: Path, device: str) -> tuple[Facts, Scorer, Settings, bool]:
    return read_folder(folder, lambda checked, manifest: _read(checked, manifest, device))


def _read(folder: Path, manifest: dict[str, Any], device: str) -> tuple[Facts, Scorer, Settings, bool]:
    settings, facts = Settings.from_values(manifest["settings"], str(folder / MANIFEST)), Facts.load(folder / "facts")
    catalogue = facts.catalogue(manifest["trained_items"], manifest["timed"])
    has_rules, has_sizes = (f"{name}.parquet" in manifest["sha256"] for name in ("rules", "expected_sizes"))
    scorer = Scorer(
        load_backbone(folder / "backbone.safetensors", catalogue, settings, device),
        Histories.of_users(pd.read_parquet(folder / "histories.parquet"), len(facts.users), len(facts.items)),
        Graph.load(folder / "graph") if has_rules else None,
        RuleModel.load(folder) if has_rules else None,
        pd.read_parquet(folder / "expected_sizes.parquet")["size"].to_numpy() if has_sizes else None,
    )
    return facts, scorer, settings, manifest["timed"]


def save_backbone(backbone: Backbone, path: Path) -> None:
    save_file({name: values.cpu().contiguous() for name, values in backbone.state_dict().items()}, path)


def load_backbone(path: Path, catalogue: Catalogue, settings: Settings, device: str) -> Backbone:
    backbone = create_backbone(catalogue, settings, l2=0.0, device=device)
    try:
        backbone.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the settings in {MANIFEST}. Restore the folder from a copy.") from error
    return backbone
