"""Criteo's conversion logs: lines of 19 cells with tabs between them, and no header."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import delimited, sources
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.table import Table

INTEGER = tuple(f"integer_{number}" for number in range(1, 9))
CATEGORICAL = tuple(f"categorical_{number}" for number in range(1, 10))

_COLUMNS = ("click_time", "conversion_time", *INTEGER, *CATEGORICAL)
_REMEDY = "Pass the data.txt of Criteo's conversion logs, unchanged."


def read(path: str | os.PathLike[str]) -> Table:
    """The two times, the integers and the categories, all as text."""
    file = sources.one_file(path)
    if not (sheets := [sheet for sheet in _sheets(file) if len(sheet.rows)]):
        raise DataError(f"{file.name} has no rows of data. {_REMEDY}")
    return Table(file.name, sheets, None, many_files=False)


def _sheets(file: Path) -> Iterator[Sheet]:
    line, first = pl.col("line").str.replace_all('["\ufeff]', ""), 1
    cells = line.str.splitn("\t", len(_COLUMNS) + 1).struct.rename_fields([*_COLUMNS, "spilled"]).struct.unnest()
    for block in delimited.text_blocks(file, "utf-8"):
        lines = pl.DataFrame({"line": block.removesuffix("\n").split("\n")}).with_row_index("row", offset=first)
        rows, first = lines.filter(line.str.contains(r"\S")).select("row", cells), first + len(lines)
        if (wrong := rows[_COLUMNS[-1]].is_null() | rows["spilled"].str.contains(r"\S").fill_null(False)).any():
            row = rows["row"].filter(wrong)[0]
            raise DataError(f"row {row} of {file.name} does not have {len(_COLUMNS)} cells between tabs. {_REMEDY}")
        yield Sheet(file.name, rows.select(pl.col(_COLUMNS).replace("", None)), rows["row"].to_numpy(), "\t")
