"""A sheet: the data rows of one file or frame, each with the number under which its user sees it."""

from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from jaxmta.errors import DataError

_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|sum|summe|gesamt)\s*(:.*)?$"


class Sheet(NamedTuple):
    name: str
    columns: pl.DataFrame  # the wanted columns, under the names that were asked for
    rows: np.ndarray
    sample: pl.DataFrame  # the first rows of every text column, which show how the file writes numbers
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
    return Sheet(name, columns, rows, cells.head(1000).select(cs.string()), separator)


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
    """Refuse an opening or closing row labelled as a total, which would count everything twice."""
    if cells.height < 3:
        return
    for index in (-1, 0):
        for column in cells.select(cs.string()):
            if column.gather([index]).str.contains(_TOTAL).any() and (column == column[index]).sum() == 1:
                raise DataError(f"row {rows[index]} of {name} is a total ({column[index]!r}). Remove that row.")
