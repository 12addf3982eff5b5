"""The nightly job: a model brought up to date, its new lists, and how its predecessor did on the new orders."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.data.histories import Histories
from rulerec.evaluation.hindsight import baseline_lists
from rulerec.evaluation.metrics import K, user_metrics
from rulerec.model.published import lists_and_related, with_test_purchases_marked
from rulerec.model.queries import Query
from rulerec.model.recommender import Recommender
from rulerec.model.updating import refreshed, without_former_customers
from rulerec.settings import Settings

DAYS_TO_FULL_RUN = 14
GROWTH_TO_FULL_RUN = 0.1
"""A full run is due after `DAYS_TO_FULL_RUN` days of orders, or once the purchases have grown by this share."""


@dataclass(frozen=True)
class Review:
    """The previous model's lists beside what its customers then bought."""

    purchases: int
    """All the new purchases, those of guests and new customers too."""
    customers: int
    figures: dict[str, dict[str, float]]
    """The mean of each metric, for `model` and for each baseline. Empty if no customer with a list has ordered."""


@dataclass(frozen=True)
class Refreshed:
    model: Recommender
    lists: pd.DataFrame
    related: pd.DataFrame
    review: Review


def refresh(
    previous: Recommender,
    dataset: Dataset,
    links: pd.DataFrame | None,
    settings: Settings,
    overrides: Path | None = None,
) -> Refreshed:
    """`dataset` holds the whole history. The model takes the `data` and the live ones of `settings`."""
    stored = without_former_customers(previous.stored, dataset)
    stored = stored._replace(settings=stored.settings.with_live(settings).model_copy(update={"data": settings.data}))
    model = Recommender(*refreshed(stored, dataset, links))
    if overrides:
        model.override(overrides)
    before = previous.data.events
    added = _only_in(model.data.events, before)
    if "timestamp" in added and "timestamp" in before:  # a corrected old order is no test of the lists
        added = added[added["timestamp"] >= before["timestamp"].max() // SECONDS_PER_DAY * SECONDS_PER_DAY]
    new = Histories.of_users(added, len(model.users), len(model.items))
    lists, related, _ = lists_and_related(model)
    return Refreshed(model, with_test_purchases_marked(lists, dataset), related, _review(previous, new.purchases))


def when_to_train(model: Recommender) -> str:
    """A sentence on whether a full run is due."""
    trained_on = model.trained_on
    histories = model.histories
    growth = histories.liked.sum() / max(trained_on.purchases, 1) - 1
    since = f"the purchases have grown by {max(growth, 0):.1%} since training"
    limit = f"at {GROWTH_TO_FULL_RUN:.0%}"
    is_due = growth >= GROWTH_TO_FULL_RUN
    if trained_on.last_time is not None and model.last_day is not None:
        due = pd.Timestamp(trained_on.last_time + DAYS_TO_FULL_RUN * SECONDS_PER_DAY, unit="s").date()
        since = f"it was trained on orders up to {pd.Timestamp(trained_on.last_time, unit='s').date()}, and {since}"
        limit = f"after {due}, or {limit}"
        is_due = is_due or model.last_day > due
    return f"A full run is due now (RunAll): {since}." if is_due else f"A full run is due {limit}: {since}."


def _only_in(events: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """The `events` that `others` lacks. A refresh keeps the numbers of users and items, so they can be compared."""
    moment = [column for column in ("timestamp", "order_id", "position") if column in events and column in others]
    key = ["user", "item", *moment[:1]]
    return events.merge(others[key].drop_duplicates(), how="left_anti")


def _review(previous: Recommender, new: Histories) -> Review:
    """A new item that was bought counts as a miss, since no list could hold it."""
    known = previous.histories
    had_a_list = known.is_known & ~previous.data.users["guest"].to_numpy()
    customers = np.flatnonzero(had_a_list & (new.lengths[: len(known)] > 0))
    if not len(customers):
        return Review(len(new.items), 0, {})

    request = previous.resolve(Query(users=list(previous.users.ids[customers]), k=K, reasons=False))
    lists = {"model": previous.lists_like(request).of(request.histories).items}
    lists |= baseline_lists(known, customers, bool(previous.settings.recommend.repeats))
    figures = {name: user_metrics(items, new.take(customers)).mean().to_dict() for name, items in lists.items()}
    return Review(len(new.items), len(customers), figures)
