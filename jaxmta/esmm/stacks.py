"""Cutting any number of rows into stacks of batches, whose shapes do not depend on that number."""

import itertools
from collections.abc import Iterator

import jax
import numpy as np

from jaxmta.esmm.training import Batch

_LOOKUPS_A_CALL = 2**21
_ROWS_A_CALL = 2**17
_STEPS_A_CALL = 128
_SPARE_ITEMS = 1.2


def stack(data: Batch, batch_size: int, devices: int = 1) -> Iterator[tuple[Batch, int]]:
    """Stacks of batches, each with the number of them that are not padding.

    A batch is cut into a part for each device. A stack holds the first device's parts, then the second's, and so on.
    """
    rows, size = len(data.click), -(-batch_size // devices)
    starts = np.arange(0, rows, batch_size)[:, None] + np.minimum(size * np.arange(devices), batch_size)
    parts = data.cut(np.append(np.minimum(starts, rows), rows))
    counts = np.reshape(
        [0 if data.features.items is None else len(part.features.items) for part in parts], starts.shape
    )
    done = 0
    for room, alike in itertools.groupby(_item_rooms(counts.max(axis=1), size * counts.sum() / max(rows, 1))):
        most = min(_LOOKUPS_A_CALL // (size * data.features.indices.shape[1] + room), _ROWS_A_CALL // size)
        depth, end = int(np.clip(most // devices, 1, _STEPS_A_CALL)), done + len(list(alike))
        for first in range(done, end, depth):
            last = min(first + depth, end)
            yield _stacked(parts[first * devices : last * devices], devices, depth, size, room), last - first
        done = end


def room_for(count: int, least: int) -> int:
    """`least`, times the first power of four that makes room for `count`."""
    return least if count <= least else room_for(count, 4 * least)


def _stacked(parts: list[Batch], devices: int, depth: int, size: int, room: int) -> Batch:
    def filled(length: int, *arrays: np.ndarray) -> np.ndarray:
        whole = np.zeros((devices * depth, length, *arrays[0].shape[1:]), arrays[0].dtype)
        for number, array in enumerate(arrays):
            whole[number % devices * depth + number // devices, : len(array)] = array
        return whole

    lengths = jax.tree.map(lambda _: size, parts[0])
    if lengths.features.items is not None:
        lengths = lengths._replace(features=lengths.features._replace(items=room))
    return jax.tree.map(filled, lengths, *parts)


def _item_rooms(counts: np.ndarray, mean: float) -> list[int]:
    """How many items each batch's parts are padded to: a little over the mean, or that times a power of four.

    So a very long list slows its own batch alone, and few shapes are compiled.
    """
    wanted = max(_SPARE_ITEMS * mean, 4)
    half = 2 ** int(np.log2(wanted) - 1)
    usual = int(-(-wanted // half)) * half
    return [room_for(count, usual) for count in counts.tolist()]
