"""Times as people write them, as seconds since 1970 and the offset of their zone."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rulerec.data.cells import or_else
from rulerec.data.events import SECONDS_PER_DAY
from rulerec.ingest.readers.tables.table import Table
from rulerec.ingest.readers.vocabulary import VOCABULARY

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

_HOURS_AHEAD = VOCABULARY["zones"]
_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_CLOCK = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\.?)?"
_ZONE = rf"(?:(?:GMT|UTC) ?)?{_OFFSET}|{'|'.join(_HOURS_AHEAD)}|[A-Z][a-z]+/[\w/-]+"
_ZONED = rf"^(.*?{_CLOCK}) ?({_ZONE})( \d{{4}})?(?: [A-Z]{{3,4}}| ?\(.*\)|\[.*\])?$"
"""The time up to its zone, the zone, and a year that follows it. A name that only repeats the zone may end it."""


def times_and_offsets(table: Table, column: str, day_first: bool | None) -> pd.DataFrame:
    """For each row, `timestamp` in seconds, NaN where the cell is empty, and `utc_offset`, its zone's lead in seconds.

    A time without a zone counts as UTC. A date without a time takes it from the column `time_of_day`, if there is one.
    """
    local, zones = _by_distinct_cell(table, column, partial(_local_times, day_first=day_first))
    if "time_of_day" in table:
        clock, clock_zones = _by_distinct_cell(table, "time_of_day", _clock_times)
        local = local.mask(local % SECONDS_PER_DAY == 0, local + clock)
        zones = or_else(zones, clock_zones)
    if local.median() > _YEAR_1980:  # programs write their first day, in 1970 or 1900, where there is no time
        local = local.mask(local < 2 * SECONDS_PER_DAY)
    offsets = pd.Series(0.0, index=local.index)
    for zone, times in local[zones != ""].dropna().groupby(zones):
        try:
            offsets[times.index] = _offsets(str(zone), times)
        except (KeyError, ValueError):
            table.refuse(zones == zone, column, "is in no known time zone. Write it as +01:00.")
    return pd.DataFrame({"timestamp": local - offsets, "utc_offset": offsets})


def _by_distinct_cell(table: Table, column: str, read: Callable[..., pd.Series]) -> Iterator[pd.Series]:
    """The seconds that `read` gives for each cell without its zone, and the zone as it is written.

    The zone is taken off first, since pandas knows few names of zones, and reads `GMT+1` as an hour behind UTC.
    """
    cells = table[column]
    codes = pd.factorize(cells)[0]
    texts = cells[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]  # each new text gets the next code
    zones = texts.str.replace(f"{_ZONED}|(?s:.+)", r"\2", regex=True)
    seconds = read(texts.str.replace(_ZONED, r"\1\3", regex=True), table, column)
    return (distinct.take(codes).set_axis(cells.index) for distinct in (seconds, zones))


def _offsets(zone: str, local: pd.Series) -> float | pd.Series:
    if zone in _HOURS_AHEAD:
        return 3600 * _HOURS_AHEAD[zone]
    if "/" in zone:  # a place, such as Europe/Berlin, whose offset changes with the season
        times = pd.to_datetime(local, unit="s").dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        return (local - _seconds(times)).round()
    sign, hours, minutes = re.findall(r"([+-])(\d\d??):?(\d\d)?$", zone)[0]
    return 3600 * int(sign + hours) + 60 * int(f"{sign}0{minutes}")


def _clock_times(texts: pd.Series, table: Table, column: str) -> pd.Series:
    """Seconds since midnight. A spreadsheet may write them as a fraction of a day, or after a date of its own."""
    fractions = pd.to_numeric(texts.str.replace(",", ".").replace("", "0"), errors="coerce")
    clocks = texts[fractions.isna()].str.replace(r"^(\d{4}-\d\d-\d\d[ T])?", "1970-01-01 ", n=1, regex=True)
    seconds = (fractions.where(fractions.between(0, 1)) * SECONDS_PER_DAY).round().fillna(_from_dates(clocks, False))
    table.refuse(seconds.isna(), column, "is not a time of day. Write it as 14:30.")
    return seconds


def _local_times(texts: pd.Series, table: Table, column: str, day_first: bool | None) -> pd.Series:
    written = texts[~texts.str.fullmatch(_NO_TIME)].str.removesuffix(".0")
    if written.str.len().max() > 4:  # among real times, and not among counts of seconds from the start
        written = written[~written.isin(["0", "-1"])]
    is_number = written.str.fullmatch(_NUMBER)
    is_number &= not written[is_number].str.fullmatch(_COMPACT).all()
    parts = [_from_numbers(written[is_number].str.replace(",", ".").astype(float))]
    # The month always follows a leading year, whatever the order of the column's other dates.
    for _, dates in written[~is_number].groupby(written.str.match(_YEAR_FIRST)):
        parts.append(_from_dates(dates, _is_day_first(dates, table, column, day_first)))
        table.refuse(parts[-1].isna(), column, "is not a time. Write it as 2025-12-31 14:30 +01:00.")
    return pd.concat(parts).reindex(texts.index)


def _from_numbers(numbers: pd.Series) -> pd.Series:
    if numbers.between(*_SPREADSHEET_DAYS).all():
        return ((numbers - _SPREADSHEET_1970) * SECONDS_PER_DAY).round()
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        numbers = numbers.mask(numbers.abs() > _LATEST_SECONDS, numbers / 1000)
    return numbers


def _from_dates(dates: pd.Series, day_first: bool) -> pd.Series:
    """The first date's format reads most columns at once. pandas works out the other cells one by one."""
    is_dated = dates.str.contains(r"\d{4}|\d[ ./-]+\w+[ ./,-]+\d\d")  # pandas would take "now" or "14:30" as today
    seconds = pd.Series(np.nan, index=dates.index)
    with warnings.catch_warnings(action="ignore"):
        for style in (guess_datetime_format("".join(dates[:1]), day_first), "mixed"):
            times = pd.to_datetime(dates[is_dated & seconds.isna()], "coerce", day_first, utc=True, format=style)
            seconds = seconds.fillna(_seconds(times))
    return seconds


def _seconds(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def _is_day_first(dates: pd.Series, table: Table, column: str, day_first: bool | None) -> bool:
    """One order for the whole column, where pandas would choose for each cell."""
    numeric = dates[dates.str.match(_DAY_AND_MONTH)]
    if numeric.empty:
        return False
    first, mark, second = (numeric.str.replace(_DAY_AND_MONTH, rf"\{part}", regex=True) for part in "123")
    first, second = first.astype(int), second.astype(int)
    if day_first is None:
        if max(first.max(), second.max()) > 12:
            table.conventions["date order"] = "day first" if first.max() > 12 else "month first"
        order = table.conventions.get("date order", "day first" if mark.eq(".").all() else "")
        problem = "could have the day or the month first. Which is it? Set data.day_first to true or false."
        table.refuse((first != second) & (not order), column, problem)
        day_first = order == "day first"
    problem = "has its day and month the other way round. Use one order throughout, and check data.day_first."
    table.refuse((second if day_first else first) > 12, column, problem)
    return day_first
