"""A sheet: the data rows of one file or frame, each with the number under which its user sees it."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from jaxmta.errors import DataError

CLOSING_ROWS = 3
_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|sum|summe|gesamt)\b"


class Sheet(NamedTuple):
    name: str
    columns: pl.DataFrame  # the wanted columns, under the names that were asked for
    rows: np.ndarray
    separator: str  # of a text file; a comma for anything else
    totals: int = 0  # rows of a report that were passed over

    def cut(self, size: int | None, start: int) -> Iterator["Sheet"]:
        """The sheet in pieces, from number `start` on."""
        for span in spans(len(self.rows), size)[start:]:
            yield self._replace(columns=self.columns[span], rows=self.rows[span])


def spans(height: int, size: int | None) -> list[slice]:
    """Runs of `size` rows. The last takes in a few more rather than leave them alone, so that a total shows."""
    starts = range(0, max(height - CLOSING_ROWS, 1), size or height + 1)
    return [slice(first, stop) for first, stop in itertools.pairwise([*starts, height])]


class Place(NamedTuple):
    """Where some cells are in their file."""

    rows_before: int = 0
    opens: bool = True
    closes: bool = True


def assemble(
    name: str, cells: pl.DataFrame, positions: dict[str, int], place: Place, *, typed: bool, separator: str = ","
) -> Sheet:
    """Pick the wanted columns. Unless the cells came `typed`, as in a frame, rows with nothing in them are not rows."""
    rows = np.arange(place.rows_before + 1, place.rows_before + 1 + cells.height)
    if not typed:
        filled = _filled(cells)
        if not filled.all():
            cells, rows = cells.filter(filled), rows[filled.to_numpy()]
    _refuse_totals(name, cells, rows, (-1, -2) * place.closes + (0,) * place.opens)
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


def _refuse_totals(name: str, cells: pl.DataFrame, rows: np.ndarray, suspects: tuple[int, ...]) -> None:
    """Refuse a total among the opening or closing rows, which would count everything twice.

    It is either labelled as one and no more, or has a likely label, or none, and a cell that sums its column.
    """
    texts = cells.select(cs.string())
    for index in suspects if cells.height >= 3 and texts.width else ():
        labelled = [column for column in texts if column.gather([index]).str.contains(_TOTAL).any()]
        labels = [column[index] for column in labelled if (column == column[index]).sum() == 1]
        plain = any(re.fullmatch(_TOTAL + r"\s*(:.*)?", label) for label in labels)
        unnamed = cells.dtypes[0] == pl.String and not cells[index, 0]
        if plain or ((labels or unnamed) and any(_sums_the_rest(column, index) for column in cells)):
            remedy = "Remove that row, or if it is data, move it away from the table's ends."
            raise DataError(f"row {rows[index]} of {name} is a total of the others. {remedy}")


def _sums_the_rest(column: pl.Series, index: int) -> bool:
    if column.dtype == pl.String:
        column = column.str.replace_all(r"[,\s\p{Sc}]", "").cast(pl.Float64, strict=False)
    if not column.dtype.is_numeric() or not column[index] or (column != 0).sum() < 3:
        return False
    return math.isclose(column.sum(), 2 * column[index], rel_tol=1e-6)
