"""Attribution with delay: a journey that is still open counts as partly converted, not as a failure.

A journey converts only if something follows its last touch: the conversion, or another touch. So its chance is

    P(an event is yet to come | none so far) x P(converts in the end | an event came after so long a wait)

The first is the delay model's, with every touch as a click and the next event as its conversion. The second is the
share of the touches followed that late whose journeys converted, open ones counting by their own chance.
Nothing is extrapolated: a journey that has been silent for longer than any wait in the log is over.
"""

import dataclasses
import datetime
import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from jaxmta import delay, tables
from jaxmta.attribution.journeys import Journeys, check_journeys
from jaxmta.attribution.rows import Rows, Timeline, Weights
from jaxmta.delay.timing import Moment
from jaxmta.errors import DataError, FitWarning, check_number, warn
from jaxmta.keys import Key

_MOST_TOUCHES = 2_000_000  # that the two models learn from; of more, an even sample
_LEAST_FOLLOWED = 30
_WAITS = 16  # classes of the wait, of equally many touches
_PRIOR_TOUCHES = 20.0  # the weight of all channels' share in each one's own
_SECOND, _WIDEST_ZONE = 1_000_000, 14 * tables.DAY // 24
_MOST_LATE = 0.05
_MOST_ROUNDS = 1000
_NEGLIGIBLE = 1e-3  # of the expected conversions: the smallest chances that add up to this are left at 0


class _Touches(NamedTuple):
    """Each touch's journey, channel and place in the journey; its time, and that of the next event or NaN."""

    journey: np.ndarray
    channel: np.ndarray
    position: np.ndarray
    time: np.ndarray
    wait: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "_Touches":
        return _Touches(*(column[rows] for column in self))

    def table(self) -> pl.DataFrame:
        times = pl.DataFrame({"touch": self.time, "wait": self.wait}, nan_to_null=True).cast(pl.Int64)
        times = times.select("touch", next_event=pl.sum_horizontal(pl.all(), ignore_nulls=False))
        return times.cast(pl.Datetime("us")).with_columns(channel=self.channel, depth=np.frexp(self.position)[1])


