"""Encoded training rows in small blocks, from which an epoch draws well-mixed windows that fit in memory."""

import zlib
from collections.abc import Iterable, Iterator

import jax
import numpy as np

from jaxmta.esmm.spool import Spool, ahead
from jaxmta.esmm.training import Batch

WINDOW = 2**23  # in lookups of the table
_BLOCKS_A_WINDOW = 64


class Blocks:
    """Training rows. Each piece is shuffled before it is cut, so each of its blocks is a fair sample of it.

    Attributes:
        rows: how many there are.
        checksum: of their values and order.
    """

    def __init__(self) -> None:
        self.rows, self.checksum = 0, 0
        self._spool = Spool[Batch]()
        self._sizes: list[int] = []
        self._by_piece: list[int] = []

    @property
    def window_count(self) -> int:
        return -(-sum(self._sizes) // WINDOW)

    def add(self, piece: Batch, rows: np.ndarray, random: np.random.Generator) -> None:
        """Keep these rows of the piece."""
        if not len(rows):
            return
        piece = piece.take(random.permutation(rows))
        count = min(-(-int(piece.features.lookups().sum()) * _BLOCKS_A_WINDOW // WINDOW), len(rows))
        edges = np.arange(count + 1) * len(rows) // count
        for block in map(Batch, piece.features.cut(edges), *(np.split(part, edges[1:-1]) for part in piece[1:])):
            self._spool.append(block)
            self._sizes.append(int(block.features.lookups().sum()))
        self.checksum = checksum([piece], self.checksum)
        self.rows += len(rows)
        self._by_piece.append(count)

    def whole(self) -> Batch:
        """Every row, in memory."""
        return join(self._spool)

    def windows(self, seed: tuple[int, ...], kept: float = 1.0, start: int = 0) -> Iterator[tuple[Batch, int]]:
        """One epoch's shuffled windows from number `start` on, each with the number of rows that it stands for.

        They hold every click and the share `kept` of the other rows. A window depends on the seed and its own
        number alone, so an epoch can resume at any of them.
        """
        groups = list(enumerate(self._deal(np.random.default_rng([*seed, 0]))))[start:]
        return ahead(self._window(group, kept, np.random.default_rng([*seed, 1 + number])) for number, group in groups)

    def _deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """The blocks of each window. A piece's blocks spread evenly over the epoch, as the log may be sorted."""
        moments = [(random.permutation(count) + random.random(count)) / count for count in self._by_piece]
        order = np.argsort(np.concatenate(moments))
        done = np.cumsum(np.take(self._sizes, order))
        return np.split(order, np.flatnonzero(np.diff((done - 1) * self.window_count // done[-1])) + 1)

    def _window(self, group: np.ndarray, kept: float, random: np.random.Generator) -> tuple[Batch, int]:
        batch = join(self._spool[int(index)] for index in group)
        rows = np.flatnonzero(batch.click | (random.random(len(batch.click)) < kept))
        return batch.take(random.permutation(rows)), len(batch.click)


def join(batches: Iterable[Batch]) -> Batch:
    """The batches' rows, one after another."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def checksum(batches: Iterable[Batch], before: int = 0) -> int:
    """A CRC of the batches' values, going on from that of the ones before them."""
    for batch in batches:
        for array in jax.tree.leaves(batch):
            before = zlib.crc32(array.ravel().view(np.uint8), before)
    return before
