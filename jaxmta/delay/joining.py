"""Finding each click's conversion: in its own row, or in a second table by an id."""

from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.delay.timing import Stamps
from jaxmta.errors import DataError, warn

_MANY_UNMATCHED = 0.25


class Joined(NamedTuple):
    """Each click's two times, and the row of `table` in whose `column` the second stands."""

    clicked: tables.Times
    bought: tables.Times
    table: tables.Table
    column: str
    rows: np.ndarray
    counts: dict[str, float]
    warnings: tuple[str, ...]

    def refuse(self, clicks: np.ndarray, problem: str, remedy: str) -> None:
        """Raise a `DataError` about the conversions of the marked clicks, if there are any."""
        marked = np.zeros(len(self.table), bool)
        marked[self.rows[clicks]] = True
        self.table.refuse(marked, self.column, problem, remedy)


def id_names(click_id: str | tuple[str, str] | None) -> tuple[str, ...]:
    """The id's name in each table, or nothing."""
    names = (click_id, click_id) if isinstance(click_id, str) else click_id
    if names is not None and not (isinstance(names, tuple | list) and len(names) == 2):
        raise DataError(f"click_id={click_id!r} must be a column name, or a pair: the clicks', then the conversions'.")
    return tuple(names or ())


def one_table(table: tables.Table, column: str, stamps: Stamps) -> Joined:
    """The conversion times stand beside the clicks, empty where there is none."""
    spelling = {"time_unit": stamps.time_unit, "date_format": stamps.date_format}
    clicked, bought = table.times(stamps.click_time, column, optional=[column], **spelling)
    return Joined(clicked, bought, table, column, np.arange(len(table)), {}, ())


def two_tables(clicks: tables.Table, sales: tables.Table, ids: tuple[str, ...], column: str, stamps: Stamps) -> Joined:
    """A click's conversion is the first with its id. Later ones, and those of no click, are counted."""
    (clicked,) = clicks.times(stamps.click_time, time_unit=stamps.time_unit, date_format=stamps.date_format)
    (sold,) = sales.times(column, time_unit=stamps.time_unit, date_format=stamps.date_format)
    if clicked.numeric != sold.numeric:
        raise DataError(
            f"of {stamps.click_time!r} and {column!r}, one holds dates and one numbers. Write both the same way."
        )
    if not (clicked.dates_only or sold.dates_only):
        clicks.check_zones(stamps.click_time, sales, column)
    own = clicks.text(ids[0], required=True)
    remedy = "Each click needs an id of its own: remove the copies, or name a column that tells clicks apart."
    clicks.refuse(~own.is_first_distinct(), ids[0], "repeats an earlier id", remedy)
    matched = (
        pl.DataFrame({"id": sales.text(ids[1]), "time": sold.microseconds})
        .with_row_index("sale")
        .join(own.to_frame("id").with_row_index("click"), on="id")
    )
    if matched.is_empty():
        raise DataError(
            f"no id in column {ids[1]!r} of the conversions is in column {ids[0]!r} of the clicks: they hold values "
            f"such as {sales.text(ids[1])[0]!r} and {own[0]!r}. Check click_id, and that both are written alike."
        )
    first = matched.sort("time", "sale").unique("click", keep="first")
    rows = np.full(len(clicks), -1)
    rows[first["click"].to_numpy()] = first["sale"].to_numpy()
    bought = sold._replace(microseconds=np.where(rows < 0, 0, sold.microseconds[rows]), known=rows >= 0)
    counts = {"repeat_conversions": len(matched) - len(first), "conversions_without_click": len(sales) - len(matched)}
    return Joined(clicked, bought, sales, column, rows, dict(counts), _check_matches(len(matched), len(sales), ids[1]))


def _check_matches(matched: int, sales: int, name: str) -> tuple[str, ...]:
    if sales - matched <= max(_MANY_UNMATCHED * sales, 10):
        return ()
    message = (
        f"{sales - matched:,} of {sales:,} conversions have no click with their {name!r}, and are left out. If they "
        "came from these clicks, rates come out too low: check that the ids are written alike. If not, filter them."
    )
    warn(message)
    return (message,)
