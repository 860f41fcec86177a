"""Parquet files. Arrow reads them, since polars' own reader can abort the process on a damaged one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from jaxmta.errors import DataError
from jaxmta.tables import frames, limits
from jaxmta.tables.headers import Wanted
from jaxmta.tables.sheets import Place, Sheet, spans

_BATCH_ROWS = 2**19
_CODE_BYTES = 2  # a row, under which a column is mostly codes


def read(path: Path, wanted: Wanted, size: int | None, start: int) -> Iterator[Sheet]:
    """A file's pieces of `size` rows, from number `start` on."""
    with _opened(path) as file:
        names, height = file.schema_arrow.names, file.metadata.num_rows
        columns = [names[place] for place in sorted({*wanted.locate(names, path.name).values()})] or names[:1]
        if height != sum(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)) or height < 0:
            raise _Damaged
        limits.check(height, limits.ROWS, "rows", path.name, "Split it into several files.")
        limits.check(min(height, size or height) * len(columns), limits.CELLS, "cells to read", path.name)
        batches = _batches(file, columns, start * (size or 0), min(size or _BATCH_ROWS, _BATCH_ROWS))
        rows: list[pl.DataFrame] = []
        for span in spans(height, size)[start:] if height else []:
            while sum(map(len, rows)) < span.stop - span.start:
                rows.append(next(batches))
            held = pl.concat([part for part in rows if len(part)])
            rows = [held[span.stop - span.start :]]
            place = Place(span.start, span.start == 0, span.stop == height)
            yield frames.read(held[: span.stop - span.start], wanted, path.name, place)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with pa.OSFile(str(path)) as source:
        try:
            metadata = pq.read_metadata(source)
            options = {"page_checksum_verification": True, "buffer_size": 2**20, "pre_buffer": False}
            yield pq.ParquetFile(source, metadata=metadata, read_dictionary=_repetitive(metadata), **options)
        except (pa.ArrowException, OSError, UnicodeError, _Damaged, *frames.POLARS_ERRORS) as error:
            raise DataError(f"{path.name} cannot be read: it is damaged, or not Parquet. Export it again.") from error


def _repetitive(metadata: pq.FileMetaData) -> list[str]:
    """Columns of text with few values, which are quicker to read and to check once a value."""
    text = (pa.string(), pa.large_string())
    names = {field.name for field in metadata.schema.to_arrow_schema() if field.type in text}
    groups = [metadata.row_group(0)] if metadata.num_row_groups else []
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in names and chunk.total_uncompressed_size < _CODE_BYTES * chunk.num_values
    ]


def _series(name: str, column: pa.Array) -> pl.Series:
    if pa.types.is_dictionary(column.type):
        return pl.Series(name, column.dictionary).gather(pl.Series(column.indices))
    return pl.Series(name, column)


class _Damaged(Exception):
    """A file whose counts of rows do not agree."""


def _batches(file: pq.ParquetFile, columns: list[str], first: int, size: int) -> Iterator[pl.DataFrame]:
    """The rows from number `first` on, `size` at a time."""
    heights = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    passed = int(np.searchsorted(np.cumsum(heights), first, side="right"))
    first -= sum(heights[:passed])
    for batch in file.iter_batches(size, range(passed, len(heights)), columns):
        batch.validate(full=True)
        yield pl.DataFrame([*map(_series, batch.column_names, batch.columns)])[first:]
        first = max(first - len(batch), 0)
    raise _Damaged
