"""Coordinates in which the loss is nearly a sphere, so that L-BFGS needs tens of steps rather than hundreds.

The map is linear and invertible, so it changes the path to the optimum and never the optimum. It whitens the
Hessian that the loss would have if the fields were independent and every click were equally informative:

1. The logit and the log rate are turned onto the axes of one click's information, h.
2. Features are centred, which frees the biases from them.
3. A field whose values have counts c, of n in all, then has the Hessian diag(h c + penalty) - h c c' / n.
   Its inverse square root is a scaling and a rank-one update. The update matters: raising all of a field's
   weights while lowering the bias changes the penalty alone, so the loss is nearly flat that way.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Rows

_LEAST_CURVATURE = 1e-3  # of a weight that neither the data nor the penalty holds


def coordinates(
    origin: Weights, rows: Rows, penalty: ArrayLike, information: Float[Array, "2 2"]
) -> Callable[[Weights], Weights]:
    """The map from whitened coordinates to weights. Zero goes to `origin`, where `information` holds."""
    weight = rows.counts.astype(origin.bias.dtype)
    weight = weight / jnp.maximum(weight.sum(), jnp.finfo(weight.dtype).tiny)
    curvature, axes = _principal_axes(information)
    penalty = jnp.maximum(penalty, _LEAST_CURVATURE)

    shares, fields = _shares(rows.indices, weight, len(origin.table))
    whiten_table = _table_whitening(shares, fields, rows.indices.shape[1], curvature, penalty)
    means = jnp.sum(weight[:, None] * rows.numbers, axis=0)[:, None]
    variances = jnp.sum(weight[:, None] * (rows.numbers - means.T) ** 2, axis=0)[:, None]

    def to_weights(position: Weights) -> Weights:
        table = whiten_table(position.table)
        slopes = position.slopes / jnp.sqrt(variances * curvature + penalty)
        bias = position.bias / jnp.sqrt(curvature) - (shares * table).sum(0) - (means * slopes).sum(0)
        return jax.tree.map(
            lambda start, move: start + move[..., :1] * axes[0] + move[..., 1:] * axes[1],
            origin,
            Weights(bias, table, slopes),
        )

    return to_weights


def _principal_axes(fisher: Float[Array, "2 2"]) -> tuple[Float[Array, "2"], Float[Array, "2 2"]]:
    """Eigenvalues, and eigenvectors as rows. The added 1 keeps steps short where the log says nothing."""
    angle = jnp.arctan2(2 * fisher[0, 1], fisher[0, 0] - fisher[1, 1]) / 2
    axes = jnp.array([[jnp.cos(angle), jnp.sin(angle)], [-jnp.sin(angle), jnp.cos(angle)]])
    return 1 + jnp.abs(jnp.sum(axes[:, :, None] * fisher * axes[:, None, :], axis=(1, 2))), axes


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
    curvature: Float[Array, "2"],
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
