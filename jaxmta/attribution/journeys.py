"""`Journeys`, which every method takes: distinct paths, and how many journeys took each."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError
from jaxmta.records import record

NO_TOUCH = "(no touch)"


@record("attribution.Weights")
class Weights(NamedTuple):
    """By row: the conversions, the journeys that did not convert, and the conversions' value."""

    conversions: np.ndarray
    nulls: np.ndarray
    value: np.ndarray

    @property
    def journeys(self) -> np.ndarray:
        return self.conversions + self.nulls

    def take(self, rows: np.ndarray) -> "Weights":
        """The weights of these rows."""
        return Weights(*(weight[rows] for weight in self))

    def merge(self, group: np.ndarray, groups: int) -> "Weights":
        """The weights summed within each group of rows."""
        return Weights(*(np.bincount(group, weight, groups) for weight in self))


@record("attribution.Timeline")
class Timeline(NamedTuple):
    """What an event log adds: each journey's user and end, and each touch's age then, in microseconds."""

    user: pl.Series
    end: pl.Series
    age: np.ndarray


@record("attribution.Journeys")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Journeys:
    """Journeys, from `read_events` or `read_paths`.

    Attributes:
        channels: the channels' names, sorted.
        paths: the distinct paths. The empty one stands for journeys with no touch.
        weights: the conversions, nulls and value of each path.
        row_path: the path of each row of a path table, or of each journey of an event log.
        row_weights: the weights of those rows.
        timeline: the users and times of those rows, if they came from an event log.
        has_value: whether the conversions were given a value.
        summary: counts of what was read, and of whatever was set aside.
        warnings: signs that the log does not mean what it was read as. Every credit carries them on.
    """

    channels: tuple[str, ...]
    paths: Paths
    weights: Weights
    row_path: np.ndarray
    row_weights: Weights
    timeline: Timeline | None
    has_value: bool
    summary: dict[str, float]
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        counts = (f"{name}={count:,.12g}" for name, count in self.summary.items() if count)
        return f"Journeys({'; '.join(counts)})"

    def table(self) -> pl.DataFrame:
        """The path table, most conversions first: `path`, `conversions`, `nulls` and `value`."""
        frame = pl.DataFrame({"path": self.paths.labels(self.channels), **self.weights._asdict()})
        frame = frame if self.has_value else frame.drop("value")
        return frame.sort("conversions", "nulls", "path", descending=[True, True, False])

    def select(self, rows: np.ndarray, weights: Weights) -> "Journeys":
        """These rows with new weights, over the same channels: a sample, or a resample."""
        timeline = self.timeline
        if timeline is not None:
            ages = Paths(timeline.age, self.paths.lengths[self.row_path]).take(rows).channel
            timeline = Timeline(timeline.user[rows], timeline.end[rows], ages)
        paths = self.paths.take(self.row_path[rows])
        return _merged(self.channels, paths, weights, timeline, self.has_value, {})

    def sets(self, repeats: bool = False) -> tuple[Paths, Weights]:
        """The distinct sets of channels, whatever their order in a path, and the weights of each."""
        sets, place = self.paths.members(repeats).distinct()
        return sets, self.weights.merge(place, len(sets))


def assemble(
    names: Sequence[str],
    paths: Paths,
    weights: Weights,
    timeline: Timeline | None,
    *,
    has_value: bool,
    counts: Mapping[str, float],
) -> Journeys:
    """Journeys from one path a row. The paths index `names`, which may hold repeats and unused names."""
    used = np.flatnonzero(np.bincount(paths.channel))
    channels = tuple(sorted({names[index] for index in used.tolist()}))
    if not channels:
        raise DataError("no journey has a touch. Check the column of channels or paths, and any `lookback`.")
    if NO_TOUCH in channels:
        raise DataError(f"a channel is named {NO_TOUCH!r}, as conversions without one are. Leave it empty.")
    place = {name: index for index, name in enumerate(channels)}
    renumbered = np.array([place.get(name, -1) for name in names], np.int32)[paths.channel]
    return _merged(channels, Paths(renumbered, paths.lengths), weights, timeline, has_value, counts)


def _merged(
    channels: tuple[str, ...],
    row_paths: Paths,
    row_weights: Weights,
    timeline: Timeline | None,
    has_value: bool,
    counts: Mapping[str, float],
) -> Journeys:
    paths, row_path = row_paths.distinct()
    weights = row_weights.merge(row_path, len(paths))
    summary = {
        "channels": len(channels),
        "paths": len(paths),
        **{name: weight.sum().item() for name, weight in weights._asdict().items()},
        "conversions_without_touch": weights.conversions[paths.lengths == 0].sum().item(),
    }
    return Journeys(channels, paths, weights, row_path, row_weights, timeline, has_value, {**summary, **counts})


def require(journeys: Journeys, method: str, *, nulls: bool = False, channels: float = np.inf) -> None:
    """Refuse journeys with no conversions, too many `channels`, or no `nulls` if the method needs them."""
    if not isinstance(journeys, Journeys):
        kind = type(journeys).__name__
        raise DataError(f"{method} takes journeys, not a {kind}. Read them with read_events or read_paths.")
    touched = journeys.weights.take(journeys.paths.lengths > 0)
    if not (touched if nulls else journeys.weights).conversions.any():
        raise DataError(
            "no journey with a touch converts, so there is nothing to attribute. "
            "Check `conversion` and `lookback` in read_events, or `conversions` in read_paths."
        )
    if nulls and not touched.nulls.any():
        raise DataError(
            f"{method} needs journeys that did not convert, and there are none. Add them (`nulls` in "
            "read_paths, or the other users' touches in read_events), or use markov or a rule such as linear."
        )
    if len(journeys.channels) > channels:
        raise DataError(
            f"{method} takes up to {channels:,} channels, not {len(journeys.channels):,}. "
            "Group the rare ones, or use a rule such as linear."
        )
