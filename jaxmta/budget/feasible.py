"""Splits that meet a total and bounds: the nearest to a point, and the best on a grid."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

_KNOTS = 25
_STEPS = 128


def project(
    point: Float[Array, "channel"],
    lower: Float[Array, "channel"],
    upper: Float[Array, "channel"],
    rate: Float[Array, "channel"],
) -> Float[Array, "channel"]:
    """clip(point + shift x rate, lower, upper), at the shift where it adds up to 1. NumPy arrays stay NumPy.

    The sum is piecewise linear in the shift, with a corner wherever a channel meets a bound, so this is
    exact.
    """
    xp = point.__array_namespace__()
    corners = xp.sort(xp.concatenate([(lower - point) / rate, (upper - point) / rate]))
    splits = xp.clip(point + corners[:, None] * rate, lower, upper)
    sums = splits.sum(axis=1)
    after = xp.clip((sums < 1).sum(), 1, len(sums) - 1)
    rise = sums[after] - sums[after - 1]
    part = xp.clip((1 - sums[after - 1]) / xp.where(rise > 0, rise, 1), 0, 1)
    return splits[after - 1] + part * (splits[after] - splits[after - 1])


def best_on_grid(
    gain: Callable[[Array], Array], lower: Float[Array, "channel"], upper: Float[Array, "channel"]
) -> Float[Array, "channel"]:
    """The best way to hand out what the lower bounds leave of 1, in equal steps, by dynamic programming.

    Channels' gains add up, so this finds the right hill among the many that S-shaped curves make.
    """
    spare, room = 1 - lower.sum(), upper - lower
    knots = jnp.linspace(0, 1, _KNOTS, dtype=lower.dtype)[:, None] ** 2 * jnp.minimum(room, spare)
    curves = jax.lax.map(lambda extra: gain(lower + extra), knots)
    steps = jnp.arange(_STEPS + 1)
    amounts = (spare * steps / _STEPS).astype(lower.dtype)
    values = jax.vmap(jnp.interp, (None, 1, 1))(amounts, knots, curves)

    def add_channel(best: Array, value: Array) -> tuple[Array, Array]:
        left = steps[:, None] - steps
        options = jnp.where(left >= 0, best[left] + value, -jnp.inf)
        return options.max(axis=1), options.argmax(axis=1)

    _, choices = jax.lax.scan(add_channel, jnp.where(steps == 0, 0, -jnp.inf).astype(values.dtype), values)
    _, taken = jax.lax.scan(lambda left, choice: (left - choice[left], choice[left]), steps[-1], choices, reverse=True)
    point = jnp.minimum(lower + amounts[taken], upper)
    return project(point, lower, upper, point + 1e-6)
