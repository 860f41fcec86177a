"""Excel workbooks."""

from pathlib import Path

import fastexcel
import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables.headers import SEARCHED_ROWS, Wanted, canonical
from jaxmta.tables.sheets import Place, Sheet, assemble


def read(path: Path, wanted: Wanted, sheet: str | None) -> Sheet:
    """The named sheet, or else the only one that has the wanted columns."""
    try:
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
    except fastexcel.FastExcelError as error:
        raise DataError(f"{path.name} cannot be read as a workbook. Save it again as .xlsx or .csv.") from error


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
