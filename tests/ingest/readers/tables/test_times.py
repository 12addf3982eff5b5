import datetime as dt

import pandas as pd
import pytest

from rulerec import Dataset, InputError


def times(**columns):
    rows = pd.DataFrame(columns)
    return Dataset.from_frames(rows.assign(user_id="u", item_id=[f"i{row}" for row in rows.index])).interactions


def utc(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC).timestamp()


@pytest.mark.parametrize("step", [1, -1])
def test_a_date_that_starts_with_its_year_is_never_read_day_first(step):
    dates = ["13/03/2024 10:00", "2025-03-04 10:00", "2025/03/12", "02/03/2024"][::step]
    expected = ["2024-03-13 10:00", "2025-03-04 10:00", "2025-03-12", "2024-03-02"][::step]
    assert times(date=dates)["timestamp"].tolist() == [*map(utc, expected)]


def test_zones_as_exporters_write_them():
    hours_ahead = {
        "2025-07-01 12:00 GMT+1": 1,
        "2025-07-01 12:00:00 UTC-07:00": -7,
        "2025-07-01T12:00:00.000+0530": 5.5,
        "2025-07-01T12:00:00Z": 0,
        "2025-07-01 12:00:00-03": -3,
        "2025-07-01 12:00:00 +0200 CEST": 2,
        "2025-07-01 12:00 CET": 1,
        "2025-07-01 12:00 Europe/Berlin": 2,
        "Jul 1, 2025 12:00:00 PM PDT": -7,
        "Tue Jul 01 12:00:00 CEST 2025": 2,
        "Tue Jul 01 2025 12:00:00 GMT+0900 (Japan Standard Time)": 9,
        "2025-07-01 12:00": 0,
    }
    rows = times(date=list(hours_ahead)).set_index("item_id")
    for row, (text, hours) in enumerate(hours_ahead.items()):
        expected = [utc("2025-07-01 12:00") - 3600 * hours, 3600 * hours]
        assert rows.loc[f"i{row}", ["timestamp", "utc_offset"]].tolist() == expected, text


def test_times_in_utc_keep_no_offset_and_an_unknown_zone_is_refused():
    assert "utc_offset" not in times(date=["2025-07-01 12:00 UTC", "2025-07-02"])
    for zone in ("XYZT", "Europe/Atlantis"):
        with pytest.raises(InputError, match=zone):
            times(date=[f"2025-07-01 12:00 {zone}"])


@pytest.mark.parametrize(
    ("date", "time"),
    [
        (dt.datetime(2025, 3, 14), dt.time(18)),
        (dt.datetime(2025, 3, 14), dt.datetime(1899, 12, 30, 18)),
        (45730, 0.75),
        (20250314, "6:00 PM"),
        ("14.03.2025", "19:00:00 CET"),
    ],
)
def test_a_time_of_day_in_a_column_of_its_own_is_kept(read, date, time):
    rows = pd.DataFrame({"Customer": ["u"], "SKU": "a", "Date": date, "Time": time})
    assert read({"orders.xlsx": rows}).interactions["timestamp"].tolist() == [utc("2025-03-14 18:00")]
