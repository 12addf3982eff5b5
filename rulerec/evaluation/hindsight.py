"""Scores lists made elsewhere against later purchases or the test rows, beside the baselines."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.events import browsing_of, customers_of, events_of
from rulerec.data.histories import Histories
from rulerec.data.labelled import is_repeat
from rulerec.data.splits import REPEAT_SHARE, TEST, TRAIN, Split, split_dataset
from rulerec.data.vocabulary import Vocabulary
from rulerec.evaluation.metrics import Gain, K, ndcg, paired_gain, user_metrics
from rulerec.model.recommender import Recommender
from rulerec.model.storage import TrainedOn
from rulerec.ranking.baselines import Baselines
from rulerec.ranking.ranker import Filters, Ranker
from rulerec.settings.method import SplitSettings
from rulerec.support.errors import InputError

LISTS = "your_lists"
MOST_TO_CHOOSE_BY = 2_000


@dataclass(frozen=True)
class Hindsight:
    customers: int
    """Those with a test purchase, who for a date also bought or browsed before it. Guests do not count."""
    without_a_list: dict[str, int]
    """How many of them the given lists, and the model, have nothing for. Each counts as a miss."""
    unknown_items: int
    """The listed ids that the dataset lacks, which are misses too."""
    figures: dict[str, dict[str, float]]
    """The mean of each metric, for `LISTS`, for `model` if there is one, and for each baseline."""
    gains: dict[str, Gain]
    """The given lists' NDCG@10 less that of each other entry, paired by customer."""


def score_lists(
    dataset: Dataset, lists: pd.DataFrame, since: datetime.date | None, model: Recommender | None
) -> Hindsight:
    """`lists` has `user_id` and `item_id`, each customer's best item first.

    They are scored against the purchases `since` that midnight, UTC, or without it against the rows marked as test.
    """
    split = _split_since(dataset, since, model) if since else _own_split(dataset, model)
    users, items, known, bought = split.users, split.items, split.train_and_valid, split.test.purchases
    tested = np.flatnonzero((known.is_known | split.given) & (bought.lengths > 0) & ~split.customers["guest"])
    if not len(tested):
        raise InputError(f"No customer {split.description if since else 'has a purchase that is marked as test.'}")

    asked = Vocabulary(users.ids[tested], "user")
    tables = {LISTS: lists}
    if model is not None:
        its_users = asked.ids[model.users.find(asked.ids) >= 0]
        tables["model"] = model.without_experiment().recommend(list(its_users), K, reasons=False)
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


def _own_split(dataset: Dataset, model: Recommender | None) -> Split:
    if "split" not in dataset.interactions:
        raise InputError("The dataset marks no rows as test. Add a `split` column, or give a date with --since.")
    split = split_dataset(dataset, SplitSettings(), seed=0)
    if model is not None and model.histories.liked.sum() > split.train_and_valid.liked.sum():
        raise InputError("The model knows more purchases than lie outside the test, so it may have seen the answers.")
    return split


def _split_since(dataset: Dataset, since: datetime.date, model: Recommender | None) -> Split:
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
    start = pd.Timestamp(since, tz="UTC").timestamp()
    events, browsing = (
        rows.assign(part=np.where(rows.get("timestamp", start) >= start, TEST, TRAIN))
        for rows in (events_of(dataset, users, items, seed=0), browsing_of(dataset, users, items))
    )
    first, last = pd.to_datetime(events["timestamp"].agg(["min", "max"]), unit="s").dt.date
    description = f"bought both before {since} and since. The orders run from {first} to {last}."
    return Split(events, customers, items, False, description, browsing)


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


def best_plain_baseline(split: Split, repeats: bool, seed: int) -> str:
    """The name of the one that does best on the validation rows."""
    tested = np.flatnonzero(split.train.is_known & (split.valid.lengths > 0))
    tested = np.random.default_rng(seed).permutation(tested)[:MOST_TO_CHOOSE_BY]
    if not len(tested):
        return TrainedOn.baseline
    lists = baseline_lists(split.train, tested, repeats)
    return max(lists, key=lambda name: ndcg(lists[name], split.valid.take(tested)).mean())


def _as_array(lists: pd.DataFrame, users: Vocabulary, items: Vocabulary) -> np.ndarray:
    """Of shape (users, 10), with -1 for a place that is empty or holds an unknown item, or one listed before."""
    rows = users.find(lists["user_id"])
    places = lists.groupby("user_id").cumcount().to_numpy()
    shown = (rows >= 0) & (places < K) & ~lists.duplicated(["user_id", "item_id"]).to_numpy()
    top = np.full((len(users), K), -1, np.int32)
    top[rows[shown], places[shown]] = items.find(lists["item_id"][shown])
    return top
