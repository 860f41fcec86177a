"""Dealing a log's rows by user, so that a small part of it at a time can be put in order."""

import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta.attribution.hashing import scramble

_SHARD_BITS = 6
_DEALT_ROWS = 2**18  # fewer than this are one shard
_HELD_BYTES = 2**30


def keys(users: pl.Series) -> np.ndarray:
    """A 64-bit hash of each user, whose leading bits are their shard."""
    if users.dtype == pl.String:
        return users.hash().to_numpy()
    return scramble(users.cast(pl.UInt64, wrap_numerical=True).to_numpy())


class Dealt(NamedTuple):
    """A frame in order of its users' shards, and where each shard starts. Any thread can make one."""

    frame: pl.DataFrame
    offsets: list[int]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Dealt":
        row_bits = 32 - _SHARD_BITS
        packed = (keys(frame["user"]) >> np.uint64(64 - _SHARD_BITS)).astype(np.uint32) << np.uint32(row_bits)
        packed |= np.arange(len(frame), dtype=np.uint32)
        packed.sort()
        starts = packed.searchsorted(np.arange(2**_SHARD_BITS, dtype=np.uint32) << np.uint32(row_bits))
        order = (packed & np.uint32(2**row_bits - 1)).astype(np.int64)
        return cls(pl.DataFrame([_gathered(column, order) for column in frame]), [*starts.tolist(), len(frame)])


class Shards:
    """Frames by shard. Past a gigabyte they wait in temporary files, which the end of a `with` block removes."""

    def __init__(self) -> None:
        self._waiting: list[Dealt] = []
        self._held: list[list[pl.DataFrame | Path]] = []
        self._bytes = 0.0
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> "Shards":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.clear()
        if self._folder is not None:
            self._folder.cleanup()

    def add(self, dealt: Dealt) -> None:
        self._waiting.append(dealt)
        if sum(len(each.frame) for each in self._waiting) >= _DEALT_ROWS:
            self._hold()

    def finish(self) -> range:
        """The shards' numbers, in order of key."""
        if not self._held:
            self._held.append([_stacked([each.frame for each in self._waiting])])
        elif self._waiting:
            self._hold()
        return range(len(self._held[0]))

    def __getitem__(self, shard: int) -> pl.DataFrame:
        """A shard's rows. Each user's are in the order in which they were added."""
        parts = (held[shard] for held in self._held)
        return _stacked([pl.read_ipc(part.read_bytes()) if isinstance(part, Path) else part for part in parts])

    def _hold(self) -> None:
        first, *more = waiting = self._waiting
        frame, offsets = Dealt.of(_stacked([each.frame for each in waiting])) if more else first
        parts = [frame[start:stop] for start, stop in itertools.pairwise(offsets)]
        self._waiting, self._bytes = [], self._bytes + frame.estimated_size()
        self._held.append([self._filed(*each) for each in enumerate(parts)] if self._bytes > _HELD_BYTES else [*parts])

    def _filed(self, shard: int, part: pl.DataFrame) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="jaxmta-")
        path = Path(self._folder.name, f"{len(self._held)}-{shard}.arrow")
        part.write_ipc(path)
        return path


def _gathered(column: pl.Series, order: np.ndarray) -> pl.Series:
    """NumPy gathers plain columns faster, as it asks for its memory in huge pages."""
    plain = column.dtype in (pl.UInt8, pl.Int32, pl.Int64, pl.Float64) and not column.has_nulls()
    return pl.Series(column.name, column.to_numpy().take(order)) if plain else column.gather(order)


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)
