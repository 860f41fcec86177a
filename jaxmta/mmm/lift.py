"""Lift tests: reading them, and the two arms of media that each compares."""

from typing import NamedTuple

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, listed
from jaxmta.mmm import timeline
from jaxmta.mmm.calendar import days_of
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Setup
from jaxmta.records import record

MOST_TESTS = 1000
_COLUMNS = ("channel", "start", "end", "spend_change", "lift", "standard_error")


@record("mmm.LiftTest")
class LiftTest(NamedTuple):
    """An experiment that ran. The data's spend includes its change, and the lift is against spend without it."""

    channel: str
    geos: tuple[str, ...]  # none means all
    first: int  # periods
    last: int
    measured_to: int | None  # None counts the whole carryover
    spend_change: float
    lift: float
    standard_error: float


def read(source: tables.Source, data: Data) -> tuple[LiftTest, ...]:
    """One test a row."""
    table = tables.read(source, _COLUMNS, [*_geo_columns(data), "measured_to"])
    if len(table) > MOST_TESTS:
        raise DataError(f"{table.name} has {len(table):,} lift tests, over the limit of {MOST_TESTS:,}. Pool them.")
    channels, paid = table.text("channel", required=True), data.paid_names
    table.refuse(~channels.is_in(paid), "channel", "is not a paid channel", f"Use one of {paid}.")
    change, lift, error = (table.numbers(name) for name in _COLUMNS[3:])
    table.refuse(change == 0, "spend_change", "is 0", "Give the spend that the test added, or minus what it held back.")
    table.refuse(error <= 0, "standard_error", "is not above 0", "Give it in the KPI's units, as the lift.")
    remedy = "A test that held spend back has a negative spend_change, and the KPI that it lost is a negative lift."
    table.refuse(lift * np.sign(change) < -3 * error, "lift", "has the opposite sign to spend_change", remedy)
    numbers = (values.tolist() for values in (change, lift, error))
    tests = tuple(map(LiftTest, channels, _geos(table, data), *_periods(table, data), *numbers))
    spent = np.array([data.spend[..., data.names.index(test.channel)][_cells(data, test)].sum() for test in tests])
    remedy = "The data must hold what was really spent, the test's change included. Check the dates and the geos."
    table.refuse(change > 1.01 * spent, "spend_change", "is more than the data's spend in those periods", remedy)
    return tests


def as_of(test: LiftTest, period: int, lags: int) -> LiftTest:
    """The test, with no weight unless it was measured before this period."""
    return test if _last_measured(test, lags) < period else test._replace(standard_error=np.inf)


def arms(setup: Setup, test: LiftTest) -> tuple[timeline.Window, np.ndarray]:
    """The periods that a test measured, with a worth of 0 outside its geos, and their media without its change.

    Added spend is taken out in proportion to what was spent. Spend that was held back is put back evenly over
    the periods, and over the geos by size.
    """
    data, tail, channel = setup.data, setup.frame.lags - 1, setup.data.names.index(test.channel)
    window = timeline.window(setup, test.first, _last_measured(test, setup.frame.lags) + 1)
    periods, geos = _cells(data, test)
    spend, media = (series[periods, geos, channel] for series in (data.spend, data.media))
    if test.spend_change > 0:
        media = media * max(1 - test.spend_change / spend.sum(), 0)
    else:
        held_back = -test.spend_change / len(periods) * data.size[geos] / data.size[geos].sum()
        bought = spend.any() and media.any()
        media = media + held_back / (spend.sum() / media.sum() if bought else timeline.prices(data)[geos, channel])
    without = window.media.copy()
    without[periods - test.first + tail, geos, channel] = media / setup.frame.media_scale[geos, channel]
    return window._replace(worth=window.worth * np.isin(np.arange(len(data.size)), geos)), without


def _last_measured(test: LiftTest, lags: int) -> int:
    return test.last + lags - 1 if test.measured_to is None else min(test.measured_to, test.last + lags - 1)


def _cells(data: Data, test: LiftTest) -> tuple[np.ndarray, ...]:
    geos = [data.geos.index(name) for name in test.geos] or range(len(data.size))
    return np.ix_(range(test.first, test.last + 1), geos)


def _geo_columns(data: Data) -> list[str]:
    """The names that the column of geos may have. To miss it would spread each test over every geo."""
    return list(dict.fromkeys(["geos", "geo", (data.geo_column or "geo").lower()]))


def _geos(table: tables.Table, data: Data) -> list[tuple[str, ...]]:
    column = next((name for name in _geo_columns(data) if name in table), None)
    if column is None:
        return [()] * len(table)
    named = [tuple(dict.fromkeys(names)) for names in table.lists(column).to_list()]
    remedy = (
        f"Use some of {listed(data.geos)}, with | between them." if data.geos else "The data is national: empty it."
    )
    table.refuse([not set(names) <= set(data.geos) for names in named], column, "names an unknown geo", remedy)
    return named


def _periods(table: tables.Table, data: Data) -> tuple[list[int], list[int], list[int | None]]:
    """The periods that hold each test's first day, its last, and the last that was measured."""
    calendar, names = data.calendar, [name for name in ("start", "end", "measured_to") if name in table]
    written = calendar.date_format
    if written is None and calendar.time_unit is None and table.holds_numbers("start"):
        written = "excel" if table.numbers("start").max() < 1e5 else "%Y%m%d"
    times = table.times(*names, time_unit=calendar.time_unit, date_format=written, optional=["measured_to"])
    first, last, *until = (calendar.holding(days_of(own.microseconds)) for own in times)
    span = f"The data runs from {calendar.label(0)} to {calendar.label(len(data) - 1)}."
    table.refuse(first < 0, "start", "is before the data", span)
    table.refuse(last >= len(data), "end", "is after the data", span)
    table.refuse(times[1].microseconds < times[0].microseconds, "end", "is before the start", "Correct the dates.")
    if not until:
        return first.tolist(), last.tolist(), [None] * len(table)
    table.refuse(times[2].known & (until[0] < last), "measured_to", "is before the end", "Correct the dates.")
    return first.tolist(), last.tolist(), np.where(times[2].known, until[0], None).tolist()  # type: ignore[call-overload]
