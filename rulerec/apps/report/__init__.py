"""report.html: one page that needs no network."""

from pathlib import Path
from typing import Any

import pandas as pd

from rulerec.apps.html import render
from rulerec.apps.report.charts import training_charts
from rulerec.apps.report.products import product_index
from rulerec.apps.report.results import LABELS, METHODS, edit_gain, plots_of
from rulerec.apps.report.samples import sample_customers
from rulerec.data.dataset import Dataset
from rulerec.evaluation.measuring import Evaluation
from rulerec.explain.sheet import COLUMN_HELP
from rulerec.ingest.linking import coverage
from rulerec.ingest.readers.summary import describe
from rulerec.model.published import Recommendations
from rulerec.model.recommender import Recommender
from rulerec.settings import Settings
from rulerec.support.files import records_of, write_text
from rulerec.support.words import relation_words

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
    settings: Settings,
    unedited: Evaluation | None = None,
) -> None:
    """`record` is what training chose and its curves. `links` is None for a run that linked nothing.

    `unedited` is the evaluation of the same run without its edited rules.csv, if it had one.
    """
    customers = int((~model.resolver.guests).sum())
    page = render(
        "rulerec.apps.report",
        "report",
        settings=settings,
        sizes={"customers": customers, "items": len(model.items), "purchases": len(dataset.interactions)},
        metrics=evaluation.metrics,
        labels=LABELS,
        methods=METHODS,
        plots=plots_of(evaluation),
        unedited=unedited and unedited.metrics,
        edit_gain=unedited and edit_gain(unedited, evaluation, settings.seed),
        rules=records_of(recommendations.rules.head(MOST_RULES)),
        rule_count=len(recommendations.rules),
        relation_words=relation_words,
        column_help=COLUMN_HELP,
        patterns=recommendations.patterns.to_dict("records"),
        index=product_index(model, recommendations.related),
        customers=sample_customers(model, dataset, settings.privacy.show_ids),
        has_held_out="split" in dataset.interactions,
        record=record,
        charts=training_charts(record["curves"]),
        coverage=None if links is None else coverage(dataset, links),
        weakest_links=[] if links is None else _weakest_links(dataset, links),
        reading=_by_heading(describe(dataset)),
    )
    write_text(path, page)


def _weakest_links(dataset: Dataset, links: pd.DataFrame) -> list[dict[Any, Any]]:
    weakest = links[links["confidence"] < 1].nsmallest(WEAKEST_LINKS, "confidence")
    names = dataset.names[dataset.names["entity_id"].isin(weakest["entity_id"])].drop_duplicates("entity_id")
    return weakest.merge(dataset.items, how="left").merge(names, how="left").fillna("").to_dict("records")


def _by_heading(lines: list[str]) -> dict[str, list[str]]:
    """The output of `rulerec check`, in which each heading is followed by its indented entries."""
    sections: dict[str, list[str]] = {}
    entries: list[str] = []
    for line in lines:
        if line.startswith(" "):
            entries.append(line.strip())
        else:
            entries = sections[line] = []
    return sections
