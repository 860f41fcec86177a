"""Criteo's conversion logs: lines of 19 cells with tabs between them, and no header."""

import os
from pathlib import Path

import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.table import Table

INTEGER = tuple(f"integer_{number}" for number in range(1, 9))
CATEGORICAL = tuple(f"categorical_{number}" for number in range(1, 10))

_COLUMNS = ("click_time", "conversion_time", *INTEGER, *CATEGORICAL)
_REMEDY = "Pass the data.txt of Criteo's conversion logs, unchanged."


def read(path: str | os.PathLike[str]) -> Table:
    """The two times, the integers and the categories, all as text."""
    if not isinstance(path, str | os.PathLike) or not (file := Path(path).expanduser()).is_file():
        raise DataError(f"there is no file {path}. Check the path.")
    line = pl.col("line").str.strip_chars("\r\ufeff")
    lines = pl.scan_lines(file, name="line", glob=False).with_row_index("row", offset=1).filter(line != "")
    cells = line.str.split_exact("\t", len(_COLUMNS)).struct.rename_fields([*_COLUMNS, "spilled"]).struct.unnest()
    try:
        rows = lines.select("row", cells).collect(engine="streaming")
    except (OSError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{file.name} cannot be read ({error}). {_REMEDY}") from error
    if rows.is_empty():
        raise DataError(f"{file.name} has no rows of data. {_REMEDY}")
    if (wrong := rows[_COLUMNS[-1]].is_null() | rows["spilled"].is_not_null()).any():
        row = rows["row"].filter(wrong)[0]
        raise DataError(f"row {row} of {file.name} does not have {len(_COLUMNS)} cells between tabs. {_REMEDY}")
    sheet = Sheet(file.name, rows.select(pl.col(_COLUMNS).replace("", None)), rows["row"].to_numpy(), "\t")
    return Table(file.name, [sheet], ".", many_files=False)
