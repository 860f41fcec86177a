"""A market's series beyond its rows, and the periods that a pair of dates selects."""

import numpy as np

from jaxmta.errors import DataError
from jaxmta.mmm.calendar import ONE_DAY
from jaxmta.mmm.data import Data
from jaxmta.mmm.fitting import Fit, check_fit

DAYS_OF_REFERENCE = 364


def reference(data: Data) -> int:
    """How many periods make 52 weeks, or all of them in a shorter series."""
    return min(data.calendar.periods_in(DAYS_OF_REFERENCE), len(data))


def extended(data: Data, series: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A series at the periods from `start` up to `stop`.

    After its last row it goes on at its mean of the last 52 weeks; before its first, at that of the first 52.
    Stopping it instead would move carryover onto the steep foot of the curve, and inflate the last weeks'
    ROAS.
    """
    count = reference(data)
    edges = series[:count].mean(axis=0, keepdims=True), series[-count:].mean(axis=0, keepdims=True)
    return np.concatenate([edges[0], series, edges[1]])[(np.arange(start, stop) + 1).clip(0, len(series) + 1)]


def prices(data: Data) -> np.ndarray:
    """The spend that buys a unit of each paid channel's media: in the last 52 weeks, or else over all rows."""
    spend, media = (series[..., : data.paid].sum(axis=1) for series in (data.spend, data.media))
    recent = [series[-reference(data) :].sum(axis=0) for series in (spend, media)]
    bought = (recent[0] > 0) & (recent[1] > 0)
    return np.where(bought, recent[0], spend.sum(axis=0)) / np.where(bought, recent[1], media.sum(axis=0))


def select(fit: Fit, start: object, end: object) -> range:
    """The periods dated from `start` to `end`, both included. By default, those that the model explains."""
    check_fit(fit)
    calendar, first, last = fit.data.calendar, fit.frame.first, fit.frame.last
    if start is not None:
        first = max(int(calendar.periods(calendar.date_of(start, "start") - ONE_DAY)) + 1, 0)
    if end is not None:
        last = min(int(calendar.periods(calendar.date_of(end, "end"))), len(fit.data) - 1)
    if first > last:
        span = f"{calendar.label(fit.frame.first)} to {calendar.label(fit.frame.last)}"
        raise DataError(f"start={start!r} and end={end!r} hold no period. Choose dates from {span}.")
    return range(first, last + 1)
