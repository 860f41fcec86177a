"""The best split of a total, by projected gradient. This is the only file that imports jaxopt."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxmta.budget.feasible import best_on_grid, project

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from jaxopt import ProjectedGradient

_FLOOR = 1e-6
_MOST_STEPS = 500


class Solution(NamedTuple):
    spend: Float[Array, "channel"]
    gain: Float[Array, "channel"]
    converged: Bool[Array, ""]  # false too if the bounds cannot meet the total, or the gain is not finite


def solve(
    gain: Callable[[Float[Array, "channel"]], Float[Array, "channel"]],
    total: ArrayLike,
    lower: Float[ArrayLike, "channel"],
    upper: Float[ArrayLike, "channel"],
    start: Float[ArrayLike, "channel"],
) -> Solution:
    """Spend `total` within the bounds so that the sum of `gain(spend)` is greatest.

    Each channel's gain depends on its own spend alone. The search climbs from `start` and from the best split
    on a grid, so the result is never worse than a feasible start. Derivatives pass through it, by the
    implicit function theorem, to the total, the bounds and whatever `gain` closes over.
    """
    chex.assert_equal_shape([jnp.asarray(bound) for bound in (lower, upper, start)])
    low, high = jnp.divide(lower, total), jnp.minimum(jnp.asarray(upper), total) / total

    def by_share(shares: Array) -> Array:
        return gain(shares * total)

    shares = project(jnp.divide(start, total), low, high, jnp.ones_like(low))
    shares, settled = _optimum(by_share, low, high, shares)
    gains = by_share(shares)
    feasible = (jnp.abs(shares.sum() - 1) < 1e-5) & (low <= high + 1e-6).all()
    return Solution(shares * total, gains, (settled > 0) & feasible & jnp.isfinite(gains).all())


def _optimum(gain: Callable[[Array], Array], low: Array, high: Array, start: Array) -> tuple[Array, Array]:
    def value_and_slope(shares: Array) -> tuple[Array, Array]:
        """Below the floor the gain goes on as a line, or a channel that reached 0 would never leave it."""
        floored = jnp.maximum(shares, _FLOOR)
        values, slope = jax.jvp(gain, (floored,), (jnp.ones_like(shares),))
        return jnp.sum(values + slope * (shares - floored)), slope

    def search(_: object, start: Array) -> tuple[Array, Array]:
        starts = jnp.stack([start, best_on_grid(gain, low, high)])
        ends, values, settled = jax.lax.map(lambda shares: _climb(value_and_slope, low, high, shares), starts)
        return ends[values.argmax()], settled[values.argmax()].astype(start.dtype)

    def residual(shares: Array) -> Array:
        slope = value_and_slope(shares)[1]
        step = slope / jax.lax.stop_gradient(jnp.abs(slope).max() + jnp.finfo(slope.dtype).tiny)
        return shares - project(shares + step, low, high, jnp.ones_like(shares))

    def solve_tangent(linear: Callable[[Array], Array], target: Array) -> Array:
        return jnp.linalg.solve(jax.jacfwd(linear)(target), target)

    return jax.lax.custom_root(residual, start, search, solve_tangent, has_aux=True)


def _climb(
    value_and_slope: Callable[[Array], tuple[Array, Array]], low: Array, high: Array, start: Array
) -> tuple[Array, Array, Array]:
    """jaxopt's tolerances are absolute, so the loss is scaled to about 1. A small channel's curve bends sooner
    than a large one's, so each share moves in proportion to its size."""
    rate = start + 0.01 / len(start)
    stretch = jnp.sqrt(rate)
    size = jnp.abs(value_and_slope(start)[1]) @ rate + jnp.finfo(start.dtype).tiny ** 0.5

    def loss(point: Array) -> tuple[Array, Array]:
        value, slope = value_and_slope(point * stretch)
        return -value / size, -slope * stretch / size

    tolerance = max(1e-6, float(jnp.finfo(start.dtype).eps) ** 0.5)
    point, state = ProjectedGradient(
        loss,
        lambda point, _: project(point * stretch, low, high, rate) / stretch,
        value_and_grad=True,
        maxiter=_MOST_STEPS,
        maxls=40,
        tol=tolerance,
        acceleration=False,
        implicit_diff=False,
        jit=True,
        unroll=False,
    ).run(start / stretch)
    end = jnp.clip(point * stretch, low, high)
    return end, value_and_slope(end)[0], state.error < max(1e-3, 10 * tolerance)
