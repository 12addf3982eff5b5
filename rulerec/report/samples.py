"""A few users, with what they bought and why they get their lists."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulerec.model.explanation import Explanation, Path
from rulerec.model.recommender import Recommender
from rulerec.report.charts import Axis

HISTORY_QUANTILES = (0.5, 0.1, 0.3, 0.7, 0.85, 0.95)
SHOWN_PURCHASES, SHOWN_ITEMS, SHOWN_RULES, SHOWN_PATHS = 15, 10, 5, 3


class Pick(NamedTuple):
    why: Explanation
    parts: list[tuple[str, float]]
    """The base score, the largest contributions, and the rest as one. They add up to the score."""
    paths: list[list[Path]]
    """The strongest paths, grouped by the purchase that they start from."""


class SampleUser(NamedTuple):
    user_id: str
    purchases: int
    latest: list[str]
    picks: list[Pick]
    axis: Axis
    """One scale for all the user's bars."""


def sample_users(model: Recommender, lists: pd.DataFrame) -> list[SampleUser]:
    """Chosen by the length of their history alone, so that the sample does not flatter the model."""
    listed = model.users.find(lists["user_id"][lists["rank"] == 1])
    if not len(listed):
        return []
    by_length = listed[np.argsort(model.scorer.histories.lengths[listed], kind="stable")]
    chosen = pd.unique(by_length[(np.array(HISTORY_QUANTILES) * len(listed)).astype(int)])
    return [_user(model, user, lists["item_id"][lists["user_id"] == user]) for user in model.users.ids[chosen]]


def _user(model: Recommender, user: str, items: pd.Series) -> SampleUser:
    history = model.history(user)
    latest = [title or item for item, title in history.tail(SHOWN_PURCHASES).to_numpy()[::-1]]
    picks = [_pick(model.explain(user, item)) for item in items.head(SHOWN_ITEMS)]
    axis = Axis.over([0, *(value for pick in picks for _, value in pick.parts)])
    return SampleUser(user, len(history), latest, picks, axis)


def _pick(why: Explanation) -> Pick:
    shown, rest = why.contributions[:SHOWN_RULES], why.contributions[SHOWN_RULES:]
    parts = [("base score", why.base), *((c.rule, c.value) for c in shown)]
    if rest:
        parts.append((f"{len(rest)} more", sum(c.value for c in rest)))
    each_rule_first = [path for paths in zip_longest(*(c.paths for c in shown)) for path in paths if path]
    by_start: dict[str | None, list[Path]] = {}
    for path in each_rule_first[:SHOWN_PATHS]:
        by_start.setdefault(path.nodes[0], []).append(path)
    return Pick(why, parts, [*by_start.values()])
