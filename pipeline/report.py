"""The stage that writes report.html. The page is a file, so a run in memory has no such stage."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulerec.settings import Settings
from rulerec.workflow.stage import Stage

if TYPE_CHECKING:
    import pandas as pd

    from rulerec.data.dataset import Dataset
    from rulerec.evaluation.measuring import Evaluation
    from rulerec.model.published import Recommendations
    from rulerec.model.recommender import Recommender
    from rulerec.training.trained import Trained


def report(
    dataset: "Dataset",
    links: "pd.DataFrame | None",
    trained: "Trained",
    model: "Recommender",
    recommendations: "Recommendations",
    evaluation: "Evaluation",
    unedited: "Evaluation | None",
    settings: Settings,
) -> dict[str, Any]:
    """The arguments of `write_report`."""
    return {
        "model": model,
        "recommendations": recommendations,
        "evaluation": evaluation,
        "record": trained.record,
        "dataset": dataset,
        "links": links,
        "settings": settings,
        "unedited": unedited,
    }


def _write(contents: dict[str, Any], folder: Path) -> None:
    from rulerec.apps.report import write_report

    write_report(folder / "report.html", **contents)


REPORT = Stage(
    report,
    "Report",
    ("privacy",),
    only_with_rules=("links",),
    publishes=("report.html",),
    writes=_write,
    without=("lists",),
)
