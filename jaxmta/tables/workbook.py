"""Excel workbooks."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import limits
from jaxmta.tables.headers import SEARCHED_ROWS, Wanted, canonical
from jaxmta.tables.sheets import Place, Sheet, assemble

_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_CHUNK = 2**22


def read(path: Path, wanted: Wanted, sheet: str | None) -> Sheet:
    """The named sheet, or else the only one that has the wanted columns."""
    try:
        if zipfile.is_zipfile(path):
            _check_archive(path)
        book = fastexcel.read_excel(path)
        names = [name for name in book.sheet_names if sheet is None or canonical(name) == canonical(sheet)]
        if not names:
            raise DataError(f"{path.name} has no sheet {sheet!r}. Pass sheet= one of {book.sheet_names}.")
        headers = {name: _find_header(book, name, wanted) for name in names}
        counts = {name: wanted.count_in(header) for name, (_, header) in headers.items()}
        best = [name for name in names if counts[name] == max(counts.values())]
        index, header = headers[best[0]]
        positions = wanted.locate(header, path.name)
        if len(best) > 1:
            raise DataError(f"several sheets of {path.name} have these columns. Pass sheet= one of {best}.")
        body = book.load_sheet(best[0], header_row=None, skip_rows=index + 1, schema_sample_rows=None)
        cells, errors = body.to_arrow_with_errors()
        _refuse_errors(errors.errors if errors else [], positions, path.name, index + 1)
        return assemble(path.name, pl.DataFrame(cells), positions, Place(index + 1), typed=False)
    except BaseException as error:
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":  # its class is not exported
            raise
        raise DataError(f"{path.name} cannot be read as a workbook. Save it again as .xlsx or .csv.") from error


def _check_archive(path: Path) -> None:
    """The parser checks no checksum, and lays out every cell up to the farthest one, however empty the rest are."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once unpacked", path.name, "Save the sheet as CSV.")
        for member in archive.infolist():
            with archive.open(member) as file:
                remedy = "Clear any stray cell far from the table, or save the sheet as CSV."
                limits.check(_span(file), limits.SHEET_CELLS, "cells up to its last one", path.name, remedy)


def _span(file: IO[bytes]) -> int:
    """Rows times columns of a sheet. What it declares also counts cells that are only formatted."""
    chunk = file.read(_CHUNK)
    declared, rows, columns = _EXTENT.search(chunk), 0, 0
    modest = declared and _column_number(declared[1]) * int(declared[2]) <= limits.SHEET_CELLS
    while chunk:
        if not modest and (cells := _FILLED.findall(chunk)):
            rows = max(rows, int(cells[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
        chunk = file.read(_CHUNK)
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters)))


def _refuse_errors(errors: list[fastexcel.CellError], positions: dict[str, int], name: str, rows_before: int) -> None:
    """Refuse a wanted cell whose formula failed, which would otherwise read as empty."""
    wanted = {position: label for label, position in positions.items()}
    if failed := [
        error.offset_position for error in errors if error.position[1] in wanted and "Error(" in error.detail
    ]:
        row, position = min(failed)
        raise DataError(
            f"column {wanted[position]!r} of {name} holds an error such as #N/A in row {rows_before + row + 1}. "
            "Mend the formula, or empty the cell."
        )


def _find_header(book: fastexcel.ExcelReader, name: str, wanted: Wanted) -> tuple[int, tuple[object, ...]]:
    top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SEARCHED_ROWS, dtypes="string")
    return max(enumerate(top.to_polars().rows()), key=lambda row: wanted.count_in(row[1]), default=(0, ()))
