"""Rounding array sizes up, so that new data of a similar size reuses a compiled program."""

import math

import numpy as np
from numpy.typing import ArrayLike

_ALIGNMENT = 64


def bucket(size: int, least: int = 8) -> int:
    """The next of eight sizes between two powers of two, which wastes an eighth at most."""
    step = max(least, 1 << max(size.bit_length() - 4, 0))
    return max(-(-size // step), 1) * step


def pad(array: ArrayLike, size: int, fill: float = 0, axis: int = 0) -> np.ndarray:
    """The array, lengthened to `size` along one axis."""
    array = np.asarray(array)
    shape, before = list(array.shape), (slice(None),) * (axis % array.ndim)
    shape[axis] = size
    padded = _aligned(shape, array.dtype)
    padded[*before, : array.shape[axis]], padded[*before, array.shape[axis] :] = array, fill
    return padded


def _aligned(shape: list[int], dtype: np.dtype) -> np.ndarray:
    """An empty array whose address lets JAX use it on a CPU without a copy."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
