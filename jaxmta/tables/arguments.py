"""Arguments that are written like cells: lengths of time, moments, and lists of column names."""

import datetime
import math
import numbers
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import times
from jaxmta.tables.cells import Unreadable
from jaxmta.tables.headers import canonical

Duration = str | datetime.timedelta | float

_WITHOUT_A_DAY = r"\d{4}[-/ ]\d\d?|\d\d?[-/. ]\d{4}|[a-z]+\W+\d+|\d{4}-?w\d\d"


def duration(value: object, option: str, time_unit: str | None = None) -> int:
    """Microseconds in `"30d"`, `"1.5 hours"`, a timedelta, or a number of `time_unit`."""
    length = math.nan
    if isinstance(value, np.timedelta64):
        length = float(value / np.timedelta64(1, "us"))
    elif isinstance(value, datetime.timedelta):
        length = value / datetime.timedelta(microseconds=1)
    elif isinstance(value, numbers.Real) and time_unit is not None:
        length = float(value) * times.unit_length(time_unit)
    elif isinstance(value, str) and (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([A-Za-z]+)\s*", value)):
        length = float(match[1]) * times.unit_length(match[2], option)
    if not 1 <= length < 2**62:
        raise DataError(f"{option}={value!r} must be a length of time above 0, such as '30d', '12h' or '8w'.")
    return round(length)


def moment(value: object, option: str, time_unit: str | None = None, date_format: str | None = None) -> times.Times:
    """One time, from text, a date, a datetime or a number of `time_unit`.

    It is `dates_only` if it was given without a time of day; a midnight that is spelled out is a moment.
    """
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item() if "T" in str(value) else value.item()
    if not isinstance(value, str | datetime.date | numbers.Real) or isinstance(value, bool):
        raise DataError(f"{option}={value!r} must be a date or a time, such as '2024-03-01'.")
    column = pl.Series([value])
    is_iso = isinstance(value, str) and re.match(r"\s*\d{4}-\d\d-\d\d", value)
    numeric = times.is_numeric(column) and date_format is None
    if isinstance(value, str) and not numeric and re.fullmatch(_WITHOUT_A_DAY, value.strip().lower()):
        raise DataError(f"{option}={value!r} names no day. Write it as 2024-03-31.")
    try:
        if not numeric:
            parsed = times.parse(column, None if is_iso else date_format)
        elif time_unit is not None:
            parsed = times.from_numbers(column.cast(pl.Float64, strict=False), time_unit)
        else:
            raise DataError(f"{option}={value!r} is a number. Give a date, or pass time_unit.")
    except Unreadable as error:
        raise DataError(f"{option}={value!r} {error.problem}. Write it as 2024-03-01.") from None
    if parsed.has_nulls():
        raise DataError(f"{option}={value!r} is empty. Give a date or a time, such as '2024-03-01'.")
    found = times.Times.of(parsed, numeric)
    has_clock = isinstance(value, datetime.datetime) or ":" in str(value)
    return found._replace(dates_only=found.dates_only and not has_clock)


def names(value: str | Iterable[str] | None, option: str) -> tuple[str, ...]:
    """One column name or several, as a tuple."""
    listed = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if value is None:
        return ()
    if not all(isinstance(name, str) for name in listed):
        raise DataError(f"{option}={value!r} must be a column name or a list of them.")
    found = tuple(map(str, listed))
    counts = Counter(map(canonical, found))
    if repeated := [name for name in found if counts[canonical(name)] > 1]:
        raise DataError(f"{option} names {repeated[0]!r} more than once. Name each column once.")
    return found
