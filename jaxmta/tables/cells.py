"""Cells as text and flags, and the exception by which a parser says which cells it cannot read."""

import numpy as np
import polars as pl

from jaxmta.tables import formulas

_TOP_ROWS, _FEW_VALUES = 8192, 2048
_OUTER = " \t\r\n\x00\u200b\ufeff\u3000"
_MISSING = ["na", "n/a", "nan", "nat", "null", "none", "<na>", "\\n"]
_TRUE = ["1", "true", "t", "yes", "y"]
_FALSE = ["0", "false", "f", "no", "n"]
_SPELLINGS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


class Unreadable(Exception):
    """Cells that a parser refuses. The table adds their column and rows."""

    def __init__(self, cells: pl.Series, problem: str, remedy: str) -> None:
        self.mask, self.problem, self.remedy = cells.fill_null(False).to_numpy(), problem, remedy


def refuse(cells: pl.Series, problem: str, remedy: str) -> None:
    """Raise if any of the cells is marked."""
    if cells.any():
        raise Unreadable(cells, problem, remedy)


def text(column: pl.Series) -> pl.Series:
    """Trimmed text in one Unicode form, null where empty. A value reads alike from a file and a frame."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        refuse(column.is_not_null(), f"holds {column.dtype} values", "Give it one plain value a cell.")
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact = 2.0 ** (53 if column.dtype == pl.Float64 else 24)
        refuse(column.abs() > exact, "holds a float too large to keep its digits", "Load the column as text.")
    column = column.cast(pl.String)
    if (column.str.len_bytes() != column.str.len_chars()).any():
        column = column.str.normalize("NFC").str.replace_all("[\u00a0\u202f\u2009]", " ")
    column = formulas.bare_cells(column.str.strip_chars(_OUTER))
    if column.str.ends_with(".0").any():
        column = column.str.replace(r"^(-?\d+)\.0$", "$1")
    if column.is_in(list(_SPELLINGS)).any():
        column = column.replace(_SPELLINGS)
    return nulled(column, column == "")


def distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The column's values in order of first appearance, a null among them, and each cell's place there.

    A column of few values shows nearly all of them near its top. Those are then found by their 64-bit hash.
    """
    if len(column) <= 2 * _TOP_ROWS or len(known := column.head(_TOP_ROWS).unique(maintain_order=True)) > _FEW_VALUES:
        return _distinct(column)
    hashes, known_hashes, by_slot = column.hash().to_numpy(), known.hash().to_numpy(), np.zeros(2**16, np.uint32)
    by_slot[known_hashes >> 48] = np.arange(len(known))
    places = by_slot.take((hashes >> 48).view(np.int64))
    others = np.flatnonzero(known_hashes[places] != hashes)
    values, found = _distinct(pl.concat([known, column.gather(others)]))
    places[others] = found[len(known) :]
    return values, places


def _distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    values = column.unique(maintain_order=True)
    if len(values) == len(column):
        return values, np.arange(len(column), dtype=np.uint32)
    if column.dtype != pl.String:
        return values, column.replace_strict(values, pl.int_range(len(values), eager=True, dtype=pl.UInt32)).to_numpy()
    places = column.cast(pl.Enum(values.drop_nulls())).to_physical()
    if not column.has_nulls():
        return values, places.to_numpy()
    renumbered = np.argsort(values.is_null().to_numpy(), stable=True).astype(np.uint32)
    return values, renumbered[places.cast(pl.UInt32).fill_null(len(values) - 1).to_numpy()]


def distinct_text(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The same for `text(column)`. Each value is cleaned only once."""
    raw, places = distinct(column if column.dtype == pl.String or column.dtype.is_integer() else text(column))
    values, merged = distinct(text(raw))
    return values, places if len(values) == len(raw) else merged[places]


def first_match(column: pl.Series, where: pl.Expr) -> list[str]:
    """The first such cell, if there is one. It is most often near the top."""
    found = (part.to_frame().filter(where).to_series().head(1).to_list() for part in (column.head(1000), column))
    return next(filter(None, found), [])


def nulled(column: pl.Series, where: pl.Series) -> pl.Series:
    """The column, with null in the marked cells."""
    return column.set(where.fill_null(False), None) if where.any() else column


def plain(column: pl.Series) -> pl.Series:
    """Lower-case text with plain digits and spaces, null where it only says that a value is missing."""
    column = text(column).str.normalize("NFKC").str.to_lowercase()
    return nulled(column, column.is_in(_MISSING))


def flags(column: pl.Series) -> pl.Series:
    """Yes or no, in any of the usual spellings. An empty cell is no."""
    if column.dtype == pl.Boolean:
        return column.fill_null(False)
    if not column.dtype.is_integer() and column.dtype != pl.String:
        column = text(column)
    distinct = column.unique()
    words = plain(distinct).str.strip_suffix(".")
    number = words.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    yes = words.is_in(_TRUE) | (number == 1).fill_null(False)
    no = words.is_null() | words.is_in(_FALSE) | (number == 0).fill_null(False)
    unknown = column.is_in(distinct.filter(~yes & ~no).implode())
    refuse(unknown, "is neither yes nor no", "Use 1 and 0, true and false, or yes and no.")
    return column.is_in(distinct.filter(yes).implode()).fill_null(False)
