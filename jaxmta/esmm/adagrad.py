"""Row-wise Adagrad, at a cost that depends on the batch and not on the size of the table."""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int


class Table(NamedTuple):
    """Embeddings, each row's sum of mean squared gradients, and scratch space for finding repeats."""

    rows: Float[Array, "size embedding"]
    squares: Float[Array, "size"]
    slots: Int[Array, "size"]


def start_table(rows: Float[Array, "size embedding"], damping: float = 0.1) -> Table:
    """`damping` starts each sum of squares, so that a rare id does not leap at its first gradient."""
    chex.assert_rank(rows, 2)
    return Table(rows, jnp.full(len(rows), damping, rows.dtype), jnp.zeros(len(rows), jnp.int32))


def update_table(
    table: Table,
    indices: Sequence[Int[Array, "..."]],
    gradients: Sequence[Float[Array, "... embedding"]],
    rate: Float[ArrayLike, ""],
) -> Table:
    """One step, from gradients with respect to `table.rows[index]` for each array in `indices`.

    With g a row's gradient summed over its occurrences: squares += mean(g^2); row -= rate g / sqrt(squares).
    Rows that do not occur have g = 0, so this equals the same update on the whole table.
    """
    size, width = table.rows.shape
    flat = jnp.concatenate([index.ravel() for index in indices])
    places = jnp.arange(len(flat), dtype=table.slots.dtype)
    # Whichever occurrence of a row writes last collects the gradients of them all, which saves a sort.
    slots = table.slots.at[flat].set(places)
    summed = jnp.zeros((len(flat), width), table.rows.dtype)
    for index, gradient in zip(indices, gradients, strict=True):
        chex.assert_shape(gradient, (*index.shape, width))
        summed = summed.at[slots[index.ravel()]].add(gradient.reshape(-1, width))
    once = jnp.where(slots[flat] == places, flat, size)
    squares = table.squares.at[once].add(jnp.mean(summed**2, axis=1), mode="drop")
    moves = summed * rate * -jax.lax.rsqrt(squares[flat])[:, None]
    return Table(table.rows.at[once].add(moves, mode="drop"), squares, slots)
