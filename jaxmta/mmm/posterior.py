"""Functions of one draw, taken over all draws a chunk at a time, so that memory stays small."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxmta import padding, threads
from jaxmta.compiling import for_small_arrays
from jaxmta.mmm.shapes import Shape

_VALUES_A_CHUNK = 500_000
LOW, HIGH = 0.05, 0.95


def each(function: Callable[..., Any], shape: Shape, parameters: Mapping[str, np.ndarray], *arrays: Any) -> Any:
    """`function(shape, draw, *arrays)` in float64, stacked over the draws."""
    chunks = threads.each(*_chunks(function, shape, parameters, arrays), "Summing draws")
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *chunks)


def mean(function: Callable[..., Any], shape: Shape, parameters: Mapping[str, np.ndarray], *arrays: Any) -> Any:
    """The mean of `each`, without holding it."""
    chunks = threads.stream(*_chunks(function, shape, parameters, arrays))
    sums = (jax.tree.map(lambda leaf: leaf.sum(axis=0), chunk) for chunk in chunks)
    total = functools.reduce(functools.partial(jax.tree.map, np.add), sums)
    return jax.tree.map(lambda leaf: leaf / _count(parameters), total)


def summary(values: np.ndarray) -> dict[str, np.ndarray]:
    """The mean, the median and the 90% interval over the first axis."""
    low, median, high = np.quantile(values, [LOW, 0.5, HIGH], axis=0)
    return {"mean": values.mean(axis=0), "median": median, "low": low, "high": high}


def _count(parameters: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(parameters.values())))


def _chunks(
    function: Callable[..., Any], shape: Shape, parameters: Mapping[str, np.ndarray], arrays: Any
) -> tuple[Callable[[int], Any], range]:
    """What works out the chunk that starts at a draw, and those draws."""
    count = _count(parameters)
    size = int(np.clip(_VALUES_A_CHUNK // sum(np.size(leaf) for leaf in jax.tree.leaves(arrays)), 1, 500))

    def work(start: int) -> Any:
        threads.checkpoint()
        chunk = {name: padding.pad(values[start : start + size], size, fill=1) for name, values in parameters.items()}
        with jax.enable_x64(True):
            found = jax.device_get(for_small_arrays(_over_chunk, (0,))(function, shape, chunk, arrays))
        return jax.tree.map(lambda leaf: leaf[: count - start], found)

    return work, range(0, count, size)


def _over_chunk(function: Callable[..., Any], shape: Shape, chunk: Mapping[str, jax.Array], arrays: Any) -> Any:
    return jax.vmap(lambda draw: function(shape, draw, *arrays))(chunk)
