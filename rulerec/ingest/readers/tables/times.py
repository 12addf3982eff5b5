"""Times as people write them, as seconds since 1970 and the offset of their zone."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rulerec.data.events import SECONDS_PER_DAY
from rulerec.ingest.readers.tables.table import Table

_NUMBER = r"-?\d+(?:[.,]\d+)?(?:[eE]\+\d\d)?"
_COMPACT = r"(?:19|20)\d\d[01]\d[0-3]\d(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?"
_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d{1,2})([./ -]) ?(\d{1,2})[./ ,-] ?(?:\d{4}|\d\d)\b.*$"
_YEAR_FIRST = r"(?:[A-Za-z]+,? )?\d{4}"
_NO_TIME = r"|(0000|0001|9999|-?\d{5,})-\d\d-\d\d.*|-?infinity|NULL|\\N"
_LATEST_SECONDS = 1e11
_SPREADSHEET_DAYS = (29_221, 54_789)
"""1980 to 2050, as a spreadsheet counts days."""
_SPREADSHEET_1970 = 25_569
_YEAR_1980 = 315_532_800

_HOURS_AHEAD: dict[str, float] = {"Z": 0, "UTC": 0, "UT": 0, "GMT": 0}
_HOURS_AHEAD |= {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2}
_HOURS_AHEAD |= {"MESZ": 2, "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "IST": 5.5, "HKT": 8, "SGT": 8, "AWST": 8}
_HOURS_AHEAD |= {"JST": 9, "KST": 9, "ACST": 9.5, "AEST": 10, "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13}
_HOURS_AHEAD |= {"BRT": -3, "ADT": -3, "AST": -4, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7}
_HOURS_AHEAD |= {"PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10}
_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_CLOCK = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\.?)?"
_ZONE = rf"(?:(?:GMT|UTC) ?)?{_OFFSET}|{'|'.join(_HOURS_AHEAD)}|[A-Z][a-z]+/[\w/-]+"
_ZONED = rf"^(.*?{_CLOCK}) ?({_ZONE})( \d{{4}})?(?: [A-Z]{{3,4}}| ?\(.*\)|\[.*\])?$"
"""The time up to its zone, the zone, and a year that follows it. A name that only repeats the zone may end it."""


def parse_times(table: Table, column: str, day_first: bool | None) -> pd.Series:
    """The `timestamp` of `times_and_offsets`, for a column whose zones do not matter."""
    return times_and_offsets(table, column, day_first)["timestamp"]


def times_and_offsets(table: Table, column: str, day_first: bool | None) -> pd.DataFrame:
    """For each row, `timestamp` in seconds, NaN where the cell is empty, and `utc_offset`, its zone's lead in seconds.

    A time without a zone counts as UTC. A date without a time takes it from the column `time_of_day`, if there is one.
    """
    cells = table.rows[column]
    local, zones = _by_distinct_cell(cells, lambda texts: _local_times(texts, table, column, day_first))
    if "time_of_day" in table.rows:
        clock, clock_zones = _by_distinct_cell(table.rows["time_of_day"], lambda texts: _clock_times(texts, table))
        local = local.mask(local % SECONDS_PER_DAY == 0, local + clock)
        zones = zones.mask(zones == "", clock_zones)
    offsets = pd.Series(0.0, index=cells.index)
    for zone, times in local[zones != ""].dropna().groupby(zones[zones != ""]):
        try:
            offsets[times.index] = _offsets(str(zone), times)
        except (KeyError, ValueError) as error:
            raise table.error(times.index[0], column, "is in no known time zone. Write it as +01:00.") from error
    if local.median() > _YEAR_1980:  # programs write their first day, in 1970 or 1900, where there is no time
        local = local.mask(local < 2 * SECONDS_PER_DAY)
    return pd.DataFrame({"timestamp": local - offsets, "utc_offset": offsets})


def _by_distinct_cell(cells: pd.Series, read: Callable[[pd.Series], pd.Series]) -> tuple[pd.Series, pd.Series]:
    """The seconds that `read` gives for each cell without its zone, and the zone as it is written.

    The zone is taken off first, since pandas knows few names of zones, and reads `GMT+1` as an hour behind UTC.
    """
    codes = pd.factorize(cells)[0]
    texts = cells[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]  # each new text gets the next code
    zoned = texts[texts.str.match(_ZONED)]
    zones = zoned.str.replace(_ZONED, r"\2", regex=True).reindex(texts.index, fill_value="")
    seconds = read(texts.mask(zones != "", zoned.str.replace(_ZONED, r"\1\3", regex=True)))
    return pd.Series(seconds.array.take(codes), cells.index), pd.Series(zones.array.take(codes), cells.index)


def _offsets(zone: str, local: pd.Series) -> float | pd.Series:
    if zone in _HOURS_AHEAD:
        return 3600 * _HOURS_AHEAD[zone]
    if "/" in zone:  # a place, such as Europe/Berlin, whose offset changes with the season
        summer = np.ones(len(local), bool)
        times = pd.to_datetime(local, unit="s").dt.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
        return (local - _seconds(times)).round()
    sign, hours, minutes = re.findall(r"([+-])(\d\d??):?(\d\d)?$", zone)[0]
    return int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes or 0))


def _clock_times(texts: pd.Series, table: Table) -> pd.Series:
    """Seconds since midnight. A spreadsheet may write them as a fraction of a day, or after a date of its own."""
    fractions = pd.to_numeric(texts.str.replace(",", ".").replace("", "0"), errors="coerce")
    clocks = "1970-01-01 " + texts[fractions.isna()].str.replace(r"^\d{4}-\d\d-\d\d[ T]", "", regex=True)
    seconds = _seconds(pd.to_datetime(clocks, format="mixed", utc=True, errors="coerce"))
    seconds = (fractions.where(fractions.between(0, 1)) * SECONDS_PER_DAY).round().fillna(seconds)
    if seconds.isna().any():
        raise table.error(seconds.isna().idxmax(), "time_of_day", "is not a time of day. Write it as 14:30.")
    return seconds


def _local_times(texts: pd.Series, table: Table, column: str, day_first: bool | None) -> pd.Series:
    seconds = pd.Series(np.nan, index=texts.index)
    written = texts[~texts.str.fullmatch(_NO_TIME)]
    is_zero = written.str.fullmatch(r"0([.,]0*)?|-1")
    if written[~is_zero].str.len().median() > 4:  # among real times, and not among counts of seconds from the start
        written = written[~is_zero]
    numbers = written[written.str.fullmatch(_NUMBER)]
    if numbers.str.removesuffix(".0").str.fullmatch(_COMPACT).all():
        written = written.mask(written.index.isin(numbers.index), numbers.str.removesuffix(".0"))
        numbers = numbers[:0]
    seconds[numbers.index] = _from_numbers(numbers.str.replace(",", ".").astype(float))
    dates = written.drop(numbers.index)
    # The month always follows a leading year, whatever the order of the column's other dates.
    year_first = dates.str.match(_YEAR_FIRST)
    for alike in filter(len, (dates[year_first], dates[~year_first])):
        parsed = _from_dates(alike, _is_day_first(alike, table, column, day_first))
        if parsed.isna().any():
            raise table.error(parsed.isna().idxmax(), column, "is not a time. Write it as 2025-12-31 14:30 +01:00.")
        seconds[alike.index] = parsed
    return seconds


def _from_numbers(numbers: pd.Series) -> pd.Series:
    if numbers.between(*_SPREADSHEET_DAYS).all():
        return ((numbers - _SPREADSHEET_1970) * SECONDS_PER_DAY).round()
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        numbers = numbers.mask(numbers.abs() > _LATEST_SECONDS, numbers / 1000)
    return numbers


def _from_dates(dates: pd.Series, day_first: bool) -> pd.Series:
    """The first date's format reads most columns at once. pandas works out the other cells one by one."""
    dated = dates[dates.str.contains(r"\d{4}|\d[ ./-]+\w+[ ./,-]+\d\d")]  # pandas would take "now" or "14:30" as today
    seconds = pd.Series(np.nan, index=dates.index)
    with warnings.catch_warnings(action="ignore"):
        for style in (guess_datetime_format(dates.iloc[0], day_first), "mixed"):
            left = dated[seconds[dated.index].isna()]
            times = pd.to_datetime(left, format=style, dayfirst=day_first, utc=True, errors="coerce")
            seconds[left.index] = _seconds(times)
    return seconds


def _seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def _is_day_first(dates: pd.Series, table: Table, column: str, day_first: bool | None) -> bool:
    """One order for the whole column, where pandas would choose for each cell."""
    numeric = dates[dates.str.match(_DAY_AND_MONTH)]
    if numeric.empty:
        return False
    first = numeric.str.replace(_DAY_AND_MONTH, r"\1", regex=True).astype(int)
    second = numeric.str.replace(_DAY_AND_MONTH, r"\3", regex=True).astype(int)
    if day_first is None:
        dotted = numeric.str.replace(_DAY_AND_MONTH, r"\2", regex=True).eq(".").all()
        if first.max() > 12 or second.max() > 12:
            table.conventions["date order"] = "day first" if first.max() > 12 else "month first"
        order = table.conventions.get("date order", "day first" if dotted else None)
        day_first = order == "day first"
        if order is None and (first != second).any():
            problem = "could have the day or the month first. Which is it? Set data.day_first to true or false."
            raise table.error((first != second).idxmax(), column, problem)
    if (misfits := (second if day_first else first) > 12).any():
        order = "day" if day_first else "month"
        problem = f"is not a date with the {order} first. Use one order throughout, and check data.day_first."
        raise table.error(misfits.idxmax(), column, problem)
    return day_first
