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
_STEPS_A_ROUND = 10
_MOST_ROUNDS = 50
_MOST_ERROR = 3e-3  # a slope along the constraints, relative to the whole; it leaves about its square of the gain

_Objective = Callable[[Array], tuple[Array, Array]]


class Solution(NamedTuple):
    spend: Float[Array, "channel"]
    gain: Float[Array, "channel"]
    converged: Bool[Array, ""]  # false too if the bounds cannot meet the total, or the gain is not finite


class _Ascent(NamedTuple):
    shares: Array
    error: Array
    rounds: Array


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
    shares, error = _optimum(by_share, low, high, shares)
    gains = by_share(shares)
    feasible = (jnp.abs(shares.sum() - 1) < 1e-5) & (low <= high + 1e-6).all()
    return Solution(shares * total, gains, (error < _MOST_ERROR) & feasible & jnp.isfinite(gains).all())


def _optimum(gain: Callable[[Array], Array], low: Array, high: Array, start: Array) -> tuple[Array, Array]:
    def value_and_slope(shares: Array) -> tuple[Array, Array]:
        """Below the floor the gain goes on as a line, or a channel that reached 0 would never leave it."""
        floored = jnp.maximum(shares, _FLOOR)
        values, slope = jax.jvp(gain, (floored,), (jnp.ones_like(shares),))
        return jnp.sum(values + slope * (shares - floored)), slope

    def search(_: object, start: Array) -> tuple[Array, Array]:
        starts = jnp.stack([start, best_on_grid(gain, low, high)])
        ends = jax.lax.map(lambda shares: _climb(value_and_slope, low, high, shares), starts)
        best = jax.lax.map(gain, ends.shares).sum(axis=1).argmax()
        return ends.shares[best], ends.error[best]

    def residual(shares: Array) -> Array:
        slope = value_and_slope(shares)[1]
        step = slope / jax.lax.stop_gradient(jnp.abs(slope).max() + jnp.finfo(slope.dtype).tiny)
        return shares - project(shares + step, low, high, jnp.ones_like(shares))

    def solve_tangent(linear: Callable[[Array], Array], target: Array) -> Array:
        return jnp.linalg.solve(jax.jacfwd(linear)(target), target)

    return jax.lax.custom_root(residual, start, search, solve_tangent, has_aux=True)


def _climb(value_and_slope: _Objective, low: Array, high: Array, start: Array) -> _Ascent:
    """Rounds of a few steps, each scaled afresh, until the gradient along the constraints vanishes."""
    tolerance = max(1e-5, float(jnp.finfo(start.dtype).eps) ** 0.5)

    def one_round(ascent: _Ascent) -> _Ascent:
        shares, error = _steps(value_and_slope, low, high, ascent.shares, tolerance)
        return _Ascent(shares, error, ascent.rounds + 1)

    first = _Ascent(start, jnp.full((), jnp.inf, start.dtype), jnp.zeros((), jnp.int32))
    return jax.lax.while_loop(lambda at: (at.error > tolerance) & (at.rounds < _MOST_ROUNDS), one_round, first)


def _steps(value_and_slope: _Objective, low: Array, high: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    """Some of jaxopt's steps. Its tolerances are absolute, so the loss is scaled to about 1.

    A small channel's curve bends sooner than a large one's, so each share moves in proportion to its size.
    """
    rate = start + 1e-4
    stretch = jnp.sqrt(rate)
    size = jnp.abs(value_and_slope(start)[1]) @ rate + jnp.finfo(start.dtype).tiny ** 0.5

    def loss(point: Array) -> tuple[Array, Array]:
        value, slope = value_and_slope(point * stretch)
        return -value / size, -slope * stretch / size

    point, state = ProjectedGradient(
        loss,
        lambda point, _: project(point * stretch, low, high, rate) / stretch,
        value_and_grad=True,
        maxiter=_STEPS_A_ROUND,
        maxls=40,
        tol=tolerance,
        acceleration=False,
        implicit_diff=False,
        jit=True,
        unroll=False,
    ).run(start / stretch)
    return jnp.clip(point * stretch, low, high), state.error
