"""Encoded training rows in small blocks, from which an epoch draws well-mixed windows that fit in memory."""

import collections
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxmta import processes, threads
from jaxmta.esmm.spool import Spool
from jaxmta.esmm.training import Batch

WINDOW = 2**23  # in lookups of the table
_BLOCKS_A_WINDOW = 64


class _Cut(NamedTuple):
    """A piece as it was cut. `sizes` are its blocks' lookups."""

    rows: int
    checksum: int
    sizes: list[int]


class Blocks:
    """Training rows. Each piece is shuffled before it is cut, so each of its blocks is a fair sample of it.

    A process keeps the blocks that it added. After `pool`, it reads those of all the processes, in step with them.
    """

    def __init__(self) -> None:
        self._spool, self._pieces = Spool[Batch](), list[_Cut]()
        self._mesh: processes.Mesh = None
        self._first = 0  # the number of this process's first block

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self._pieces)

    @property
    def checksum(self) -> int:
        """Of the rows' values and order."""
        return zlib.crc32(np.array([piece.checksum for piece in self._pieces], np.uint32).tobytes())

    @property
    def window_count(self) -> int:
        return -(-int(self._sizes.sum()) // WINDOW)

    @property
    def _sizes(self) -> np.ndarray:
        return np.concatenate([piece.sizes for piece in self._pieces])

    def add(self, piece: Batch, rows: np.ndarray, random: np.random.Generator) -> None:
        """Keep these rows of the piece."""
        if not len(rows):
            return
        piece = piece.take(random.permutation(rows))
        count = min(-(-int(piece.features.lookups().sum()) * _BLOCKS_A_WINDOW // WINDOW), len(rows))
        blocks = piece.cut(np.arange(count + 1) * len(rows) // count)
        for block in blocks:
            self._spool.append(block)
        self._pieces.append(_Cut(len(rows), checksum([piece]), [block.features.lookups().sum() for block in blocks]))

    def pool(self, mesh: processes.Mesh) -> None:
        """Learn of the other processes' blocks, once all have been added."""
        by_process = processes.gather(self._pieces, mesh)
        earlier = itertools.chain.from_iterable(by_process[: processes.place(mesh)[0]])
        self._mesh, self._first = mesh, sum(len(piece.sizes) for piece in earlier)
        self._pieces = list(itertools.chain.from_iterable(by_process))

    def whole(self) -> Batch:
        """Every row, in memory."""
        return self._fetch(range(len(self._sizes)))

    def windows(self, seed: tuple[int, ...], kept: float = 1.0, start: int = 0) -> Iterator[tuple[Batch, int]]:
        """One epoch's shuffled windows from number `start` on, each with the number of rows that it stands for.

        They hold every click and the share `kept` of the other rows. A window depends on the seed and its own
        number alone, so an epoch can resume at any of them.
        """
        groups = list(enumerate(self._deal(np.random.default_rng([*seed, 0]))))[start:]
        windows = (self._window(group, kept, np.random.default_rng([*seed, 1 + number])) for number, group in groups)
        is_alone = processes.place(self._mesh)[1] == 1
        return threads.ahead(windows) if is_alone else windows  # processes talk from one thread

    def _deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """The blocks of each window. A piece's blocks spread evenly over the epoch, as the log may be sorted."""
        counts = [len(piece.sizes) for piece in self._pieces]
        moments = [(random.permutation(count) + random.random(count)) / count for count in counts]
        order = np.argsort(np.concatenate(moments))
        done = np.cumsum(self._sizes[order])
        return np.split(order, np.flatnonzero(np.diff((done - 1) * self.window_count // done[-1])) + 1)

    def _window(self, group: np.ndarray, kept: float, random: np.random.Generator) -> tuple[Batch, int]:
        batch = self._fetch(group.tolist())
        rows = np.flatnonzero(batch.click | (random.random(len(batch.click)) < kept))
        return batch.take(random.permutation(rows)), len(batch.click)

    def _fetch(self, numbers: Sequence[int]) -> Batch:
        own = range(self._first, self._first + len(self._spool))
        found = {number: self._spool[number - own.start] for number in numbers if number in own}
        everyones = collections.ChainMap(*processes.gather(found, self._mesh))
        return join(everyones[number] for number in numbers)


def join(batches: Iterable[Batch]) -> Batch:
    """The batches' rows, one after another."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def checksum(batches: Iterable[Batch], before: int = 0) -> int:
    """A CRC of the batches' values, going on from that of the ones before them."""
    for batch in batches:
        for array in jax.tree.leaves(batch):
            before = zlib.crc32(array.ravel().view(np.uint8), before)
    return before
