"""What a run publishes from a model: every customer's list, and the rules' part in those lists."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.splits import Split
from rulerec.graph.graph import Graph
from rulerec.graph.orders import with_events
from rulerec.model.lists import ranked_lists
from rulerec.model.queries import Query
from rulerec.model.recommender import Recommender
from rulerec.rules.curation import EditedRules
from rulerec.rules.figures import headline_figures
from rulerec.rules.mining import MinedRules
from rulerec.rules.sheet import as_sheet, in_words, write_sheet
from rulerec.settings import Settings


@dataclass(frozen=True)
class Recommendations:
    lists: pd.DataFrame
    rules: pd.DataFrame
    """The rows of rules.csv."""

    def save(self, folder: Path) -> None:
        self.lists.to_parquet(folder / "recommendations.parquet", index=False)
        self.rules.to_parquet(folder / "rules.parquet", index=False)
        write_sheet(self.rules, folder / "rules.csv")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(pd.read_parquet(folder / "recommendations.parquet"), pd.read_parquet(folder / "rules.parquet"))


def mined_sheet(mined: MinedRules, graph: Graph, split: Split, min_customers: int) -> pd.DataFrame:
    """The rows of rules.csv before anything is selected or trained."""
    graph = with_events(graph, split.train, min_customers)
    figures = headline_figures(mined.table, graph, mined.table["rule"].unique())
    return as_sheet(in_words(figures.sort_values("chi_square", ascending=False, kind="stable"), graph, split.train))


def recommend(model: Recommender, settings: Settings, edited: EditedRules | None = None) -> Recommendations:
    """Every user's list, and each rule's part in those lists."""
    scorer = model.scorer
    request = model.resolve(Query(**dict(settings.recommend)))
    ranked = ranked_lists(scorer, request)
    used = ranked.contributions.sum(axis=0, dtype=float)
    rules = scorer.term_table.assign(share=used / used.sum() if used.any() else np.zeros(len(used)))
    if scorer.graph is not None and scorer.rules is not None:
        rules = in_words(rules, scorer.walked_graph, scorer.histories)
    return Recommendations(model.frame(request, ranked), as_sheet(rules, edited.disabled if edited else ()))
