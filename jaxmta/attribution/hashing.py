"""Finding rows by 64-bit hash."""

import dataclasses
from functools import cached_property

import numpy as np

from jaxmta.numbering import in_order
from jaxmta.records import record


def scramble(numbers: np.ndarray) -> np.ndarray:
    """64 well-mixed bits for each whole number, by SplitMix64's output function. No two numbers share them."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


@record("attribution.Index")
@dataclasses.dataclass(frozen=True, eq=False)
class Index:
    """Rows by hash, for billions of searches that mostly fail. A hash's leading bits say whether and where to look.

    Attributes:
        hashes: sorted, and closed by the largest so that every search ends.
        rows: the row of each.
    """

    hashes: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Index":
        order, ordered = in_order(hashes)
        return cls(np.append(ordered, np.uint64(2**64 - 1)), order)

    def _leading(self, hashes: np.ndarray, extra_bits: int) -> np.ndarray:
        return (hashes >> np.uint64(64 - len(self.hashes).bit_length() - extra_bits)).view(np.int64)

    @cached_property
    def _occupied(self) -> np.ndarray:
        return np.bincount(self._leading(self.hashes, 3)) > 0

    @cached_property
    def _directory(self) -> np.ndarray:
        counts = np.bincount(self._leading(self.hashes, 1))
        return (np.cumsum(counts) - counts).astype(np.int32)

    def find(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these hashes are here, counting through the flattened array, and their rows."""
        likely = np.flatnonzero(self._occupied.take(self._leading(hashes, 3), mode="clip"))
        wanted = hashes.take(likely)
        place = self._directory.take(self._leading(wanted, 1)).astype(np.int64)
        met = self.hashes.take(place)
        behind = np.flatnonzero(met < wanted)
        while len(behind):
            place[behind] += 1
            met[behind] = self.hashes.take(place[behind])
            behind = behind[met[behind] < wanted[behind]]
        found = np.flatnonzero(met == wanted)
        return likely.take(found), self.rows.take(place.take(found))
