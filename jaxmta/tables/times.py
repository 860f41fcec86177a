"""Dates and times in their usual spellings, as microseconds since 1970."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import numbers
from jaxmta.tables.cells import Unreadable, distinct, first_match, plain, refuse, text

DAY = 86_400_000_000
_UNITS = {
    1e-3: ("ns", "nanosecond"),
    1: ("us", "microsecond"),
    1_000: ("ms", "millisecond"),
    1_000_000: ("s", "sec", "second"),
    60_000_000: ("min", "minute"),
    3_600_000_000: ("h", "hr", "hour"),
    DAY: ("d", "day"),
    7 * DAY: ("w", "wk", "week"),
}
_DAY_NUMBER_OF_1970 = 25569
_ISO_DATE = r"(?-u)^\d{4}-\d\d-\d\d$"
_ISO_TIME = r"(?-u)^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(?:\.\d+)?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?$"
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?<date>.+?)"
    r"(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?<zone>(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?))?$"
)
# Dates are matched with a space for each separator. A shape's guard keeps "%Y" from taking two digits.
_CERTAIN = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d{4} \d\d?$": "%Y %m",
    r"^\d\d? \d{4}$": "%m %Y",
    r"^\d\d? [a-z]{3} \d{4}$": "%d %b %Y",
    r"^\d\d? [a-z]{3} \d\d$": "%d %b %y",
    r"^[a-z]{3} \d\d? \d{4}$": "%b %d %Y",
    r"^\d{4} w\d\d \d$": "%G w%V %u",
}
_DAY_FIRST = {r"^\d\d? \d\d? \d{4}$": "%d %m %Y", r"^\d\d? \d\d? \d\d$": "%d %m %y"}
_MONTH_FIRST = {r"^\d\d? \d\d? \d{4}$": "%m %d %Y", r"^\d\d? \d\d? \d\d$": "%m %d %y"}
_YEAR_FIRST = {r"^\d\d \d\d \d\d$": "%y %m %d"}
_NAME_THE_FORMAT = "Pass date_format, such as '%d/%m/%Y' or '%m/%d/%Y', or write the dates as 2024-01-31."


class Times(NamedTuple):
    """A column of times."""

    microseconds: np.ndarray  # since 1970 in UTC, and 0 where the cell is empty
    known: np.ndarray
    dates_only: bool  # every time is a midnight, so it stands for a whole day
    numeric: bool  # the times were numbers in some unit

    @classmethod
    def of(cls, microseconds: pl.Series, numeric: bool) -> "Times":
        values = microseconds.fill_null(0).to_numpy()
        known = microseconds.is_not_null().to_numpy() if microseconds.has_nulls() else np.ones(len(values), bool)
        has_clock = numeric or any((part % DAY).any() for part in (values[:1000], values))
        return cls(values, known, not has_clock, numeric)


def unit_length(unit: str, option: str = "time_unit") -> float:
    """Microseconds in a unit of time."""
    word = str(unit).strip().lower()
    for length, spellings in _UNITS.items():
        if word in spellings or word.removesuffix("s") in spellings[1:]:
            return length
    raise DataError(f"{option} has the unknown unit {unit!r}. Use ns, us, ms, s, min, h, d or w.")


def is_numeric(column: pl.Series) -> bool:
    """Whether the column's first filled cells are bare numbers."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric() and column.cast(pl.Float64).fill_nan(None).count() > 0
    first = plain(column.drop_nulls().head(100)).drop_nulls()
    return len(first) > 0 and bool(first.str.contains(r"^[+-]?\d[\d, ]*(\.\d*)?(e[+-]?\d+)?$").all())


def is_zoned(column: pl.Series) -> bool:
    """Whether the column's first time has a zone."""
    if column.dtype != pl.String:
        return bool(getattr(column.dtype, "time_zone", None))
    first = pl.Series(first_match(column, pl.first().str.contains(r"\d")), dtype=pl.String)
    return bool((plain(first).str.extract_groups(_PARTS).struct["zone"] != "").any())


def from_numbers(values: pl.Series, unit: str) -> pl.Series:
    """Microseconds from counts of a unit. Whole counts stay exact."""
    length = unit_length(unit)
    too_far = values.cast(pl.Float64).abs() * length > 3_000_000 * DAY
    refuse(too_far, f"is thousands of years, counted in {unit!r}", "Check time_unit.")
    if values.dtype.is_integer():
        return values.cast(pl.Int64) * int(length) if length >= 1 else values.cast(pl.Int64) // 1000
    return (values * length).round().cast(pl.Int64)


