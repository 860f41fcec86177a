"""The linear map from a click's features to its scores, the logit and the log rate."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxmta.delay.distributions import EXPONENTIAL, Distribution
from jaxmta.records import record


@record("delay.Weights")
class Weights(NamedTuple):
    """All that a fit learns. The arrays' last axis holds the weight on the logit, then on each log rate."""

    bias: Float[Array, "scores"]
    table: Float[Array, "size scores"]
    slopes: Float[Array, "numeric scores"]
    distribution: Distribution = EXPONENTIAL


def scores(
    weights: Weights, indices: Int[Array, "rows fields"], numbers: Float[Array, "rows numeric"]
) -> tuple[Float[Array, "rows"], Float[Array, "rows *stages"]]:
    """Each row's logit and log rate. Its indices must lie within the table."""
    chex.assert_rank([indices, numbers], 2)
    chex.assert_equal_shape_prefix([indices, numbers], 1)
    table = jnp.asarray(weights.table)

    # A field at a time: XLA's gather and scatter on a CPU are several times slower on all fields at once.
    # The checkpoint spares the gradient a copy of the indices.
    @functools.partial(jax.checkpoint, prevent_cse=False)
    def add_field(total: Array, column: Array) -> tuple[Array, None]:
        return total + table.at[column].get(mode="promise_in_bounds", wrap_negative_indices=False), None

    total = weights.bias + jnp.matmul(numbers, weights.slopes, precision="highest")
    if indices.size:
        total, _ = jax.lax.scan(add_field, total, indices.T)
    return total[:, 0], total[:, 1] if total.shape[1] == 2 else total[:, 1:]
