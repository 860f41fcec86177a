"""Folding fields with few ids into the towers' first layer, which gives the same logits for less work.

A field costs three products as wide as its embedding: one forward and two back. Multiplying its few table
rows into the layer's kernel first leaves a one-hot input, which costs two products as wide as it has ids.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta import padding
from jaxmta.esmm.network import Params
from jaxmta.features import Encoded

_LEAST_BATCH = 1024  # under this, folding the kernels costs more than it saves


class Folding(NamedTuple):
    """The columns of `indices` that stay, and the table rows of the others, each with its column."""

    kept: Int[ArrayLike, "kept"]
    rows: Int[ArrayLike, "rows"]
    columns: Int[ArrayLike, "rows"]


def plan_folding(offsets: np.ndarray, embedding_size: int, batch_size: int) -> Folding | None:
    """Which fields to fold, if any, where column `f` of `indices` runs from `offsets[f]` to `offsets[f + 1]`."""
    sizes = np.diff(offsets)
    small = np.flatnonzero(2 * sizes < 3 * embedding_size)
    if batch_size < _LEAST_BATCH or not len(small):
        return None
    rows = np.concatenate([np.arange(offsets[field], offsets[field + 1]) for field in small])
    width = padding.bucket(len(rows), least=16)
    parts = (
        np.delete(np.arange(len(sizes)), small),
        padding.pad(rows, width, fill=-1),
        padding.pad(np.repeat(small, sizes[small]), width),
    )
    return Folding(*(part.astype(np.int32) for part in parts))


def fold_features(folding: Folding, features: Encoded) -> Encoded:
    """The features, with the folded fields as one-hot numbers."""
    one_hot = features.indices[:, folding.columns] == folding.rows
    numbers = jnp.concatenate([features.numbers, one_hot.astype(features.numbers.dtype)], axis=1)
    return features._replace(indices=features.indices[:, folding.kept], numbers=numbers)  # type: ignore[arg-type]


def fold_tower(
    folding: Folding, tower: Params, vectors: Float[Array, "rows embedding"], fields: int
) -> Params:
    """A tower for `fold_features`. `vectors` is the table at `folding.rows`; `fields` counts all columns."""
    width = fields * vectors.shape[1]
    by_field, by_list = jnp.split(tower["embedded"]["kernel"], [width])
    placed = jax.nn.one_hot(folding.columns, fields, dtype=vectors.dtype)[:, :, None] * vectors[:, None, :]
    kept = jax.lax.collapse(by_field.reshape(fields, vectors.shape[1], -1)[folding.kept], 0, 2)
    return tower | {
        "embedded": tower["embedded"] | {"kernel": jnp.concatenate([kept, by_list])},
        "numbers": {
            "kernel": jnp.concatenate([tower["numbers"]["kernel"], placed.reshape(-1, width) @ by_field])
        },
    }
