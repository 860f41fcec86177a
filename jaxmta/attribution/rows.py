"""Journeys as they were read: a row for each journey of an event log, or for each row of another table."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from jaxmta import threads
from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError
from jaxmta.records import record

Columns: TypeAlias = dict[str, pl.Series]


@record("attribution.Weights")
class Weights(NamedTuple):
    """By row: the conversions, the journeys that did not convert, and the conversions' value."""

    conversions: np.ndarray
    nulls: np.ndarray
    value: np.ndarray

    @property
    def journeys(self) -> np.ndarray:
        return self.conversions + self.nulls

    def take(self, rows: np.ndarray | slice) -> "Weights":
        """The weights of these rows."""
        return Weights(*(weight[rows] for weight in self))

    def merge(self, group: np.ndarray, groups: int) -> "Weights":
        """The weights summed within each group of rows."""
        return Weights(*(np.bincount(group, weight, groups) for weight in self))


def by_outcome(lists: Paths, weights: Weights) -> tuple[Paths, np.ndarray, np.ndarray]:
    """A row for each list and outcome that occur: its channels, whether it converted, and its journeys."""
    counts = np.array([weights.nulls, weights.conversions])
    converted, place = np.nonzero(counts)
    return lists.take(place), converted.astype(bool), counts[converted, place]


@record("attribution.Clock")
class Clock(NamedTuple):
    """How a log gave its times: as a column like the empty `example`, and if as numbers, of `unit` microseconds."""

    example: pl.Series
    unit: float | None

    def show(self, microseconds: np.ndarray) -> pl.Series:
        """Times of the log's own type, so that they join back to it. Times that were text are in UTC."""
        dtype = self.example.dtype
        if self.unit is not None:
            if not dtype.is_integer():
                return pl.Series(microseconds / self.unit)
            return pl.Series(microseconds // int(self.unit) if self.unit >= 1 else microseconds * 1000, dtype=dtype)
        moments = pl.Series(microseconds).cast(pl.Datetime("us"))
        return moments.cast(dtype) if dtype.is_temporal() else moments

    def shared_with(self, other: "Clock") -> "Clock":
        """A clock that can show the times of both."""
        if (self.unit is None) != (other.unit is None):
            raise DataError("some of the times are numbers and others are dates. Write all times the same way.")
        alike = self.unit == other.unit and self.example.dtype == other.example.dtype
        return self if alike else Clock(pl.Series(dtype=pl.String), self.unit)


@record("attribution.Timeline")
class Timeline(NamedTuple):
    """What an event log adds. Times are in microseconds.

    Attributes:
        end: when each journey ended.
        age: each touch's age then.
        details: the columns that were kept for each touch.
        clock: how to show the times.
    """

    end: np.ndarray
    age: np.ndarray
    details: Columns
    clock: Clock

    def take(self, rows: np.ndarray | slice, touches: np.ndarray) -> "Timeline":
        return Timeline(self.end[rows], self.age[touches], take_columns(self.details, touches), self.clock)


class Rows(NamedTuple):
    """Each row's path and weights, the columns that were kept for it, such as `user`, and any times."""

    paths: Paths
    weights: Weights
    details: Columns
    timeline: Timeline | None = None

    def keep(self, touches: np.ndarray) -> "Rows":
        """The same rows with only the touches marked True."""
        timeline = self.timeline and self.timeline.take(slice(None), np.flatnonzero(touches))
        return self._replace(paths=self.paths.keep(touches), timeline=timeline)


def concatenate(parts: Sequence[Rows]) -> Rows:
    """One after another. They have times only if every part has."""
    if len(parts) == 1:
        return parts[0]
    timelines = [part.timeline for part in parts if part.timeline]
    timed = len(timelines) == len(parts)
    arrays = [(part.paths.channel, part.paths.lengths, *part.weights) for part in parts]
    columns = [*zip(*arrays, strict=True), *zip(*((line.end, line.age) for line in timelines if timed), strict=True)]
    channel, lengths, conversions, nulls, value, *times = threads.each(np.concatenate, columns, "Journeys")
    timeline = None
    if timed:
        clock = functools.reduce(Clock.shared_with, (line.clock for line in timelines))
        kept = _stack([line.details for line in timelines], [line.age for line in timelines])
        timeline = Timeline(times[0], times[1], kept, clock)
    details = _stack([part.details for part in parts], [part.paths.lengths for part in parts])
    return Rows(Paths(channel, lengths), Weights(conversions, nulls, value), details, timeline)


def with_user(user: pl.Series, kept: Columns) -> Columns:
    """The ids as `user`, and the kept columns, of which one by that name becomes `user_given`."""
    return {"user": user} | {"user_given" if name == "user" else name: column for name, column in kept.items()}


def take_columns(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: column.gather(rows) for name, column in columns.items()}


def _stack(parts: Sequence[Columns], as_long_as: Sequence[np.ndarray]) -> Columns:
    """Columns laid end to end, empty where a part lacks them."""

    def column(name: str) -> pl.Series:
        sized = zip(parts, map(len, as_long_as), strict=True)
        pieces = (part[name] if name in part else pl.Series().clear(size) for part, size in sized)
        return pl.concat([piece.to_frame(name) for piece in pieces], how="vertical_relaxed").to_series()

    return {name: column(name) for name in dict.fromkeys(name for part in parts for name in part)}
