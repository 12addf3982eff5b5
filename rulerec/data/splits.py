"""Decides which rows each step may see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rulerec.data.cells import run_starts
from rulerec.data.dataset import Dataset
from rulerec.data.events import SECONDS_PER_DAY, Timeline, browsing_of, customers_of, events_of
from rulerec.data.histories import Histories
from rulerec.data.past import attributes_as_of, with_returned_purchases
from rulerec.data.vocabulary import Vocabulary
from rulerec.settings.method import SplitSettings
from rulerec.support.errors import InputError

TRAIN, VALID, TEST = range(3)
PARTS = {"train": TRAIN, "valid": VALID, "test": TEST}
TEST_SHARE = 0.2
VALID_SHARE = 0.15
WINDOW_SHARE = 0.1
"""The share of the orders in each window of time."""
ENOUGH_CUSTOMERS = 300
ENOUGH_SHARE = 0.2
"""A window needs `ENOUGH_CUSTOMERS` who bought both before it and in it, or this share of all who ordered twice."""
FEW_RETURN = 0.05
"""Under this share of customers with a second order, the latest window is held out whoever bought in it."""
REPEAT_SHARE = 0.05
"""Customers buy again if this share of the validation purchases are repeats."""


@dataclass(frozen=True)
class Split:
    """Every event, marked as train, valid or test."""

    events: pd.DataFrame
    """The columns of `events_of`, and `part`."""
    customers: pd.DataFrame
    """`user_id`, `guest`."""
    items: Vocabulary
    given: bool
    """Whether the data came with its split. Its test rows are then never learned from."""
    description: str
    browsing: pd.DataFrame
    """The columns of `browsing_of`, and `part`."""
    cut: float | None = None
    """The midnight that divides the test rows from all others, if one does."""

    @cached_property
    def users(self) -> Vocabulary:
        return Vocabulary(self.customers["user_id"], "user")

    @property
    def timeline(self) -> Timeline:
        return Timeline.of(self.events)

    @cached_property
    def train(self) -> Histories:
        return self._histories(TRAIN)

    @cached_property
    def valid(self) -> Histories:
        return self._histories(VALID)

    @cached_property
    def test(self) -> Histories:
        return self._histories(TEST)

    @cached_property
    def train_and_valid(self) -> Histories:
        return self._histories(TRAIN, VALID)

    @cached_property
    def everything(self) -> Histories:
        return self._histories(TRAIN, VALID, TEST)

    @cached_property
    def sequential(self) -> bool:
        """Whether each customer's validation rows come after their training rows, so that the next order is asked."""
        return self.timeline.ordered and _comes_last(
            self.events[["user", "order", "part"]].query(f"part < {TEST}"), VALID
        )

    @cached_property
    def by_time(self) -> bool:
        """Whether one moment divides all training rows from all validation rows, so that trends can be judged."""
        return self.timeline.dated and bool(len(self.valid.times)) and self.valid.times.min() > self.train.last_time

    @cached_property
    def repeat_share(self) -> float:
        """The share of returning customers' validation purchases that they had bought before."""
        wanted = self.valid.lengths[self.train.lengths > 0].sum()
        return float(self.valid.bought.multiply(self.train.bought).sum() / max(wanted, 1))

    def repeats(self, setting: bool | None) -> bool:
        """Whether items already bought are offered: as the setting says, or else as the data suggests."""
        return self.repeat_share >= REPEAT_SHARE if setting is None else setting

    def events_until(self, part: int) -> pd.DataFrame:
        """The events up to that part. A purchase that was `returned` after the cut stands only until the test."""
        events = self.events[self.events["part"] <= part]
        if part == TEST and "returned" in events:
            events = events[events["returned"].ne(True)]
        return events.drop(columns="returned", errors="ignore")

    def _histories(self, *parts: int) -> Histories:
        tables = (self.events_until(parts[-1]).drop(columns="order_id", errors="ignore"), self.browsing)
        events, browsing = (rows[rows["part"].between(parts[0], parts[-1])] for rows in tables)
        return Histories.of_users(events, len(self.users), len(self.items), browsing)


