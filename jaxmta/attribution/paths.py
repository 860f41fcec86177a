"""Many lists of channels, of any lengths, held as two flat arrays."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from jaxmta import threads
from jaxmta.attribution.hashing import scramble
from jaxmta.numbering import CACHED_CELLS, number, runs_from
from jaxmta.records import record

if TYPE_CHECKING:
    from scipy import sparse

Result = TypeVar("Result")

_BLOCK_CELLS = 2**18  # in smaller blocks, threads mostly wait for the interpreter


@record("attribution.Paths")
@dataclasses.dataclass(frozen=True, eq=False)
class Paths:
    """Lists of channels: paths, or sets of channels in ascending order. A list may be empty.

    Arrays of one value a list or an entry may have a further axis, for resamples.

    Attributes:
        channel: the channel's index for every entry, one list after another.
        lengths: the number of entries in each list.
    """

    channel: np.ndarray
    lengths: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Paths"]) -> "Paths":
        return cls(np.concatenate([part.channel for part in parts]), np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each list's first entry is, and then the number of entries."""
        return np.cumulative_sum(self.lengths, include_initial=True)

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """Each entry's list."""
        return self._owners if self._is_small else np.repeat(np.arange(len(self)), self.lengths)

    @property
    def _is_small(self) -> bool:
        """Whether to keep the owners. Going through them is twice as fast as stopping at each list's end."""
        return len(self.channel) <= 2 * CACHED_CELLS

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.cumsum(np.bincount(self.offsets[1:], minlength=1)[:-1])

    @property
    def positions(self) -> np.ndarray:
        """Each entry's place in its list, from 0."""
        return runs_from(np.zeros(len(self), np.int64), self.lengths)

    @property
    def is_last(self) -> np.ndarray:
        """Whether each entry ends its list."""
        last = np.zeros(len(self.channel) + 1, bool)
        last[self.offsets] = True
        return last[1:]

    def spread(self, by_list: np.ndarray) -> np.ndarray:
        """One value a list, repeated for each of its entries."""
        return by_list.take(self.owners, axis=0) if self._is_small else np.repeat(by_list, self.lengths, axis=0)

    def reduce(self, by_entry: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """One value an entry, summed over each list. An empty list gives 0, or as a product 1."""
        if by_entry.ndim > 1:
            return Paths(np.arange(len(by_entry)), self.lengths).matrix(len(by_entry)) @ by_entry
        if operation is np.add and by_entry.dtype.kind != "f":
            return np.diff(np.cumulative_sum(by_entry, include_initial=True).take(self.offsets))
        if operation is np.add and self._is_small:
            return np.bincount(self.owners, by_entry, len(self)).astype(float, copy=False)
        filled = self.lengths > 0
        result = np.full(len(self), operation.identity or 0, by_entry.dtype)
        result[filled] = operation.reduceat(by_entry, self.starts[filled])
        return result

    def by_channel(self, by_entry: np.ndarray, channels: int) -> np.ndarray:
        """One value an entry, summed over each channel."""
        if by_entry.ndim > 1:
            return Paths.single(self.channel).matrix(channels).T @ by_entry
        return np.bincount(self.channel, by_entry, channels).astype(float, copy=False)

    def totals(self, by_list: np.ndarray, channels: int) -> np.ndarray:
        """One value a list, summed over each channel's entries."""

        def of(part: Paths, lists: slice) -> np.ndarray:
            return part.by_channel(part.spread(by_list[lists]), channels)

        return np.sum(self.in_parts(of, entries=max(CACHED_CELLS, 8 * channels)), axis=0)

    @classmethod
    def single(cls, channel: np.ndarray) -> "Paths":
        """Lists of one entry each."""
        return cls(channel, np.ones(len(channel), np.int64))

    def entries(self, lists: np.ndarray) -> np.ndarray:
        """The indices of these lists' entries."""
        return runs_from(self.offsets.take(lists), self.lengths.take(lists))

    def span(self, lists: slice) -> slice:
        """The entries of a run of lists."""
        return slice(self.offsets[lists.start], self.offsets[lists.stop])

    def take(self, lists: np.ndarray) -> "Paths":
        """These lists, in this order."""
        if is_everything(lists, len(self)):
            return self
        lengths = self.lengths.take(lists)
        taken = Paths(np.empty(lengths.sum(), self.channel.dtype), lengths)
        taken.in_parts(lambda part, own: self.channel.take(self.entries(lists[own]), out=part.channel, mode="clip"))
        return taken

    def keep(self, entries: np.ndarray) -> "Paths":
        """The same lists with only the entries marked True."""
        lost = np.bincount(self.offsets[1:].searchsorted(np.flatnonzero(~entries), "right"), minlength=len(self))
        return Paths(self.channel[entries], self.lengths - lost)

    def tails(self, length: int) -> "Paths":
        """The last `length` entries of each list."""
        return self.keep(self.positions >= self.spread(self.lengths - length))

    def in_parts(
        self, work: Callable[["Paths", slice], Result], description: str = "Paths", entries: int = CACHED_CELLS
    ) -> list[Result]:
        """The work's result on runs of lists with about this many entries. It is told which lists it has."""
        cuts = np.unique(self.starts.searchsorted(np.arange(entries, len(self.channel), entries))).tolist()
        runs = [slice(*ends) for ends in itertools.pairwise([0, *cuts, len(self)])]
        return threads.each(
            lambda lists: work(Paths(self.channel[self.span(lists)], self.lengths[lists]), lists), runs, description
        )

    def each(self, work: Callable[["Paths"], np.ndarray], description: str = "Paths") -> np.ndarray:
        """A value for each entry or list, by work that looks at each list alone."""
        return np.concatenate(self.in_parts(lambda part, _: work(part), description))

    def pairs(self, weights: np.ndarray, channels: int, values: np.ndarray | None = None) -> np.ndarray:
        """Channels by channels: the weight of the lists that hold both, times any `values` of the two entries."""

        def of(part: Paths, lists: slice) -> np.ndarray:
            holds = part.matrix(channels, None if values is None else values[self.span(lists)])
            return (part.matrix(channels, holds.data * part.spread(weights[lists])).T @ holds).toarray()

        return sum(self.in_parts(of, entries=max(CACHED_CELLS, 2 * channels**2)), np.zeros((channels, channels)))

    def members(self, repeats: bool = False) -> "Paths":
        """Each list's channels in ascending order, once each unless `repeats`."""

        def of(part: Paths, _: slice) -> Paths:
            codes = np.sort(part.owners << 32 | part.channel)
            ordered = Paths(codes.astype(np.int32), part.lengths)
            return ordered if repeats else ordered.keep(np.diff(codes, prepend=-1) != 0)

        return Paths.concatenate(self.in_parts(of))

    def fingerprints(self) -> np.ndarray:
        """A 64-bit hash of each list. Among 10 million lists, the chance of any clash is 3 in a million."""
        longest, channels = int(self.lengths.max(initial=0)), int(self.channel.max(initial=0)) + 1
        tabled, hashes = longest * channels <= min(CACHED_CELLS, len(self.channel)), np.empty(len(self), np.uint64)
        table = scramble(np.arange(longest * tabled) << 32 | np.arange(channels)[:, None]).ravel()

        def fill(part: Paths, lists: slice) -> None:
            if tabled:
                hashes[lists] = part.reduce(table.take(part.positions + part.channel * longest))
            else:
                hashes[lists] = part.reduce(scramble(part.positions << 32 | part.channel))

        self.in_parts(fill)
        return hashes

    def distinct(self) -> tuple["Paths", np.ndarray]:
        """The distinct lists, in an order set by their content alone, and each list's place there."""
        example, place = number(self.fingerprints())
        return self.take(example), place

    def blocks(self, cells: Callable[[int], int]) -> Iterator[np.ndarray]:
        """The entries as matrices, a column a list, sized for work of `cells(length)` a list."""
        for length in np.flatnonzero(np.bincount(self.lengths)[1:]) + 1:
            starts, width = self.starts[self.lengths == length], max(_BLOCK_CELLS // cells(int(length)), 1)
            for first in range(0, len(starts), width):
                yield starts[first : first + width] + np.arange(length)[:, None]

    def matrix(self, channels: int, values: np.ndarray | None = None) -> "sparse.csr_array":
        """Lists by channels: how often each list holds each channel, or the sum of its entries' `values`."""
        from scipy import sparse

        values = np.ones(len(self.channel)) if values is None else values
        index = np.int32 if len(self.channel) < 2**31 else np.int64
        return sparse.csr_array(
            (values, np.asarray(self.channel, index), self.offsets.astype(index)), (len(self), channels)
        )

    def labels(self, names: Sequence[str], separator: str = " > ") -> pl.Series:
        """Each list as text, such as `Search > Email`."""
        touches = {"list": self.owners, "name": pl.Series(names, dtype=pl.String)[self.channel]}
        joined = pl.DataFrame(touches).group_by("list").agg(pl.col("name").str.join(separator))
        return pl.repeat("", len(self), eager=True).scatter(joined["list"], joined["name"])


def is_everything(rows: np.ndarray, size: int) -> bool:
    """Whether taking these rows would only make a copy."""
    return len(rows) == size and bool((rows[1:] > rows[:-1]).all())
