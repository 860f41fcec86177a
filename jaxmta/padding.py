"""Rounding array sizes up, so that new data of a similar size reuses a compiled program."""

import numpy as np
from numpy.typing import ArrayLike


def bucket(size: int, least: int = 8) -> int:
    """The next of eight sizes between two powers of two, which wastes an eighth at most."""
    step = max(least, 1 << max(size.bit_length() - 4, 0))
    return max(-(-size // step), 1) * step


def pad(array: ArrayLike, size: int, fill: float = 0, axis: int = 0) -> np.ndarray:
    """The array, lengthened to `size` along one axis."""
    array = np.asarray(array)
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return np.pad(array, widths, constant_values=fill)