def split_dataset(dataset: Dataset, settings: SplitSettings, seed: int) -> Split:
    """Use the dataset's own split, or hold rows out as `settings` say."""
    customers = customers_of(dataset)
    items = Vocabulary(dataset.items["item_id"], "item")
    users = Vocabulary(customers["user_id"], "user")
    events = events_of(dataset, users, items, seed)
    given = "split" in events
    if given and settings.method not in ("auto", "hold_out", "paper"):
        raise InputError(
            f'split.method is "{settings.method}", but the interactions have a `split` column. Remove one of the two.'
        )

    cut = None
    if given:
        events["part"] = events.pop("split").map(PARTS).astype(np.int8)
        description = "the data's own split"
    else:
        test, description = _test_rows(events, settings, seed)
        cut = _cut(events, test)
        if cut and len(dataset.returns):
            events = events_of(with_returned_purchases(dataset, cut), users, items, seed).query("user >= 0")
            test = events["timestamp"] >= cut
        events["part"] = np.where(test, TEST, TRAIN).astype(np.int8)
    if not (events["liked"] & (events["part"] == VALID)).any():
        valid = _valid_rows(events, settings, given)
        events.loc[valid.index[valid], "part"] = VALID
    if not (events["liked"] & (events["part"] == TRAIN)).any():
        raise InputError(f"No interaction is left to train on under {description}. Mark or keep some rows as train.")
    browsing = _with_parts(browsing_of(dataset, users, items), events, given)
    return Split(events, customers, items, given, description, browsing, cut)


def before_the_test(dataset: Dataset, split: Split) -> Dataset:
    """The dataset with the prices that its order lines gave before the test rows. Training sees no others."""
    if split.cut is None or dataset.prices.empty:
        return dataset
    return replace(dataset, item_attributes=attributes_as_of(dataset, split.cut))


def _with_parts(browsing: pd.DataFrame, events: pd.DataFrame, given: bool) -> pd.DataFrame:
    """Browsing is held out from the moment at which the purchases are, so that no view gives a later purchase away.

    With no time or position, any view may be the one that led to a held-out purchase, so all of them are held out.
    """
    clock = next((column for column in ("timestamp", "position") if column in browsing and column in events), None)
    unmarked = pd.Series(TRAIN if clock else TEST, browsing.index)
    parts = browsing.pop("split").map(PARTS) if "split" in browsing else unmarked
    if given:  # its own marks say which rows are test rows, and those must decide nothing
        events = events[events["part"] < TEST]
    for part in (VALID, TEST) if clock and len(browsing) else ():
        held = events["part"] >= part
        starts = browsing["user"].map(events[held].groupby("user")[clock].min())
        first = events[clock][held].min()
        if clock == "timestamp" and first > events[clock][~held].max():  # one date divides everyone's orders
            starts = first // SECONDS_PER_DAY * SECONDS_PER_DAY
        parts = parts.mask((browsing[clock] >= starts) & (parts < part), part)
    return browsing.assign(part=parts.astype(np.int8))


def _test_rows(events: pd.DataFrame, settings: SplitSettings, seed: int) -> tuple[pd.Series, str]:
    """A mask of the test rows, and the same in words."""
    timeline = Timeline.of(events)
    if settings.method == "new_items":
        share = settings.test_share or TEST_SHARE
        hidden = np.random.default_rng(seed).random(events["item"].max() + 1) < share
        return pd.Series(hidden[events["item"]]), f"every row of {share:.0%} of the items held out"
    if settings.method == "date":
        if not timeline.dated or settings.date is None:
            raise InputError('split.method "date" needs a `timestamp` column and a split.date such as 2025-06-30.')
        return _from(events, pd.Timestamp(settings.date, tz="UTC").timestamp())

    automatic = settings.method == "auto"
    if automatic and (start := _window_start(events, settings.test_share)) is not None:
        return _from(events, start)
    share = _share(settings, settings.test_share, TEST_SHARE, timeline)
    unit = "order" if timeline.baskets else "row"
    amount = f"{share:.0%} of each customer's {unit}s" if share else f"{unit} of each customer"
    description = f"{'the last' if timeline.ordered else 'a random'} {amount} held out"
    if automatic and timeline.dated:
        description += ", since too few customers bought on both sides of any late date"
    return _last_orders(events, share), description


def _cut(events: pd.DataFrame, test: pd.Series) -> float | None:
    if "timestamp" not in events:
        return None
    midnight = events["timestamp"][test].min() // SECONDS_PER_DAY * SECONDS_PER_DAY
    return midnight if midnight > events["timestamp"][~test].max() else None


