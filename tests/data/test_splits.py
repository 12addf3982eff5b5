import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data import serialising
from rulerec.data.splits import TEST, TRAIN, VALID, Split, split_dataset
from rulerec.settings.method import SplitSettings
from rulerec.support.errors import InputError
from tests.shops import dated_frames, order_lines, shop, shop_frames

DAYS = pd.DataFrame(
    {"user_id": "u", "item_id": list("jihgfedcba"), "timestamp": pd.date_range("2025-01-01", periods=10)}
)


def parts(split):
    return ["".join(split.items.ids[histories.items]) for histories in (split.train, split.valid, split.test)]


def split_of(rows, **settings):
    return split_dataset(rulerec.Dataset.from_frames(rows), SplitSettings(**settings), 0)


@pytest.fixture(scope="module")
def lines():
    return dated_frames()["interactions"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["jihgfedc", "b", "a"]),
        ({"method": "hold_out"}, ["jihgfed", "c", "ba"]),
        ({"method": "leave_one_out"}, ["jihgfedc", "b", "a"]),
        ({"method": "date", "date": "2025-01-06"}, ["jihg", "f", "edcba"]),
    ],
)
def test_the_latest_rows_are_held_out(settings, expected, tmp_path):
    serialising.save(split_dataset(rulerec.Dataset.from_frames(DAYS), SplitSettings(**settings), 0), tmp_path)
    split = serialising.load(Split, tmp_path)
    assert parts(split) == expected
    assert len(split.everything.items) == 10


def test_new_items_have_only_test_rows():
    dataset = rulerec.Dataset.from_frames(shop_frames()["interactions"].drop(columns="split"))
    split = split_dataset(dataset, SplitSettings(method="new_items"), 0)
    assert len(split.test.items) and not split.train_and_valid.popularity[split.test.items].any()


def test_a_given_split_is_kept_and_its_test_rows_are_not_published(shop_run):
    split = shop_run.split
    assert [set(part.lengths) for part in (split.train, split.valid, split.test)] == [{4}, {1}, {1}]
    assert {len(shop_run.trained.model.history(user)) for user in split.users.ids} == {5}
    with pytest.raises(rulerec.InputError, match="`split` column"):
        split_dataset(shop(), SplitSettings(method="leave_one_out"), 0)


def test_without_times_the_seed_decides_and_row_order_does_not():
    rows = DAYS.drop(columns="timestamp")
    first, reversed_, reseeded = (
        parts(split_dataset(rulerec.Dataset.from_frames(frame), SplitSettings(), seed))
        for frame, seed in ((rows, 0), (rows[::-1], 0), (rows, 1))
    )
    assert first == reversed_ != reseeded


def test_a_single_purchase_stays_in_training():
    assert parts(split_dataset(rulerec.Dataset.from_frames(DAYS[:1]), SplitSettings(), 0)) == ["j", "", ""]


def test_with_dates_validation_and_test_are_the_last_two_windows(dated_run):
    split = dated_run.split
    times = split.events.groupby("part")["timestamp"]
    assert times.max()[TRAIN] < times.min()[VALID] and times.max()[VALID] < times.min()[TEST]
    assert split.by_time and split.sequential
    assert split.description == f"the orders from {pd.Timestamp(times.min()[TEST], unit='s'):%Y-%m-%d} on held out"


@pytest.mark.parametrize(
    ("dropped", "settings"),
    [
        ([], {}),
        ([], {"method": "hold_out"}),
        ([], {"method": "leave_one_out"}),
        ([], {"method": "date", "date": "2025-03-01"}),
        (["timestamp"], {}),
    ],
)
def test_no_order_is_cut_even_if_its_lines_were_entered_across_midnight(lines, dropped, settings):
    hours = 10 * lines.groupby("order_id").cumcount()
    rows = lines.assign(timestamp=lines["timestamp"] + pd.to_timedelta(hours, "h")).drop(columns=dropped)
    events = split_of(rows, **settings).events
    assert set(events["part"]) == {TRAIN, VALID, TEST}
    assert (events.groupby("order_id")[["part", "order"]].nunique() == 1).all(axis=None)
    assert (events.groupby(["user", "order"])["order_id"].nunique() == 1).all()


def test_without_order_ids_the_rows_of_one_moment_are_an_order(lines):
    events = split_of(lines.drop(columns="order_id")).events
    assert (events.groupby(["user", "timestamp"])[["part", "order"]].nunique() == 1).all(axis=None)
    assert len(events.groupby(["user", "order"])) == lines["order_id"].nunique()


def assert_the_last_order_is_tested(split):
    orders_after = split.events.groupby("user")["order"].transform("max") - split.events["order"]
    assert (split.events["part"] == np.select([orders_after == 0, orders_after == 1], [TEST, VALID], TRAIN)).all()
    assert split.sequential and not split.by_time


def test_where_few_customers_span_a_late_date_each_one_s_last_order_is_held_out(lines):
    years = lines["user_id"].str[1:].astype(int) // 10  # ten customers a year, who never come back
    split = split_of(lines.assign(timestamp=lines["timestamp"] - pd.to_timedelta(365 * years, "D")))
    assert_the_last_order_is_tested(split)
    assert split.description.startswith("the last order of each customer held out, since too few customers")


def test_with_positions_each_customer_s_last_order_is_held_out(lines):
    split = split_of(lines[["user_id", "item_id"]].assign(position=lines["order_id"].str[-1]))
    assert_the_last_order_is_tested(split)
    assert split.description == "the last order of each customer held out"


def test_order_ids_with_no_time_give_baskets_in_no_sequence(lines):
    split = split_of(lines.drop(columns="timestamp"))
    assert split.timeline.baskets and not split.sequential and not split.by_time
    assert split.description.startswith("a random")


def test_a_given_random_split_of_dated_rows_is_no_sequence(lines):
    rows = lines.drop_duplicates(["user_id", "item_id"])
    split = split_of(rows.assign(split=np.random.default_rng(0).choice(["train", "valid", "test"], len(rows))))
    assert not split.sequential and not split.by_time


def test_repeats_are_offered_where_customers_buy_again_unless_the_setting_says(dated_run):
    never_again = split_of(order_lines(lambda rng, customer, day, earlier: [day], customers=50))
    assert [dated_run.split.repeats(setting) for setting in (None, False)] == [True, False]
    assert [never_again.repeats(setting) for setting in (None, True)] == [False, True]


def test_a_mistyped_year_is_refused_and_not_taken_for_the_last_day():
    rows = order_lines(lambda rng, *_: rng.integers(20, size=2))
    assert split_of(rows).by_time
    rows.loc[0, ["order_id", "timestamp"]] = "typed", pd.Timestamp("2052-01-10")
    with pytest.raises(InputError, match="dated 2052-01-10 or later"):
        split_of(rows)


def test_one_account_s_200_recent_orders_leave_the_split_by_time(lines):
    times = lines["timestamp"].max() - pd.to_timedelta(np.arange(200), "min")
    flood = pd.DataFrame({"user_id": "flood", "item_id": "i007", "order_id": times.astype(str), "timestamp": times})
    split = split_of(pd.concat([lines, flood]))
    assert split.by_time
    others = split.events[split.users.ids[split.events["user"]] != "flood"]
    for part in (VALID, TEST):
        assert 0.03 < (others["part"] == part).mean() < 0.15
