"""The periods that a media mix fit and some journeys both cover."""

import numpy as np

from jaxmta import attribution, mmm
from jaxmta.errors import DataError
from jaxmta.mmm import timeline
from jaxmta.mmm.calendar import ONE_DAY, DatedBy, days_of
from jaxmta.tables import DAY

_LONG_WEEKEND, _MOST_SILENCE = 4, 0.05  # days, and a share of the periods
_FEWEST_LAGS = 4


def periods(fit: mmm.Fit, journeys: attribution.Journeys, start: object, end: object, dated_by: DatedBy) -> range:
    """Those from `start` to `end`; by default, the fitted ones that lie between the first conversion and the last."""
    calendar = fit.data.calendar
    if journeys.timeline is None:
        if start is None or end is None:
            raise DataError("these journeys have no times. Pass the first and last period of theirs as start and end.")
        opens, closes = calendar.date_of(start, "start"), calendar.date_of(end, "end")
        if opens <= calendar.dates(-1) or closes >= calendar.dates(len(fit.data)):
            raise DataError(
                f"the media mix runs from {calendar.label(0)} to {calendar.label(len(fit.data) - 1)}, so it lacks some "
                "of the spend behind these journeys. Export them for dates within those."
            )
        return timeline.select(fit, start, end)
    chosen = timeline.select(fit, start, end)
    days = np.sort(days_of(journeys.timeline.end[converted(journeys)]))
    before, after = calendar.holding(days[[0, -1]] + np.array([-1, 1]) * ONE_DAY, dated_by).tolist()
    first = max(chosen.start, before + 1) if start is None else chosen.start
    found = range(first, min(chosen.stop, after) if end is None else chosen.stop)
    if not found:
        raise DataError(
            f"the conversions run from {days[0]} to {days[-1]}, which holds no whole period of those from "
            f"{calendar.label(chosen[0])} to {calendar.label(chosen[-1])}. Use journeys of the media mix's dates."
        )
    _refuse_silence(days, *calendar.first_days(np.array([found.start, found.stop]), dated_by))
    return found


def converted(journeys: attribution.Journeys) -> np.ndarray:
    """Which of a log's journeys have converted. One that is only expected to will do so after the periods."""
    return (journeys.row_weights.conversions > 0) & (journeys.row_weights.nulls == 0)


def doubts(fit: mmm.Fit, journeys: attribution.Journeys, chosen: range) -> list[str]:
    """A message if much of these periods' credit is for touches before them."""
    sold = journeys.rows(np.flatnonzero(converted(journeys))).timeline
    days, lag = len(chosen) * fit.data.calendar.days, sold.age.mean() / DAY if sold and len(sold.age) else 0
    if days >= _FEWEST_LAGS * lag:
        return []
    return [
        f"the periods last {days:.0f} days, and a touch comes {lag:.0f} days before its conversion on average, so much "
        "of the credit is for earlier spend. Unless spend was steady, take more periods."
    ]


def _refuse_silence(days: np.ndarray, first: np.datetime64, after: np.datetime64) -> None:
    """Spend would count for dates that the log lacks, or that only a stray row reaches."""
    marks = np.concatenate([[first - ONE_DAY], days[(days >= first) & (days < after)], [after]])
    silences, length = np.diff(marks) / ONE_DAY - 1, (after - first) / ONE_DAY
    by_chance = (np.log(len(marks)) + 5) * length / len(marks)
    if silences.max() > max(_LONG_WEEKEND, _MOST_SILENCE * length, by_chance) or len(marks) == 2:
        at = silences.argmax()
        raise DataError(
            f"no journey converts from {marks[at] + ONE_DAY} to {marks[at + 1] - ONE_DAY}, so those days' spend would "
            "count without their credit. Pass a start and an end that the log covers."
        )