def complete_journeys(journeys: Journeys, *, as_of: Moment, key: Key = 0) -> Journeys:
    """The journeys, with each open one converted by its chance of converting later. Any method takes the result.

    Its summary gives the `expected_conversions` and the `expected_value` that were added.

    Args:
        journeys: from `attribution.read_events`.
        as_of: up to when the log is whole: a time, or a date, which includes that whole day.
        key: draws the touches on which the delay model is tuned.
    """
    check_journeys(journeys, "complete_journeys", times=True)
    if "expected_conversions" in journeys.summary:
        raise DataError("these journeys have been completed already. Pass those that read_events gave.")
    rows = journeys.rows()
    assert rows.timeline is not None
    touches = _touches(rows, rows.timeline)
    end = _moment(as_of, touches, rows.timeline)
    sample = touches.take(slice(None, None, -(-len(touches.time) // _MOST_TOUCHES)))
    last = touches.take(np.flatnonzero(np.isnan(touches.wait)))
    followed = sample.take(np.flatnonzero(~np.isnan(sample.wait)))
    if np.count_nonzero(followed.wait) < _LEAST_FOLLOWED or not rows.weights.conversions.any() or not len(last.time):
        raise DataError(
            f"complete_journeys needs conversions, journeys that did not convert, and {_LEAST_FOLLOWED} touches that "
            "a later event follows. Add the other users' touches, or a longer log."
        )
    goes_on, silence, doubts = _goes_on(sample, last, end, key)
    chance, value = _outcomes(rows.weights, followed, last, silence, goes_on)
    added = np.zeros((3, len(rows.paths)))
    added[:, last.journey] = chance, -chance, value
    rows = rows._replace(weights=Weights(*(np.array(rows.weights) + added)))
    completed = journeys.rebuilt(journeys.channels, rows, expected_conversions=chance.sum(), expected_value=value.sum())
    warn(*doubts)
    return dataclasses.replace(completed, warnings=(*journeys.warnings, *doubts))


def _touches(rows: Rows, timeline: Timeline) -> _Touches:
    paths, age = rows.paths, timeline.age
    sold_after = np.maximum(age + (tables.DAY - _SECOND) * (age < 0).any(), 0)  # orders with only a date end their day
    to_end = np.where(paths.spread(rows.weights.conversions) > 0, sold_after, np.nan)
    wait = np.where(paths.is_last, to_end, age - np.roll(age, -1))
    return _Touches(paths.owners, paths.channel, paths.positions, paths.spread(timeline.end) - age, wait)


def _moment(as_of: Moment, touches: _Touches, timeline: Timeline) -> Moment:
    """`as_of` for a table of timestamps in UTC, whatever the log's own times were.

    A date ends at midnight in some zone. If the log's last event could be that midnight, it is taken to be.
    """
    unit, latest = timeline.clock.unit, int(max(timeline.end.max(), touches.time.max()))
    if (unit is None) != isinstance(as_of, str | datetime.date | np.datetime64):
        kind = "dates" if unit is None else "numbers"
        raise DataError(f"as_of={as_of!r} is not written as the log's times are, which are {kind}. Write it so.")
    if unit is not None:
        check_number("as_of", as_of, -math.inf)
        as_of = _stamp(round(float(as_of) * unit))  # type: ignore[arg-type]
    moment = tables.moment(as_of, "as_of")
    end = int(moment.microseconds[0]) + (tables.DAY - 1) * moment.dates_only
    if moment.dates_only and latest % tables.DAY and abs(latest - end) < _WIDEST_ZONE:
        return _stamp(latest)
    if latest > end:
        raise DataError(
            "the log has events after as_of, which is in UTC unless it gives a zone. Give the time up to which the "
            "log is whole, and leave any later events out before reading it."
        )
    return as_of


def _stamp(microseconds: int) -> datetime.datetime:
    return np.datetime64(microseconds, "us").item()


def _goes_on(sample: _Touches, last: _Touches, as_of: Moment, key: Key) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The chance that an event follows each last touch, the microseconds since it, and the delay model's warnings."""
    roles = {"click_time": "touch", "conversion_time": "next_event", "categorical": ["channel", "depth"]}
    longest = datetime.timedelta(microseconds=np.nanmax(sample.wait))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        clicks = delay.read(sample.table(), as_of=as_of, window=longest, **roles)  # type: ignore[arg-type]
        fit = delay.fit(clicks, key=key)
        chance = delay.predict(fit, last.table(), as_of=as_of)["will_convert"].to_numpy()
    preface = "in the delay model, whose clicks are touches and whose conversions are the events that follow them, "
    return chance, clicks.end - last.time, [*(preface + each for each in fit.warnings), *_too_short(sample, fit)]


def _too_short(sample: _Touches, fit: delay.Fit) -> Iterator[str]:
    if (late := np.mean(sample.wait[sample.wait > 0] > fit.follow_up / 2 * tables.DAY)) > _MOST_LATE:
        yield (
            f"{late:.0%} of the waits between events take over half of the log's {fit.follow_up:,.3g} days, so it "
            "misses longer ones, and too few conversions are expected. Read a longer log."
        )


def _outcomes(
    weights: Weights, followed: _Touches, last: _Touches, silence: np.ndarray, goes_on: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each open journey converts, and its expected value.

    They enter the shares from which they are made, so they are found by going round until they settle.
    """
    edges = np.unique(np.quantile(followed.wait, np.arange(1, _WAITS) / _WAITS, method="lower"))
    edges = edges[edges < followed.wait.max()]
    shape = max(followed.channel.max(), last.channel.max()) + 1, len(edges) + 1
    cell = np.ravel_multi_index((followed.channel, np.searchsorted(edges, followed.wait)), shape)
    members = sparse.csr_array((np.ones(len(cell)), (cell, followed.journey)), (np.prod(shape), len(weights.nulls)))
    seen = members @ np.column_stack([np.ones(members.shape[1]), weights.conversions, weights.value])
    members, own = members[:, last.journey], (last.channel, np.searchsorted(edges, silence))
    expected = np.zeros((len(goes_on), 3))
    for _ in range(_MOST_ROUNDS):
        that_late = (seen + members @ expected).reshape(*shape, 3)[:, ::-1].cumsum(axis=1)[:, ::-1]
        overall = that_late.sum(axis=0)
        shrunk = that_late + _PRIOR_TOUCHES * overall / overall[:, :1]
        before, expected[:, 1:] = expected[:, 1].sum(), goes_on[:, None] * (shrunk[..., 1:] / shrunk[..., :1])[own]
        if expected[:, 1].sum() <= before * (1 + 1e-7):
            break
    order = np.argsort(expected[:, 1])
    expected[order[np.cumsum(expected[order, 1]) < _NEGLIGIBLE * expected[:, 1].sum()]] = 0
    return expected[:, 1], expected[:, 2]
