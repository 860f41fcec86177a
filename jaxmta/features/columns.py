"""A table's features before any encoder is learnt. Text is held once a distinct value, with a code a row."""

import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.features.fields import Fields
from jaxmta.tables.cells import distinct

EMPTY = ""
_BETWEEN_CROSSED = "\x1f"


class Categories(NamedTuple):
    """Entry `i` has the value `levels[codes[i]]`."""

    levels: pl.Series
    codes: np.ndarray

    def take(self, entries: np.ndarray) -> "Categories":
        return Categories(self.levels, self.codes[entries])

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.levels))


class Lists(NamedTuple):
    """Every row's items, end to end. An empty list has the one item `EMPTY`."""

    items: Categories
    lengths: np.ndarray

    def owners(self) -> np.ndarray:
        """The row of each item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def take(self, rows: np.ndarray, last: int | None = None) -> "Lists":
        """These rows, each cut to its `last` items."""
        lengths = self.lengths[rows] if last is None else np.minimum(self.lengths[rows], last)
        moves = np.cumsum(self.lengths)[rows] - np.cumsum(lengths)
        return Lists(self.items.take(np.arange(lengths.sum()) + np.repeat(moves, lengths)), lengths)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """The values of `fields`. `categories` has the crosses after the plain fields; an empty number is NaN."""

    fields: Fields
    rows: int
    categories: tuple[Categories, ...]
    numbers: tuple[np.ndarray, ...]
    lists: tuple[Lists, ...]

    def __len__(self) -> int:
        return self.rows

    def __repr__(self) -> str:
        return f"Columns({self.rows:,} rows of {list(self.fields.names)})"

    def take(self, rows: np.ndarray) -> "Columns":
        """The rows that an index array or a mask picks."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Columns(
            self.fields,
            len(rows),
            tuple(column.take(rows) for column in self.categories),
            tuple(column[rows] for column in self.numbers),
            tuple(column.take(rows) for column in self.lists),
        )

    def longer_than(self, max_items: int) -> int:
        """How many rows hold a list of more items than this."""
        return int(np.any([column.lengths > max_items for column in self.lists], axis=0).sum())


def read(table: tables.Table, fields: Fields) -> Columns:
    """Take the fields' values from a table."""
    names = dict.fromkeys([*fields.categorical, *(name for cross in fields.crosses for name in cross)])
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        found = zip(names, threads.map(table.distinct, names), strict=True)
        plain = {name: Categories(levels.fill_null(EMPTY), codes) for name, (levels, codes) in found}
    crossed = [functools.reduce(_cross, [plain[name] for name in cross]) for cross in fields.crosses]
    coded = (*(plain[name] for name in fields.categorical), *crossed)
    numbers = tuple(table.numbers(name, empty=np.nan) for name in fields.numeric)
    lists = tuple(_lists(table.lists(name, fields.separator)) for name in fields.lists)
    return Columns(fields, len(table), coded, numbers, lists)


def _cross(first: Categories, second: Categories) -> Categories:
    width = len(second.levels)
    pairs, codes = distinct(pl.Series(first.codes.astype(np.int64) * width + second.codes))
    return Categories(
        first.levels.gather(pairs // width) + _BETWEEN_CROSSED + second.levels.gather(pairs % width), codes
    )


def _lists(lists: pl.Series) -> Lists:
    lengths = np.maximum(lists.list.len().fill_null(0).to_numpy().astype(np.int64), 1)
    return Lists(Categories(*distinct(lists.explode(empty_as_null=True).fill_null(EMPTY))), lengths)
