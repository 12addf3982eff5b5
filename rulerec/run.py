"""The pipeline's stages in memory."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from rulerec import stages
from rulerec.data.dataset import Dataset
from rulerec.data.splits import Split, split_dataset
from rulerec.evaluation.measuring import Evaluation
from rulerec.graph.building import build_graph
from rulerec.graph.graph import Graph
from rulerec.linking import link_items
from rulerec.logic.dilr import infer_associations
from rulerec.model.facts import Facts
from rulerec.model.recommender import Recommender
from rulerec.rules.curation import read_rules
from rulerec.rules.features import PairFeatures, pair_features
from rulerec.rules.mining import MinedRules, mine_rules
from rulerec.rules.selection import SelectedRules, select_rules
from rulerec.settings import Settings
from rulerec.training.training import RuleInputs


class Run:
    """Each stage is an attribute, computed when first asked for. `rules` is the path of an edited rules.csv."""

    def __init__(self, dataset: Dataset, settings: Settings | None = None, rules: str | Path | None = None) -> None:
        self.dataset, self.settings = dataset, settings or Settings()
        self.edited = None if rules is None else read_rules(rules)

    @cached_property
    def split(self) -> Split:
        return split_dataset(self.dataset, self.settings.split, self.settings.seed)

    @cached_property
    def links(self) -> pd.DataFrame:
        return link_items(self.dataset, self.settings.linking)

    @cached_property
    def inferred(self) -> pd.DataFrame | None:
        wanted = self.settings.graph.inferred_associations
        return infer_associations(self.dataset, self.settings.dilr, self.settings.seed) if wanted else None

    @cached_property
    def graph(self) -> Graph:
        return build_graph(self.dataset, self.links, self.inferred)

    @cached_property
    def mined(self) -> MinedRules:
        return mine_rules(self.graph, self.split.train, self.settings.mining, self.settings.seed)

    @cached_property
    def features(self) -> PairFeatures:
        train = self.split.train
        rules = self.edited.graph_rules(self.graph.with_purchases(train.bought)) if self.edited else self.mined.rules
        return pair_features(self.graph, train, rules, self.mined.pairs, self.settings.features)

    @cached_property
    def selected(self) -> SelectedRules:
        return select_rules(self.graph, self.features, self.settings, keep_all=self.edited is not None)

    @cached_property
    def trained(self) -> stages.Trained:
        if self.settings.uses_graph_rules:
            facts = Facts.of(self.dataset, self.split.users, self.links, self.inferred)
            rules = RuleInputs(self.graph, self.features, self.selected)
        else:
            facts, rules = Facts.of(self.dataset, self.split.users, None, None), None
        return stages.train(facts, self.split, rules, self.settings, self.edited)

    @cached_property
    def evaluation(self) -> Evaluation:
        return stages.evaluate(self.trained, self.split, self.settings)

    @cached_property
    def recommendations(self) -> stages.Recommendations:
        return stages.recommend(self.trained.model, self.settings, self.edited)


def fit(dataset: Dataset, settings: Settings | None = None, rules: str | Path | None = None) -> Recommender:
    """Train the model that the pipeline would publish."""
    return Run(dataset, settings, rules).trained.model


def load(folder: str | Path, device: str = "cpu") -> Recommender:
    return Recommender.load(folder, device)
