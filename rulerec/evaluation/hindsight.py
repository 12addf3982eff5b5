"""Scores lists that were made at some moment against what was bought after it, beside the baselines."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.events import browsing_of, customers_of, events_of
from rulerec.data.histories import Histories
from rulerec.data.labelled import is_repeat
from rulerec.data.splits import REPEAT_SHARE
from rulerec.data.vocabulary import Vocabulary
from rulerec.evaluation.metrics import Gain, K, paired_gain, user_metrics
from rulerec.model.recommender import Recommender
from rulerec.ranking.baselines import Baselines
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.support.errors import InputError

LISTS = "your_lists"


@dataclass(frozen=True)
class Hindsight:
    customers: int
    """Those who bought or browsed before the day, and bought since. Guests do not count."""
    without_a_list: dict[str, int]
    """How many of them the given lists, and the model, have nothing for. Each counts as a miss."""
    unknown_items: int
    """The listed ids that the dataset lacks, which are misses too."""
    figures: dict[str, dict[str, float]]
    """The mean of each metric, for `LISTS`, for `model` if there is one, and for each baseline."""
    gains: dict[str, Gain]
    """The given lists' NDCG@10 less that of each other entry, paired by customer."""


def score_lists(dataset: Dataset, lists: pd.DataFrame, since: datetime.date, model: Recommender | None) -> Hindsight:
    """`lists` has `user_id` and `item_id`, each customer's best item first. `since` starts at midnight, UTC."""
    if "timestamp" not in dataset.interactions:
        raise InputError(
            "The dataset has no dates, so there is no telling what was bought since. Add a timestamp column."
        )
    if model is not None and (model.last_day is None or model.last_day >= since):
        knows = f"knows the orders up to {model.last_day}" if model.last_day else "was trained without dates"
        raise InputError(f"The model {knows}, so it may have seen the answers. Train it on the orders before {since}.")
    customers = customers_of(dataset)
    users = Vocabulary(customers["user_id"], "user")
    items = Vocabulary(dataset.items["item_id"], "item")
    events = events_of(dataset, users, items, seed=0)
    start = pd.Timestamp(since, tz="UTC").timestamp()
    is_later = events["timestamp"] >= start
    browsing = browsing_of(dataset, users, items)
    browsed_before = browsing[~(browsing["timestamp"] >= start)] if "timestamp" in browsing else None
    known = Histories.of_users(events[~is_later], len(users), len(items), browsed_before)
    bought = Histories.of_users(events[is_later], len(users), len(items)).purchases
    tested = np.flatnonzero(known.is_known & (bought.lengths > 0) & ~customers["guest"].to_numpy())
    if not len(tested):
        first, last = pd.to_datetime(events["timestamp"].agg(["min", "max"]), unit="s").dt.date
        raise InputError(f"No customer bought both before {since} and since. The orders run from {first} to {last}.")

    asked = Vocabulary(users.ids[tested], "user")
    tables = {LISTS: lists}
    if model is not None:
        its_users = asked.ids[model.users.find(asked.ids) >= 0]
        tables["model"] = model.recommend(list(its_users), K, reasons=False)
    ranked = {name: _as_array(table, asked, items) for name, table in tables.items()}
    missing = {name: len(set(asked.ids) - set(table["user_id"])) for name, table in tables.items()}
    unknown = lists["item_id"][items.find(lists["item_id"]) < 0].nunique()
    if missing[LISTS] == len(asked) or unknown == lists["item_id"].nunique():
        column, own = ("user_id", asked) if missing[LISTS] == len(asked) else ("item_id", items)
        raise InputError(
            f"No {column} of the lists is one that could be tested: they have {lists[column].iloc[0]!r}, "
            f"and the dataset {own.ids[0]!r}. Give the lists the dataset's ids."
        )

    bought = bought.take(tested)
    repeats = bool(is_repeat(known.take(tested), bought).mean() >= REPEAT_SHARE)
    ranked |= baseline_lists(known, tested, repeats, with_knn=True)
    scores = {name: user_metrics(top, bought) for name, top in ranked.items()}
    own_ndcg = scores[LISTS]["ndcg@10"].to_numpy()
    return Hindsight(
        customers=len(tested),
        without_a_list=missing,
        unknown_items=unknown,
        figures={name: table.mean().to_dict() for name, table in scores.items()},
        gains={name: paired_gain(own_ndcg - scores[name]["ndcg@10"].to_numpy(), 0) for name in scores if name != LISTS},
    )


def baseline_lists(
    known: Histories, customers: np.ndarray, repeats: bool, with_knn: bool = False
) -> dict[str, np.ndarray]:
    """Each baseline's top items for those rows of `known`, of shape (customers, 10)."""
    plain = Baselines(known)
    baselines = plain.for_customers(repeats) | ({"item_knn": plain.item_knn} if with_knn else {})
    histories = known.take(customers)
    return {
        name: Ranker(baseline, Filters(K, repeats=repeats)).rank(histories).items
        for name, baseline in baselines.items()
    }


def _as_array(lists: pd.DataFrame, users: Vocabulary, items: Vocabulary) -> np.ndarray:
    """Of shape (users, 10), with -1 for a place that is empty or holds an unknown item, or one listed before."""
    rows = users.find(lists["user_id"])
    places = lists.groupby("user_id").cumcount().to_numpy()
    shown = (rows >= 0) & (places < K) & ~lists.duplicated(["user_id", "item_id"]).to_numpy()
    top = np.full((len(users), K), -1, np.int32)
    top[rows[shown], places[shown]] = items.find(lists["item_id"][shown])
    return top
