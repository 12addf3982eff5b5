"""A few customers, with what they bought and why they get their lists."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.apps.report.charts import Axis
from rulerec.data.dataset import Dataset
from rulerec.explain.explanation import Explanation
from rulerec.model.published import with_test_purchases_marked
from rulerec.model.recommender import Recommender

HISTORY_QUANTILES = (0.5, 0.1, 0.3, 0.7, 0.85, 0.95)
SHOWN_ITEMS = 10
SHOWN_TERMS = 5


class Pick(NamedTuple):
    why: Explanation
    parts: list[tuple[str, float]]
    """The base score, the largest contributions, and the rest as one. They add up to the score."""
    held_out: bool
    """The customer bought it in the test rows, which the model never saw."""


class Customer(NamedTuple):
    name: str
    cited: list[str]
    """The titles of the purchases that the reasons speak of."""
    others: list[str]
    """The titles of the other purchases, latest first."""
    picks: list[Pick]
    axis: Axis
    """One scale for all the customer's bars."""


def sample_customers(model: Recommender, dataset: Dataset, show_ids: bool) -> list[Customer]:
    """Chosen by the length of their history alone, so that the sample does not flatter the model."""
    listed = np.flatnonzero(~model.resolver.guests)
    if not len(listed):
        return []
    by_length = listed[np.argsort(model.histories.lengths[listed], kind="stable")]
    chosen = pd.unique(by_length[(np.array(HISTORY_QUANTILES) * len(listed)).astype(int)])
    lists = model.without_experiment().recommend(model.users.ids[chosen], model.settings.recommend.k, reasons=False)
    by_user = with_test_purchases_marked(lists, dataset).groupby("user_id", sort=False)
    return [
        _customer(model, str(user), str(user) if show_ids else f"Customer {number}", rows)
        for number, (user, rows) in enumerate(by_user, 1)
    ]


def _customer(model: Recommender, user: str, name: str, rows: pd.DataFrame) -> Customer:
    picks = [
        _pick(model.explain(user, row["item_id"]), row.get("held_out", False))
        for row in rows.head(SHOWN_ITEMS).to_dict("records")
    ]
    history = model.history(user)[::-1]
    titles = history["title"].where(history["title"] != "", history["item_id"])
    starts = [pick.why.reason_path.nodes[0] for pick in picks if pick.why.reason_path]
    cited = history["item_id"].isin([*starts, *(pick.why.item_id for pick in picks)])
    axis = Axis.over([0, *(value for pick in picks for _, value in pick.parts)])
    return Customer(name, [*titles[cited]], [*titles[~cited]], picks, axis)


def _pick(why: Explanation, held_out: bool) -> Pick:
    parts = [("The base score", why.base)]
    parts += [(contribution.description, contribution.value) for contribution in why.contributions[:SHOWN_TERMS]]
    if rest := why.contributions[SHOWN_TERMS:]:
        parts.append((f"{len(rest)} more", sum(contribution.value for contribution in rest)))
    return Pick(why, parts, held_out)
