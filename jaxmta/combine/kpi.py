"""Media mix with delay: a KPI that is booked by click date, completed by a nowcast."""

import dataclasses

import numpy as np

from jaxmta import delay, mmm
from jaxmta.combine import kpi_worth
from jaxmta.combine.kpi_worth import Tally, Value
from jaxmta.delay import grouping, nowcasting
from jaxmta.errors import DataError, listed, warn
from jaxmta.mmm.calendar import ONE_DAY, DatedBy, days_of
from jaxmta.tables import DAY
from jaxmta.tables.headers import canonical

FEWEST_PERIODS = 4
MOST_LEFT_SHORT = 0.05  # of the KPI, in the periods before the clicks
_DAYS_COMPARED = 91


def complete_kpi(
    data: mmm.Data,
    fit: delay.Fit,
    clicks: delay.Clicks,
    *,
    value: Value = None,
    geo: str | None = None,
    dated_by: DatedBy = None,
    day_levels: bool = True,
) -> mmm.Data:
    """The data with the conversions that each period's clicks have yet to bring, and their error in `kpi_error`.

    The KPI must count a conversion in the period of its click, and be exported at the clicks' `as_of`. `mmm.fit` then
    gives each period less weight the less sure its KPI is.

    Args:
        value: What a conversion adds to the KPI. By default the KPI must be the count of the log's conversions.
            "average" is for a KPI that all arrives as they do, such as their revenue. A number is for a KPI of which
            they are a part, and whose rest is final.
        geo: The clicks' categorical column of geos, if it is not named as the data's is.
        dated_by: "end" if a period is dated by its last day, as in "week ending".
        day_levels: As in `delay.nowcast`.
    """
    if not all(map(isinstance, (data, fit, clicks), (mmm.Data, delay.Fit, delay.Clicks))):
        raise DataError("complete_kpi takes the results of mmm.read, delay.fit and delay.read, in that order.")
    if data.kpi_error is not None:
        raise DataError("this KPI is already completed, and would gain its late conversions twice. Read it again.")
    days, whole = days_of(clicks.clicked), _whole_periods(data, clicks, dated_by)
    doubts = [] if value is None else _quiet_end(data, days, whole[-1], dated_by)
    if doubts and value == "average":
        raise DataError(f"{doubts[0]} Add them, or give value as a number.")
    periods = data.calendar.holding(days, dated_by).clip(-1, len(data))
    cells, places = np.unique((periods + 1) * len(data.size) + _geos(data, clicks, geo), return_inverse=True)
    ahead = nowcasting.outlook(fit, clicks, fit.encode(clicks), places, None, day_levels)

    def grid(by_cell: np.ndarray) -> np.ndarray:
        """[period, geo], without the clicks of other dates, and 0 where the KPI is unknown."""
        found = np.bincount(cells, by_cell, (len(data) + 2) * len(data.size)).reshape(-1, len(data.size))
        return found[1:-1] * ~np.isnan(data.kpi)

    seen, pending = grid(np.bincount(places, clicks.weight * clicks.converted)), grid(ahead.mean)
    recent = whole[-max(data.calendar.periods_in(_DAYS_COMPARED), FEWEST_PERIODS) :]
    worth = kpi_worth.settle(Tally(data, recent, seen[recent], pending[recent]), value)
    added = worth.mean * pending
    _refuse_young_start(data, added, whole[0])
    inherited = (f"the completed KPI rests on a delay fit with a warning: {message}" for message in fit.warnings)
    messages = (*inherited, *doubts, *worth.warnings)
    warn(*messages)
    error = np.sqrt(worth.mean**2 * grid(ahead.variance(fit)) + worth.variance * pending)
    return dataclasses.replace(data, kpi=data.kpi + added, kpi_error=error, warnings=data.warnings + messages)


def _whole_periods(data: mmm.Data, clicks: delay.Clicks, dated_by: DatedBy) -> np.ndarray:
    """The periods with a KPI that the log holds from their first day."""
    calendar, known = data.calendar, np.flatnonzero(~np.isnan(data.kpi).all(axis=1))
    first, last = days_of(np.array([clicks.clicked.min(), clicks.clicked.max()]))
    after = calendar.first_days(known[-1] + 1, dated_by)
    if days_of(np.array(clicks.end + DAY // 24)) < after:
        raise DataError(
            f"the period {calendar.label(known[-1])} runs to {after - ONE_DAY}, past the clicks' as_of, and a nowcast "
            "does not foresee clicks. Remove the periods that are not over, or pass dated_by='end' if each is dated "
            "by its last day."
        )
    starts = calendar.first_days(known, dated_by)
    if np.sum((starts >= first) & (starts <= last)) < FEWEST_PERIODS:
        raise DataError(
            f"the clicks run from {first} to {last}, and the KPI from {starts[0]} to {after - ONE_DAY}. To be checked "
            f"against each other they need {FEWEST_PERIODS} whole periods in common. Add clicks."
        )
    return known[starts >= first]


def _geos(data: mmm.Data, clicks: delay.Clicks, column: str | None) -> np.ndarray | int:
    """Each click's place among the data's geos."""
    if data.geo_column is None:
        if column is not None:
            raise DataError("the data is national, so its KPI takes the clicks of all geos. Leave out geo.")
        return 0
    column = column or data.geo_column
    if canonical(column) not in map(canonical, clicks.columns.fields.categorical):
        raise DataError(
            f"the data has geos, and {column!r} is not a feature of the clicks, so all geos would get one rate. Read "
            "their geos as categorical, and pass that column as geo."
        )
    labels, places = grouping.split(clicks, column, None, ())
    known = {canonical(name): place for place, name in enumerate(data.geos)}
    names = labels.to_series().fill_null("").to_list()
    if unknown := [name for name in names if canonical(name) not in known]:
        raise DataError(
            f"column {column!r} of the clicks has {listed(unknown)}, and the data's geos are {listed(data.geos)}. "
            "Name them alike, or leave out the clicks that are in no geo's KPI."
        )
    return np.array([known[canonical(name)] for name in names])[places]


def _refuse_young_start(data: mmm.Data, added: np.ndarray, first: int) -> None:
    """The periods before the log cannot be completed, so they must be all but final."""
    short = added[first].sum() / (np.nansum(np.abs(data.kpi[first])) + added[first].sum() or 1)
    if short > MOST_LEFT_SHORT and not np.isnan(data.kpi[:first]).all():
        raise DataError(
            f"{data.calendar.label(first)}, the first period that the clicks cover, still lacks {short:.0%} of its "
            "KPI, so the periods before it would be left short. Add older clicks, or if the KPI counts conversions "
            "only within a window, pass that window to delay.read."
        )


def _quiet_end(data: mmm.Data, days: np.ndarray, last: int, dated_by: DatedBy) -> list[str]:
    end = data.calendar.first_days(last + 1, dated_by) - ONE_DAY
    if days.max() >= end - 2 * ONE_DAY:
        return []
    return [f"the clicks stop on {days.max()} and the KPI on {end}. If there were later ones, it is still short."]
