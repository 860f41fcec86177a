"""Coordinates in which the loss is nearly a sphere, so that L-BFGS needs tens of steps rather than hundreds.

The map is linear and invertible, so it changes the path to the optimum and never the optimum. It whitens the
Hessian that the loss would have if the fields were independent and every click were equally informative:

1. Features are centred, which frees from them the parameters that all clicks share: the biases and those of
   the distribution. These are whitened together.
2. The features' weights on the logit and the log rates are turned onto the axes of one click's information, h.
3. A field whose values have counts c, of n in all, then has the Hessian diag(h c + penalty) - h c c' / n.
   Its inverse square root is a scaling and a rank-one update. The update matters: raising all of a field's
   weights while lowering the bias changes the penalty alone, so the loss is nearly flat that way.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxmta import matrices
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Information, Rows

LEAST_CURVATURE = 1e-3  # of a weight that neither the data nor the penalty holds


class Move(NamedTuple):
    """A point in the whitened coordinates."""

    shared: Float[Array, "shared"]
    table: Float[Array, "size scores"]
    slopes: Float[Array, "numeric scores"]

    @classmethod
    def none(cls, weights: Weights) -> "Move":
        shared = jnp.zeros(len(weights.bias) + len(weights.distribution.parameters), weights.bias.dtype)
        return cls(shared, jnp.zeros_like(weights.table), jnp.zeros_like(weights.slopes))


def coordinates(origin: Weights, rows: Rows, penalty: ArrayLike, information: Information) -> Callable[[Move], Weights]:
    """The map from whitened coordinates to weights. Zero goes to `origin`, where `information` holds."""
    weight = rows.counts.astype(origin.bias.dtype)
    weight = weight / jnp.maximum(weight.sum(), jnp.finfo(weight.dtype).tiny)
    scores = len(origin.bias)
    curvature, axes = jnp.linalg.eigh(information.data[:scores, :scores], symmetrize_input=False)
    curvature = 1 + jnp.abs(curvature)
    whiten_shared = _shared_whitening(information.data + information.prior)
    penalty = jnp.maximum(penalty, LEAST_CURVATURE)

    shares, fields = _shares(rows.indices, weight, len(origin.table))
    whiten_table = _table_whitening(shares, fields, rows.indices.shape[1], curvature, penalty)
    means = jnp.sum(weight[:, None] * rows.numbers, axis=0)[:, None]
    variances = jnp.sum(weight[:, None] * (rows.numbers - means.T) ** 2, axis=0)[:, None]

    def turn(move: Array) -> Array:
        return functools.reduce(jnp.add, (move[:, axis, None] * axes[:, axis] for axis in range(scores)))

    def to_weights(move: Move) -> Weights:
        table = turn(whiten_table(move.table))
        slopes = turn(move.slopes / jnp.sqrt(variances * curvature + penalty))
        shared = matrices.dot(whiten_shared, move.shared)
        return Weights(
            origin.bias + shared[:scores] - (shares * table).sum(0) - (means * slopes).sum(0),
            origin.table + table,
            origin.slopes + slopes,
            origin.distribution._replace(parameters=origin.distribution.parameters + shared[scores:]),
        )

    return to_weights


def _shared_whitening(information: Float[Array, "shared shared"]) -> Float[Array, "shared shared"]:
    """The added 1 keeps steps short where the log says nothing, and the rest outweighs rounding."""
    padding = 1 + 100 * jnp.finfo(information.dtype).eps * jnp.diag(information)
    return matrices.inverse_root(information + jnp.diag(padding)).T


def _shares(
    indices: Int[Array, "rows fields"], weight: Float[Array, "rows"], size: int
) -> tuple[Float[Array, "size 1"], Int[Array, "size"]]:
    """For each row of the table, the share of the clicks that use it, and the field that it is in."""

    def add_field(found: tuple[Array, Array], field: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        (shares, fields), (number, column) = found, field
        added = shares.at[column].add(weight, mode="promise_in_bounds", wrap_negative_indices=False)
        return (added, jnp.where(added > shares, number, fields)), None

    found = jnp.zeros(size, weight.dtype), jnp.zeros(size, jnp.int32)
    if indices.size:
        found, _ = jax.lax.scan(add_field, found, (jnp.arange(indices.shape[1], dtype=jnp.int32), indices.T))
    return found[0][:, None], found[1]


def _table_whitening(
    shares: Float[Array, "size 1"],
    fields: Int[Array, "size"],
    field_count: int,
    curvature: Float[Array, "scores"],
    penalty: ArrayLike,
) -> Callable[[Array], Array]:
    """Multiplication by the inverse square root of each field's Hessian (Sherman and Morrison's formula)."""

    def field_sums(values: Array) -> Array:
        return jax.ops.segment_sum(values, fields, max(field_count, 1))

    scale = jax.lax.rsqrt(shares * curvature + penalty)
    flat = shares * scale
    length, left = field_sums(flat * flat), field_sums(flat * scale * penalty)
    stretch = jnp.where(left > 0, (jax.lax.rsqrt(left) - 1) / length, 0)
    return lambda table: scale * (table + flat * (stretch * field_sums(flat * table))[fields])
