"""Cells that hold several items: lists, text with a separator, and lists as Python or JSON prints them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import threads
from jaxmta.tables.cells import Unreadable, distinct, distinct_text, text

_BLOCK_ROWS = 2**15
_QUOTED = r"""'[^']*'|"[^"]*\""""


class Items(NamedTuple):
    """A column of lists. Empty items are not items."""

    values: pl.Series  # the distinct items as clean text, in order of first appearance
    places: np.ndarray  # each item's place among the values, one row after another
    lengths: np.ndarray  # the number of items in each row

    def as_lists(self) -> pl.Series:
        rows = pl.Series(np.repeat(np.arange(len(self.lengths)), self.lengths)).set_sorted()
        filled = pl.DataFrame({"row": rows, "item": self.values[self.places]}).group_by("row", maintain_order=True)
        lists = filled.agg("item")["item"].append(pl.Series([[]], dtype=pl.List(pl.String)))
        return lists[np.where(self.lengths > 0, np.cumsum(self.lengths > 0) - 1, len(lists) - 1)]


def items(column: pl.Series, separator: str) -> Items:
    """Blocks of rows are cut up side by side, and only their distinct items are cleaned."""
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if not isinstance(column.dtype, pl.List):
        column = _prepared(column, separator)

    def read(first: int) -> Items:
        block = column[first : first + _BLOCK_ROWS]
        lists = (block.str.split(separator) if block.dtype == pl.String else block).fill_null([])
        lengths = lists.list.len().to_numpy().astype(np.int64)
        try:
            values, places = distinct_text(lists.explode(empty_as_null=False))
        except Unreadable as error:
            rows = first + np.repeat(np.arange(len(lengths)), lengths)[error.mask]
            raise Unreadable(pl.Series(np.isin(np.arange(len(column)), rows)), error.problem, error.remedy) from None
        return Items(values, places.astype(np.min_scalar_type(len(values))), lengths)

    return _joined(threads.each(read, range(0, len(column), _BLOCK_ROWS), "Lists"))


def _joined(blocks: list[Items]) -> Items:
    values, merged = distinct(pl.concat([block.values for block in blocks]))
    filled = values.is_not_null().to_numpy()
    renumbered = np.where(filled, np.cumsum(filled) - 1, -1).astype(np.int32)[merged]
    by_block = np.split(renumbered, np.cumsum([len(block.values) for block in blocks])[:-1])
    ends = np.cumsum([len(block.places) for block in blocks])
    places = np.empty(ends[-1], np.int32)
    for own, block, out in zip(by_block, blocks, np.split(places, ends[:-1]), strict=True):
        own.take(block.places, out=out, mode="clip")
    lengths = np.concatenate([block.lengths for block in blocks])
    if not filled.all():
        lengths -= np.bincount(np.cumsum(lengths).searchsorted(np.flatnonzero(places < 0), "right"), None, len(lengths))
        places = places[places >= 0]
    return Items(values.drop_nulls(), places, lengths)


def _prepared(column: pl.Series, separator: str) -> pl.Series:
    """Text that is ready to be split, or lists if every cell is a printed one."""
    if column.dtype != pl.String or " " in separator or not separator.isascii():
        column = text(column)
    if not all(text(part).str.contains(r"(?s)^\[.*\]$").all() for part in (column.head(100), column)):
        return column
    inner = text(column).str.slice(1).str.strip_suffix("]")
    if "," not in separator and inner.str.replace_all(_QUOTED, "").str.contains(separator, literal=True).any():
        return column if inner.str.contains(r"^[^\[]*\]").any() else inner  # as in `[A] > [B]`, and `[A > B]`
    found = inner.str.extract_all(rf"""(?:{_QUOTED})(?:\s*×\s*\d+)?|[^,'"\s][^,]*""")
    return found.list.eval(pl.element().str.replace(r"""(?s)^['"](.*)['"]\s*(×\s*\d+)?$""", "$1 $2"))
