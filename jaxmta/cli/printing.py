"""Text and tables on the terminal."""

from typing import Any

import click
import polars as pl

from jaxmta import rounding


def show(*parts: object) -> None:
    """Print text and tables."""
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cell_numeric_alignment="RIGHT",
        thousands_separator=",",
        fmt_str_lengths=60,
        tbl_rows=20,
        tbl_cols=-1,
        tbl_width_chars=-1,
    ):
        for part in parts:
            if isinstance(part, pl.DataFrame):
                part = part.with_columns(_rounded(column) for column in part if column.dtype.is_float())
            click.echo(f"{part}\n")


def _rounded(column: pl.Series) -> pl.Series:
    """One number of decimals for the whole column, which gives its typical figure three digits."""
    if not (column.abs() < 1e30).all():
        return column.round_sig_figs(4)
    typical: Any = column.abs().median() or column.abs().max() or 100
    return column.cast(pl.Decimal(38, min(rounding.decimals(typical), 8)))
