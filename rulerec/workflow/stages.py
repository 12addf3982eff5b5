"""Every stage, declared once. `rulerec.Run` computes them in memory, and the pipeline makes a Luigi task of each.

A stage is a function. Each parameter that is named after another stage receives that stage's result.
The others are given from outside: `settings`, `source` (a path or a URL), `edited` (the user's rules.csv, or None),
`factors` (the user's function, or None), `overrides` (a path, or None), `window` (the test rows of a backtest, or None)
and `checkpoints` (a folder that outlives a kill, or None).

Each stage imports its own code, so that a rerun with nothing to do loads neither pandas nor torch.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rulerec.settings import LIVE, Settings
from rulerec.workflow.stage import MODELS_OWN, stage
from rulerec.workflow.stage import STAGES as STAGES

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.backbones.factors import Factorise
    from rulerec.data.dataset import Dataset
    from rulerec.data.splits import Split
    from rulerec.evaluation.measuring import Evaluation
    from rulerec.explain.curation import EditedRules
    from rulerec.graph.graph import Graph
    from rulerec.model.published import Recommendations
    from rulerec.model.recommender import Recommender
    from rulerec.model.rule_sheet import MinedSheets
    from rulerec.rules.features import PairFeatures
    from rulerec.rules.mining.search import MinedRules
    from rulerec.rules.selection import SelectedRules
    from rulerec.training.trained import Trained
    from rulerec.training.tuning import Tuned


class Window(NamedTuple):
    """One of the equal spans of time that end a dataset."""

    back: int
    """How many lie after it."""
    days: int | None


def _test_purchases_alone(folder: Path, device: str, without: tuple[str, ...]) -> dict[str, Any]:
    from rulerec.data.serialising import load_test_rows

    return {"interactions": load_test_rows(folder / "interactions.parquet")} if "purchases" in without else {}


@stage("LoadData", reads=("data",), divides=True, returns="data.dataset:Dataset", loads_with=_test_purchases_alone)
def dataset(source: Path | str, settings: Settings) -> Dataset:
    from rulerec.ingest.readers.reading import read_dataset

    return read_dataset(source, settings.data)


@stage("SplitData", reads=("split", "seed"), returns="data.splits:Split")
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


@stage("BuildGraph", reads=("graph.roles",), without=("purchases",), returns="graph.graph:Graph")
def graph(
    dataset: Dataset, split: Split, links: pd.DataFrame, inferred: pd.DataFrame | None, settings: Settings
) -> Graph:
    from rulerec.data.splits import before_the_test
    from rulerec.graph.building import build_graph
    from rulerec.graph.evidence import suited_to

    built = build_graph(before_the_test(dataset, split), links, inferred, settings.graph.roles)
    return suited_to(built, split.train, split.sequential)


@stage(
    "MineRules",
    reads=("mining", "seed", "privacy.min_customers"),
    divides=True,
    returns="rules.mining.search:MinedRules",
)
def mined(split: Split, graph: Graph, settings: Settings) -> MinedRules:
    from rulerec.rules.mining.search import mine_rules

    found = mine_rules(graph, split.train, settings.mining, settings.seed, settings.privacy.min_customers)
    pairs = found.pairs.assign(
        item_id=split.items.named(found.pairs["source"]),
        other_item_id=split.items.named(found.pairs["target"]),
        user_id=split.users.named(found.pairs["user"]),
    )
    return replace(found, pairs=pairs)


@stage(
    "DescribeRules",
    reads=("wording", "privacy.public_columns"),
    publishes=("rules.csv", "mined_rules.csv"),
    returns="model.rule_sheet:MinedSheets",
)
def described(split: Split, graph: Graph, mined: MinedRules, settings: Settings) -> MinedSheets:
    from rulerec.model.rule_sheet import mined_sheets

    return mined_sheets(mined, graph, split, settings)


@stage(
    "PairFeatures",
    reads=("features.last_step",),
    publishes=("pair_features.parquet",),
    divides=True,
    returns="rules.features:PairFeatures",
)
def features(
    split: Split, graph: Graph, mined: MinedRules, edited: EditedRules | None, settings: Settings
) -> PairFeatures:
    from rulerec.graph.evidence import with_events
    from rulerec.rules.features import pair_features

    rules = edited.graph_rules(with_events(graph, split.train, 1)) if edited else mined.rules
    return pair_features(graph, split.train, rules, mined.pairs, settings.features, settings.privacy.min_customers)


@stage(
    "SelectRules", reads=("selection", "features", "training.new_item_weights"), returns="rules.selection:SelectedRules"
)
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
    returns="training.tuning:Tuned",
)
def tuned(
    dataset: Dataset, split: Split, settings: Settings, factors: Factorise | None, checkpoints: Path | None
) -> Tuned:
    """The backbone alone, which every variant and rule count shares."""
    from rulerec.training.tuning import Tuned, tune

    if settings.has_factors:
        return Tuned({}, l2=0.0, epochs=0, curves=[], factors=factors)
    return tune(dataset, split, settings, checkpoints)


@stage(
    "Train",
    reads=(
        *("model", MODELS_OWN, "seed", "preset", "data", "linking", "features", "training"),
        *("recommend.repeats", "recommend.family_cap", "graph.roles", "mining.max_hops", "mining.through_behaviour"),
        *("privacy.min_customers", "privacy.public_columns", "privacy.sensitive"),
    ),
    only_with_rules=("links", "inferred", "graph", "features", "selected"),
    without=("purchases",),
    returns="training.trained:Trained",
    loads_with=lambda folder, device, without: {"device": device},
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
    """The model stores its settings, so `reads` names those that it only stores too, but for the live ones."""
    from rulerec.training.trained import train

    return train(dataset, split, links, inferred, graph, features, selected, tuned, settings, edited, checkpoints)


@stage(
    "ApplySettings",
    reads=LIVE,
    publishes=("model",),
    returns="model.recommender:Recommender",
    inner="model",
    loads_with=lambda folder, device, without: {"device": device},
)
def model(trained: Trained, overrides: Path | None, settings: Settings) -> Recommender:
    """The model to publish: the trained one, with all that can change without training."""
    from rulerec.model.queries import Listing

    live = trained.model.under(settings)
    live.resolver.filters(Listing())  # so that a mistaken filter is never published
    return live.override(overrides) if overrides else live


@stage(
    "Evaluate",
    reads=("evaluation", "recommend.boost", "recommend.max_per"),
    publishes=("metrics.json",),
    divides=True,
    returns="evaluation.measuring:Evaluation",
)
def evaluation(split: Split, trained: Trained, settings: Settings) -> Evaluation:
    from rulerec.evaluation.measuring import measure

    return measure(trained.measured.under(settings), split, settings)


@stage(
    "Recommend",
    publishes=(
        *("rules.csv", "mined_rules.csv", "coefficients.csv", "patterns.csv"),
        *("recommendations.parquet", "related.parquet"),
    ),
    only_with_rules=("mined", "selected"),
    divides=True,
    without=("purchases",),
    returns="model.published:Recommendations",
    loads_with=lambda folder, device, without: {"lists": None} if "lists" in without else {},
)
def recommendations(
    dataset: Dataset,
    trained: Trained,
    model: Recommender,
    mined: MinedRules | None,
    selected: SelectedRules | None,
    edited: EditedRules | None,
) -> Recommendations:
    from rulerec.model.published import recommend, with_test_purchases_marked
    from rulerec.model.rule_sheet import candidate_sheet

    found = recommend(model, [term.name for term in edited.disabled] if edited else ())
    if mined and selected:
        sheet = candidate_sheet(mined, selected.table, trained.record["screened_out"], found.rules, model.wording)
        found = replace(found, mined_rules=sheet)
    return replace(found, lists=with_test_purchases_marked(found.lists, dataset))
