"""Reading a click log."""

import dataclasses
import datetime
from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np
import polars as pl

from jaxmta import features, tables
from jaxmta.delay.timing import FollowUp, follow_up
from jaxmta.errors import DataError, check_choice, warn
from jaxmta.features.fields import Names
from jaxmta.records import record

Moment = str | datetime.date | float

_LAST_CONVERSIONS = 30
_FAR = 3650 * tables.DAY  # a stamp this far from the log, such as 1970 or 9999, stands for "never"


@record("delay.Stamps")
class Stamps(NamedTuple):
    """Where a log keeps its times, how it spells them, and their step in microseconds."""

    click_time: str
    conversion_time: str
    time_unit: str | None
    date_format: str | None
    resolution: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Clicks:
    """The clicks up to `as_of`, in the log's order, as they stood then.

    Attributes:
        time: days from the click to its conversion if that had been seen, and else to `as_of`.
        converted: whether it had been seen.
        counts: what became of the log's rows; `summary` shows it.
    """

    columns: features.Columns
    time: np.ndarray
    converted: np.ndarray
    stamps: Stamps
    counts: dict[str, int]
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Clicks({', '.join(f'{name}={count:,}' for name, count in self.counts.items())})"

    def summary(self) -> pl.DataFrame:
        """One row: the clicks kept, converted and pending, and the rows left out for each reason."""
        return pl.DataFrame([self.counts])


def read(
    source: tables.Source,
    *,
    click_time: str,
    conversion_time: str,
    as_of: Moment,
    categorical: Names = (),
    numeric: Names = (),
    crosses: Sequence[Sequence[str]] = (),
    early_conversions: Literal["error", "drop"] = "error",
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Clicks:
    """Read a log with one row a click.

    Args:
        conversion_time: the column that is empty for a click with no conversion so far.
        as_of: up to when conversions are known: a time, or a date, which includes that whole day.
            A later conversion counts as not seen yet, and a later click is left out.
        crosses: groups of columns whose combinations are features, such as `[("campaign", "device")]`.
        early_conversions: what to do with a row whose conversion comes before its click.
        time_unit: the unit of times that are given as numbers.
    """
    check_choice("early_conversions", early_conversions, ("error", "drop"))
    labels = tables.names([click_time, conversion_time], "click_time with conversion_time")
    fields = features.declare(categorical=categorical, crosses=crosses, numeric=numeric, labels=labels[1:])
    moment = tables.moment(as_of, "as_of", time_unit, date_format)
    table = tables.read(source, dict.fromkeys([*labels, *fields.columns]), **options)
    clicked, bought = table.times(*labels, time_unit=time_unit, date_format=date_format, optional=labels[1:])
    seen = follow_up(clicked, bought, moment)
    stand_in = bought.known & (bought.microseconds < clicked.microseconds.min() - _FAR)
    remedy = "If that stands for no conversion, empty the cell: dropping those rows would inflate the rate."
    table.refuse(stand_in & (stand_in.sum() > 1), conversion_time, "is years before the first click", remedy)
    if early_conversions == "error":
        remedy = "Check the columns' time zones, or pass early_conversions='drop' to leave such rows out."
        table.refuse(seen.early & ~seen.late, conversion_time, f"is before {click_time!r}", remedy)
    kept = ~(seen.late | seen.early)
    if not kept.any():
        raise DataError(
            f"no click of {table.name} is left: each comes after as_of={as_of!r}, or after its own "
            f"conversion. Check as_of, {click_time!r} and {conversion_time!r}."
        )
    columns = features.read(table, fields)
    warnings = features.check_leaks(table, columns, conversion_time, bought.known)
    warnings += _check_ending(seen, kept, clicked, bought, as_of) + _check_pending(seen, kept, conversion_time)
    return Clicks(
        columns if kept.all() else columns.take(kept),
        seen.time[kept],
        seen.converted[kept],
        Stamps(click_time, conversion_time, time_unit, date_format, seen.resolution),
        _counts(seen, kept, bought.known),
        warnings,
    )


def _counts(seen: FollowUp, kept: np.ndarray, has_conversion: np.ndarray) -> dict[str, int]:
    masks = {
        "clicks": kept,
        "converted": kept & seen.converted,
        "pending": kept & ~seen.converted,
        "converted_after_as_of": kept & has_conversion & ~seen.converted,
        "clicked_after_as_of": seen.late,
        "converted_before_click": seen.early & ~seen.late,
    }
    return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}


def _check_pending(seen: FollowUp, kept: np.ndarray, column: str) -> tuple[str, ...]:
    """Warn of a log of conversions alone, as an inner join of clicks and sales gives."""
    if kept.sum() < _LAST_CONVERSIONS or not seen.converted[kept].all():
        return ()
    message = (
        f"all {kept.sum():,} clicks have converted, so every rate comes out at 100%. "
        f"Add the clicks that have not, with {column!r} empty."
    )
    warn(message)
    return (message,)


def _check_ending(
    seen: FollowUp, kept: np.ndarray, clicked: tables.Times, bought: tables.Times, as_of: Moment
) -> tuple[str, ...]:
    """Warn of an `as_of` later than the export, which would pass young clicks off as old failures.

    Conversions die away over several mean delays, so a log in which they stop dead has been cut.
    """
    done = kept & seen.converted
    if done.sum() < _LAST_CONVERSIONS:
        return ()
    last = np.sort(bought.microseconds[done])[-_LAST_CONVERSIONS:]
    span = (last[-1] - last[0] + seen.resolution) / tables.DAY
    latest = bought.microseconds.max(where=bought.microseconds < seen.end + _FAR, initial=last[-1])
    silence = (seen.end - max(latest, clicked.microseconds.max())) / tables.DAY
    if span > seen.time[done].mean() / 2 or silence < 1.5 + 2 * span:
        return ()
    message = (
        f"the log stops dead {silence:,.1f} days before as_of={as_of!r}. If it was exported then, its last "
        "clicks pass for failures and rates come out too low. Set as_of to the time of the export."
    )
    warn(message)
    return (message,)
