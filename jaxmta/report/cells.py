"""A page's tables as text, with as many decimals in a column as its numbers need."""

import math
from typing import NamedTuple

import polars as pl

from jaxmta import rounding
from jaxmta.report.page import Column, Table

MOST_ROWS = 500
_EMPTY = "–"


class Cells(NamedTuple):
    """A column as text, and each row's interval, if it has one."""

    heading: str
    numeric: bool
    values: list[str]
    ranges: list[str]


def columns(table: Table) -> list[Cells]:
    """The first rows of each of the table's columns that has a value."""
    frame = table.frame.head(MOST_ROWS)
    present = (one for one in table.columns if one.name in frame.columns and frame[one.name].count())
    return [_cells(frame, column) for column in present]


def _cells(frame: pl.DataFrame, column: Column) -> Cells:
    if column.kind == "text":
        texts = frame[column.name].cast(pl.String).fill_null(_EMPTY).to_list()
        return Cells(column.heading, False, texts, [""] * len(frame))
    scale, sign = (100, "%") if column.kind == "percent" else (1, "")
    values = frame[column.name].cast(pl.Float64) * scale
    decimals = max(_decimals(values) - 1, 1) if sign else _decimals(values)

    def text(value: float | None, decimals: int = decimals) -> str:
        if value is None or math.isnan(value):
            return _EMPTY
        rounded = f"{value:z,.{decimals}f}".replace("inf", "∞")
        return (
            rounding.digits(value, 1) if 1e-3 * 10**-decimals < abs(value) < 0.5 * 10**-decimals else rounded
        ) + sign

    ranges = [""] * len(frame)
    if column.ends and set(column.ends) <= set(frame.columns):
        ends = frame.select(pl.col(*column.ends).cast(pl.Float64) * scale)
        own = 0 if _are_whole(pl.concat(ends.get_columns())) else decimals
        ranges = ["" if None in row else " to ".join(text(end, own) for end in row) for row in ends.rows()]
    return Cells(column.heading, True, [*map(text, values)], ranges)


def _decimals(values: pl.Series) -> int:
    """Enough for three digits of a middling number, and none for whole ones."""
    sizes = values.filter(values.is_finite() & (values != 0)).abs()
    if _are_whole(sizes):
        return 0
    return min(rounding.decimals(sizes.quantile(0.6) or 1), 9)


def _are_whole(values: pl.Series) -> bool:
    return bool(((values - values.round()).abs() <= 1e-9 * values.abs()).all())
