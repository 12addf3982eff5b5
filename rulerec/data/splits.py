"""Decides which rows each step may see."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.data.histories import Histories
from rulerec.data.vocabulary import Vocabulary
from rulerec.errors import InputError
from rulerec.settings.method import SplitSettings

TRAIN, VALID, TEST = 0, 1, 2
PARTS = {"train": TRAIN, "valid": VALID, "test": TEST}


@dataclass(frozen=True)
class Split:
    """Every event, marked as train, valid or test."""

    events: pd.DataFrame
    """`user`, `item` (positions), `liked`, `rating`, `part`; sorted by user, then by time."""
    users: Vocabulary
    items: Vocabulary
    given: bool
    """Whether the data came with its split. Its test rows are then never learned from."""
    timed: bool
    description: str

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
    def published(self) -> Histories:
        """The rows behind the model that users get."""
        return self.train_and_valid if self.given else self._histories(TRAIN, VALID, TEST)

    def _histories(self, *parts: int) -> Histories:
        return Histories.of_users(self.events[self.events["part"].isin(parts)], len(self.users), len(self.items))

    def save(self, folder: Path) -> None:
        events = self.events.copy(deep=False)
        events.attrs = {"given": self.given, "timed": self.timed, "description": self.description}
        events.to_parquet(folder / "events.parquet", index=False)
        for vocabulary in (self.users, self.items):
            pd.DataFrame({"id": vocabulary.ids}).to_parquet(folder / f"{vocabulary.noun}_ids.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        events = pd.read_parquet(folder / "events.parquet")
        users, items = (Vocabulary(pd.read_parquet(folder / f"{n}_ids.parquet")["id"], n) for n in ("user", "item"))
        facts, events.attrs = events.attrs, {}
        return cls(events, users, items, facts["given"], facts["timed"], facts["description"])


def split_dataset(dataset: Dataset, settings: SplitSettings, seed: int) -> Split:
    """Use the dataset's own split, or hold rows out as `settings` say."""
    rows = pd.concat([dataset.interactions.assign(liked=True), dataset.dislikes.assign(liked=False)], ignore_index=True)
    rows = rows.drop_duplicates(["user_id", "item_id", "liked"])
    users, items = Vocabulary(sorted(rows["user_id"].unique()), "user"), Vocabulary(dataset.items["item_id"], "item")
    given, timed = "split" in dataset.interactions, "timestamp" in dataset.interactions
    events = pd.DataFrame(
        {
            "user": users.find(rows["user_id"]),
            "item": items.find(rows["item_id"]),
            "liked": rows["liked"].astype(bool),
            "rating": pd.Series(rows.get("rating", np.nan), rows.index).astype(np.float32),
            "time": rows["timestamp"] if timed else 0.0,
            "part": rows["split"].map(PARTS) if given else TRAIN,
        }
    ).query("item >= 0")
    # Ties in time fall in an order that depends on the seed and the pair alone, never on other rows.
    order = pd.util.hash_pandas_object(events[["user", "item"]].assign(seed=seed), index=False)
    events = events.assign(order=order).sort_values(["user", "time", "order"], ignore_index=True, na_position="first")

    if given and settings.method != "hold_out":
        raise InputError(
            f'split.method is "{settings.method}", but the interactions have a `split` column. Remove one of the two.'
        )
    description = "the data's own split" if given else _mark_test_rows(events, settings, timed, seed)
    if not (events["liked"] & (events["part"] == VALID)).any():
        share = 0 if settings.method == "leave_one_out" else settings.valid_share
        events.loc[_latest(events[events["part"] == TRAIN], share), "part"] = VALID
    if not (events["liked"] & (events["part"] == TRAIN)).any():
        raise InputError(f"No interaction is left to train on under {description}. Mark or keep some rows as train.")
    events = events.drop(columns=["time", "order"]).astype({"part": np.int8})
    return Split(events, users, items, given, timed, description)


def _mark_test_rows(events: pd.DataFrame, settings: SplitSettings, timed: bool, seed: int) -> str:
    """Mark the test rows in place, and say in words which they are."""
    if settings.method == "date":
        if not timed or settings.date is None:
            raise InputError('split.method "date" needs a `timestamp` column and a split.date such as 2025-06-30.')
        events.loc[events["time"] >= pd.Timestamp(settings.date, tz="UTC").timestamp(), "part"] = TEST
        return f"rows from {settings.date} on held out"
    if settings.method == "new_items":
        hidden = np.random.default_rng(seed).random(events["item"].max() + 1) < settings.test_share
        events.loc[hidden[events["item"]], "part"] = TEST
        return f"every row of {settings.test_share:.0%} of the items held out"
    share = 0 if settings.method == "leave_one_out" else settings.test_share
    events.loc[_latest(events, share), "part"] = TEST
    amount = f"{share:.0%} of each user's rows" if share else "one row of each user"
    return f"the last {amount} held out" if timed else f"a random {amount.removeprefix('one ')} held out"


def _latest(events: pd.DataFrame, share: float) -> pd.Index:
    """The last `share` of each user's purchases, at least one and never all, with the events that follow them."""
    purchases = events["liked"].groupby(events["user"])
    count = purchases.transform("sum")
    held = np.maximum(np.floor(count * share + 0.5), 1).clip(upper=count - 1)
    return events.index[purchases.cumsum() > count - held.clip(lower=0)]
