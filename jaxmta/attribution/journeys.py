"""`Journeys`, which every method takes: distinct paths, and how many journeys took each."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Columns, Rows, Timeline, Weights, concatenate, take_columns
from jaxmta.errors import DataError, warn
from jaxmta.records import record

NO_TOUCH = "(no touch)"
NO_VALUE = ("NULL", "null", "\\N", "NA", "N/A", "<NA>", "NaN", "nan", "None")  # as exports write an empty cell


@record("attribution.Journeys")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Journeys:
    """Journeys, from `read_events`, `read_paths` or `read_users`. Those of different users add up with `+` or `sum`.

    Attributes:
        channels: the channels' names, sorted.
        paths: the distinct paths. The empty one stands for journeys with no touch.
        weights: the conversions, nulls and value of each path.
        row_path: the path of each row of a table, or of each journey of an event log.
        row_weights: the weights of those rows.
        details: the columns that were kept for those rows, such as `user`.
        timeline: their times, if they came from an event log.
        has_value: whether the conversions were given a value.
        ordered: whether the order of the touches is known.
        summary: counts of what was read, and of whatever was set aside.
        warnings: signs that the log does not mean what it was read as. Every credit carries them on.
    """

    channels: tuple[str, ...]
    paths: Paths
    weights: Weights
    row_path: np.ndarray
    row_weights: Weights
    details: Columns
    timeline: Timeline | None
    has_value: bool
    ordered: bool
    summary: dict[str, float]
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        counts = (f"{name}={count:,.12g}" for name, count in self.summary.items() if count)
        return f"Journeys({'; '.join(counts)})"

    def __add__(self, other: "Journeys") -> "Journeys":
        return _added(self, other) if isinstance(other, Journeys) else NotImplemented

    def __radd__(self, other: object) -> "Journeys":
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @property
    def is_open(self) -> np.ndarray:
        """By row, whether its conversion is only expected, as `combine.complete_journeys` leaves an open journey."""
        return (self.row_weights.nulls > 0) & ("expected_conversions" in self.summary)

    def table(self) -> pl.DataFrame:
        """The path table, most conversions first: `path`, `conversions`, `nulls` and `value`."""
        frame = self.tabulate("path", self.labels(self.paths), self.weights)
        return frame.sort("conversions", "nulls", "path", descending=[True, True, False])

    def tabulate(self, name: str, labels: pl.Series | np.ndarray, weights: Weights) -> pl.DataFrame:
        """Labelled weights, with no `value` if none was read."""
        frame = pl.DataFrame({name: labels, **weights._asdict()})
        return frame if self.has_value else frame.drop("value")

    def labels(self, paths: Paths) -> pl.Series:
        """Paths as text: `Search > Email`, or `Email + Search` if their order is not known."""
        return paths.labels(self.channels, " > " if self.ordered else " + ")

    def rows(self, which: np.ndarray | None = None) -> Rows:
        """These rows, or all of them, each with its own path."""
        if which is None:
            return Rows(self.paths.take(self.row_path), self.row_weights, self.details, self.timeline)
        timeline = self.timeline
        if timeline is not None:
            timeline = timeline.take(which, Paths(timeline.age, self.paths.lengths[self.row_path]).entries(which))
        paths = self.paths.take(self.row_path[which])
        return Rows(paths, self.row_weights.take(which), take_columns(self.details, which), timeline)

    def select(self, rows: np.ndarray, weights: Weights) -> "Journeys":
        """These rows with new weights, over the same channels, as for a sample."""
        return _merged(self.channels, self.rows(rows)._replace(weights=weights), self.has_value, self.ordered, {})

    def rebuilt(self, names: Sequence[str], rows: Rows, /, **counts: float) -> "Journeys":
        """Journeys like these from edited rows, with more counts for the summary."""
        total = Counter(self.summary)
        total.update(counts)
        rows = rows._replace(paths=Paths(rows.paths.channel.copy(), rows.paths.lengths))
        return assemble(names, rows, total, has_value=self.has_value, ordered=self.ordered, warnings=self.warnings)


def assemble(
    names: Sequence[str],
    rows: Rows,
    counts: Mapping[str, float],
    *,
    has_value: bool,
    ordered: bool = True,
    warnings: tuple[str, ...] = (),
) -> Journeys:
    """Journeys from rows whose paths index `names`, which may hold repeats and unused names.

    The rows are used up: their paths are renumbered in place.
    """
    used = sum(rows.paths.in_parts(lambda part, _: np.bincount(part.channel, minlength=len(names))))
    channels = tuple(sorted({names[index] for index in np.flatnonzero(used).tolist()}))
    if not channels:
        raise DataError("no journey has a touch. Check the column of channels or paths, and any `lookback`.")
    if NO_TOUCH in channels:
        raise DataError(f"a channel is named {NO_TOUCH!r}, as conversions without one are. Leave it empty.")
    place = places(names, channels)
    rows.paths.in_parts(lambda part, _: np.copyto(part.channel, place.take(part.channel)))
    rows = rows if ordered else rows._replace(paths=rows.paths.members(repeats=True))
    return dataclasses.replace(_merged(channels, rows, has_value, ordered, counts), warnings=warnings)


def places(names: Sequence[str], channels: Sequence[str]) -> np.ndarray:
    """Each name's index among the channels, or -1."""
    place = {name: index for index, name in enumerate(channels)}
    return np.array([place.get(name, -1) for name in names], np.int32)


