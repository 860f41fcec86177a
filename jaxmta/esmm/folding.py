"""Folding fields with few ids into the towers' first layer, which gives the same logits for less work.

A field costs three products as wide as its embedding: one forward and two back. Multiplying its few table
rows into the layer's kernel first leaves a one-hot input, which costs two products as wide as it has ids.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxmta import padding
from jaxmta.esmm.network import Params
from jaxmta.features import Encoded

_LEAST_BATCH = 1024  # under this, folding the kernels costs more than it saves


class Folding(NamedTuple):
    """The columns of `indices` that stay, and the table rows of the others, each marked with its column."""

    kept: Int[Array | np.ndarray, "kept"]
    rows: Int[Array | np.ndarray, "rows"]
    marks: Bool[Array | np.ndarray, "rows fields"]


def plan_folding(offsets: np.ndarray, embedding_size: int, batch_size: int) -> Folding | None:
    """Which fields to fold, if any. Column `f` of `indices` runs from `offsets[f]` to `offsets[f + 1]`."""
    sizes = np.diff(offsets)
    small = np.flatnonzero(2 * sizes < 3 * embedding_size)
    if batch_size < _LEAST_BATCH or not len(small):
        return None
    rows = np.concatenate([np.arange(offsets[field], offsets[field + 1]) for field in small])
    width = padding.bucket(len(rows), least=16)
    return Folding(
        kept=np.delete(np.arange(len(sizes), dtype=np.int32), small),
        rows=padding.pad(rows.astype(np.int32), width, fill=-1),
        marks=padding.pad(np.repeat(small, sizes[small])[:, None] == np.arange(len(sizes)), width),
    )


def fold_features(folding: Folding, features: Encoded) -> Encoded:
    """The features, with the folded fields as one-hot numbers."""
    one_hot = features.indices[..., folding.marks.argmax(axis=1)] == folding.rows
    numbers = jnp.concatenate([features.numbers, one_hot.astype(features.numbers.dtype)], axis=-1)
    return features._replace(indices=features.indices[..., folding.kept], numbers=numbers)  # type: ignore[arg-type]


def fold_tower(folding: Folding, tower: Params, vectors: Float[Array, "rows embedding"]) -> Params:
    """The tower that takes `fold_features`. `vectors` is the table at `folding.rows`."""
    placed = folding.marks[:, :, None] * vectors[:, None, :]
    _, fields, embedding_size = placed.shape
    for_fields, for_lists = jnp.split(tower["embedded"]["kernel"], [fields * embedding_size])
    for_kept = jax.lax.collapse(for_fields.reshape(fields, embedding_size, -1)[folding.kept], 0, 2)
    for_one_hot = jax.lax.collapse(placed, 1) @ for_fields
    return tower | {
        "embedded": tower["embedded"] | {"kernel": jnp.concatenate([for_kept, for_lists])},
        "numbers": {"kernel": jnp.concatenate([tower["numbers"]["kernel"], for_one_hot])},
    }
