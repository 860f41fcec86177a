"""Rules: credit by a touch's place or age in its journey. They learn nothing from the data."""

import datetime
from collections.abc import Callable, Sequence

import numpy as np

from jaxmta import tables
from jaxmta.attribution.credit import Credit, credited, hand_out, split
from jaxmta.attribution.journeys import Journeys, require
from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError, check_choice


def first_touch(journeys: Journeys) -> Credit:
    """Give each conversion to its first touch."""
    return _by_rule("first_touch", journeys, lambda paths: paths.positions == 0)


def last_touch(journeys: Journeys, *, skip: str | Sequence[str] = ()) -> Credit:
    """Give each conversion to its last touch outside the channels to `skip`, failing that to its last."""

    def scores(paths: Paths) -> np.ndarray:
        skipped = np.zeros(len(journeys.channels), bool)
        for name in tables.names(skip, "skip"):
            check_choice("skip", name, journeys.channels)
            skipped[journeys.channels.index(name)] = True
        rank = paths.positions - skipped[paths.channel] * paths.spread(paths.lengths)
        return rank == paths.spread(paths.reduce(rank, np.maximum))

    return _by_rule("last_touch", journeys, scores)


def linear(journeys: Journeys) -> Credit:
    """Share each conversion equally among its touches, so a channel that touches twice gets two shares."""
    return _by_rule("linear", journeys, lambda paths: np.ones(len(paths.channel)))


def position_based(journeys: Journeys) -> Credit:
    """Give 40% to the first touch, 40% to the last and 20% to those between. Two touches get half each."""

    def scores(paths: Paths) -> np.ndarray:
        position, length = paths.positions, paths.spread(paths.lengths)
        return np.where((position == 0) | (position == length - 1), 0.4, 0.2 / np.maximum(length - 2, 1))

    return _by_rule("position_based", journeys, scores)


def time_decay(journeys: Journeys, *, half_life: str | datetime.timedelta = "7d") -> Credit:
    """Share each conversion among its touches by 0.5^(age / half_life). It needs an event log."""
    require(journeys, "time_decay")
    if journeys.timeline is None:
        raise DataError(
            "time_decay needs the time of each touch, which a path table lacks. "
            "Read the log with read_events, or use position_based."
        )
    paths = journeys.paths.take(journeys.row_path)
    age = journeys.timeline.age
    age = age - paths.spread(paths.reduce(age, np.minimum))  # The newest touch scores 1, so none underflows.
    shares = split(paths, np.exp2(-age / tables.duration(half_life, "half_life")))
    totals = hand_out(paths, shares, journeys.row_weights, len(journeys.channels))
    return Credit(**credited("time_decay", journeys, totals))


def _by_rule(method: str, journeys: Journeys, scores: Callable[[Paths], np.ndarray]) -> Credit:
    """Split each converting path in proportion to its touches' scores."""
    require(journeys, method)
    converting = np.flatnonzero(journeys.weights.conversions)
    paths, weights = journeys.paths.take(converting), journeys.weights.take(converting)
    totals = hand_out(paths, split(paths, scores(paths)), weights, len(journeys.channels))
    return Credit(**credited(method, journeys, totals))
