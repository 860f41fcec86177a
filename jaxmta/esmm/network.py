"""ESMM's network: one table of embeddings, which a click tower and a conversion tower share."""

from typing import Any, NamedTuple, TypeAlias

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta.features import Encoded

Params: TypeAlias = dict[str, Any]


class Logits(NamedTuple):
    """Log odds of a click, and of a conversion given a click."""

    ctr: Float[Array, "*rows"]
    cvr: Float[Array, "*rows"]


def spread(layer: str, shape: tuple[int, ...]) -> float:
    """The standard deviation of a built-in layer's first weights. Biases start at 0."""
    return {"table": 0.01, "numbers": 0.1, "output": 0.0}.get(layer, max(shape[0], 1) ** -0.5)


def _initializer(layer: str) -> Any:
    return lambda key, shape, dtype: spread(layer, shape) * jax.random.normal(key, shape, dtype)


class Tower(nn.Module):
    """ReLU layers and one logit, which starts at 0 for every row."""

    hidden: tuple[int, ...]
    param_dtype: DTypeLike

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "*rows width"],
        numbers: Float[Array, "*rows numbers"],
        folded: Float[ArrayLike, "*#rows #hidden"],
    ) -> Float[Array, "*rows"]:
        def dense(width: int, name: str, use_bias: bool = True) -> nn.Dense:
            return nn.Dense(width, use_bias, name=name, param_dtype=self.param_dtype, kernel_init=_initializer(name))

        # The first layer comes in two parts, so that no gradient is computed for the numbers.
        first, *later = self.hidden
        layer = dense(first, "embedded")(embedded) + folded + dense(first, "numbers", use_bias=False)(numbers)
        for depth, width in enumerate(later, start=1):
            layer = dense(width, f"hidden_{depth}")(nn.relu(layer))
        return dense(1, "output", use_bias=False)(nn.relu(layer))[..., 0]


class ESMM(nn.Module):
    """The entire-space multi-task model of Ma et al. (2018), from `Encoded` features to `Logits`.

    The features may have any leading axes, or none. A list field is the mean of its items' embeddings. An
    index past the table's end gives NaN.

    Attributes:
        size: the rows of the embedding table, which all fields share.
        embedding_size: the length of an embedding.
        hidden: the widths of each built-in tower's layers.
        tower: a module from `[*rows, width]` to one logit a row, in place of the built-in tower. It is copied,
            as "ctr" and "cvr". Its input is the fields' embeddings side by side, then the numbers.
        bottom: a module from that input to what both towers read, or to a pair with one array for each.
        linear: add a linear model to each logit. Its weights are two more columns of the table.

    Example:
        >>> features = Encoded(indices=jnp.array([[0, 3], [1, 4]]), numbers=jnp.zeros((2, 1)))
        >>> model = ESMM(size=5)
        >>> model.apply(model.init(jax.random.key(0), features), features).cvr.shape
        (2,)
    """

    size: int
    embedding_size: int = 18
    hidden: tuple[int, ...] = (200, 80)
    tower: nn.Module | None = None
    bottom: nn.Module | None = None
    linear: bool = False
    param_dtype: DTypeLike = jnp.float32

    def __hash__(self) -> int:
        """Leaves out the user's modules, which may hold lists. Equality still tells them apart."""
        return hash((self.size, self.embedding_size, self.hidden))

    def setup(self) -> None:
        width = self.embedding_size + 2 * self.linear
        self.table = nn.Embed(self.size, width, embedding_init=_initializer("table"), param_dtype=self.param_dtype)

    def __call__(self, features: Encoded) -> Logits:
        return self.towers(by_field(features, *map(self.table, lookups(features))), features.numbers)

    @nn.compact
    def towers(
        self,
        vectors: Float[Array, "*rows fields embedding"],
        numbers: Float[ArrayLike, "*rows numbers"],
        folded: tuple[ArrayLike, ArrayLike] = (0.0, 0.0),
    ) -> Logits:
        """The logits, given one vector a field. This needs no table.

        `folded` is what any fields that are handled elsewhere add to each built-in tower's first layer.
        """
        numbers = jnp.asarray(numbers)
        chex.assert_equal_shape_prefix([vectors, numbers], numbers.ndim - 1)
        deep = self._deep(jax.lax.collapse(vectors[..., : self.embedding_size], -2), numbers, folded)
        if self.linear:
            gain = self.param("gain", nn.initializers.ones, (2,), self.param_dtype)
            slopes = self.param("slopes", nn.initializers.zeros, (numbers.shape[-1], 2), self.param_dtype)
            deep = gain * deep + vectors[..., self.embedding_size :].sum(axis=-2) + numbers @ slopes
        return Logits(*jnp.unstack(deep + self.param("bias", nn.initializers.zeros, (2,), self.param_dtype), axis=-1))

    @nn.nowrap
    def _deep(self, embedded: Array, numbers: Array, folded: tuple[ArrayLike, ArrayLike]) -> Float[Array, "*rows 2"]:
        if self.tower is not None or self.bottom is not None:
            embedded, numbers = jnp.concatenate([embedded, numbers], axis=-1), numbers[..., :0]
        shared = embedded if self.bottom is None else self.bottom(embedded)
        inputs = shared if isinstance(shared, tuple | list) else (shared, shared)
        logits = [
            Tower(self.hidden, self.param_dtype, name=name)(given, numbers, extra)
            if self.tower is None
            else self.tower.copy(name=name)(given).reshape(numbers.shape[:-1])
            for name, given, extra in zip(Logits._fields, inputs, folded, strict=True)
        ]
        return jnp.stack(logits, axis=-1)


def lookups(features: Encoded) -> tuple[Any, ...]:
    """The arrays of indices into the table: the fields', then any lists'."""
    return (features.indices,) if features.items is None else (features.indices, features.items)


def by_field(
    features: Encoded,
    fields: Float[Array, "*rows fields embedding"],
    items: Float[Array, "items embedding"] | None = None,
) -> Float[Array, "*rows fields_and_lists embedding"]:
    """One vector a field, from the table's rows at `lookups(features)`."""
    return fields if items is None else jnp.concatenate([fields, _list_means(items, features.lengths)], axis=-2)


def _list_means(
    items: Float[Array, "items embedding"], lengths: Int[Array, "*lists"]
) -> Float[Array, "*lists embedding"]:
    """The mean of each run of items, and 0 for an empty one. Items past the last run are left out."""
    chex.assert_rank(items, 2)
    flat = jnp.ravel(lengths)
    owners = jnp.cumsum(jnp.zeros(items.shape[0], jnp.int32).at[jnp.cumsum(flat)].add(1, mode="drop"))
    sums = jnp.zeros((flat.shape[0], items.shape[1]), items.dtype).at[owners].add(items, mode="drop")
    return (sums / jnp.maximum(flat, 1)[:, None].astype(items.dtype)).reshape(*lengths.shape, items.shape[1])


def shift_logits(params: Params, ctr: Float[ArrayLike, ""], cvr: Float[ArrayLike, ""]) -> Params:
    """The weights, with these numbers added to every logit.

    An untrained network's logits are 0. Shift them to the base rates', so that no steps go on learning those.
    """
    bias = params["params"]["bias"]
    return {"params": dict(params["params"], bias=bias + jnp.asarray([ctr, cvr], bias.dtype))}
