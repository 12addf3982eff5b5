"""The model beside its baselines, with intervals."""

from typing import Any, NamedTuple

from rulerec.apps.report.charts import Axis
from rulerec.evaluation.measuring import BACKBONE, MODEL, Evaluation
from rulerec.evaluation.metrics import Gain, paired_gain
from rulerec.evaluation.verdict import NAMES

LABELS = {BACKBONE: "Without rules", **{name: words[0].upper() + words[1:] for name, words in NAMES.items()}}
METHODS = {
    BACKBONE: "using the trained model with no rules added to its score",
    "popularity": "showing everyone the all-time bestsellers",
    "recent_bestsellers": "showing everyone what has sold best in the last few weeks",
    "buy_again": "offering customers what they have ordered most, then bestsellers",
    "recently_viewed": "offering customers what they have looked at lately, then bestsellers",
    "item_knn": "listing what the buyers of a customer's items also bought",
    "confidence": "listing what is most often bought with it",
    **dict.fromkeys(["cosine", "co_purchase"], "listing what is bought with it, allowing for each item's popularity"),
    "bestsellers": "showing the same bestsellers everywhere",
}
"""What each baseline does, in words that can follow "better than"."""
STANDARD_ERRORS = 1.96


class Headline(NamedTuple):
    """How the model does at one task, beside the best baseline."""

    figures: dict[str, Any]
    """The task's part of metrics.json."""
    baseline: str
    """Its words in `METHODS`."""
    baseline_ndcg: float
    gain: dict[str, float]
    """The model's NDCG@10 less the baseline's, with its interval."""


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
    methods: dict[str, str]
    """What each baseline does, by its label."""
    levels: Plot | None
    gains: Plot | None
    """Both are None where too few users were tested for an interval to mean anything."""


class Edit(NamedTuple):
    """What an edited rules.csv changed."""

    before: dict[str, float]
    gain: Gain | None
    """In NDCG@10, paired by user; None where too few were tested."""


def headlines_of(metrics: dict[str, Any]) -> dict[str, Headline]:
    """For each task of metrics.json that was measured, and for the customers' `lists`."""
    lists = {} if metrics["too_few_users"] else {"lists": metrics | metrics["test"] | {"queries": metrics["users"]}}
    tasks = metrics.get("tasks", {}) | lists
    return {task: _headline(figures) for task, figures in tasks.items()}


def results_of(evaluation: Evaluation) -> Results | None:
    """None if there were no test rows."""
    metrics = evaluation.metrics
    if not metrics["test"]:
        return None
    labels = {MODEL: "With rules" if BACKBONE in metrics["baselines"] else metrics["model"]}
    labels |= {name: LABELS[name] for name in metrics["baselines"]}
    methods = {labels[name]: _method(name) for name in metrics["baselines"]}
    if metrics["too_few_users"]:
        return Results(labels, methods, None, None)

    margins = STANDARD_ERRORS * evaluation.users.groupby("scoring")["ndcg@10"].sem()
    levels = []
    for name, figures in {MODEL: metrics["test"], **metrics["baselines"]}.items():
        mean = figures["ndcg@10"]
        levels.append(Estimate(labels[name], mean, max(mean - margins[name], 0), min(mean + margins[name], 1)))
    gains = [
        Estimate(labels[name], gain["mean"], gain["low"], gain["high"])
        for name, gain in metrics["ndcg@10_gain_over"].items()
    ]
    return Results(labels, methods, plot_of(levels), plot_of(gains))


def edit_of(unedited: Evaluation, edited: Evaluation, seed: int) -> Edit:
    if edited.metrics["too_few_users"]:
        return Edit(unedited.metrics["test"], None)
    before, after = (
        run.users[run.users["scoring"] == MODEL].set_index("user_id")["ndcg@10"] for run in (unedited, edited)
    )
    return Edit(unedited.metrics["test"], paired_gain((after - before).to_numpy(), seed))


def _headline(figures: dict[str, Any]) -> Headline:
    rivals = {name: row["ndcg@10"] for name, row in figures["baselines"].items() if name != BACKBONE}
    best = max(rivals, key=rivals.__getitem__)
    return Headline(figures, _method(best), rivals[best], figures["ndcg@10_gain_over"][best])


def _method(baseline: str) -> str:
    return METHODS.get(baseline, f"the baseline “{baseline.replace('_', ' ')}”")


def plot_of(estimates: list[Estimate]) -> Plot:
    return Plot(estimates, Axis.over([0, *(end for e in estimates for end in (e.low, e.high))], least_step=1e-3))
