from datetime import UTC, datetime

import pandas as pd
import pytest

MOMENTS = [
    datetime(2024, 2, 1, 9, 5, tzinfo=UTC),
    datetime(2025, 1, 2, 0, 30, tzinfo=UTC),
    datetime(2025, 12, 31, 14, 0, tzinfo=UTC),
]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def timed(*times):
    return {
        "interactions.tsv": "user_id\titem_id\ttimestamp\n"
        + "".join(f"u\t{n}\t{time}\n" for n, time in enumerate(times))
    }


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M UTC",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates(read, style):
    assert read(timed(*(moment.strftime(style) for moment in MOMENTS))).interactions["timestamp"].tolist() == SECONDS


@pytest.mark.parametrize("per_second", [1, 1.0, 1000, 10**9])
def test_epochs(read, per_second):
    assert read(timed(*(int(time) * per_second for time in SECONDS))).interactions["timestamp"].tolist() == SECONDS


def test_zones_and_typed_times(read):
    assert read(timed("1970-01-01T02:00+02:00", "1970-01-01T00:01Z")).interactions["timestamp"].tolist() == [0, 60]
    frame = pd.DataFrame(
        {"user_id": "u", "item_id": [0, 1, 2], "timestamp": pd.DatetimeIndex(MOMENTS).tz_convert("Asia/Tokyo")}
    )
    assert read({"interactions.parquet": frame}).interactions["timestamp"].tolist() == SECONDS


def test_ambiguous_dates_need_the_setting(read, refusal):
    files = timed("03/04/2025", "04/03/2025")
    assert "line 2, column timestamp: '03/04/2025' could have the day or the month first" in refusal(files)
    assert read(files, day_first=True).interactions["timestamp"].is_monotonic_decreasing
    assert read(files, day_first=False).interactions["timestamp"].is_monotonic_increasing


@pytest.mark.parametrize("bad", ["12/31/2025", "31/02/2025", "now", "14:30"])
def test_a_bad_time_is_named(refusal, bad):
    assert f"line 3, column timestamp: '{bad}'" in refusal(timed("31/12/2025", bad))


@pytest.mark.parametrize(
    ("first", "second", "blank"),
    [
        *(("2025-01-01", "2025-01-02", blank) for blank in ("", "0", "1970-01-01 01:00", "1899-12-30", "infinity")),
        ("45658", "45659", "0"),
        ("1735689600", "1735776000", "0"),
    ],
)
def test_a_row_without_a_time_gets_the_datas_first(read, first, second, blank):
    dataset = read(timed(first, second, blank))
    assert dataset.interactions["timestamp"].tolist() == [1735689600, 1735776000, 1735689600]
    assert "1 interaction without a time" in dataset.notes[0]


def test_an_undated_line_gets_its_orders_time_and_an_undated_view_the_first(read):
    rows = "u,a,1,2025-01-01,buy\nu,b,2,2025-01-02,buy\nu,c,2,0,buy\nu,d,,,view"
    dataset = read({"orders.csv": f"user_id,item_id,order_id,date,event\n{rows}"})
    assert dataset.interactions["timestamp"].tolist() == [1735689600, 1735776000, 1735776000]
    assert dataset.browsing["timestamp"].tolist() == [1735689600]


@pytest.mark.parametrize("column", ["timestamp", "order_id", "position"])
def test_a_pair_counts_once_in_each_order(read, column):
    dataset = read({"interactions.csv": f"user_id,item_id,{column},rating\nu,a,20,5\nu,a,10,3\nu,a,10,4\nv,a,10,3"})
    assert dataset.interactions[["user_id", "rating"]].values.tolist() == [["u", 4], ["u", 5], ["v", 3]]
    assert dataset.notes == ["Merged 1 row repeating a user and item in one order."]


def test_without_orders_a_test_row_seen_in_training_is_dropped_whole(read):
    rows = "u,a,5,test\nu,a,3,train\nu,b,5,TEST\nu,b,3,validation\nu,c,4,test"
    dataset = read({"interactions.csv": f"user_id,item_id,rating,split\n{rows}"})
    assert dataset.interactions.values.tolist() == [
        ["u", "a", 3, "train"],
        ["u", "b", 3, "valid"],
        ["u", "c", 4, "test"],
    ]
    assert dataset.notes == ["Dropped 2 test rows whose pair is also in train or valid."]


def test_with_times_a_test_row_may_repeat_a_purchase(read):
    dataset = read({"interactions.csv": "user_id,item_id,timestamp,split\nu,a,2,test\nu,a,1,train"})
    assert dataset.interactions["split"].tolist() == ["train", "test"]


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE")])
def test_zeros_are_not_purchases(read, no, yes):
    dataset = read({"interactions.csv": f"user_id,item_id,rating\nu,a,{yes}\nu,a,{no}\nu,b,{no}"})
    assert dataset.interactions.values.tolist() == [["u", "a", 1]]
    assert dataset.dislikes.values.tolist() == [["u", "b", 0]]
    assert dataset.items["item_id"].tolist() == ["a", "b"]


def test_a_test_purchase_leaves_a_training_dislike(read):
    dataset = read(
        {"interactions.csv": "user_id,item_id,rating,split\nu,a,0,train\nu,a,1,test\nu,b,1,train\nu,b,0,test"}
    )
    assert dataset.dislikes.values.tolist() == [["u", "a", 0, "train"]]


@pytest.mark.parametrize(("column", "good", "bad"), [("rating", "4", "great"), ("split", "train", "holdout")])
def test_a_bad_rating_or_split_is_named(refusal, column, good, bad):
    files = {"interactions.csv": f"user_id,item_id,{column}\nu,a,{good}\n\nu,b,{bad}"}
    assert f"interactions.csv, line 4, column {column}: '{bad}'" in refusal(files)


@pytest.mark.parametrize(
    ("cell", "time"),
    [("20240110", "2024-01-10"), ("20240110120000", "2024-01-10 12:00"), ("45301.5", "2024-01-10 12:00")],
)
def test_compact_dates_and_a_spreadsheets_days(read, cell, time):
    assert read(timed(cell)).interactions["timestamp"].tolist() == [pd.Timestamp(time, tz="UTC").timestamp()]
