"""Every stage, declared once. `rulerec.Run` computes them in memory, and the pipeline makes a Luigi task of each.

A stage is a function. Each parameter that is named after another stage receives that stage's result.
The others are given from outside: `settings`, `source` (a path or a URL), `edited` (the user's rules.csv, or None),
`window` (the test rows of a backtest, or None) and `checkpoints` (a folder that outlives a kill, or None).

Each stage imports its own code, so that a rerun with nothing to do loads neither pandas nor torch.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rulerec.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset
    from rulerec.data.splits import Split
    from rulerec.evaluation.measuring import Evaluation
    from rulerec.explain.curation import EditedRules
    from rulerec.graph.graph import Graph
    from rulerec.model.published import Recommendations
    from rulerec.rules.features import PairFeatures
    from rulerec.rules.mining.search import MinedRules
    from rulerec.rules.selection import SelectedRules
    from rulerec.training.trained import Trained
    from rulerec.training.tuning import Tuned

MODELS_OWN = "the section named after the model"
STAGES: dict[str, Stage] = {}


class Window(NamedTuple):
    """One of the equal spans of time that end a dataset."""

    back: int
    """How many lie after it."""
    days: int | None


@dataclass(frozen=True)
class Stage:
    function: Callable[..., Any]
    task: str
    """Its name in the pipeline."""
    reads: tuple[str, ...] = ()
    """The settings that the result depends on, by section or as `section.key`, beyond those of earlier stages."""
    only_with_rules: tuple[str, ...] = ()
    """The parameters that are None for a model without mined rules, whose stages then do not run."""
    publishes: tuple[str, ...] = ()
    """The files that the pipeline copies to the top of the output folder."""
    writes: Callable[[Any, Path], None] | None = None
    """Puts the result into a folder, where the serialiser's files are not the ones wanted."""
    divides: bool = False
    """Whether its work goes to the cluster, if there is one."""
    without: tuple[Literal["purchases", "lists"], ...] = ()
    """The large tables that the pipeline need not load for it. It still gets the purchases that are marked as test."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def needs(self, settings: Settings) -> list[str]:
        """The stages whose results this one takes."""
        return [name for name in self.parameters if name in STAGES and not self._skips(name, settings)]

    def settings_read(self, settings: Settings) -> dict[str, Any]:
        """The value of everything in `reads`."""
        values = settings.model_dump(mode="json")
        values["training"]["variant"] = settings.variant  # the default is the same whether named or not
        values[MODELS_OWN] = values.get(settings.model)
        read = {}
        for key in self.reads:
            section, _, name = key.partition(".")
            read[key] = values[section][name] if name else values[section]
        return read

    def run(self, settings: Settings, result_of: Callable[[str], Any], given: Mapping[str, Any]) -> Any:
        """Call the function with the results that it needs, and with what it takes of `given`."""
        outside = {"settings": settings, **given}
        arguments = {name: None if name in STAGES else outside[name] for name in self.parameters}
        return self.function(**arguments | {name: result_of(name) for name in self.needs(settings)})

    def save(self, result: Any, folder: Path) -> None:
        import pandas as pd

        from rulerec.data import serialising

        if self.writes:
            self.writes(result, folder)
        elif isinstance(result, pd.DataFrame):
            serialising.save_table(result, folder / f"{self.name}.parquet")
        else:
            serialising.save(result, folder)

    def load(self, folder: Path, device: str, without: tuple[str, ...] = ()) -> Any:
        """Read the result back, as the class that the function says it returns. See the field `without`."""
        from rulerec.data import serialising

        returned = self.function.__annotations__["return"]
        if returned == "pd.DataFrame":
            return serialising.load_table(folder / f"{self.name}.parquet")
        if returned in ("Tuned", "Trained"):  # only these two need torch
            from rulerec.training.trained import Trained
            from rulerec.training.tuning import Tuned

            return Tuned.load(folder) if returned == "Tuned" else Trained.load(folder, device)
        if returned == "Dataset" and "purchases" in without:
            tested = serialising.load_rows(folder / "interactions.parquet", "split", "test")
            return serialising.load(_result_classes()[returned], folder, interactions=tested)
        if returned == "Recommendations" and "lists" in without:
            return serialising.load(_result_classes()[returned], folder, lists=None)
        return serialising.load(_result_classes()[returned], folder)

    def _skips(self, name: str, settings: Settings) -> bool:
        if name == "inferred" and not settings.graph.inferred_associations:
            return True
        return name in self.only_with_rules and not settings.uses_graph_rules


def _result_classes() -> dict[str, type]:
    from rulerec.data.dataset import Dataset
    from rulerec.data.splits import Split
    from rulerec.evaluation.measuring import Evaluation
    from rulerec.graph.graph import Graph
    from rulerec.model.published import Recommendations
    from rulerec.rules.features import PairFeatures
    from rulerec.rules.mining.search import MinedRules
    from rulerec.rules.selection import SelectedRules

    classes = (Dataset, Split, Graph, MinedRules, PairFeatures, SelectedRules, Evaluation, Recommendations)
    return {kind.__name__: kind for kind in classes}


def stage(task: str, **declared: Any) -> Callable[[Callable[..., Any]], Stage]:
    """Declare a function as a stage. The arguments are the fields of `Stage`."""

    def declare(function: Callable[..., Any]) -> Stage:
        STAGES[function.__name__] = Stage(function, task, **declared)
        return STAGES[function.__name__]

    return declare


@stage("LoadData", reads=("data",), divides=True)
def dataset(source: Path | str, settings: Settings) -> Dataset:
    from rulerec.ingest.readers.reading import read_dataset

    return read_dataset(source, settings.data)


@stage("SplitData", reads=("split", "seed"))
def split(dataset: Dataset, window: Window | None, settings: Settings) -> Split:
    from rulerec.data.splits import split_dataset
    from rulerec.evaluation.backtesting import split_at_window

    if window:
        return split_at_window(dataset, window.back, window.days, settings)
    return split_dataset(dataset, settings.split, settings.seed)


@stage("LinkItems", reads=("linking",), publishes=("links.parquet",), without=("purchases",))
def links(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    from rulerec.ingest.linking import link_items

    return link_items(dataset, settings.linking)


def _write_inferred(table: pd.DataFrame, folder: Path) -> None:
    from rulerec.data.serialising import save_table
    from rulerec.logic.dilr import write_inferred

    save_table(table, folder / "inferred.parquet")
    write_inferred(table, folder / "inferred_associations.csv")


@stage("InferAssociations", reads=("dilr", "seed"), publishes=("inferred_associations.csv",), writes=_write_inferred)
def inferred(dataset: Dataset, settings: Settings) -> pd.DataFrame:
    from rulerec.logic.dilr import infer_associations

    return infer_associations(dataset, settings.dilr, settings.seed)


@stage("BuildGraph", reads=("graph.roles",), without=("purchases",))
def graph(
    dataset: Dataset, split: Split, links: pd.DataFrame, inferred: pd.DataFrame | None, settings: Settings
) -> Graph:
    from rulerec.data.splits import before_the_test
    from rulerec.graph.building import build_graph
    from rulerec.graph.evidence import suited_to

    built = build_graph(before_the_test(dataset, split), links, inferred, settings.graph.roles)
    return suited_to(built, split.train, split.sequential)


@stage("MineRules", reads=("mining", "seed", "privacy.min_customers"), divides=True)
def mined(split: Split, graph: Graph, settings: Settings) -> MinedRules:
    from rulerec.rules.mining.search import mine_rules

    return mine_rules(graph, split.train, settings.mining, settings.seed, settings.privacy.min_customers)


def _write_rules(sheet: pd.DataFrame, folder: Path) -> None:
    from rulerec.explain.sheet import write_sheet

    write_sheet(sheet, folder / "rules.csv")


@stage("DescribeRules", reads=("wording", "privacy.public_columns"), publishes=("rules.csv",), writes=_write_rules)
def described(split: Split, graph: Graph, mined: MinedRules, settings: Settings) -> pd.DataFrame:
    """rules.csv as far as mining can fill it in."""
    from rulerec.model.rule_sheet import mined_sheet

    return mined_sheet(mined, graph, split, settings)


@stage("PairFeatures", reads=("features.last_step",), divides=True)
def features(
    split: Split, graph: Graph, mined: MinedRules, edited: EditedRules | None, settings: Settings
) -> PairFeatures:
    from rulerec.graph.evidence import with_events
    from rulerec.rules.features import pair_features

    rules = edited.graph_rules(with_events(graph, split.train, 1)) if edited else mined.rules
    return pair_features(graph, split.train, rules, mined.pairs, settings.features, settings.privacy.min_customers)


@stage("SelectRules", reads=("selection", "features", "training.new_item_weights"))
def selected(graph: Graph, features: PairFeatures, edited: EditedRules | None, settings: Settings) -> SelectedRules:
    from rulerec.rules.selection import select_rules

    return select_rules(graph, features, settings, keep_all=edited is not None)


@stage(
    "Tune",
    reads=(
        *("model", MODELS_OWN, "seed", "privacy.min_customers"),
        *("training.search", "training.l2", "training.epochs", "training.dimensions", "training.loss"),
        *("training.reads_history", "training.objective"),
    ),
    without=("purchases",),
)
def tuned(dataset: Dataset, split: Split, settings: Settings, checkpoints: Path | None) -> Tuned:
    """The backbone alone, which every variant and rule count shares."""
    from rulerec.training.tuning import tune

    return tune(dataset, split, settings, checkpoints)


@stage(
    "Train",
    reads=(
        *("model", MODELS_OWN, "seed", "preset", "data", "linking", "features", "training", "recommend", "wording"),
        *("privacy.min_customers", "privacy.public_columns", "privacy.sensitive"),
    ),
    publishes=("model",),
    only_with_rules=("links", "inferred", "graph", "features", "selected"),
    without=("purchases",),
)
def trained(
    dataset: Dataset,
    split: Split,
    links: pd.DataFrame | None,
    inferred: pd.DataFrame | None,
    graph: Graph | None,
    features: PairFeatures | None,
    selected: SelectedRules | None,
    tuned: Tuned,
    edited: EditedRules | None,
    settings: Settings,
    checkpoints: Path | None,
) -> Trained:
    """The model stores its settings, so `reads` names those that it only stores too."""
    from rulerec.training.trained import train

    return train(dataset, split, links, inferred, graph, features, selected, tuned, settings, edited, checkpoints)


@stage("Evaluate", reads=("evaluation",), publishes=("metrics.json",), divides=True)
def evaluation(split: Split, trained: Trained, settings: Settings) -> Evaluation:
    from rulerec.evaluation.measuring import measure

    return measure(trained.measured, split, settings)


def _write_recommendations(found: Recommendations, folder: Path) -> None:
    from rulerec.data.serialising import save
    from rulerec.support.files import write_csv

    save(found, folder)
    _write_rules(found.rules, folder)
    write_csv(found.coefficients, folder / "coefficients.csv", float_format="%.6g")
    write_csv(found.patterns, folder / "patterns.csv", float_format="%.4g")


@stage(
    "Recommend",
    publishes=("rules.csv", "coefficients.csv", "patterns.csv", "recommendations.parquet", "related.parquet"),
    writes=_write_recommendations,
    divides=True,
    without=("purchases",),
)
def recommendations(dataset: Dataset, trained: Trained, edited: EditedRules | None) -> Recommendations:
    from rulerec.model.published import recommend, with_test_purchases_marked

    found = recommend(trained.model, [term.name for term in edited.disabled] if edited else ())
    return replace(found, lists=with_test_purchases_marked(found.lists, dataset))
