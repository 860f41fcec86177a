"""Sorting, ranking and counting off whole numbers, quickly."""

import numpy as np

from jaxmta import threads

CACHED_CELLS = 2**16  # how many numbers to work on at a time, for them to stay in a core's cache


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


def runs_from(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Runs of consecutive numbers, one after another, as a running sum of the steps between them."""
    if not lengths.all():
        firsts, lengths = firsts[lengths > 0], lengths[lengths > 0]
    starts = np.cumulative_sum(lengths, include_initial=True)
    steps = np.ones(starts[-1], np.int64)
    steps[starts[:-1]] = firsts - np.append(0, (firsts + lengths - 1)[:-1])
    return np.cumsum(steps, out=steps)
