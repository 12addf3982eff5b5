"""An experiment's groups and its read-out, on simulated customers of whom a few spend most."""

import datetime
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.evaluation.read_out import adjusted, effect_of, orders_of, read_out
from rulerec.model.experiment import in_holdout
from rulerec.settings.experiment import ExperimentSettings

SINCE = datetime.date(2024, 4, 1)
START = pd.Timestamp(SINCE).timestamp()
HALF = ExperimentSettings(name="spring", holdout=0.5)
ITEMS = pd.DataFrame({"item_id": ["cup", "pot"], "price": [2.5, 10.0], "Buy price": [1.0, 4.0]})


def simulated(customers, spread):
    """Each customer orders at one rate from January to April, in amounts of their own size."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(customers), rng.poisson(12, customers))
    lines = {
        "user_id": [f"c{user}" for user in users],
        "item_id": rng.choice(ITEMS["item_id"], len(users)),
        "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 119 * 86400, len(users)), "s"),
        "quantity": np.ceil(10 * rng.lognormal(0, spread, customers)[users]),
    }
    return rulerec.Dataset.from_frames(pd.DataFrame(lines), ITEMS)


@pytest.fixture(scope="module")
def shop():
    return simulated(3000, spread=0.5)


def with_effect(dataset, factor):
    lines = dataset.interactions
    is_treated = (lines["timestamp"] >= START) & ~in_holdout(lines["user_id"], HALF)
    return replace(dataset, interactions=lines.assign(quantity=lines["quantity"] * np.where(is_treated, factor, 1)))


def test_the_groups_never_change_and_have_the_size_asked_for():
    ids = [f"c{number}" for number in range(20_000)]
    held = in_holdout(ids, HALF)
    # From `sha256sum`. A running experiment must outlive an upgrade.
    assert np.flatnonzero(held[:10]).tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 9]
    smaller = in_holdout(ids, ExperimentSettings(name="spring", holdout=0.1))
    other = in_holdout(ids, ExperimentSettings(name="summer", holdout=0.5))
    assert [held.mean(), smaller.mean(), (held & other).mean()] == pytest.approx([0.5, 0.1, 0.25], abs=0.01)
    assert held[smaller].all()
    assert not in_holdout(ids, ExperimentSettings()).any()


def test_every_earlier_customer_counts_at_the_selling_price():
    rows = [
        ("ann", "cup", "1", "2024-03-01", 1),
        ("bob", "cup", "2", "2024-03-01", 1),
        ("ann", "cup", "3", "2024-04-01", 2),
        ("ann", "pot", "3", "2024-04-01", 1),
        ("new", "pot", "4", "2024-04-02", 1),
        (None, "pot", "5", "2024-03-02", 1),
    ]
    lines = pd.DataFrame(rows, columns=["user_id", "item_id", "order_id", "timestamp", "quantity"])
    orders = orders_of(rulerec.Dataset.from_frames(lines, ITEMS))
    assert adjusted(orders, "revenue", START).to_dict() == {"ann": 15, "bob": 0}
    assert adjusted(orders, "orders", START).to_dict() == {"ann": 1, "bob": 0}


def test_with_no_effect_one_read_out_in_twenty_claims_one():
    orders = orders_of(simulated(300, spread=1.8))
    spending = orders.groupby("user_id")["revenue"].sum()
    assert spending.nlargest(30).sum() > 0.5 * spending.sum()
    values = adjusted(orders, "revenue", START)
    groups = (in_holdout(values.index, ExperimentSettings(name=str(name), holdout=0.1)) for name in range(500))
    effects = [effect_of(values.to_numpy(), held) for held in groups]
    assert np.mean([not effect.low <= 0 <= effect.high for effect in effects]) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize(("factor", "verdict"), [(1.2, "gain is clear"), (0.8, "loss is clear"), (1, "no clear")])
def test_a_planted_effect_is_recovered(shop, factor, verdict):
    text = "\n".join(read_out(with_effect(shop, factor), HALF, SINCE))
    gain, low, high = map(int, re.search(rf"{verdict}.*revenue.* (\S+)% \((\S+)% to (\S+)%", text).groups())
    assert low < 100 * (factor - 1) < high and low < gain < high < low + 15
    assert text.count("●") == 2 and "Do not trust" not in text


def test_the_gain_that_is_called_detectable_is_found_four_times_in_five(shop):
    detectable = int(re.search(r"In  4 weeks.* (\d+)%", "\n".join(read_out(shop, HALF, SINCE)))[1]) / 100
    values = adjusted(orders_of(shop), "revenue", START).to_numpy()
    groups = np.random.default_rng(1).random((40, len(values))) < 0.5
    found = [effect_of(values + ~held * detectable * values.mean(), held).low > 0 for held in groups]
    assert np.mean(found) == pytest.approx(0.8, abs=0.15)


def test_earlier_spending_cuts_the_noise(shop):
    orders = orders_of(shop)
    plain = orders["revenue"].where(orders["time"] >= START, 0).groupby(orders["user_id"]).sum()
    assert adjusted(orders, "revenue", START).std() < 0.9 * plain.std()


def test_groups_of_the_wrong_sizes_are_named(shop):
    lines = shop.interactions
    lopsided = replace(shop, interactions=lines[in_holdout(lines["user_id"], HALF) | (lines["user_id"] < "c4")])
    assert "Do not trust" in "\n".join(read_out(lopsided, HALF, SINCE))


@pytest.mark.parametrize("since", [datetime.date(2023, 1, 1), datetime.date(2025, 1, 1)])
def test_a_day_outside_the_export_is_refused(shop, since):
    with pytest.raises(rulerec.InputError, match="last order is of 2024-04-28"):
        list(read_out(shop, HALF, since))
