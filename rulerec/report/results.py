"""The model beside its baselines, with intervals."""

from typing import NamedTuple

from rulerec.evaluation.measuring import BACKBONE, MODEL, Evaluation
from rulerec.evaluation.metrics import Gain, paired_gain
from rulerec.evaluation.verdict import NAMES
from rulerec.report.charts import Axis

LABELS = {BACKBONE: "Without rules", **{name: words[0].upper() + words[1:] for name, words in NAMES.items()}}
STANDARD_ERRORS = 1.96


class Estimate(NamedTuple):
    label: str
    mean: float
    low: float
    high: float


class Plot(NamedTuple):
    estimates: list[Estimate]
    axis: Axis


class Results(NamedTuple):
    labels: dict[str, str]
    """The model's and each baseline's name in words; the model comes first."""
    levels: Plot | None
    gains: Plot | None
    """Both are None where too few users were tested for an interval to mean anything."""


class Edit(NamedTuple):
    """What an edited rules.csv changed."""

    before: dict[str, float]
    gain: Gain | None
    """In NDCG@10, paired by user; None where too few were tested."""


def results_of(evaluation: Evaluation) -> Results | None:
    """None if there were no test rows."""
    metrics = evaluation.metrics
    if not metrics["test"]:
        return None
    labels = {MODEL: "With rules" if BACKBONE in metrics["baselines"] else metrics["model"]}
    labels |= {name: LABELS[name] for name in metrics["baselines"]}
    if metrics["too_few_users"]:
        return Results(labels, None, None)

    margins = STANDARD_ERRORS * evaluation.users.groupby("scoring")["ndcg@10"].sem()
    levels = []
    for name, figures in {MODEL: metrics["test"], **metrics["baselines"]}.items():
        mean = figures["ndcg@10"]
        levels.append(Estimate(labels[name], mean, max(mean - margins[name], 0), min(mean + margins[name], 1)))
    gains = [
        Estimate(labels[name], gain["mean"], gain["low"], gain["high"])
        for name, gain in metrics["ndcg@10_gain_over"].items()
    ]
    return Results(labels, _plot(levels), _plot(gains))


def edit_of(unedited: Evaluation, edited: Evaluation, seed: int) -> Edit:
    if edited.metrics["too_few_users"]:
        return Edit(unedited.metrics["test"], None)
    before, after = (
        run.users[run.users["scoring"] == MODEL].set_index("user_id")["ndcg@10"] for run in (unedited, edited)
    )
    return Edit(unedited.metrics["test"], paired_gain((after - before).to_numpy(), seed))


def _plot(estimates: list[Estimate]) -> Plot:
    return Plot(estimates, Axis.over([0, *(end for e in estimates for end in (e.low, e.high))], least_step=1e-3))