def _merged(
    channels: tuple[str, ...], rows: Rows, has_value: bool, ordered: bool, counts: Mapping[str, float]
) -> Journeys:
    paths, row_path = rows.paths.distinct()
    weights = rows.weights.merge(row_path, len(paths))
    totals = {
        "channels": len(channels),
        "paths": len(paths),
        **{name: weight.sum().item() for name, weight in weights._asdict().items()},
        "conversions_without_touch": weights.conversions[paths.lengths == 0].sum().item(),
    }
    summary = totals | {name: count for name, count in counts.items() if name not in totals}
    by_row = row_path, rows.weights, rows.details, rows.timeline
    return Journeys(channels, paths, weights, *by_row, has_value, ordered, summary)


def _added(first: Journeys, second: Journeys) -> Journeys:
    if first.has_value != second.has_value:
        raise DataError("only one of these journeys has values. Read both with `value`, or both without.")
    if first.ordered != second.ordered:
        raise DataError("only one of these journeys has its touches in order. Read both in the same way.")
    earlier, later = first.rows(), second.rows()
    later = later._replace(paths=Paths(later.paths.channel + len(first.channels), later.paths.lengths))
    rows = concatenate([earlier, later], sum(len(each.paths) + len(each.paths.channel) for each in (earlier, later)))
    doubts = _shared_users(rows.details["user"], len(first.row_path)) if rows.timeline else []
    warn(*doubts)
    both = dataclasses.replace(first, warnings=tuple(dict.fromkeys([*first.warnings, *second.warnings, *doubts])))
    return both.rebuilt(first.channels + second.channels, rows, **second.summary)


def _shared_users(users: pl.Series, cut: int) -> list[str]:
    shared = users[cut:].filter(users[cut:].is_in(users[:cut].implode()))
    if shared.is_empty():
        return []
    return [
        f"{shared.n_unique():,} users, such as {shared[0]!r}, are in both of the added logs, so their journeys are "
        "cut in two. Split a log by user, or give read_events a pattern that matches all of its files."
    ]


def check_journeys(journeys: object, function: str, *, order: bool = False, times: bool = False) -> None:
    """Refuse what is not journeys, or lacks the `order` or the `times` of its touches if they are needed."""
    if not isinstance(journeys, Journeys):
        kind = type(journeys).__name__
        raise DataError(f"{function} takes journeys, not a {kind}. Read them with read_events or read_paths.")
    if times and journeys.timeline is None:
        raise DataError(f"{function} needs the time of each touch, which only a log has. Read one with read_events.")
    if order and not journeys.ordered:
        raise DataError(
            f"{function} needs the order of the touches, which a table of users lacks. "
            "Use linear, shapley, probabilistic or bagged_logistic, or read paths or events."
        )


def require(journeys: Journeys, method: str, *, nulls: bool = False, channels: float = np.inf, **needs: bool) -> None:
    """Also refuse journeys with no conversions, too many `channels`, or no `nulls` if the method needs them."""
    check_journeys(journeys, method, **needs)
    weights, touched = journeys.weights, journeys.paths.lengths > 0
    if not weights.conversions.any(where=touched if nulls else True):
        raise DataError(
            "no journey with a touch converts, so there is nothing to attribute. "
            "Check `conversion` and `lookback` in read_events, or `conversions` in read_paths."
        )
    if nulls and not weights.nulls.any(where=touched):
        raise DataError(
            f"{method} needs journeys that did not convert, and there are none. Add them (`nulls` in "
            "read_paths, or the other users' touches in read_events), or use markov or a rule such as linear."
        )
    if len(journeys.channels) > channels:
        raise DataError(
            f"{method} takes up to {channels:,} channels, not {len(journeys.channels):,}. "
            "Group the rare ones with group_rare, or use a rule such as linear."
        )
