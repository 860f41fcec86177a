"""ESMM's network: one table of embeddings, which a click tower and a conversion tower share."""

from typing import Any, NamedTuple, TypeAlias

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from jaxmta.features import Encoded

Params: TypeAlias = dict[str, Any]


class Logits(NamedTuple):
    """Log odds of a click, and of a conversion given a click."""

    ctr: Float[Array, "*rows"]
    cvr: Float[Array, "*rows"]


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
        def dense(width: int, name: str, **options: Any) -> nn.Dense:
            return nn.Dense(width, name=name, param_dtype=self.param_dtype, **options)

        # The first layer comes in two parts, so that no gradient is computed for the numbers.
        first, *later = self.hidden
        by_width = nn.initializers.normal(max(embedded.shape[-1], 1) ** -0.5)  # every field may be folded
        layer = dense(first, "embedded", kernel_init=by_width)(embedded) + folded
        layer += dense(first, "numbers", use_bias=False, kernel_init=nn.initializers.normal(0.1))(numbers)
        for depth, width in enumerate(later, start=1):
            layer = dense(width, f"hidden_{depth}")(nn.relu(layer))
        return dense(1, "output", kernel_init=nn.initializers.zeros)(nn.relu(layer))[..., 0]


class ESMM(nn.Module):
    """The entire-space multi-task model of Ma et al. (2018), from `Encoded` features to `Logits`.

    The features may have any leading axes, or none. A list field is the mean of its items' embeddings. An
    index past the table's end gives NaN.

    Attributes:
        size: the rows of the embedding table, which all fields share.
        embedding_size: the length of each row.
        hidden: the widths of each tower's layers.

    Example:
        >>> features = Encoded(indices=jnp.array([[0, 3], [1, 4]]), numbers=jnp.zeros((2, 1)))
        >>> model = ESMM(size=5)
        >>> model.apply(model.init(jax.random.key(0), features), features).cvr.shape
        (2,)
    """

    size: int
    embedding_size: int = 18
    hidden: tuple[int, ...] = (200, 80)
    param_dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.table = nn.Embed(
            self.size,
            self.embedding_size,
            embedding_init=nn.initializers.normal(0.03),
            param_dtype=self.param_dtype,
        )
        self.ctr = Tower(self.hidden, self.param_dtype)
        self.cvr = Tower(self.hidden, self.param_dtype)

    def __call__(self, features: Encoded) -> Logits:
        return self.towers(jax.tree.map(self.table, lookups(features)), features)

    def towers(
        self,
        vectors: tuple[Float[Array, "*rows _ embedding"], ...],
        features: Encoded,
        folded: tuple[ArrayLike, ArrayLike] = (0.0, 0.0),
    ) -> Logits:
        """The logits, given the table's rows at `lookups(features)`. This needs no table.

        `folded` is what any fields that are handled elsewhere add to each tower's first layer.
        """
        chex.assert_equal_shape_prefix([features.indices, features.numbers], features.indices.ndim - 1)
        fields, *lists = vectors
        means = [
            (items * shares[..., None].astype(items.dtype)).sum(axis=-2)
            for items, shares in zip(lists, features.shares, strict=True)
        ]
        embedded = jnp.concatenate([jax.lax.collapse(fields, -2), *means], axis=-1)
        numbers = jnp.asarray(features.numbers)
        return Logits(self.ctr(embedded, numbers, folded[0]), self.cvr(embedded, numbers, folded[1]))


def lookups(features: Encoded) -> tuple[Any, ...]:
    """The arrays of indices into the table: the fields', then each list's."""
    return (features.indices, *features.items)


def shift_logits(params: Params, ctr: Float[ArrayLike, ""], cvr: Float[ArrayLike, ""]) -> Params:
    """The weights, with these numbers added to every logit.

    An untrained network's logits are 0. Shift them to the base rates', so that no steps go on learning those.
    """
    towers = dict(params["params"])
    for name, shift in Logits(ctr, cvr)._asdict().items():  # type: ignore[arg-type]
        output = towers[name]["output"]
        bias = output["bias"] + jnp.asarray(shift, output["bias"].dtype)
        towers[name] = towers[name] | {"output": output | {"bias": bias}}
    return {"params": towers}
