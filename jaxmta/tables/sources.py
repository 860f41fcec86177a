"""From whatever the user passes as a source to one `Table`, or to many if it is too big for one."""

import collections
import dataclasses
import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np
import polars as pl

from jaxmta.errors import DataError, check_choice, check_count
from jaxmta.tables import delimited, frames, limits
from jaxmta.tables.headers import Wanted
from jaxmta.tables.precedents import Precedents
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.table import Table

Source: TypeAlias = Any  # a path or glob, a list of them, `Files`, a polars, pandas or Arrow frame, or a dict
PIECE_ROWS = 2**21


class Options(TypedDict, total=False):
    """How to open a file. Everything that takes a source takes these too."""

    sheet: str | None  # of a workbook; by default, the only one that has the columns
    encoding: str  # of a text file; UTF-8 by default
    decimal: str | None  # "." or ","; by default, the one that the file shows


@dataclasses.dataclass(frozen=True)
class Files:
    """A source with its own way of being opened, such as `Files("costs.csv", {"encoding": "cp1252"})`.

    It serves where a function takes a second source, whose options are not those of the first.
    """

    source: Source
    options: Options


def read(source: Source, columns: Iterable[str], optional: Iterable[str] = (), **options: Unpack[Options]) -> Table:
    """Read the named columns, and those of `optional` that are there. Names match whatever their case."""
    opened, sheets, cells = _open(source, columns, optional, None, options), [], 0
    for sheet in opened.everything():
        sheets.append(sheet)
        limits.check(cells := cells + len(sheet.rows) * sheet.columns.width, limits.CELLS, "cells to read", opened.name)
    return Table(opened.name, sheets, opened.decimal, opened.files > 1)


class Pieces:
    """A source as tables of about `rows` rows, one in memory at a time. It can be gone through again and again.

    A piece never spans two files. Rows keep their numbers, and dates and numbers have one spelling throughout.

    Attributes:
        name: the source's name, for messages.
        files: how many files there are. A frame counts as one.
    """

    def __init__(
        self,
        source: Source,
        columns: Iterable[str],
        optional: Iterable[str] = (),
        rows: int = PIECE_ROWS,
        **options: Unpack[Options],
    ) -> None:
        check_count("rows", rows)
        self._opened = opened = _open(source, columns, optional, rows, options)
        self._precedents = Precedents(lambda: (sheet.columns for sheet in opened.everything()))
        self.name, self.files = opened.name, opened.files

    def __iter__(self) -> Iterator[Table]:
        return map(self._table, self._opened.everything())

    def of_file(self, index: int, start: int = 0) -> Iterator[Table]:
        """One file's pieces, from number `start` on. Only a text file has to be read up to there."""
        return map(self._table, self._opened.sheets(index, start))

    def _table(self, sheet: Sheet) -> Table:
        return Table(self.name, [sheet], self._opened.decimal, self.files > 1, self._precedents)


def _open(
    source: Source, columns: Iterable[str], optional: Iterable[str], rows: int | None, options: Options
) -> "_Opened":
    if isinstance(source, Files):
        source, options = source.source, options | source.options
    return _Opened(source, columns, optional, rows, **options)


class _Opened:
    """A source's files, each as sheets of `rows` rows, or whole if that is None."""

    def __init__(
        self,
        source: Source,
        columns: Iterable[str],
        optional: Iterable[str],
        rows: int | None,
        *,
        sheet: str | None = None,
        encoding: str = "utf-8",
        decimal: str | None = None,
    ) -> None:
        check_choice("decimal", decimal, (None, ".", ","))
        self.wanted = Wanted(tuple(columns), tuple(optional))
        if unnamed := [name for name in itertools.chain(*self.wanted) if not isinstance(name, str) or not name]:
            raise DataError(f"{unnamed[0]!r} is not a column name. Name each column with text.")
        self.rows, self.sheet, self.encoding, self.decimal = rows, sheet, encoding, decimal
        self.parts: Sequence[Path | Sheet]
        listed = source if isinstance(source, list | tuple) else [source]
        if all(isinstance(item, str | os.PathLike) for item in listed):
            self.parts = _all_paths(listed)
        else:
            self.parts = [frames.read(source, self.wanted)]
        self.files = len(self.parts)
        self.name = Path(listed[0]).name if self.files > 1 else self.parts[0].name
        self.name += " and the other files" * (len(listed) > 1)
        self._model: Sheet | None = None

    def everything(self) -> Iterator[Sheet]:
        empty = True
        for index in range(self.files):
            for sheet in self.sheets(index):
                empty = False
                yield sheet
        if empty:
            raise DataError(f"{self.name} has no rows of data. Check the export, or the filter that made it.")

    def sheets(self, index: int, start: int = 0) -> Iterator[Sheet]:
        part = self.parts[index]
        try:
            for sheet in part.cut(self.rows, start) if isinstance(part, Sheet) else self._read(part, start):
                if len(sheet.rows):
                    self._check_alike(sheet)
                    yield sheet
        except OSError as error:
            raise DataError(f"{part} cannot be read ({error.strerror or error}). Check the file.") from error

    def _read(self, path: Path, start: int) -> Iterator[Sheet]:
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            from jaxmta.tables import parquet

            return parquet.read(path, self.wanted, self.rows, start)
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            from jaxmta.tables import workbook

            return workbook.read(path, self.wanted, self.sheet).cut(self.rows, start)
        filled = (sheet for sheet in delimited.read(path, self.wanted, self.encoding, self.rows) if len(sheet.rows))
        return itertools.islice(filled, start, None)

    def _check_alike(self, sheet: Sheet) -> None:
        """Refuse a sheet that cannot be joined to those before it."""
        shape = sheet._replace(columns=sheet.columns.clear(), rows=np.arange(0))
        first = self._model or shape
        if (sheet.separator, sheet.columns.columns) != (first.separator, first.columns.columns):
            raise DataError(f"{first.name} and {sheet.name} differ in columns or separator. Save them alike.")
        try:
            self._model = first._replace(columns=pl.concat([first.columns, shape.columns], how="vertical_relaxed"))
        except pl.exceptions.PolarsError as error:
            problem = f"{first.name} and {sheet.name} differ in their columns' types ({error})"
            raise DataError(f"{problem}. Save them alike.") from None


def one_file(path: object) -> Path:
    """The file of a format that has no other kind of source."""
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(file := Path(path).expanduser()):
        raise DataError(f"there is no file {path}. Check the path.")
    return file


def _all_paths(sources: Sequence[str | os.PathLike[str]]) -> list[Path]:
    paths = [path for source in sources for path in _paths(source)]
    if not paths:
        raise DataError("the list of files is empty. Name at least one.")
    (path, count), *_ = collections.Counter(path.resolve() for path in paths).most_common(1)
    if count > 1:
        raise DataError(f"{path.name} is named {count} times, so its rows would count as often. Name each file once.")
    return paths


def _paths(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if os.path.isdir(path):
        raise DataError(f"{source} is a folder. Name a file, or several with a pattern such as '*.csv'.")
    paths = [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not paths:
        raise DataError(f"there is no file {source}. Check the path.")
    return paths
