"""Tables that are typed already: polars, pandas and Arrow frames, and dicts of columns."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables.headers import Wanted
from jaxmta.tables.sheets import Place, Sheet, assemble

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_WHOLE = Place()


def read(source: Any, wanted: Wanted, name: str = "the table", place: Place = _WHOLE) -> Sheet:
    """The wanted columns. No other is converted, so no other can cause an error."""
    with _naming(name):
        if type(source).__module__.partition(".")[0] == "pandas" and hasattr(source, "columns"):
            columns = _from_pandas(source, wanted, name)
        elif isinstance(source, Mapping):
            values = list(source.values())
            found = wanted.locate(list(source), name).items()
            columns = {label: pl.Series(values[position], strict=False) for label, position in found}
            columns = columns or {"": pl.int_range(len(values[0]) if values else 0, eager=True)}
        elif isinstance(source, pl.LazyFrame) or hasattr(source, "__arrow_c_stream__"):
            frame = source if isinstance(source, pl.LazyFrame | pl.DataFrame) else pl.DataFrame(source)
            columns = _from_polars(frame.lazy(), wanted, name)
        else:
            raise DataError(f"a {type(source).__name__} is not a table. Pass a file's path, or a data frame.")
        cells = pl.DataFrame(columns)
    positions = {label: position for position, label in enumerate(columns) if label}
    return assemble(name, cells, positions, place, typed=True)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except POLARS_ERRORS as error:
        raise DataError(f"{name} cannot be read ({error}). Export or build it again.") from error


def _from_polars(frame: pl.LazyFrame, wanted: Wanted, name: str) -> dict[str, pl.Series]:
    found = wanted.locate(frame.collect_schema().names(), name)
    picked = [pl.nth(position).alias(label) for label, position in found.items()]
    return frame.select(picked or pl.int_range(pl.len()).alias("")).collect().to_dict()


def _from_pandas(frame: Any, wanted: Wanted, name: str) -> dict[str, pl.Series]:
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    found = wanted.locate(list(frame.columns), name)
    columns = {label: _from_pandas_column(frame.iloc[:, position]) for label, position in found.items()}
    return columns or {"": pl.int_range(len(frame), eager=True)}


def _from_pandas_column(column: Any) -> pl.Series:
    """Columns of Python objects may mix types, so they go through text unless they hold lists."""
    if hasattr(column.dtype, "freq"):
        column = column.dt.start_time
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if column.dtype != object:
        return pl.Series(pl.from_pandas(column))
    cells = [None if missing else cell for cell, missing in zip(column, column.isna(), strict=True)]
    if any(not isinstance(cell, str) and hasattr(cell, "__len__") for cell in cells):
        return pl.Series([_items(cell) for cell in cells], dtype=pl.List(pl.String))
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _items(cell: Any) -> list[str]:
    items = cell if hasattr(cell, "__len__") and not isinstance(cell, str) else [cell]
    return [str(item) for item in items if item is not None]
