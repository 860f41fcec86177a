"""A market's series beyond its rows, and the periods that a pair of dates selects."""

from typing import NamedTuple

import numpy as np

from jaxmta.errors import DataError
from jaxmta.mmm.calendar import ONE_DAY
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Setup

DAYS_OF_REFERENCE = 364


class Window(NamedTuple):
    """Some periods as the core takes them. Media and frequency are scaled, and open with the first one's past."""

    media: np.ndarray  # [lags - 1 + period, geo, channel]
    frequency: np.ndarray | None
    worth: np.ndarray  # [(KPI, revenue), period, geo], of one unit of response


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


def frequencies(data: Data, start: int, stop: int) -> np.ndarray | None:
    """The frequency, extended so that reach and impressions both go on at their means."""
    if data.frequency is None:
        return None
    series = data.media, data.media * data.frequency, data.frequency
    reach, impressions, plain = (extended(data, values, start, stop) for values in series)
    return np.divide(impressions, reach, out=plain, where=reach > 0)


def window(setup: Setup, start: int, stop: int) -> Window:
    """The periods from `start` up to `stop`, which may lie outside the data."""
    data, frame, earliest = setup.data, setup.frame, start - setup.frame.lags + 1
    price = np.ones_like(data.kpi) if data.revenue_per_unit is None else data.revenue_per_unit
    price, frequency = extended(data, price, start, stop), frequencies(data, earliest, stop)
    return Window(
        extended(data, data.media, earliest, stop) / frame.media_scale,
        None if frequency is None else frequency / frame.frequency_scale,
        frame.kpi_scale * np.stack([np.ones_like(price), price]),
    )


def prices(data: Data) -> np.ndarray:
    """[geo, paid channel]: the spend that buys a unit of media.

    It is the geo's own in the last 52 weeks, or else all geos'; and failing both, the same over all rows.
    """
    both, found = np.stack([data.spend, data.media])[..., : data.paid], np.full((len(data.size), data.paid), np.nan)
    for rows in (both[:, -reference(data) :], both):
        for spend, media in (rows.sum(axis=1), rows.sum(axis=(1, 2))):
            np.divide(spend, media, out=found, where=np.isnan(found) & (spend > 0) & (media > 0))
    return found


def select(setup: Setup, start: object, end: object) -> range:
    """The periods dated from `start` to `end`, both included. By default, those that the model explains."""
    calendar, first, last = setup.data.calendar, setup.frame.first, setup.frame.last
    if start is not None:
        first = max(int(calendar.periods(calendar.date_of(start, "start") - ONE_DAY)) + 1, 0)
    if end is not None:
        last = min(int(calendar.periods(calendar.date_of(end, "end"))), len(setup.data) - 1)
    if first > last:
        span = f"{calendar.label(setup.frame.first)} to {calendar.label(setup.frame.last)}"
        raise DataError(f"start={start!r} and end={end!r} hold no period. Choose dates from {span}.")
    return range(first, last + 1)
