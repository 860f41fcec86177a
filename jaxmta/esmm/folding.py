"""Folding fields with few ids into the towers' first layer, which gives the same logits for less work.

A field's embedding times its part of that layer's kernel depends on the id alone. So the product is taken
once an id, in place of once an impression, and each impression looks its result up.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmta.esmm.network import Params
from jaxmta.features import Encoded

_ROWS_AN_ID = 16  # a field is worth folding if a batch has this many rows for each of its ids


class Folding(NamedTuple):
    """An order of the fields that puts the folded ones last, and the table rows of each of those."""

    order: Int[Array | np.ndarray, "fields"]
    rows: Int[Array | np.ndarray, "folded ids"]


def plan_folding(offsets: np.ndarray, batch_size: int) -> Folding | None:
    """Which fields to fold, if any. Column `f` of `indices` runs from `offsets[f]` to `offsets[f + 1]`."""
    sizes, width = np.diff(offsets), batch_size // _ROWS_AN_ID
    small = sizes <= width
    if not small.any():
        return None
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
    products = jnp.einsum("fie,feh->fih", vectors, for_folded)
    return tower | {"embedded": tower["embedded"] | {"kernel": kernel}}, _add_up(products, ids)


@jax.custom_vjp
def _add_up(products: Float[Array, "folded ids hidden"], ids: Int[Array, "rows folded"]) -> Float[Array, "rows hidden"]:
    fields, width, _ = products.shape
    return jax.lax.collapse(products, 0, 2)[ids + width * jnp.arange(fields, dtype=ids.dtype)].sum(axis=1)


def _add_up_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, None]:
    """A field at a time. JAX's own rule would first copy the gradient once for each field."""
    products, ids = inputs
    return jax.lax.map(lambda column: jax.ops.segment_sum(gradient, column, products.shape[1]), ids.T), None


_add_up.defvjp(lambda *inputs: (_add_up(*inputs), inputs), _add_up_backward)
