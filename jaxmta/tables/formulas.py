"""Text that a spreadsheet would run as a formula. It is written behind an apostrophe, and read without."""

import re

import polars as pl
import polars.selectors as cs

_OPENING = "[-=+@\t\r＝＋－＠]"
_GUARDED = f"^'({_OPENING})"
_NUMBER = r"^-\d+(\.\d+)?$"


def guarded(table: pl.DataFrame) -> pl.DataFrame:
    """The table for a CSV file, with an apostrophe before each header and text cell that would pass for a formula."""
    cell = cs.string(include_categorical=True) | cs.enum()
    text = cell.cast(pl.String)
    risky = text.str.contains(f"^{_OPENING}") & ~text.str.contains(_NUMBER)
    table = table.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text))
    return table.rename(lambda name: re.sub(f"^(?={_OPENING})", "'", name))


def bare_name(name: str) -> str:
    """A header without that apostrophe."""
    return re.sub(_GUARDED, r"\1", name)


def bare_cells(column: pl.Series) -> pl.Series:
    """Text cells without that apostrophe. One that ends in another is in quotes, and stays."""
    return column.str.replace(f"{_GUARDED}((?s).*[^']|)$", "$1$2") if column.str.starts_with("'").any() else column
