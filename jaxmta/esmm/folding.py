"""Folding fields with few ids into the towers' first layer, which gives the same gradients for less work.

A field costs that layer three matrix products over the batch: one forward and two back. Adding up the
layer's gradient by id first leaves the two backward products one row an id, in place of one an impression.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmta.esmm.network import Params
from jaxmta.features import Encoded

_ROWS_AN_ID = 16  # a field is worth folding if a batch has this many rows for each of its ids
_MOST_FOLDED = 32  # each one adds to the time to compile


class Folding(NamedTuple):
    """An order of the fields that puts the folded ones last, and the table rows of each of those."""

    order: Int[Array | np.ndarray, "fields"]
    rows: Int[Array | np.ndarray, "folded ids"]


def plan_folding(offsets: np.ndarray, batch_size: int) -> Folding | None:
    """Which fields to fold, if any. Column `f` of `indices` runs from `offsets[f]` to `offsets[f + 1]`."""
    sizes = np.diff(offsets)
    small = sizes * _ROWS_AN_ID <= batch_size
    small &= np.cumsum(small) <= _MOST_FOLDED
    if not small.any():
        return None
    width = 1 << int(sizes[small].max() - 1).bit_length()
    rows = offsets[:-1][small, None] + np.minimum(np.arange(width), sizes[small, None] - 1)
    return Folding(np.argsort(small, kind="stable").astype(np.int32), rows.astype(np.int32))


def reorder(folding: Folding, features: Encoded) -> Encoded:
    """The features with their fields in the folding's order, as the functions below take them."""
    return features._replace(indices=features.indices[..., folding.order])  # type: ignore[arg-type]


def split_features(folding: Folding, features: Encoded) -> tuple[Encoded, Int[Array, "rows folded"]]:
    """The features without the folded fields, and those fields' ids, each counted from 0."""
    kept, folded = jnp.split(features.indices, [len(folding.order) - len(folding.rows)], axis=1)
    return features._replace(indices=kept), folded - folding.rows[:, 0]  # type: ignore[arg-type]


def split_tower(
    folding: Folding,
    tower: Params,
    vectors: Float[Array, "folded ids embedding"],
    ids: Int[Array, "rows folded"],
) -> tuple[Params, Float[Array, "rows hidden"]]:
    """The tower without the folded fields, and what those add to its first layer.

    `vectors` is the table at `folding.rows`.
    """
    fields, (folded, _, embedding_size) = len(folding.order), vectors.shape
    for_fields, for_lists = jnp.split(tower["embedded"]["kernel"], [fields * embedding_size])
    by_field = for_fields.reshape(fields, embedding_size, -1)[folding.order]
    for_kept, for_folded = jnp.split(by_field, [fields - folded])
    kernel = jnp.concatenate([jax.lax.collapse(for_kept, 0, 2), for_lists])
    return tower | {"embedded": tower["embedded"] | {"kernel": kernel}}, _product(vectors, for_folded, ids)


@jax.custom_vjp
def _product(
    vectors: Float[Array, "folded ids embedding"],
    kernel: Float[Array, "folded embedding hidden"],
    ids: Int[Array, "rows folded"],
) -> Float[Array, "rows hidden"]:
    embedded = jnp.hstack([table[column] for table, column in zip(vectors, ids.T, strict=True)])
    return embedded @ jax.lax.collapse(kernel, 0, 2)


def _product_backward(inputs: tuple[Array, Array, Array], gradient: Array) -> tuple[Array, Array, None]:
    vectors, kernel, ids = inputs
    by_id = jax.lax.map(lambda column: jax.ops.segment_sum(gradient, column, vectors.shape[1]), ids.T)
    return jnp.einsum("fih,feh->fie", by_id, kernel), jnp.einsum("fie,fih->feh", vectors, by_id), None


_product.defvjp(lambda *inputs: (_product(*inputs), inputs), _product_backward)
