"""What a plot is given: a result, or the table that it would take from one."""

from collections.abc import Callable
from typing import Any

import polars as pl

from jaxmta.errors import DataError


def table(source: object, make: Callable[[Any], pl.DataFrame] | None, maker: str, *columns: str) -> pl.DataFrame:
    """The source if it is a table, and otherwise what `make` gives for it. `maker` names that in an error."""
    frame = source if make is None or isinstance(source, pl.DataFrame) else make(source)
    if not isinstance(frame, pl.DataFrame):
        raise DataError(f"this plot takes the table of {maker}, not a {type(source).__name__}.")
    if missing := [name for name in columns if name not in frame.columns]:
        raise DataError(f"this table has no column {missing[0]!r}. Pass the table of {maker}.")
    if frame.is_empty():
        raise DataError(f"this table has no rows to draw. Pass some of those of {maker}.")
    return frame


def expect(source: object, kinds: type | tuple[type, ...], maker: str) -> Any:
    """The source, if it is a result of the right kind."""
    if not isinstance(source, kinds):
        raise DataError(f"this plot takes what {maker} returns, not a {type(source).__name__}.")
    return source


def names(frame: pl.DataFrame, first_value: str) -> pl.Series:
    """Each row's name, from the columns before its values: its channel, and any geo or period."""
    keys = pl.col(frame.columns[: frame.columns.index(first_value)]).cast(pl.String).fill_null("(empty)")
    return frame.select(name=pl.concat_str(keys, separator=", ")).to_series()


def once_each(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    """The rows in the order of a column that has no repeats. Intervals of groups cannot be added up."""
    if frame[column].is_duplicated().any():
        raise DataError(f"this table has several rows for one {column}. Filter it to one group, or leave out by=.")
    return frame.sort(column)
