"""One spelling of dates and numbers across the pieces of a source.

A piece's column is parsed behind a few cells from other pieces: the column's first, and one that settles what
`01/02/2024` or `1.234` means. So a piece reads as it would within the whole, and a change of spelling is refused.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from jaxmta.tables.cells import first_match

_CELL = pl.first()
_DOUBTFUL_NUMBER = _CELL.str.contains(r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$")


class Spelling(NamedTuple):
    """Which cells can be read two ways, and which show the way."""

    name: str
    doubtful: pl.Expr
    telling: pl.Expr


NUMBERS = Spelling("numbers", _DOUBTFUL_NUMBER, _CELL.str.contains(r"\d[.,]|[.,]\d") & ~_DOUBTFUL_NUMBER)
DATES = Spelling(
    "dates",
    _CELL.str.contains(r"^\D*\d\d?[-/. ]\d\d?[-/. ]\d"),
    _CELL.str.contains(r"^\D*(?:(?:1[3-9]|[23]\d)[-/. ]\d\d?|\d\d?[-/. ](?:1[3-9]|[23]\d))[-/. ]\d"),
)


class Precedents:
    """The cells that a source's pieces share. `everything` goes through the source's columns again."""

    def __init__(self, everything: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self._everything = everything
        self._first: dict[tuple[str, ...], list[str]] = {}
        self._telling: dict[tuple[str, ...], list[str]] = {}

    def of(self, names: tuple[str, ...], column: pl.Series, spelling: Spelling) -> pl.Series:
        """What to put before a piece's text, which is the columns `names` laid end to end."""
        key = (spelling.name, *names)
        if not self._first.get(key):
            self._first[key] = first_match(column, _CELL.str.contains(r"\d"))
        if key not in self._telling:
            if telling := first_match(column, spelling.telling):
                self._telling[key] = telling
            elif first_match(column, spelling.doubtful):
                self._telling[key] = self._search(names, spelling)
        return pl.Series(column.name, self._telling.get(key, []) + self._first[key], pl.String)

    def _search(self, names: tuple[str, ...], spelling: Spelling) -> list[str]:
        columns = (piece[name] for piece in self._everything() for name in names)
        found = (first_match(column, spelling.telling) for column in columns if column.dtype == pl.String)
        return next(filter(None, found), [])
