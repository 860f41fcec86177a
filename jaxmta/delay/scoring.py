"""Running the core's row-by-row functions from the host, in 64-bit floats.

Rows go through in blocks of fixed lengths, so that a compiled program serves tables of every size.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxmta import padding
from jaxmta.compiling import for_small_arrays
from jaxmta.delay import likelihood, linear, objective
from jaxmta.delay.distributions import Distribution
from jaxmta.delay.linear import Weights

BLOCK = 4096

_CERTAIN = 40.0  # the logit of a click that converts for sure
_FEW = 32  # a block for the few rows of an online request


class Scorer:
    """A model on the device. `window` is in days, as all times here are."""

    def __init__(self, weights: Weights, window: float | None) -> None:
        if isinstance(weights.table, np.ndarray):
            weights = weights._replace(table=padding.pad(weights.table, table_length(len(weights.table))))
        with jax.enable_x64(True):
            self._linear = jax.device_put(Weights(*weights[:3]))
            self._delays = jax.device_put((weights.distribution, window))

    def scores(self, indices: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's logit and log rate."""
        return _in_blocks(functools.partial(for_small_arrays(linear.scores), self._linear), indices, numbers)

    def converts_between(self, logit: np.ndarray, log_rate: np.ndarray, *times: ArrayLike) -> np.ndarray:
        spread = (np.broadcast_to(time, logit.shape) for time in times)
        function = functools.partial(for_small_arrays(_converts_between), *self._delays)
        return _in_blocks(function, logit, log_rate, *spread)

    def share_within(self, log_rate: np.ndarray, age: ArrayLike) -> np.ndarray:
        """The share of each row's delays that are shorter than its age."""
        return self.converts_between(np.full(len(log_rate), _CERTAIN), log_rate, 0.0, age)

    def with_gradients(self, function: Callable[..., jax.Array], *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        compiled = for_small_arrays(objective.with_gradients, static_argnums=(0,))
        return _in_blocks(functools.partial(compiled, function, *self._delays), *columns)

    def predict(self, indices: np.ndarray, numbers: np.ndarray, age: np.ndarray, within: float) -> list[np.ndarray]:
        """Each row's chance as a new click, its mean delay, and its chance if it is pending at this age."""
        function = functools.partial(for_small_arrays(_predict), self._linear, *self._delays, within)
        return _in_blocks(function, indices, numbers, age, length=_FEW if len(age) <= 4 * _FEW else BLOCK)


def table_length(size: int) -> int:
    """The length to which a table of weights is padded."""
    return padding.bucket(size, least=256)


def _in_blocks(function: Callable[..., Any], *columns: np.ndarray, length: int = BLOCK) -> Any:
    rows = len(columns[0])

    def block(column: np.ndarray, start: int) -> np.ndarray:
        return column[start : start + length] if start + length <= rows else padding.pad(column[start:], length)

    with jax.enable_x64(True):
        parts = [function(*(block(column, start) for column in columns)) for start in range(0, max(rows, 1), length)]
    return jax.tree.map(lambda *blocks: np.concatenate(blocks)[:rows], *parts)


def _converts_between(distribution: Distribution, window: float | None, *columns: jax.Array) -> jax.Array:
    return likelihood.converts_between(*columns, distribution=distribution, window=window)


def _predict(
    weights: Weights, distribution: Distribution, window: float | None, within: float, *columns: jax.Array
) -> list[jax.Array]:
    indices, numbers, age = columns
    logit, log_rate = linear.scores(weights, indices, numbers)
    delays: dict[str, Any] = {"distribution": distribution, "window": window}
    new, pending = (likelihood.converts_between(logit, log_rate, waited, within, **delays) for waited in (0.0, age))
    return [new, likelihood.mean_delay(log_rate, **delays), pending]