def _valid_rows(events: pd.DataFrame, settings: SplitSettings, given: bool) -> pd.Series:
    """A mask over the training rows. Where we chose the test rows, these are chosen in the same way."""
    rest = events[events["part"] == TRAIN]
    if given:  # its test rows must decide nothing, so they cannot tell us how they were chosen
        return _last_orders(rest, settings.valid_share or VALID_SHARE)
    test = events[events["part"] == TEST]
    by_time = settings.method in ("auto", "date") and "timestamp" in events
    by_time = by_time and not test["timestamp"].min() <= rest["timestamp"].max()
    if by_time and (start := _window_start(rest, settings.valid_share)) is not None:
        return rest["timestamp"] >= start
    return _last_orders(rest, _share(settings, settings.valid_share, VALID_SHARE, Timeline.of(events)))


def _share(settings: SplitSettings, chosen: float | None, usual: float, timeline: Timeline) -> float:
    """The share of each customer's orders to hold out, where 0 means one order."""
    if settings.method in ("leave_one_out", "paper"):
        return 0
    return chosen or (0 if timeline.ordered and settings.method != "hold_out" else usual)


def _from(events: pd.DataFrame, start: float) -> tuple[pd.Series, str]:
    return events["timestamp"] >= start, f"the orders from {pd.Timestamp(start, unit='s'):%Y-%m-%d} on held out"


def _window_start(events: pd.DataFrame, share: float | None) -> float | None:
    """The midnight before the last `share` of the orders, or None if too few customers bought on both sides of it.

    A customer's orders count by the square root of their number, up to that of the busiest hundredth, so that no one
    account can fill the window. Where hardly anyone returns, no other split could predict more, so the window stands.
    """
    if "timestamp" not in events or not events["liked"].any():
        return None
    orders = _orders(events)
    times = orders.groupby("user")["timestamp"]
    counts = times.transform("size")
    votes = counts.clip(upper=times.size().quantile(0.99)) ** 0.5 / counts
    before = 1 - (share or WINDOW_SHARE) + 1e-9  # so that a tenth of ten orders is one
    start = np.quantile(orders["timestamp"], before, method="inverted_cdf", weights=votes)
    start = float(start // SECONDS_PER_DAY * SECONDS_PER_DAY)
    spanning = ((times.min() < start) & (times.max() >= start)).sum()
    returning = (times.size() > 1).sum()
    is_enough = spanning >= min(ENOUGH_CUSTOMERS, ENOUGH_SHARE * returning) or returning < FEW_RETURN * times.ngroups
    return start if is_enough and start > orders["timestamp"].min() else None


def _last_orders(events: pd.DataFrame, share: float) -> pd.Series:
    """The last `share` of each customer's orders, at least one and never all, with the events that follow them.

    Of the baskets that are their customer's only order, the latest are held out whole, for carts and pages.
    """
    orders = _orders(events)
    count = orders.groupby("user")["order"].transform("size")
    held = np.maximum(np.floor(count * share + 0.5), 1).clip(upper=count - 1)
    first_held = orders[orders.groupby("user").cumcount() == count - held].set_index("user")["order"]
    only = orders[(count == 1) & (orders["user"].map(events["user"].value_counts()) > 1)].sample(frac=1, random_state=0)
    only = only.sort_values("timestamp" if "timestamp" in only else "order", kind="stable")
    latest = only["user"].tail(round(len(only) * WINDOW_SHARE))
    return (events["order"] >= events["user"].map(first_held)) | events["user"].isin(latest)


def _orders(events: pd.DataFrame) -> pd.DataFrame:
    """`user`, `order` and any `timestamp` of each order that has a purchase."""
    bought = events.filter(["user", "order", "timestamp"])[events["liked"]]
    return bought[run_starts(bought, ["user", "order"])]


def _comes_last(events: pd.DataFrame, part: int) -> bool:
    """Whether nearly all of a part's rows are as late as their customer's other rows."""
    inside = events["part"] == part
    latest_other = events[~inside].groupby("user")["order"].max()
    too_early = events["order"][inside] < events["user"][inside].map(latest_other)
    return not too_early.mean() > 0.1
