"""The truth is what reading gives for an export that ends at the earlier time."""

import random

import pandas as pd
import pytest

from rulerec import Dataset, Settings
from rulerec.data.past import as_of
from rulerec.data.splits import split_dataset
from rulerec.evaluation.backtesting import split_at_window
from rulerec.settings.method import SplitSettings

START = pd.Timestamp("2025-01-01", tz="UTC")


@pytest.fixture(scope="module")
def lines():
    """Simulated order lines with returns, and prices that rise."""
    rng = random.Random(0)
    rows = [
        (f"u{rng.randrange(4)}", f"i{item}", START + pd.Timedelta(hours=8 * n), rng.choice([1, 2, -2]), item + n // 9)
        for n in range(180)
        for item in [1 + rng.randrange(12)]
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "quantity", "price"])


def exported(lines, days):
    return Dataset.from_frames(lines[lines["timestamp"] < START + pd.Timedelta(days=days)])


def bought(histories, split):
    users, items = histories.bought.nonzero()
    return set(zip(split.users.ids[users], split.items.ids[items], strict=True))


def pairs(dataset):
    return set(dataset.interactions[["user_id", "item_id"]].itertuples(index=False, name=None))


def test_purchases_and_prices_are_those_of_the_earlier_export(lines):
    earlier = as_of(exported(lines, 60), START.timestamp() + 40 * 86_400)
    truth = exported(lines, 40)
    assert sorted(earlier.interactions.values.tolist()) == truth.interactions.values.tolist()
    assert earlier.item_attributes.values.tolist() == truth.item_attributes.values.tolist()


def test_a_return_after_the_cut_leaves_training_alone_but_reaches_the_final_model(lines):
    whole = exported(lines, 60)
    split = split_dataset(whole, SplitSettings(method="date", date="2025-02-10"), 0)
    assert pairs(exported(lines, 40)) - pairs(whole)
    assert bought(split.train_and_valid, split) == pairs(exported(lines, 40))
    assert bought(split.everything, split) == pairs(whole)


def test_a_backtest_sees_no_return_after_its_window(lines):
    split = split_at_window(exported(lines, 60), 1, 10, Settings())
    assert bought(split.train_and_valid, split) == pairs(exported(lines, 40))
    assert bought(split.everything, split) == pairs(exported(lines, 50))
