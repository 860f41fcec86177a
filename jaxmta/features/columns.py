"""A table's features before any encoder is learnt. Text is held once a distinct value, with a code a row."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import tables, threads
from jaxmta.features.fields import Fields
from jaxmta.numbering import runs_from
from jaxmta.tables.cells import distinct
from jaxmta.tables.lists import Items

EMPTY = ""
BETWEEN_CROSSED = "\x1f"


class Categories(NamedTuple):
    """Entry `i` has the value `levels[codes[i]]`."""

    levels: pl.Series
    codes: np.ndarray

    def take(self, entries: np.ndarray) -> "Categories":
        return Categories(self.levels, self.codes[entries])

    def compact(self) -> "Categories":
        """The same entries, without the levels that none of them has."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Categories(self.levels.gather(used), codes.astype(np.int32))

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.levels))


class Lists(NamedTuple):
    """Every row's items, end to end. An empty list has the one item `EMPTY`."""

    items: Categories
    lengths: np.ndarray

    def owners(self) -> np.ndarray:
        """The row of each item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def take(self, rows: np.ndarray) -> "Lists":
        return self._ending_at(np.cumsum(self.lengths)[rows], self.lengths[rows])

    def last(self, count: int | None) -> "Lists":
        """Each list cut to its last items, if a count is given."""
        return self if count is None else self._ending_at(np.cumsum(self.lengths), np.minimum(self.lengths, count))

    def _ending_at(self, ends: np.ndarray, lengths: np.ndarray) -> "Lists":
        return Lists(self.items.take(runs_from(ends - lengths, lengths)), lengths)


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

    def compact(self) -> "Columns":
        """The same rows, holding no value that only other rows had."""
        lists = tuple(column._replace(items=column.items.compact()) for column in self.lists)
        return dataclasses.replace(self, categories=tuple(map(Categories.compact, self.categories)), lists=lists)

    def longer_than(self, max_items: int) -> int:
        """How many rows hold a list of more items than this."""
        return int(np.any([column.lengths > max_items for column in self.lists], axis=0).sum())


def read(table: tables.Table, fields: Fields) -> Columns:
    """Take the fields' values from a table."""
    names = dict.fromkeys([*fields.categorical, *(name for cross in fields.crosses for name in cross)])
    found = zip(names, threads.each(table.distinct, list(names), "Ids"), strict=True)
    plain = {name: Categories(levels.fill_null(EMPTY), codes) for name, (levels, codes) in found}
    crossed = [functools.reduce(_cross, [plain[name] for name in cross]) for cross in fields.crosses]
    coded = (*(plain[name] for name in fields.categorical), *crossed)
    numbers = tuple(table.numbers(name, empty=np.nan) for name in fields.numeric)
    lists = tuple(_lists(table.items(name, fields.separator)) for name in fields.lists)
    return Columns(fields, len(table), coded, numbers, lists)


def join(parts: Sequence[Columns]) -> Columns:
    """The parts' rows, one after another."""
    lists = [
        Lists(_joined([column.items for column in field]), np.concatenate([column.lengths for column in field]))
        for field in zip(*(part.lists for part in parts), strict=True)
    ]
    categories = map(_joined, zip(*(part.categories for part in parts), strict=True))
    numbers = map(np.concatenate, zip(*(part.numbers for part in parts), strict=True))
    return Columns(parts[0].fields, sum(map(len, parts)), tuple(categories), tuple(numbers), tuple(lists))


def _joined(parts: Sequence[Categories]) -> Categories:
    return Categories(*distinct(pl.concat([part.levels.gather(part.codes) for part in parts])))


def _cross(first: Categories, second: Categories) -> Categories:
    width = len(second.levels)
    pairs, codes = distinct(pl.Series(first.codes.astype(np.int64) * width + second.codes))
    return Categories(
        first.levels.gather(pairs // width) + BETWEEN_CROSSED + second.levels.gather(pairs % width), codes
    )


def _lists(items: Items) -> Lists:
    levels = pl.concat([items.values, pl.Series([EMPTY])])
    codes = np.insert(items.places, np.cumsum(items.lengths)[items.lengths == 0], len(levels) - 1)
    return Lists(Categories(levels, codes), np.maximum(items.lengths, 1))
