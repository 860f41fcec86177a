"""Journeys from an event log, whose row is one touch or one conversion."""

import dataclasses
import datetime
from collections.abc import Iterator
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.attribution.hashing import encode
from jaxmta.attribution.journeys import Journeys, Timeline, Weights, assemble
from jaxmta.attribution.paths import Paths
from jaxmta.errors import DataError, warn

_PLACEHOLDERS = ("null", "\\n", "nan", "<na>", "n/a", "undefined", "unknown", "(not set)", "none", "na")
_ENOUGH_USERS = 10


class _Events(NamedTuple):
    """A log's columns. A user is the index of their first row, and a row with no touch has channel -1."""

    user: np.ndarray
    time: np.ndarray
    converted: np.ndarray
    channel: np.ndarray
    value: np.ndarray


def read_events(
    source: tables.Source,
    *,
    user: str,
    time: str,
    channel: str,
    conversion: str | tuple[str, object] | None = None,
    value: str | None = None,
    lookback: str | datetime.timedelta | float | None = None,
    conversion_is_touch: bool = True,
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Journeys:
    """Read a log with a row an event, in any order.

    Each user's events are put in order of time; in a tie conversions come last, then the rows' order decides.
    A conversion ends a journey, and the touches after a user's last one are a journey that did not convert.

    Args:
        source: a file, a pattern of files, or a frame.
        user: the column of user ids.
        time: the column of times.
        channel: the column of channels. It may be empty on a conversion.
        conversion: a column of yes and no, or a column and the value that marks a conversion, as in
            `("event", "purchase")`. Only journeys meant for `predict` can do without.
        value: the column with each conversion's value.
        lookback: touches longer than this before their journey's end are left out, as in `"30d"`.
        conversion_is_touch: whether a conversion's row is also a touch by the channel that it names.
        time_unit: the unit of times that are numbers, such as `"s"`.
        date_format: how times are written, such as `"%d/%m/%Y %H:%M"`, if the column leaves it open.
        **options: `sheet`, `encoding` and `decimal`, as for every reader.
    """
    flag, label = _conversion_column(conversion)
    window = None if lookback is None else tables.duration(lookback, "lookback", time_unit)
    named = [
        user,
        time,
        channel,
        None if label and flag == channel else flag,
        None if value == flag else value,
    ]
    table = tables.read(source, tables.names([name for name in named if name is not None], "read_events"), **options)
    users = table.text(user, required=True)
    (times,) = table.times(time, time_unit=time_unit, date_format=date_format)
    converted = _converted(table, flag, label)
    names, touch = encode(table.text(channel))
    if not conversion_is_touch or flag == channel:
        touch = np.where(converted, -1, touch)
    values, value_counts = _values(table, value, converted, other_events=label is not None)
    first_row = users.to_frame("user").with_row_index().select(pl.col("index").min().over("user")).to_series()

    events = _in_order(_Events(first_row.to_numpy(), times.microseconds, converted, touch, values))
    paths, last, age, counts = _cut(events, window)
    ended = events.converted[last].astype(float)
    timeline = Timeline(users[events.user[last]], _as_given(events.time[last], times, time_unit), age)
    counts = {"rows": len(table), "other_rows": len(table) - len(events.user)} | counts | value_counts
    weights = Weights(ended, 1 - ended, events.value[last])
    journeys = assemble(names, paths, weights, timeline, has_value=value is not None, counts=counts)
    messages = (*_placeholders(timeline.user, last, user), *_flagged_by_user(events, flag))
    for message in messages:
        warn(message)
    return dataclasses.replace(journeys, warnings=messages)


def _placeholders(users: pl.Series, last: np.ndarray, column: str) -> Iterator[str]:
    """A message if a word for a missing id has joined strangers' events into one user's."""
    marked = users.str.to_lowercase().is_in(_PLACEHOLDERS)
    if (rows := np.diff(last, prepend=-1)[marked.to_numpy()].sum()) > 1:
        yield (
            f"column {column!r} holds {users.filter(marked)[0]!r} or the like in {rows:,} rows, which are read "
            "as one user's events. If it stands for a missing id, give each such row an id of its own."
        )


def _flagged_by_user(events: _Events, column: str | None) -> Iterator[str]:
    """A message if no user has both kinds of row, though many convert on several."""
    same_user = events.user[1:] == events.user[:-1]
    if events.converted.all() or (same_user & (events.converted[1:] != events.converted[:-1])).any():
        return
    if (users := len(np.unique(events.user[1:][same_user & events.converted[1:]]))) >= _ENOUGH_USERS:
        yield (
            f"column {column!r} marks every row of each user who converts ({users:,} have several), so every "
            "touch counts as a conversion of its own. If it says whether the user converted at all, mark only "
            "each journey's last row."
        )


def _conversion_column(conversion: object) -> tuple[str | None, str | None]:
    match conversion:
        case None | str():
            return conversion, None
        case [str(column), str() | int() as label] if str(label).strip():
            return column, str(label).strip()
    raise DataError(f"conversion={conversion!r} must be a column, or a pair such as ('event', 'purchase').")


def _converted(table: tables.Table, column: str | None, label: str | None) -> np.ndarray:
    if column is None:
        return np.zeros(len(table), bool)
    if label is None:
        return table.flags(column)
    kinds, kind = encode(table.text(column))
    wanted = [index for index, name in enumerate(kinds) if name.casefold() == label.casefold()]
    if not wanted:
        raise DataError(
            f"column {column!r} of {table.name} never holds {label!r}. "
            f"Pass one of its values in `conversion`: {', '.join(map(repr, kinds[:10]))}."
        )
    return np.isin(kind, wanted)


def _values(
    table: tables.Table, column: str | None, converted: np.ndarray, other_events: bool
) -> tuple[np.ndarray, dict[str, int]]:
    """Each conversion's value. Where events have kinds, others (a basket, a refund) may have one too."""
    if column is None:
        return np.zeros(len(table)), {}
    values = table.numbers(column, empty=np.nan)
    unknown = np.isnan(values)
    stray = ~converted & ~unknown & (values != 0)
    remedy = "Mark the row as a conversion, or empty its value."
    table.refuse(stray & (not other_events), column, "has a value but no conversion", remedy)
    table.refuse(converted & (values < 0), column, "is negative", "Net a refund off its sale, or remove it.")
    counts = {"conversions_without_value": int((converted & unknown).sum()), "other_values": int(stray.sum())}
    return np.where(converted & ~unknown, values, 0.0), counts


def _as_given(microseconds: np.ndarray, times: tables.Times, time_unit: str | None) -> pl.Series:
    """Times in the user's unit if they were numbers, and otherwise in UTC."""
    if times.numeric:
        return pl.Series(microseconds / (tables.duration(1000, "time_unit", time_unit) / 1000))
    return pl.Series(microseconds).cast(pl.Datetime("us"))


def _in_order(events: _Events) -> _Events:
    """The touches and conversions, by user and time."""
    rows = np.flatnonzero(events.converted | (events.channel >= 0))
    if not len(rows):
        raise DataError("no row names a channel or is a conversion. Check `channel` and `conversion`.")
    rows = rows[np.argsort((2 * events.time + events.converted)[rows], stable=True)]
    by_user = np.sort(events.user[rows].astype(np.int64) << 32 | np.arange(len(rows)))
    rows = rows[by_user.astype(np.uint32)]
    return _Events(*(column[rows] for column in events))


def _cut(events: _Events, window: int | None) -> tuple[Paths, np.ndarray, np.ndarray, dict[str, int]]:
    """Each journey's path and last event, the age of each touch, and counts for the summary."""
    users_last = np.append(events.user[1:] != events.user[:-1], True)
    last = np.flatnonzero(users_last | events.converted)
    rows = Paths(events.channel, np.diff(last, prepend=-1))
    age = rows.spread(events.time[last]) - events.time
    touches = events.channel >= 0
    kept = touches if window is None else touches & (age <= window)
    paths = rows.keep(kept)
    counts = {
        "users": int(users_last.sum()),
        "duplicate_rows": _duplicates(events, users_last),
        "touches_before_lookback": int(touches.sum() - kept.sum()),
        "conversions_touched_by_own_row_alone": int((events.converted[last] & kept[last] & (paths.lengths == 1)).sum()),
    }
    return paths, last, age[kept], counts


def _duplicates(events: _Events, users_last: np.ndarray) -> int:
    """The rows that repeat an earlier one. Only rows that tie in user and time can."""
    ties_next = np.append(events.time[1:] == events.time[:-1], False) & ~users_last
    tied = ties_next | np.roll(ties_next, 1)
    return int(tied.sum()) - pl.DataFrame([column[tied] for column in events]).unique().height
