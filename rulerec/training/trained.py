"""The Train stage: runs `Training`, and makes of its result a model to measure and a model to publish."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rulerec.backbones.trainable import FrozenModule
from rulerec.data.assortment import Assortment
from rulerec.data.dataset import Dataset
from rulerec.data.histories import Histories
from rulerec.data.splits import TEST, VALID, Split, before_the_test
from rulerec.evaluation.hindsight import best_plain_baseline
from rulerec.explain.curation import Curation, EditedRules
from rulerec.graph.building import build_graph
from rulerec.graph.evidence import suited_to
from rulerec.graph.graph import Graph
from rulerec.model.recommender import Recommender
from rulerec.model.shop_data import ShopData
from rulerec.model.storage import TrainedOn
from rulerec.rules.features import PairFeatures
from rulerec.rules.figures import FIGURES
from rulerec.rules.selection import SelectedRules
from rulerec.rules.terms import BACKBONE
from rulerec.rules.weights import TaskWeights, backbone_alone
from rulerec.settings import Settings
from rulerec.tasks import MAIN_TASK, PAGES
from rulerec.training.fitting import Fitted, Inputs, Training
from rulerec.training.paper import PaperTraining
from rulerec.training.tuning import Tuned, backbone_inputs
from rulerec.training.variety import choose_variety


@dataclass(frozen=True)
class Trained:
    get_model: Callable[[], Recommender]
    get_measured: Callable[[], Recommender] | None
    """Most stages read only one of the two models, so each is loaded when it is first asked for."""
    record: dict[str, Any]
    """`l2`, `epochs`, the `curves`, the `choices` in words, and with rules `lambda` and `base_weight`."""

    @cached_property
    def model(self) -> Recommender:
        """The published model."""
        return self.get_model()

    @cached_property
    def measured(self) -> Recommender:
        """The model that has not seen the test rows: `model` itself where the data came with its split."""
        return self.get_measured() if self.get_measured else self.model

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model")
        if self.get_measured:
            self.measured.save(folder / "measured")
        (folder / "training.json").write_text(json.dumps(self.record))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        model = partial(Recommender.load, folder / "model", device)
        measured = partial(Recommender.load, folder / "measured", device) if (folder / "measured").exists() else None
        return cls(model, measured, json.loads((folder / "training.json").read_text()))


def train(
    dataset: Dataset,
    split: Split,
    links: pd.DataFrame | None,
    inferred: pd.DataFrame | None,
    graph: Graph | None,
    features: PairFeatures | None,
    selected: SelectedRules | None,
    tuned: Tuned,
    settings: Settings,
    edited: EditedRules | None = None,
    checkpoints: Path | None = None,
) -> Trained:
    """Train the `tuned` backbone on the held-out rows of `split`, jointly with the `selected` rules if there are any.

    `links` and `inferred` are what the graph was built from, and the model keeps them for updates. `edited` switches
    off rules of a backbone that learns its own. A killed run resumes from the folder `checkpoints`.
    """
    past = before_the_test(dataset, split)
    assortment = Assortment(past.items, past.item_attributes)

    def graph_of(dataset: Dataset) -> Graph:
        linked = dataset.with_links(links)
        built = build_graph(linked, linked.links, inferred, settings.graph.roles)
        return suited_to(built, split.train, split.sequential)

    graph = graph or graph_of(past)
    curation = edited.curation(graph) if edited and selected else Curation()
    latest = None if past is dataset else (Assortment(dataset.items, dataset.item_attributes), graph_of(dataset))
    inputs = Inputs(assortment, graph, selected and selected.table, features, curation, latest)
    backbone = tuned.backbone(backbone_inputs(past, split), settings)
    variety = choose_variety(backbone, split, assortment, settings)
    is_paper = settings.training.objective == "paper" and selected is not None
    training = (PaperTraining if is_paper else Training)(backbone, split, inputs, settings, checkpoints)
    before_test, with_test = training.run()
    if edited and not selected:
        _switch_off(edited, [before_test, with_test])
    figures = selected.table[FIGURES] if selected else pd.DataFrame(columns=FIGURES)
    repeats = split.repeats(settings.recommend.repeats)
    stored = settings.changed({"recommend": {"repeats": repeats, "family_cap": variety.family_cap}})
    baseline = best_plain_baseline(split, repeats, settings.seed)

    def model_of(fitted: Fitted, dataset: Dataset, last_part: int) -> Recommender:
        events, browsing = (
            rows[rows["part"] <= last_part].drop(columns="part")
            for rows in (split.events_until(last_part), split.browsing)
        )
        data = ShopData.of(dataset.with_links(links), split.customers, events, browsing, inferred)
        vars(data)["histories"] = fitted.snapshot.histories  # fills the cache, since they hold the same rows
        last_time = fitted.snapshot.histories.last_time
        trained_on = TrainedOn(int(events["liked"].sum()), None if np.isnan(last_time) else last_time, baseline)
        return Recommender(data, replace(fitted.snapshot), fitted.weights, figures, stored, trained_on)

    measured = model_of(before_test, past, VALID)
    model = measured if split.given else model_of(with_test, dataset, TEST)
    record: dict[str, Any] = {
        "l2": tuned.l2,
        "epochs": tuned.epochs,
        "screened_out": training.screened_out,
        "choices": [*_choices(split, model.histories, settings), variety.choice],
    }
    if selected:
        weights = model.weights[MAIN_TASK].known
        # The backbone's weight for a query that has a history, and is otherwise the mean one.
        at = weights.terms.index(BACKBONE)
        base_weight = weights.at(np.array([[1, *weights.context_range[1][1:]]]))[0, at] / weights["scale"][at]
        record |= {"lambda": training.rule_loss_weight, "base_weight": float(base_weight)}
    record["curves"] = [
        asdict(curve) for curve in (*tuned.curves, *training.curves) if curve.losses or curve.validation
    ]
    return Trained(lambda: model, None if split.given else lambda: measured, record)


def _switch_off(edited: EditedRules, models: list[Fitted]) -> None:
    off = edited.left_out_of(list(models[-1].snapshot.backbone.own_rules()["rule"]))
    for snapshot, weights in models:
        if isinstance(snapshot.backbone, FrozenModule):
            snapshot.backbone.module.switch_off(off)
        weights |= {task: TaskWeights(backbone_alone(snapshot.backbone)) for task in weights if task not in PAGES}


def _choices(split: Split, histories: Histories, settings: Settings) -> list[str]:
    """What the defaults made of the data, a sentence each."""
    timeline = split.timeline
    if split.by_time:
        day = pd.Timestamp(histories.last_time, unit="s")
        time = f"The orders have dates, so the lists are for what comes after {day:%Y-%m-%d}."
    elif split.sequential:
        why = "validation is not one window of time" if timeline.dated else "there are no dates"
        time = f"The orders are in sequence, so the lists are for the next one. Trends are not used: {why}."
    elif timeline.ordered:
        time = "The validation rows are not each customer's latest, so a history is read with no regard to its order."
    else:
        time = "The data has no times or positions, so a history is read with no regard to its order."

    offered = "are" if split.repeats(settings.recommend.repeats) else "are not"
    why = f"{split.repeat_share:.0%} of the validation purchases are repeats"
    if settings.recommend.repeats is not None:
        why = "recommend.repeats says so"
    return [time, f"Items already bought {offered} offered again: {why}."]
