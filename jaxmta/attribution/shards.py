"""Dealing a log's rows by user, so that a small part of it at a time can be put in order."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

_SHARD_BITS = 6
_DEALT_ROWS = 2**18  # fewer than this are one shard
_HELD_BYTES = 2**30


class Shards:
    """Frames with a 64-bit `key`, dealt by its leading bits. Past a gigabyte they wait in temporary files.

    Use it in a `with` block, which removes those files.
    """

    def __init__(self) -> None:
        self._waiting: list[pl.DataFrame] = []
        self._dealt: list[list[pl.DataFrame | Path]] = []
        self._bytes = 0.0
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> "Shards":
        return self

    def __exit__(self, *_: object) -> None:
        self._dealt.clear()
        if self._folder is not None:
            self._folder.cleanup()

    def add(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        if sum(map(len, self._waiting)) >= _DEALT_ROWS:
            self._deal()

    def finish(self) -> range:
        """The shards' numbers, in order of key."""
        if not self._dealt:
            self._dealt.append([_stacked(self._waiting)])
        elif self._waiting:
            self._deal()
        return range(len(self._dealt[0]))

    def __getitem__(self, shard: int) -> pl.DataFrame:
        """A shard's rows, in the order in which they were added."""
        parts = (dealt[shard] for dealt in self._dealt)
        return _stacked([pl.read_ipc(part.read_bytes()) if isinstance(part, Path) else part for part in parts])

    def _deal(self) -> None:
        frame, self._waiting = _stacked(self._waiting), []
        shard = (frame["key"].to_numpy() >> np.uint64(64 - _SHARD_BITS)).astype(np.uint8)
        frame, sizes = frame[np.argsort(shard, stable=True)], np.bincount(shard, minlength=2**_SHARD_BITS)
        parts = [
            frame.slice(int(start), int(size)) for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True)
        ]
        self._bytes += frame.estimated_size()
        self._dealt.append([self._filed(*each) for each in enumerate(parts)] if self._bytes > _HELD_BYTES else [*parts])

    def _filed(self, shard: int, part: pl.DataFrame) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="jaxmta-")
        path = Path(self._folder.name, f"{len(self._dealt)}-{shard}.arrow")
        part.write_ipc(path)
        return path


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)
