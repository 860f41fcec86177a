"""Journeys as they were read: a row for each journey of an event log, or for each row of another table."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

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
        group = group.astype(np.intp, copy=False)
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


def concatenate(parts: Iterable[Rows], most: int) -> Rows:
    """One after another, with times if every part has them. There are at `most` this many rows, and touches.

    Each part is copied as it comes, so that the parts and the whole are never in memory together.
    """
    arrays = [_Filling(most, dtype) for dtype in (np.int32, np.int64, float, float, float, np.int64, np.int64)]
    details, touch_details, clocks = [], [], []
    for paths, weights, kept, timeline in parts:
        for array, values in zip(arrays, (paths.channel, paths.lengths, *weights, *(timeline or ())[:2]), strict=False):
            array.extend(values)
        details.append((kept, len(paths)))
        if timeline:
            touch_details.append((timeline.details, len(paths.channel)))
            clocks.append(timeline.clock)
    channel, lengths, conversions, nulls, value, end, age = (array.finished() for array in arrays)
    timeline = None
    if len(clocks) == len(details):
        timeline = Timeline(end, age, _stack(touch_details), functools.reduce(Clock.shared_with, clocks))
    return Rows(Paths(channel, lengths), Weights(conversions, nulls, value), _stack(details), timeline)


class _Filling:
    """An array that is filled from the front. What is never filled takes no memory."""

    def __init__(self, most: int, dtype: type) -> None:
        self._array: np.ndarray = np.empty(most, dtype)
        self._size = 0

    def extend(self, values: np.ndarray) -> None:
        self._array[self._size : self._size + len(values)] = values
        self._size += len(values)

    def finished(self) -> np.ndarray:
        return self._array[: self._size]


def with_user(user: pl.Series, kept: Columns) -> Columns:
    """The ids as `user`, and the kept columns, of which one by that name becomes `user_given`."""
    return {"user": user} | {"user_given" if name == "user" else name: column for name, column in kept.items()}


def take_columns(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: column.gather(rows) for name, column in columns.items()}


def _stack(parts: Sequence[tuple[Columns, int]]) -> Columns:
    """Columns of these heights laid end to end, empty where a part lacks them."""

    def column(name: str) -> pl.Series:
        pieces = (part[name] if name in part else pl.Series().clear(height) for part, height in parts)
        return pl.concat([piece.to_frame(name) for piece in pieces], how="vertical_relaxed").to_series()

    return {name: column(name) for name in dict.fromkeys(name for part, _ in parts for name in part)}
