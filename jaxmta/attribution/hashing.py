"""Numbering names and codes, and finding values by 64-bit hash."""

import dataclasses
from functools import cached_property

import numpy as np
import polars as pl

from jaxmta.records import record


def scramble(numbers: np.ndarray) -> np.ndarray:
    """64 well-mixed bits for each whole number, by SplitMix64's output function."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def number(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where one example of each distinct code is, and each code's rank among them. No code is negative."""
    if codes.max(initial=0) > 8 * len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    example = np.full(int(codes.max(initial=0)) + 1, -1)
    example[codes] = np.arange(len(codes))
    return example[example >= 0], (np.cumsum(example >= 0) - 1)[codes]


def encode(names: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct names, and each name's index among them; -1 where there is none."""
    distinct = names.drop_nulls().unique(maintain_order=True)
    return distinct.to_list(), names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


@record("attribution.Lookup")
@dataclasses.dataclass(frozen=True, eq=False)
class Lookup:
    """Values by hash, for many millions of searches: a hash's leading bits say where to start looking."""

    hashes: np.ndarray
    values: np.ndarray
    default: float

    @classmethod
    def of(cls, hashes: np.ndarray, values: np.ndarray, default: float) -> "Lookup":
        """Sorted, and closed by the largest hash so that every search ends."""
        order, largest = np.argsort(hashes), np.array([np.iinfo(np.uint64).max], np.uint64)
        return cls(np.concatenate([hashes[order], largest]), np.append(values[order], default), default)

    @cached_property
    def _directory(self) -> tuple[np.uint64, np.ndarray]:
        bits = len(self.hashes).bit_length() + 1
        shift = np.uint64(64 - bits)
        counts = np.bincount((self.hashes >> shift).astype(np.int64), minlength=2**bits)
        return shift, (np.cumsum(counts) - counts).astype(np.int32)

    def __getitem__(self, hashes: np.ndarray) -> np.ndarray:
        (shift, directory), wanted = self._directory, hashes.ravel()
        place = directory.take((wanted >> shift).view(np.int64)).astype(np.int64)
        met = self.hashes.take(place)
        behind = np.flatnonzero(met < wanted)
        while len(behind):
            place[behind] += 1
            met[behind] = self.hashes.take(place[behind])
            behind = behind[met[behind] < wanted[behind]]
        return np.where(met == wanted, self.values.take(place), self.default).reshape(hashes.shape)
