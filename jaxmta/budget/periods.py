"""A plan's periods, with their timing and prices."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping

import numpy as np

from jaxmta import mmm
from jaxmta.budget.lines import by_channel
from jaxmta.errors import DataError, check_count, check_number

MOST_PERIODS = 2000


ByPeriod = float | Iterable[float]


@dataclasses.dataclass(frozen=True)
class Periods:
    """The periods that follow the data, with what is known of them.

    Attributes:
        timing: A weight for each period, or `{channel: weights}`. Spend follows it, and is even without it.
        prices: `{channel: price}`, as a multiple of that of the last 52 weeks: one number, or one for each period.
            Without names, it holds for every channel.
    """

    count: int
    timing: Iterable[float] | Mapping[str, Iterable[float]] | None = None
    prices: ByPeriod | Mapping[str, ByPeriod] | None = None


def calendar(data: mmm.Data, periods: int | Periods) -> tuple[np.ndarray, np.ndarray]:
    """[period, paid] twice: each period's share of a channel's spend, and its price."""
    given = periods if isinstance(periods, Periods) else Periods(periods)
    check_count("periods", given.count, most=MOST_PERIODS)
    timing = _by_period(data, given.timing, given.count, "timing")
    if not timing.any(axis=0).all():
        raise DataError("timing is 0 in every period. To spend nothing on a channel, give it the bound 0.")
    prices = _by_period(data, given.prices, given.count, "prices")
    if not ((prices >= 0.05) & (prices <= 20)).all():
        raise DataError("prices are multiples of the recent price, from 0.05 to 20. For 10% more, give 1.1.")
    return timing / timing.sum(axis=0), prices


def _by_period(data: mmm.Data, given: object, count: int, option: str) -> np.ndarray:
    found = np.ones((count, data.paid))
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        given = list(given)
    for place, values in by_channel(data, {} if given is None else given).items():
        listed = [values] * count if isinstance(values, numbers.Real) else values
        if not isinstance(listed, Iterable) or len(listed := list(listed)) != count:
            raise DataError(f"{option} of {data.names[place]!r} must have a number for each of the {count} periods.")
        for value in listed:
            check_number(option, value)
        found[:, place] = np.array(listed, float)
    return found
