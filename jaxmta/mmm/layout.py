"""Where each row of a table lies, by period and geo."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.errors import DataError, listed
from jaxmta.mmm.calendar import Calendar, locate


class Layout(NamedTuple):
    table: tables.Table
    date_column: str
    calendar: Calendar
    names: tuple[str, ...]  # of the geos, if there are any
    periods: np.ndarray  # [row]
    geos: np.ndarray  # [row]

    def grid(self, values: np.ndarray) -> np.ndarray:
        """[row, ...] as [period, geo, ...], for a table that has every row."""
        return values[np.lexsort((self.geos, self.periods)).reshape(-1, max(len(self.names), 1))]

    def label(self, period: int | np.integer, geo: int | np.integer) -> str:
        """One row's place, for a message."""
        return self.calendar.label(period) + (f" in {self.names[geo]!r}" if self.names else "")

    def first_missing(self, start: int, stops: np.ndarray) -> tuple[int, int] | None:
        """The first period and geo that has no row, from `start` up to each geo's stop."""
        present = np.arange(start, max(stops.max(), start))[:, None] >= stops
        inside = (self.periods >= start) & (self.periods < stops[self.geos])
        present[self.periods[inside] - start, self.geos[inside]] = True
        return next(((start + int(period), int(geo)) for period, geo in np.argwhere(~present)), None)

    def is_national(self, values: np.ndarray) -> np.ndarray:
        """Which rows have their period's greatest amount, or are empty."""
        distinct, period = np.unique(self.periods, return_inverse=True)
        greatest = np.full(len(distinct), np.nan)
        np.fmax.at(greatest, period, values)
        return ~(values < (1 - 1e-6) * greatest[period])

    def check_national(self, column: str, values: np.ndarray) -> None:
        """Refuse a national channel's column that differs between geos."""
        remedy = "A national channel repeats its national total in every geo's row."
        self.table.refuse(~self.is_national(values), column, "differs between the geos of one date", remedy)


def arrange(
    table: tables.Table,
    date: str,
    dates: np.ndarray,
    calendar: Calendar,
    geo: str | None,
    names: Sequence[str] | None = None,
) -> Layout:
    """Place the rows among the known geos, or else among their own. No two may share a place."""
    periods, geos = locate(calendar, table, date, dates), np.zeros(len(table), int)
    if geo is not None:
        written = table.text(geo, required=True)
        names = names or written.unique().sort().to_list()
        table.refuse(~written.is_in(names), geo, "has a geo that the fit has not seen", f"Use one of {listed(names)}.")
        geos = written.cast(pl.Enum(names)).to_physical().to_numpy().astype(int)
    layout = Layout(table, date, calendar, tuple(names or ()), periods, geos)
    order = np.lexsort((geos, periods))
    for place in np.flatnonzero((np.diff(periods[order]) == 0) & (np.diff(geos[order]) == 0))[:1]:
        first, second = order[place : place + 2]
        remedy = "add up the rows of each date, or remove the copy"
        raise DataError(
            f"column {date!r} of {table.name} has {layout.label(periods[first], geos[first])} twice "
            f"({table.row(first)} and {table.row(second)}). Give one row a period: {remedy}."
            + ("" if geo else " If the rows are regions, name their column in geo.")
        )
    return layout


def refuse_gaps(layout: Layout) -> None:
    """Refuse a series that skips a period, since carryover would then run over the wrong lags."""
    table, periods = layout.table, layout.periods
    remedy = "Add that row; leave its KPI empty if it is unknown."
    distinct, rows = np.unique(periods, return_index=True)
    for place in np.flatnonzero(np.diff(distinct) > 1)[:1]:
        before, after = rows[place : place + 2]
        raise DataError(
            f"column {layout.date_column!r} of {table.name} skips {layout.calendar.label(periods[before] + 1)} "
            f"({table.row(before)} and {table.row(after)} are {periods[after] - periods[before]} periods apart). "
            + remedy
        )
    if missing := layout.first_missing(0, np.full(max(len(layout.names), 1), len(distinct))):
        count = np.sum(layout.geos == missing[1])
        raise DataError(
            f"{table.name} has no row for {layout.label(*missing)}, which has {count} of the {len(distinct)} dates. "
            f"Check that geo's spelling. {remedy}"
        )
