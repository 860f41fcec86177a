"""From time stamps and `as_of` to what is known of each click. Stamps are microseconds; lengths are days."""

from typing import NamedTuple

import numpy as np

from jaxmta.tables import DAY, Times

_RESOLUTIONS = (DAY, DAY // 24, 60_000_000, 1_000_000, 1_000, 1)


class FollowUp(NamedTuple):
    """Each click as it stood at `as_of`.

    Attributes:
        time: the delay if the click had converted, else the time for which it had been pending.
        late: whether the click itself came after `as_of`.
        early: whether its conversion is stamped before it.
        resolution: the step of the stamps, in microseconds.
        end: the first moment that `as_of` does not cover.
    """

    time: np.ndarray
    converted: np.ndarray
    late: np.ndarray
    early: np.ndarray
    resolution: int
    end: int


def follow_up(clicked: Times, bought: Times, as_of: Times, resolution: int | None = None) -> FollowUp:
    """Set the clicks against `as_of`, at the resolution that their stamps show unless one is given.

    A stamp stands for the whole step that it starts. If either column holds dates, both are read as dates.
    A pending click's time is counted in whole steps, as a delay is: it has survived half a step more.
    """
    clicks, conversions = clicked.microseconds, bought.microseconds
    if resolution in (None, DAY) and (clicked.dates_only or (bought.dates_only and bought.known.any())):
        clicks, conversions = clicks // DAY * DAY, conversions // DAY * DAY
    stamps = np.concatenate([clicks, conversions[bought.known]])
    resolution = resolution or _resolution(stamps)
    end = _end(as_of, stamps, resolution)
    converted = bought.known & (bought.microseconds < end)
    time = np.where(converted, conversions - clicks, np.maximum(end - resolution - clicks, -resolution // 2))
    early = bought.known & (conversions < clicks)
    return FollowUp(time / DAY, converted, clicked.microseconds >= end, early, resolution, end)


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
