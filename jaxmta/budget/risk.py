"""The mean of the worst share of the draws (CVaR), exactly and in a form that is smooth enough to climb."""

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxmta.budget.feasible import Limits, project

BLURS = (3e-2, 3e-3, 3e-4, 3e-5)  # climbed in turn; the last costs at most half of itself


def worst_mean(values: Float[np.ndarray, "draw"], share: float) -> float:
    """The mean of the lowest `share` of the values, where the last of them may count in part.

    >>> worst_mean(np.array([9.0, 1.0, 4.0, 7.0]), 0.375)
    2.0
    """
    weights = np.clip(share * len(values) - np.arange(len(values)), 0, 1)
    return float(np.sort(values) @ weights / weights.sum())


def smooth_worst_mean(
    values: Float[Array, "*lanes draw"], counted: Float[chex.Array, "draw"], share: ArrayLike, blur: ArrayLike
) -> tuple[Float[Array, "*lanes"], Float[Array, "*lanes draw"]]:
    """`worst_mean` of the draws that are `counted` (1, not 0), and its gradient, which is a weight for each draw.

    A draw's weight fades out over a range of values as wide as `blur`, so the gradient has no jumps.
    """
    count, centred = share * counted.sum(), (values[..., :1] - values) / blur
    parts = project(centred, Limits(jnp.reshape(count, 1), 0 * counted, counted), jnp.ones_like(values))
    return jnp.sum(parts * (values + blur * (parts - 1) / 2), axis=-1) / count, jnp.asarray(parts / count)
