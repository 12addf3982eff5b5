"""The model beside its baselines, with intervals."""

from typing import NamedTuple

from rulerec.apps.report.charts import Axis
from rulerec.evaluation.measuring import BACKBONE, MODEL, Evaluation
from rulerec.evaluation.metrics import Gain, paired_gain
from rulerec.evaluation.verdict import NAMES

LABELS = {
    MODEL: "The model",
    BACKBONE: "Without rules",
    **{name: words[0].upper() + words[1:] for name, words in NAMES.items()},
}
METHODS = {
    BACKBONE: "using the trained model with no rules added to its score",
    "popularity": "showing everyone the all-time bestsellers",
    "recent_bestsellers": "showing everyone what has sold best in the last few weeks",
    "buy_again": "offering customers what they have ordered most, then bestsellers",
    "recently_viewed": "offering customers what they have looked at lately, then bestsellers",
    "item_knn": "listing what the buyers of a customer's items also bought",
    "confidence": "listing what is most often bought with it",
    "cosine": "listing what is bought with it, allowing for each item's popularity",
    "bestsellers": "showing the same bestsellers everywhere",
}
"""What each baseline does, in words that can follow "better than"."""
STANDARD_ERRORS = 1.96


class Estimate(NamedTuple):
    label: str
    mean: float
    low: float
    high: float


class Plot(NamedTuple):
    estimates: list[Estimate]
    axis: Axis


def plots_of(evaluation: Evaluation) -> tuple[Plot, Plot] | None:
    """Each scoring's NDCG@10, and the gain over each baseline. None if too few users were tested for an interval."""
    if evaluation.metrics["too_few_users"]:
        return None
    scorings = evaluation.users.groupby("scoring", sort=False)["ndcg@10"]
    means = scorings.mean()
    margins = STANDARD_ERRORS * scorings.sem()
    levels = map(Estimate, means.index.map(LABELS), means, (means - margins).clip(0), (means + margins).clip(upper=1))
    gains = [
        Estimate(LABELS[name], gain["mean"], gain["low"], gain["high"])
        for name, gain in evaluation.metrics["ndcg@10_gain_over"].items()
    ]
    return plot_of([*levels]), plot_of(gains)


def edit_gain(unedited: Evaluation, edited: Evaluation, seed: int) -> Gain | None:
    """What an edited rules.csv changed in NDCG@10, paired by user. None if too few were tested."""
    if edited.metrics["too_few_users"]:
        return None
    before, after = (
        run.users[run.users["scoring"] == MODEL].set_index("user_id")["ndcg@10"] for run in (unedited, edited)
    )
    return paired_gain((after - before).to_numpy(), seed)


def plot_of(estimates: list[Estimate]) -> Plot:
    return Plot(estimates, Axis.over([0, *(end for e in estimates for end in (e.low, e.high))], least_step=1e-3))
