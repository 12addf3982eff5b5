"""report.html: one page that needs no network."""

from pathlib import Path
from typing import Any

import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.summary import describe
from rulerec.evaluation.measuring import Evaluation
from rulerec.files import write_text
from rulerec.linking import coverage
from rulerec.model.batch import Recommendations
from rulerec.model.recommender import Recommender
from rulerec.pages import render
from rulerec.report.charts import training_charts
from rulerec.report.results import results_of
from rulerec.report.samples import sample_users
from rulerec.rules.rule import Rule

MOST_RULES = 500
WEAKEST_LINKS = 8


def write_report(
    path: str | Path,
    *,
    model: Recommender,
    recommendations: Recommendations,
    evaluation: Evaluation,
    record: dict[str, Any],
    dataset: Dataset,
    links: pd.DataFrame | None,
) -> None:
    """`record` is what training chose and its curves. `links` is None for a run that linked nothing."""
    mined, rules = model.scorer.rules is not None, recommendations.rules.head(MOST_RULES)
    page = render(
        "rulerec.report",
        "report",
        settings=model.settings,
        sizes={"users": len(model.users), "items": len(model.items), "interactions": len(dataset.interactions)},
        metrics=evaluation.metrics,
        results=results_of(evaluation),
        mined=mined,
        rules=[_rule_row(row, mined) for row in rules.to_dict("records")],
        rule_count=len(recommendations.rules),
        users=sample_users(model, recommendations.lists),
        record=record,
        charts=training_charts(record["curves"]),
        coverage=None if links is None else coverage(dataset, links),
        weakest_links=[] if links is None else _weakest_links(dataset, links),
        reading=_by_heading(describe(dataset)),
    )
    write_text(path, page)


def _rule_row(row: dict[Any, Any], mined: bool) -> dict[str, Any]:
    figures = {column: None if pd.isna(value) else value for column, value in row.items()}
    return {**figures, "steps": [*map(str, Rule.parse(row["rule"]).steps)] if mined else []}


def _weakest_links(dataset: Dataset, links: pd.DataFrame) -> list[dict[Any, Any]]:
    weakest = links[links["confidence"] < 1].nsmallest(WEAKEST_LINKS, "confidence")
    names = dataset.names[dataset.names["entity_id"].isin(weakest["entity_id"])].drop_duplicates("entity_id")
    return weakest.merge(dataset.items, how="left").merge(names, how="left").fillna("").to_dict("records")


def _by_heading(lines: list[str]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for line in lines:
        if line.startswith(" "):
            sections[[*sections][-1]].append(line.strip())
        else:
            sections[line] = []
    return sections
