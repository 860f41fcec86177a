"""From a field's values to its rows in a table of weights."""

import dataclasses
import zlib

import numpy as np
import polars as pl

from jaxmta.features.columns import Categories
from jaxmta.records import record

_GOLDEN_RATIO = np.uint32(0x9E3779B1)


@record("features.Vocabulary")
@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """Row `i + 1` belongs to `keys[i]`, a value or its hash bucket. All other values share row 0."""

    keys: pl.Series
    counts: np.ndarray
    hash_buckets: int | None

    @classmethod
    def learn(cls, column: Categories, min_count: int, hash_buckets: int | None) -> "Vocabulary":
        """Give a row to each key that occurs `min_count` times, in sorted order."""
        levels = pl.DataFrame({"key": _keys(column.levels, hash_buckets), "count": column.counts()})
        kept = levels.group_by("key").agg(pl.sum("count")).filter(pl.col("count") >= min_count).sort("key")
        counts = kept["count"].to_numpy()
        return cls(kept["key"], np.append(len(column.codes) - counts.sum(), counts), hash_buckets)

    def rows(self, column: Categories, offset: int = 0) -> np.ndarray:
        """The row of each entry, counted from `offset`."""
        known = self.keys.to_frame("key").with_row_index("row", offset=1)
        levels = _keys(column.levels, self.hash_buckets).to_frame("key")
        rows = levels.join(known, on="key", how="left", maintain_order="left")["row"].fill_null(0)
        return (rows.to_numpy() + offset).astype(np.int32).take(column.codes)


def _keys(levels: pl.Series, hash_buckets: int | None) -> pl.Series:
    """The values, or their buckets.

    CRC-32 is the same in every process and version, which neither Python's hash nor polars' is. It is linear,
    so it is scrambled by a multiplication, whose high bits choose the bucket.
    """
    if hash_buckets is None:
        return levels
    checksums = np.fromiter(map(zlib.crc32, levels.cast(pl.Binary).to_list()), np.uint32, len(levels))
    return pl.Series((checksums * _GOLDEN_RATIO).astype(np.int64) * hash_buckets >> 32)
