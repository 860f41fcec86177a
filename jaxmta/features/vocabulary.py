"""From a field's values to its rows in a table of weights."""

import dataclasses
import functools
import zlib
from collections.abc import Iterable

import numpy as np
import polars as pl

from jaxmta.features.columns import Categories
from jaxmta.records import record

_GOLDEN_RATIO = np.uint32(0x9E3779B1)
_KEYS_A_SEARCH = 32  # with more keys than this a value, searching for the values beats hashing the keys
_FEW_VALUES = 256


@record("features.Vocabulary")
@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """Row `i + 1` belongs to `keys[i]`, a value or its hash bucket. All other values share row 0."""

    keys: pl.Series
    counts: np.ndarray
    hash_buckets: int | None

    @functools.cached_property
    def is_mostly_known(self) -> bool:
        """Whether most of the training entries have a row of their own."""
        return bool(2 * self.counts[0] < self.counts.sum())

    def rows(self, column: Categories, offset: int = 0) -> np.ndarray:
        """The row of each entry, counted from `offset`."""
        wanted = _keys(column.levels, self.hash_buckets)
        few = len(self.keys) and len(wanted) <= max(len(self.keys) // _KEYS_A_SEARCH, _FEW_VALUES)
        rows = self._searched(wanted) if few else self._joined(wanted)
        return (rows + offset).astype(np.int32).take(column.codes)

    def _searched(self, wanted: pl.Series) -> np.ndarray:
        places = np.minimum(self.keys.search_sorted(wanted, "left").to_numpy(), len(self.keys) - 1)
        return (places + 1) * (self.keys.gather(places) == wanted).to_numpy()

    def _joined(self, wanted: pl.Series) -> np.ndarray:
        known = self.keys.to_frame("key").with_row_index("row", offset=1)
        return (
            wanted.to_frame("key")
            .join(known, on="key", how="left", maintain_order="left")["row"]
            .fill_null(0)
            .to_numpy()
        )


class Tally:
    """How often each key occurs, over any number of pieces, in memory that follows the distinct keys."""

    def __init__(self, hash_buckets: int | None, parts: Iterable[pl.DataFrame] = ()) -> None:
        self._hash_buckets, self._parts = hash_buckets, list(parts)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self._hash_buckets, [*self._parts, *other._parts])

    def add(self, column: Categories) -> None:
        self._parts.append(pl.DataFrame({"key": _keys(column.levels, self._hash_buckets), "count": column.counts()}))
        if sum(map(len, self._parts[1:])) > len(self._parts[0]):  # so each key is summed but a few times
            self._parts = [self._summed()]

    def vocabulary(self, min_count: int) -> Vocabulary:
        """Give a row to each key that occurs `min_count` times, in sorted order."""
        summed = self._summed()
        kept = summed.filter(pl.col("count") >= min_count).sort("key")
        counts = kept["count"].to_numpy()
        return Vocabulary(
            kept["key"].rechunk(), np.append(summed["count"].sum() - counts.sum(), counts), self._hash_buckets
        )

    def _summed(self) -> pl.DataFrame:
        return pl.concat(self._parts).group_by("key").agg(pl.sum("count"))


def _keys(levels: pl.Series, hash_buckets: int | None) -> pl.Series:
    """The values, or their buckets.

    CRC-32 is the same in every process and version, which neither Python's hash nor polars' is. It is linear,
    so it is scrambled by a multiplication, whose high bits choose the bucket.
    """
    if hash_buckets is None:
        return levels
    checksums = np.fromiter(map(zlib.crc32, levels.cast(pl.Binary).to_list()), np.uint32, len(levels))
    return pl.Series((checksums * _GOLDEN_RATIO).astype(np.int64) * hash_buckets >> 32)
