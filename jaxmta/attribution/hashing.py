"""Sorting and numbering whole numbers, and finding rows by 64-bit hash."""

import dataclasses
from functools import cached_property

import numpy as np

from jaxmta import threads
from jaxmta.records import record

CACHED_CELLS = 2**16  # how many numbers to work on at a time, for them to stay in a core's cache


def scramble(numbers: np.ndarray) -> np.ndarray:
    """64 well-mixed bits for each whole number, by SplitMix64's output function. No two numbers share them."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of keys that are not negative."""
    return in_order(keys)[0]


def in_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`stable_order`, and the keys in that order.

    Sorting values is several times faster than sorting indices, so each key's low bits give way to its index.
    That leaves little out of order, if anything, and a merge sort mends it in one pass.
    """
    index_bits, spare = len(keys).bit_length(), 64 - int(keys.max(initial=1)).bit_length()
    packed = keys.astype(np.uint64)
    packed >>= np.uint64(max(index_bits - spare, 0))
    packed <<= np.uint64(index_bits)
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= np.uint64(2**index_bits - 1)
    ordered = keys.take(order := packed.view(np.int64))
    if (ordered[1:] >= ordered[:-1]).all():
        return order, ordered
    mended = np.argsort(ordered, stable=True)
    return order.take(mended), ordered.take(mended)


def number(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where one example of each distinct code is, and each code's rank among them. No code is negative."""
    largest = int(codes.max(initial=0))
    rank = np.empty(len(codes), np.int32 if len(codes) < 2**31 else np.int64)
    if largest > 4 * len(codes):
        order, ordered = in_order(codes)
        new = np.append(True, ordered[1:] != ordered[:-1])
        rank[order] = np.cumulative_sum(new[1:], dtype=rank.dtype, include_initial=True)
        return order[new], rank
    example, numbers = np.full(largest + 1, -1, rank.dtype), range(len(codes))
    runs = [slice(first, first + 4 * CACHED_CELLS) for first in numbers[:: 4 * CACHED_CELLS]]
    threads.each(
        lambda run: example.put(codes[run], np.arange(run.start, numbers[run].stop, dtype=rank.dtype)),
        runs,
        "Numbering",
    )
    ranks = np.cumsum(example >= 0, dtype=rank.dtype) - 1
    threads.each(lambda run: ranks.take(codes[run], out=rank[run], mode="clip"), runs, "Numbering")
    return example[example >= 0].astype(np.int64), rank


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
