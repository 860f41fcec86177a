"""The pieces of an event log as compact frames: `user`, `time`, `converted`, `channel` and `value`.

`time` is in microseconds, `converted` is 1 or 0, and a row that is no touch has channel -1.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from jaxmta import tables, threads
from jaxmta.attribution.journeys import NO_VALUE
from jaxmta.attribution.rows import Clock
from jaxmta.attribution.shards import Dealt
from jaxmta.errors import DataError
from jaxmta.numbering import number

PIECE_ROWS = 2**19
_NO_ID = (*NO_VALUE, "undefined", "unknown", "Unknown", "(not set)", "00000000-0000-0000-0000-000000000000")
TOUCH, JOURNEY = "touch:", "journey:"  # before the names of kept columns


class Layout(NamedTuple):
    """The columns of one table of events. With no `flag`, a table that has no `channel` is all conversions."""

    user: str
    time: str
    channel: tuple[str, ...] = ()
    touch_columns: tuple[str, ...] = ()
    flag: str | None = None
    label: str | None = None
    value: str | None = None
    journey_columns: tuple[str, ...] = ()

    def columns(self) -> tuple[str, ...]:
        flag = None if self.label and self.flag in self.channel else self.flag
        named = [self.user, self.time, *self.channel, flag, None if self.value == self.flag else self.value]
        distinct = tables.names([name for name in named if name is not None], "read_events")
        return distinct + self.touch_columns + self.journey_columns


class EventTable:
    """A table of touches, of conversions or of both. What it holds is known once `frames` has run through it.

    Attributes:
        clocks: how each piece gives its times.
        zoned: whether they have a time zone.
        dates_only: whether they all are midnights.
        text_ids: whether its users are text, not whole numbers.
        names: the channels, in order of their numbers.
        counts: for the summary.
    """

    def __init__(
        self,
        source: tables.Source,
        layout: Layout,
        time_unit: str | None,
        date_format: str | None,
        **options: Unpack[tables.Options],
    ) -> None:
        self.layout, self._time_unit, self._date_format = layout, time_unit, date_format
        self._pieces = tables.Pieces(source, layout.columns(), rows=PIECE_ROWS, **options)
        first = next(unread := iter(self._pieces))
        self._unread, self._lock = itertools.chain([first], unread), threading.Lock()
        self.text_ids = not first.dtype(layout.user).is_integer()
        self.zoned, self.dates_only = first.zoned(layout.time), True
        self.clocks: list[Clock] = []
        self.names: dict[str, int] = {}
        self.counts: Counter[str] = Counter()
        self._kinds: dict[str, bool] = {}

    def frames(self, text_ids: bool, conversion_is_touch: bool) -> Iterator[Dealt]:
        """Each piece, ready for `Shards`. They are made side by side."""
        yield from threads.stream(
            lambda table: Dealt.of(self._frame(table, text_ids, conversion_is_touch)), self._unread
        )
        if self.layout.label is not None and not any(self._kinds.values()):
            raise DataError(
                f"column {self.layout.flag!r} of {self._pieces.name} never holds {self.layout.label!r}. "
                f"Pass one of its values in `conversion`: {', '.join(map(repr, list(self._kinds)[:10]))}."
            )

    def _frame(self, table: tables.Table, text_ids: bool, conversion_is_touch: bool) -> pl.DataFrame:
        layout, users = self.layout, self._users(table, text_ids)
        time, converted, channel = self._times(table), self._converted(table), self._channels(table)
        if not conversion_is_touch or layout.flag in layout.channel:
            channel[converted] = -1
        columns = {"user": users, "time": time, "converted": converted.view(np.uint8), "channel": channel}
        columns |= {} if layout.value is None else {"value": self._values(table, layout.value, converted)}
        columns |= {TOUCH + name: table.given(name) for name in layout.touch_columns}
        columns |= {JOURNEY + name: table.given(name) for name in layout.journey_columns}
        counted = converted | (channel >= 0)
        self._count(rows=len(table), other_rows=len(table) - np.count_nonzero(counted))
        return pl.DataFrame(columns) if counted.all() else pl.DataFrame(columns).filter(counted)

    def _count(self, **counts: int | np.integer) -> None:
        with self._lock:
            self.counts.update({name: int(count) for name, count in counts.items()})

    def _users(self, table: tables.Table, text_ids: bool) -> pl.Series:
        users = table.ids(self.layout.user)
        if users.dtype == pl.String:
            problem, remedy = "holds text, though other files hold whole numbers,", "Save the files alike."
            table.refuse(np.full(len(users), not text_ids), self.layout.user, problem, remedy)
            remedy = "Give each such row an id of its own, or remove it: strangers would be read as one user."
            table.refuse(users.is_in(_NO_ID), self.layout.user, "stands for a missing id", remedy)
        return users.cast(pl.String) if text_ids else users

    def _times(self, table: tables.Table) -> np.ndarray:
        (times,) = table.times(self.layout.time, time_unit=self._time_unit, date_format=self._date_format)
        unit = tables.duration(1000, "time_unit", self._time_unit) / 1000 if times.numeric else None
        dtype = table.dtype(self.layout.time)
        clock = Clock(pl.Series(dtype=dtype if dtype.is_temporal() or times.numeric else pl.String), unit)
        with self._lock:
            self.clocks.append(clock)
            self.dates_only &= times.dates_only
        return times.microseconds

    def _converted(self, table: tables.Table) -> np.ndarray:
        column, label = self.layout.flag, self.layout.label
        if column is None:
            return np.full(len(table), not self.layout.channel)
        if label is None:
            return table.flags(column)
        kinds, kind = table.distinct(column)
        wanted = [name is not None and name.casefold() == label.casefold() for name in kinds]
        with self._lock:
            self._kinds |= {name: marks for name, marks in zip(kinds, wanted, strict=True) if name is not None}
        return np.array(wanted).take(kind)

    def _channels(self, table: tables.Table) -> np.ndarray:
        """Several columns are joined as Google Analytics joins a source and a medium."""
        parts: list[tuple[str | None, ...]] = [()]
        place = np.zeros(len(table), np.uint8)
        for column in self.layout.channel:
            values, own = table.distinct(column)
            if len(parts) == 1:
                parts, place = [(*parts[0], name) for name in values], own
            else:
                example, merged = number(place.astype(np.int64) * len(values) + own)
                pairs = zip(place[example], values.gather(own[example]), strict=True)
                parts, place = [(*parts[earlier], name) for earlier, name in pairs], merged
        cells = ([None if part in NO_VALUE else part for part in whole] for whole in parts)
        names = [" / ".join(part or "(not set)" for part in whole) if any(whole) else None for whole in cells]
        with self._lock:
            numbers = [-1 if name is None else self.names.setdefault(name, len(self.names)) for name in names]
        return np.array(numbers, np.int32).take(place)

    def _values(self, table: tables.Table, column: str, converted: np.ndarray) -> np.ndarray:
        """Each conversion's value, or NaN. Where events have kinds, others (a basket, a refund) may have one too."""
        values = table.numbers(column, empty=np.nan)
        stray, unknown = (np.abs(values) > 0) & ~converted, np.isnan(values)
        if self.layout.label is None and self.layout.channel:
            remedy = "Mark the row as a conversion, or empty its value."
            table.refuse(stray, column, "has a value but no conversion", remedy)
        table.refuse(converted & (values < 0), column, "is negative", "Net a refund off its sale, or remove it.")
        self._count(
            conversions_without_value=np.count_nonzero(converted & unknown), other_values=np.count_nonzero(stray)
        )
        return values
