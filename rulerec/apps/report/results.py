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
    "co_purchase": "listing what is most often bought with it",
}
"""What each baseline does, in words that can follow "better than"."""
TASKS = {
    "cart": ("The rest of a cart", "carts"),
    "complement": ("Goes with a product", "products"),
    "alternative": ("Could replace a product", "products"),
}
"""Each task's heading, and what one of its test queries is."""
STANDARD_ERRORS = 1.96


class Headline(NamedTuple):
    """How the model does at one task, beside the best baseline."""

    task: str
    tested: int
    noun: str
    """What `tested` counts."""
    protocol: str
    baseline: str
    """Its words in `METHODS`."""
    ndcg: float
    baseline_ndcg: float
    gain: Gain
    """The first less the second, with its interval."""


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


def headlines_of(metrics: dict[str, Any]) -> list[Headline]:
    """For the customers' lists and each other task of metrics.json. Empty if too few customers were tested."""
    if metrics["too_few_users"]:
        return []
    lists = metrics | metrics["test"] | {"queries": metrics["users"]}
    tasks = metrics.get("tasks", {})
    return [
        _headline("Next purchases", "customers", lists),
        *(_headline(*words, tasks[name]) for name, words in TASKS.items() if name in tasks),
    ]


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
    return Results(labels, methods, _plot(levels), _plot(gains))


def edit_of(unedited: Evaluation, edited: Evaluation, seed: int) -> Edit:
    if edited.metrics["too_few_users"]:
        return Edit(unedited.metrics["test"], None)
    before, after = (
        run.users[run.users["scoring"] == MODEL].set_index("user_id")["ndcg@10"] for run in (unedited, edited)
    )
    return Edit(unedited.metrics["test"], paired_gain((after - before).to_numpy(), seed))


def _headline(task: str, noun: str, figures: dict[str, Any]) -> Headline:
    rivals = {name: row["ndcg@10"] for name, row in figures["baselines"].items() if name != BACKBONE}
    best = max(rivals, key=rivals.__getitem__)
    return Headline(
        task=task,
        tested=figures["queries"],
        noun=noun,
        protocol=figures["protocol"],
        baseline=_method(best),
        ndcg=figures["ndcg@10"],
        baseline_ndcg=rivals[best],
        gain=Gain(**figures["ndcg@10_gain_over"][best]),
    )


def _method(baseline: str) -> str:
    return METHODS.get(baseline, f"the baseline “{baseline.replace('_', ' ')}”")


def _plot(estimates: list[Estimate]) -> Plot:
    return Plot(estimates, Axis.over([0, *(end for e in estimates for end in (e.low, e.high))], least_step=1e-3))
