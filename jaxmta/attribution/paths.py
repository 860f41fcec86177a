"""Many lists of channels, of any lengths, held as two flat arrays."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from jaxmta.attribution.hashing import number, scramble
from jaxmta.records import record

if TYPE_CHECKING:
    from scipy import sparse

_BLOCK_CELLS = 2**17


@record("attribution.Paths")
@dataclasses.dataclass(frozen=True, eq=False)
class Paths:
    """Lists of channels: paths, or sets of channels in ascending order. A list may be empty.

    Attributes:
        channel: the channel's index for every entry, one list after another.
        lengths: the number of entries in each list.
    """

    channel: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each list's first entry is."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def positions(self) -> np.ndarray:
        """Each entry's place in its list, from 0."""
        return np.arange(len(self.channel)) - self.spread(self.starts)

    def spread(self, by_list: np.ndarray) -> np.ndarray:
        """One value a list, repeated for each of its entries."""
        return np.repeat(by_list, self.lengths)

    def reduce(self, by_entry: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """One value an entry, summed over each list. An empty list gives 0."""
        filled = self.lengths > 0
        result = np.zeros(len(self), by_entry.dtype)
        result[filled] = operation.reduceat(by_entry, self.starts[filled])
        return result

    def entries(self, lists: np.ndarray) -> np.ndarray:
        """The indices of these lists' entries."""
        lengths = self.lengths[lists]
        shift = self.starts[lists] - (np.cumsum(lengths) - lengths)
        return np.arange(lengths.sum()) + np.repeat(shift, lengths)

    def take(self, lists: np.ndarray) -> "Paths":
        """These lists, in this order."""
        return Paths(self.channel[self.entries(lists)], self.lengths[lists])

    def keep(self, entries: np.ndarray) -> "Paths":
        """The same lists with only the entries marked True."""
        return Paths(self.channel[entries], self.reduce(entries.astype(np.int64)))

    def tails(self, length: int) -> "Paths":
        """The last `length` entries of each list."""
        return self.keep(self.positions >= self.spread(self.lengths - length))

    def members(self, repeats: bool = False) -> "Paths":
        """Each list's channels in ascending order, once each unless `repeats`."""
        codes = np.sort(self.spread(np.arange(len(self)) << 32) | self.channel)
        ordered = Paths(codes.astype(np.int32), self.lengths)
        return ordered if repeats else ordered.keep(np.diff(codes, prepend=-1) != 0)

    def fingerprints(self) -> np.ndarray:
        """A 64-bit hash of each list. Among 10 million lists, the chance of any clash is 3 in a million."""
        return self.reduce(scramble(self.positions << 32 | self.channel))

    def distinct(self) -> tuple["Paths", np.ndarray]:
        """The distinct lists, in an order set by their content alone, and each list's place there."""
        example, place = number(self.fingerprints())
        return self.take(example), place

    def blocks(self, lists: np.ndarray, cells: Callable[[int], int]) -> Iterator[np.ndarray]:
        """These lists' entries as matrices, a row a list, sized for work of `cells(length)` a list."""
        lengths = self.lengths[lists]
        for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
            starts = self.starts[lists[lengths == length]]
            rows = max(_BLOCK_CELLS // cells(int(length)), 1)
            for first in range(0, len(starts), rows):
                yield starts[first : first + rows, None] + np.arange(length)

    def matrix(self, channels: int) -> "sparse.csr_array":
        """How often each list holds each channel: lists by channels."""
        from scipy import sparse

        offsets = np.append(self.starts, len(self.channel))
        return sparse.csr_array((np.ones(len(self.channel)), self.channel, offsets), (len(self), channels))

    def labels(self, names: Sequence[str], separator: str = " > ") -> pl.Series:
        """Each list as text, such as `Search > Email`."""
        touches = {
            "list": self.spread(np.arange(len(self))),
            "name": pl.Series(names, dtype=pl.String)[self.channel],
        }
        joined = pl.DataFrame(touches).group_by("list").agg(pl.col("name").str.join(separator))
        return pl.repeat("", len(self), eager=True).scatter(joined["list"], joined["name"])
