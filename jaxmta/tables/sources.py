"""From whatever the user passes as a source to one `Table`."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import polars as pl

from jaxmta.errors import DataError, check_choice
from jaxmta.tables import delimited, frames
from jaxmta.tables.headers import Wanted
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.table import Table

Source: TypeAlias = Any  # a path or glob, a polars, pandas or Arrow frame, or a dict of columns


class Options(TypedDict, total=False):
    """How to open a file. Everything that takes a source takes these too."""

    sheet: str | None  # of a workbook; by default, the only one that has the columns
    encoding: str  # of a text file; UTF-8 by default
    decimal: str | None  # "." or ","; by default, the one that the file shows


def read(
    source: Source,
    columns: Iterable[str],
    optional: Iterable[str] = (),
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Read the named columns, and those of `optional` that are there. Names match whatever their case."""
    check_choice("decimal", decimal, (None, ".", ","))
    wanted = Wanted(tuple(columns), tuple(optional))
    if unnamed := [name for name in wanted.required + wanted.optional if not isinstance(name, str) or not name]:
        raise DataError(f"{unnamed[0]!r} is not a column name. Name each column with text.")
    if isinstance(source, str | os.PathLike):
        paths = _paths(source)
        sheets = [_read_file(path, wanted, sheet, encoding) for path in paths]
        name = Path(source).name if len(paths) > 1 else paths[0].name
    else:
        sheets = [frames.read(source, wanted)]
        name = sheets[0].name
    if not any(len(part.rows) for part in sheets):
        raise DataError(f"{name} has no rows of data. Check the export, or the filter that made it.")
    return Table(name, [part for part in sheets if len(part.rows)], decimal)


def _paths(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        raise DataError(f"{source} is a folder. Name a file, or several with a pattern such as '*.csv'.")
    paths = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not paths:
        raise DataError(f"there is no file {source}. Check the path.")
    return paths


def _read_file(path: Path, wanted: Wanted, sheet: str | None, encoding: str) -> Sheet:
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return frames.read(pl.scan_parquet(path, glob=False), wanted, path.name)
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            from jaxmta.tables import workbook

            return workbook.read(path, wanted, sheet)
        return delimited.read(path, wanted, encoding)
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror or error}). Check the file.") from error
