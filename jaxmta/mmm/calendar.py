"""The evenly spaced dates of a series, which go on in both directions. Periods count from the first row."""

import datetime
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.errors import DataError, check_choice
from jaxmta.records import record

DAYS_A_YEAR = 365.25
ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")

DatedBy: TypeAlias = Literal["start", "end"] | None  # by default its first day, or else the last of a month


@record("mmm.Calendar")
@dataclass(frozen=True)
class Calendar:
    first: datetime.date
    step: int
    monthly: bool  # the step counts months, not days
    day_of_month: int  # or the last, in a month that is too short
    time_unit: str | None  # if the user counts time in numbers
    date_format: str | None

    @property
    def days(self) -> float:
        """The mean length of a period."""
        return self.step * (DAYS_A_YEAR / 12 if self.monthly else 1)

    def periods_in(self, days: float) -> int:
        """The nearest whole number of periods, and one at least."""
        return max(round(days / self.days), 1)

    def dates(self, periods: np.ndarray | int) -> np.ndarray:
        """The dates of these periods."""
        if not self.monthly:
            return np.datetime64(self.first, "D") + self.step * np.asarray(periods) * ONE_DAY
        months = np.datetime64(self.first, "M") + self.step * np.asarray(periods) * _ONE_MONTH
        return np.minimum(months + self.day_of_month * ONE_DAY, months + _ONE_MONTH) - ONE_DAY

    def periods(self, dates: np.ndarray) -> np.ndarray:
        """For each date, the last period that is dated on or before it."""
        unit = "datetime64[M]" if self.monthly else "datetime64[D]"
        near = (dates.astype(unit) - np.array(self.first, unit)).astype(int) // self.step
        return near - (self.dates(near) > dates)

    def holding(self, days: np.ndarray, dated_by: DatedBy = None) -> np.ndarray:
        """The period that each day is in."""
        return self.periods(days - ONE_DAY) + 1 if self._dated_by_end(dated_by) else self.periods(days)

    def first_days(self, periods: np.ndarray | int, dated_by: DatedBy = None) -> np.ndarray:
        """The days on which these periods begin."""
        return self.dates(periods - 1) + ONE_DAY if self._dated_by_end(dated_by) else self.dates(periods)

    def _dated_by_end(self, dated_by: DatedBy) -> bool:
        check_choice("dated_by", dated_by, (None, "start", "end"))
        return self.day_of_month == 31 if dated_by is None else dated_by == "end"

    def column(self, periods: np.ndarray, name: str = "date") -> pl.Series:
        """The periods as the user labels them: by date, or by number."""
        dates = self.dates(periods)
        if self.time_unit is None:
            return pl.Series(name, dates)
        return pl.Series(name, dates.astype(int) * (tables.DAY / tables.duration(1, "time_unit", self.time_unit)))

    def label(self, period: int | np.integer) -> str:
        """One period, for a message."""
        return str(self.column(np.array([period])).item()).removesuffix(".0")

    def read(self, table: tables.Table, name: str, date_format: str | None = None) -> np.ndarray:
        """Another table's dates, which by default are written as the data's are."""
        return table.dates(name, self.time_unit, date_format or self.date_format)

    def date_of(self, value: object, option: str) -> np.ndarray:
        """The day that an option names."""
        moment = tables.moment(value, option, self.time_unit, self.date_format)
        return days_of(moment.microseconds[0])


def days_of(microseconds: np.ndarray) -> np.ndarray:
    """The dates of some times."""
    return (microseconds // tables.DAY).astype("datetime64[D]")


def infer(
    table: tables.Table, name: str, dates: np.ndarray, time_unit: str | None, date_format: str | None
) -> Calendar:
    """The calendar with the most common step between these dates."""
    distinct = np.unique(dates)
    if len(distinct) < 2:
        raise DataError(f"column {name!r} of {table.name} has one date only. Give a row for each period.")
    months = distinct.astype("datetime64[M]")
    day_of_month = (distinct - months).astype(int) + 1
    step = _most_common(np.diff(distinct).astype(int))
    numeric = time_unit if table.holds_numbers(name) and date_format is None else None
    by_days = Calendar(distinct[0].item(), step, False, 1, numeric, date_format)
    if step < 28:
        return by_days
    step = max(_most_common(np.diff(months).astype(int)), 1)
    days = _most_common(day_of_month), 31  # quarters end on the 30th as often as on the 31st
    by_months = (Calendar(distinct[0].item(), step, True, day, numeric, date_format) for day in days)
    return max(by_days, *by_months, key=lambda found: np.sum(found.dates(found.periods(distinct)) == distinct))


def locate(calendar: Calendar, table: tables.Table, name: str, dates: np.ndarray) -> np.ndarray:
    """Each row's period. No row may fall between periods."""
    periods = calendar.periods(dates)
    step = f"{calendar.step} {'month' if calendar.monthly else 'day'}{'s' * (calendar.step > 1)}"
    problem = f"is out of step with periods of {step} from {calendar.label(0)}"
    table.refuse(calendar.dates(periods) != dates, name, problem, "Correct the date.")
    return periods


def _most_common(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])
