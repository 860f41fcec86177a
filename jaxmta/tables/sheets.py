"""A sheet: the data rows of one file or frame, each with the number under which its user sees it."""

import math
import re
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from jaxmta.errors import DataError

_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|sum|summe|gesamt)\b"


class Sheet(NamedTuple):
    name: str
    columns: pl.DataFrame  # the wanted columns, under the names that were asked for
    rows: np.ndarray
    separator: str  # of a text file; a comma for anything else


def assemble(
    name: str, cells: pl.DataFrame, positions: dict[str, int], header_row: int = 0, separator: str = ","
) -> Sheet:
    """Pick the wanted columns. Under a header in a file, rows with nothing in them are not rows."""
    rows = np.arange(cells.height) + header_row + 1
    if header_row:
        filled = _filled(cells)
        if not filled.all():
            cells, rows = cells.filter(filled), rows[filled.to_numpy()]
    _refuse_totals(name, cells, rows)
    columns = pl.DataFrame({label: cells.to_series(position) for label, position in positions.items()})
    return Sheet(name, columns, rows, separator)


def _filled(cells: pl.DataFrame) -> pl.Series:
    """Which rows hold anything. Most files need a look at their first column only."""
    filled = pl.repeat(False, cells.height, eager=True)
    for column in cells:
        has_value = column.str.strip_chars() != "" if column.dtype == pl.String else column.is_not_null()
        filled |= has_value.fill_null(False)
        if filled.all():
            break
    return filled


def _refuse_totals(name: str, cells: pl.DataFrame, rows: np.ndarray) -> None:
    """Refuse a total among the opening or closing rows, which would count everything twice.

    It is either labelled as one and no more, or has a likely label, or none, and a cell that sums its column.
    """
    texts = cells.select(cs.string())
    for index in (-1, -2, 0) if cells.height >= 3 and texts.width else ():
        labelled = [column for column in texts if column.gather([index]).str.contains(_TOTAL).any()]
        labels = [column[index] for column in labelled if (column == column[index]).sum() == 1]
        plain = any(re.fullmatch(_TOTAL + r"\s*(:.*)?", label) for label in labels)
        unnamed = cells.dtypes[0] == pl.String and not cells[index, 0]
        if plain or ((labels or unnamed) and any(_sums_the_rest(column, index) for column in cells)):
            raise DataError(f"row {rows[index]} of {name} is a total of the others. Remove that row.")


def _sums_the_rest(column: pl.Series, index: int) -> bool:
    if column.dtype == pl.String:
        column = column.str.replace_all(r"[,\s\p{Sc}]", "").cast(pl.Float64, strict=False)
    if not column.dtype.is_numeric() or not column[index] or (column != 0).sum() < 3:
        return False
    return math.isclose(column.sum(), 2 * column[index], rel_tol=1e-6)