def from_calendar_numbers(column: pl.Series) -> pl.Series | None:
    """Microseconds from 20240131, 202401 or a spreadsheet's day numbers; None for any other numbers."""
    values = numbers.parse(column, ".", lambda: ".")
    if values.is_between(19000101, 21991231).all():
        return parse(values.cast(pl.Int64), "%Y%m%d")
    if values.is_between(190001, 219912).all():
        return parse(values.cast(pl.Int64), "%Y%m")
    if values.is_between(_DAY_NUMBER_OF_1970, 73050).all():  # to 2099
        return _from_day_numbers(values)
    return None


def parse(
    column: pl.Series,
    date_format: str | None = None,
    *,
    local: bool = False,
    plausible: Callable[[pl.Series], bool] = lambda _: True,
) -> pl.Series:
    """Microseconds since 1970, null where empty: in UTC, or with `local` as the clock read.

    Where both day and month could come first, the one reading that is `plausible` is taken.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        zoned = local and getattr(column.dtype, "time_zone", None)
        return (column.dt.replace_time_zone(None) if zoned else column).dt.epoch("us")
    if date_format == "excel":
        return _from_day_numbers(numbers.parse(column, None, lambda: "."))
    if date_format is not None:
        return _with_format(column, date_format)
    if column.dtype != pl.String:
        return _in_any_spelling(column, local, plausible)
    if _all_match(column, _ISO_DATE):
        return _with_format(column, "%Y-%m-%d")
    if _all_match(column, _ISO_TIME) and (found := _iso_times(column, local)) is not None:
        return _not_ancient(found)
    values, places = distinct(column)
    try:
        return _not_ancient(_in_any_spelling(values, local, plausible)).gather(places)
    except Unreadable as error:
        raise Unreadable(pl.Series(error.mask[places]), error.problem, error.remedy) from None


def _all_match(column: pl.Series, shape: str) -> bool:
    return column.count() > 0 and all(part.str.contains(shape).all() for part in (column.head(100), column))


def _iso_times(column: pl.Series, local: bool) -> pl.Series | None:
    """The quick way for the usual spelling in big logs; or None if a cell is odd, for the slow way to say which."""
    spelling = f"%Y-%m-%d{column.drop_nulls()[0][10]}%H:%M:%S"
    times = column.str.head(19).str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("us")
    ends = column.str.slice(19)
    zones = ends.str.strip_chars_start(".0123456789")
    values, places = distinct(zones)
    if times.null_count() > column.null_count() or ("" in values and values.count() > 1):
        return None
    if (digits := ends.str.len_bytes() - zones.str.len_bytes()).max():
        times += (ends.str.head(digits).cast(pl.Float64, strict=False).fill_null(0) * 1e6).round().cast(pl.Int64)
    return times + _in_any_spelling("1970-01-01 00:00" + values, local, lambda _: True).gather(places)


def _in_any_spelling(column: pl.Series, local: bool, plausible: Callable[[pl.Series], bool]) -> pl.Series:
    words = plain(column)
    parts = words.str.extract_groups(_PARTS).struct.unnest()
    refuse(words.is_not_null() & parts["date"].is_null(), "is not a date", _NAME_THE_FORMAT)
    return _days(parts["date"], plausible) + _clock(parts, local)


def _from_day_numbers(values: pl.Series) -> pl.Series:
    """To the second, since a spreadsheet writes too few digits for more."""
    refuse(~values.is_between(61, 2_958_465), "is not a spreadsheet's day number", "Correct the cell, or date_format.")
    return from_numbers(((values - _DAY_NUMBER_OF_1970) * 86_400).round(), "s")


def _with_format(column: pl.Series, date_format: str) -> pl.Series:
    def attempt(words: pl.Series) -> pl.Series:
        try:
            return words.str.to_datetime(date_format, time_unit="us", strict=False).dt.epoch("us")
        except pl.exceptions.PolarsError as error:
            raise DataError(f"date_format={date_format!r} cannot be used: {error}") from None

    words = text(column)
    values = attempt(words)
    if values.null_count() > words.null_count():
        problem = f"is not a real date of the form {date_format}"
        refuse(values.is_null() & plain(words).is_not_null(), problem, "Correct the cell, or date_format.")
    return _not_ancient(values)


def _not_ancient(values: pl.Series) -> pl.Series:
    remedy = "Empty the cell if it stands for no date, or use %y in date_format for a year of two digits."
    refuse(values < -350_000 * DAY, "is before the year 1000", remedy)
    return values


def _days(dates: pl.Series, plausible: Callable[[pl.Series], bool]) -> pl.Series:
    """The midnights of dates, under the one order of day, month and year that fits them all."""
    unique = dates.drop_nulls().unique()
    orders = [_DAY_FIRST, _MONTH_FIRST]
    if unique.str.contains(r"^\d\d?\.\d\d?\.\d+$").all():
        orders = [_DAY_FIRST]
    elif unique.str.contains(r"^\d\d[-/]\d\d[-/]\d\d$").all():
        steady_start = unique.str.head(2).n_unique() < unique.str.tail(2).n_unique()
        orders += [_YEAR_FIRST] if steady_start or "-" in unique[0] else []
    spaced = (
        unique.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
        .str.replace(r"([a-z]{3})[a-z]+", "$1")
        .str.replace(r"^([a-z]{3})(-\d\d|[-/., ]+\d{4})$", "1 $1$2")
        .str.replace(r"-?w(\d\d)$", " w$1 1")
        .str.replace_all(r"[-/., 年月日]+", " ")
        .str.strip_chars()
    )
    readings = [_read_days(spaced, _CERTAIN | order) for order in orders]
    whole = [days for days in readings if not days.has_nulls()]
    if not whole:
        unread = unique.filter(min(readings, key=pl.Series.null_count).is_null())
        remedy = "Write it like the other dates, pass date_format, or remove the row if it is not data."
        raise Unreadable(dates.is_in(unread.implode()), "is not a date", remedy)
    if not all(days.equals(whole[0]) for days in whole):
        likely = [days for days in whole if plausible(days)]
        if not likely or not all(days.equals(likely[0]) for days in likely):
            other = next(days for days in whole if not days.equals(whole[0]))
            unsure = dates.is_in(unique.filter(whole[0] != other).implode())
            raise Unreadable(unsure, "does not show which part is the day", _NAME_THE_FORMAT)
        whole = likely
    return dates.replace_strict(unique, whole[0], default=None, return_dtype=pl.Int64)


def _read_days(spaced: pl.Series, spellings: dict[str, str]) -> pl.Series:
    cell = pl.first()
    readings = [
        pl.when(cell.str.contains(shape)).then(cell).str.to_date(spelling, strict=False)
        for shape, spelling in spellings.items()
    ]
    return spaced.to_frame().select(pl.coalesce(readings).dt.epoch("us")).to_series()


def _clock(parts: pl.DataFrame, local: bool) -> pl.Series:
    """Microseconds from midnight, less the zone's offset unless `local`."""

    def field(name: str) -> pl.Series:
        return parts[name].str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour, twelve = field("hour"), parts["half"].is_not_null()
    refuse((hour > 24) | (twelve & (hour > 12)), "has an impossible hour", "Correct the time.")
    hour = (hour % 12 + 12 * (parts["half"] == "pm").cast(pl.Int64)).zip_with(twelve, hour)
    seconds = 3600 * hour + 60 * field("minute") + field("second")
    if not local:
        zoned = parts["zone"] != ""
        if zoned.any():
            refuse(~zoned, "has no time zone, though other times have", "Give every time a zone, or none.")
        east = 1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Int64)
        seconds -= east * (3600 * field("zone_hours") + 60 * field("zone_minutes"))
    return (seconds * 1e6).round().cast(pl.Int64)


def evenly_spaced(microseconds: pl.Series) -> bool:
    """Whether the distinct dates are a fixed number of days or of months apart, and less than a year."""
    days = np.unique(microseconds.drop_nulls().to_numpy() // DAY).astype("datetime64[D]")
    months = np.diff(days.astype("datetime64[M]")).astype(int)
    even = len(set(np.diff(days))) <= 1 or (len(set(months)) == 1 and months[0] > 0)
    return even and bool((months < 12).all())
