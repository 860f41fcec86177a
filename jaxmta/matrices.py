"""Algebra on small matrices, as plain array operations that XLA fuses."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def dot(matrix: Array, vector: Array) -> Array:
    """A matrix-vector product, which at these sizes is quicker as a sum, and keeps full precision on a GPU."""
    return jnp.sum(matrix * vector[..., None, :], axis=-1)


def inverse_root(matrix: Float[Array, "size size"]) -> Float[Array, "size size"]:
    """The inverse of the lower Cholesky factor, by elimination.

    At these sizes it is quicker than LAPACK, whose threads would also spin on cores that have other work.
    """
    size = len(matrix)

    def eliminate(pivot: Array, rows: Array) -> Array:
        row, place = rows[pivot] * jax.lax.rsqrt(rows[pivot, pivot]), jnp.arange(size)[:, None]
        return jnp.where(place == pivot, row, rows - jnp.where(place > pivot, row[:size, None], 0) * row)

    both = jnp.hstack([matrix, jnp.eye(size, dtype=matrix.dtype)])
    return jax.lax.fori_loop(0, size, eliminate, both)[:, size:] if size else matrix
