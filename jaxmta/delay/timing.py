"""From time stamps and `as_of` to what is known of each click. Stamps are microseconds; lengths are days."""

import datetime
from typing import NamedTuple

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.records import record
from jaxmta.tables import DAY, Duration, Times
from jaxmta.tables.times import unit_length

Moment = str | datetime.date | float

_SECOND = 1_000_000
_RESOLUTIONS = (DAY, DAY // 24, 60 * _SECOND, _SECOND, 1_000, 1)


@record("delay.Stamps")
class Stamps(NamedTuple):
    """Where a log keeps its times and how it spells them; their step and its window, in microseconds.

    A resolution of 0 is one that is yet to be found. If `dated`, every time is cut to its date.
    """

    click_time: str
    conversion_time: str | None
    time_unit: str | None
    date_format: str | None
    window: int | None = None
    resolution: int = 0
    dated: bool = False

    @property
    def step(self) -> float:
        """The resolution in days, as the model takes it: no finer than a second."""
        return max(self.resolution, _SECOND) / DAY

    @property
    def cutoff(self) -> float | None:
        """The end of the step that holds the window's longest delay, in days."""
        return None if self.window is None else self.window // self.resolution * self.resolution / DAY + self.step / 2

    def with_window(self, window: Duration | None) -> "Stamps":
        return self if window is None else self._replace(window=tables.duration(window, "window", self.time_unit))

    def moment(self, value: Moment, option: str) -> Times:
        return tables.moment(value, option, self.time_unit, self.date_format)

    def end_of(self, value: Moment, option: str) -> int:
        """The first instant after a date, or after a numbered step such as day 30; any other time is itself."""
        moment = self.moment(value, option)
        is_step = moment.numeric and unit_length(self.time_unit or "s") == self.resolution
        return int(moment.microseconds[0]) + (DAY if moment.dates_only else self.resolution * is_step)

    def age(self, clicked: np.ndarray, end: int) -> np.ndarray:
        """For how many days these clicks have been watched at `end`, counted from the middle of their step."""
        return np.maximum((end - self.resolution - clicked) / DAY + self.step / 2, 0)


class FollowUp(NamedTuple):
    """Each click as it stood at `as_of`.

    Attributes:
        clicked: its stamp, cut to a date if the conversions have only dates.
        time: the delay if the click had converted, else the time for which it had been pending.
        late: whether the click itself came after `as_of`.
        early: whether its conversion is stamped before it.
        expired: whether its conversion came after the window.
        ahead: whether its conversion is within the window, but after `as_of`.
        stamps: with their resolution.
        end: the first moment that `as_of` does not cover.
    """

    clicked: np.ndarray
    time: np.ndarray
    converted: np.ndarray
    late: np.ndarray
    early: np.ndarray
    expired: np.ndarray
    ahead: np.ndarray
    stamps: Stamps
    end: int


def follow_up(clicked: Times, bought: Times, as_of: Times | int, stamps: Stamps) -> FollowUp:
    """Set the clicks against `as_of`, at the resolution that their stamps show unless one is given.

    An int is the first microsecond that is not covered. A step that is covered only in part is left out, since the
    stamps do not say what share of its conversions has come.
    A stamp stands for the whole step that it starts. If either column holds dates, both are read as dates.
    A pending click's time is counted in whole steps, as a delay is: it has survived half a step more.
    """
    clicks, conversions = clicked.microseconds, bought.microseconds
    if stamps.resolution in (0, DAY) and (clicked.dates_only or (bought.dates_only and bought.known.any())):
        stamps = stamps._replace(resolution=DAY, dated=True)
    if stamps.dated:
        clicks, conversions = clicks // DAY * DAY, conversions // DAY * DAY
    every = np.concatenate([clicks, conversions[bought.known]])
    resolution = stamps.resolution or _resolution(every)
    if stamps.window is not None and stamps.window < resolution:
        raise DataError(
            f"window is {stamps.window / DAY:g} days, but the times come in steps of {resolution / DAY:g}. "
            "Give finer times, or a longer window."
        )
    end = step_start(as_of if isinstance(as_of, int) else _end(as_of, every, resolution), int(clicks[0]), resolution)
    delay = conversions - clicks
    expired = bought.known & (delay > (stamps.window or np.inf))
    converted = bought.known & ~expired & (bought.microseconds < end)
    time = np.where(converted, delay, end - resolution - clicks) / DAY
    late, early, ahead = clicked.microseconds >= end, bought.known & (delay < 0), bought.known & ~expired & ~converted
    return FollowUp(clicks, time, converted, late, early, expired, ahead, stamps._replace(resolution=resolution), end)


def step_start(moment: int, stamp: int, resolution: int) -> int:
    """The start of the step that holds the moment, where one step starts at the stamp."""
    return moment - (moment - stamp) % resolution


def _resolution(stamps: np.ndarray) -> int:
    """The coarsest usual step on which all the stamps lie, whatever their unit or time zone."""
    gaps = stamps - stamps[0]
    if not gaps.any():
        return 1
    return next(step for step in _RESOLUTIONS if not ((gaps[:1000] % step).any() or (gaps % step).any()))


def _end(as_of: Times, stamps: np.ndarray, resolution: int) -> int:
    """A date covers its whole day. A time that is itself one of the stamps covers that stamp's step."""
    moment = int(as_of.microseconds[0])
    if as_of.dates_only:
        return moment + DAY
    return moment + resolution if (stamps == moment).any() else moment
