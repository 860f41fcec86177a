"""The best split of a total, by projected gradient. This is the only file that imports jaxopt."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxmta.budget import grid
from jaxmta.budget.feasible import Group, Limits, excess, limits, namespace, project

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from jaxopt import ProjectedGradient

MOST_ERROR = 3e-3  # a slope along the constraints, relative to the whole; it leaves about its square of the gain
SMALL_SHARE = 1e-4
_FLOOR = 1e-6
_KNOTS = 64

Objective = Callable[[Float[Array, "*lanes cell"]], tuple[Float[Array, "*lanes"], Float[Array, "*lanes cell"]]]


class Solution(NamedTuple):
    spend: Float[Array, "channel"]
    gain: Float[Array, "channel"]
    converged: Bool[Array, ""]  # false too if the bounds cannot meet the total, or the gain is not finite


class Effort(NamedTuple):
    tolerance: float = 1e-6
    steps: int = 500


class Summit(NamedTuple):
    spend: Float[chex.Array, "*lanes cell"]
    value: Float[chex.Array, "*lanes"]
    slope: Float[chex.Array, "*lanes cell"]
    error: Float[chex.Array, "*lanes"]


class Ascent(NamedTuple):
    """A climb's state, from which it can go on."""

    reached: Summit
    trial: Float[chex.Array, "*lanes cell"]
    stride: Float[chex.Array, "*lanes"]
    bar: Float[chex.Array, "*lanes"]  # the value that the trial must reach: a running mean of those before it


def solve(
    gain: Callable[[Float[Array, "channel"]], Float[Array, "channel"]],
    total: ArrayLike,
    lower: Float[ArrayLike, "channel"],
    upper: Float[ArrayLike, "channel"],
    start: Float[ArrayLike, "channel"],
    groups: Sequence[Group] = (),
) -> Solution:
    """Spend `total` within the bounds so that the sum of `gain(spend)` is greatest.

    Each channel's gain depends on its own spend alone, and any two groups are apart or one inside the other. The
    search climbs from `start` and from the best split on a grid, so the result is never worse than a feasible
    start. Derivatives pass through it, by the implicit function theorem, to the total, the bounds and whatever
    `gain` closes over.
    """
    chex.assert_equal_shape([jnp.asarray(bound) for bound in (lower, upper, start)])
    dtype = jnp.result_type(float, total, *map(jnp.asarray, (lower, upper, start)))
    within = limits(total, jnp.asarray(lower, dtype), jnp.asarray(upper, dtype), groups)
    ones, small = jnp.ones_like(within.lower), SMALL_SHARE * within.total

    def value_and_slope(spend: Array) -> tuple[Array, Array]:
        values, slope = jax.jvp(gain, (spend,), (ones,))
        return values.sum(), slope

    objective = floored(value_and_slope, _FLOOR * within.total)

    def search(_: object, start: Array) -> tuple[Array, Array]:
        gains = jax.lax.map(gain, grid.knots(within, _KNOTS))
        starts = jnp.concatenate([start[None], grid.best_on_grid(gains[..., None], within)])
        effort = Effort(tolerance=max(1e-6, float(jnp.finfo(dtype).eps) ** 0.5))
        ends = climb(jax.vmap(objective), within, set_out(starts), small, effort).reached
        return jnp.asarray(ends.spend)[ends.value.argmax()], jnp.asarray(ends.error)[ends.value.argmax()]

    def residual(spend: Array) -> Array:
        slope = objective(spend)[1]
        stride = jax.lax.stop_gradient(within.total / (jnp.abs(slope).max() + jnp.finfo(dtype).tiny))
        return spend - project(spend + stride * slope, within, ones)

    def solve_tangent(linear: Callable[[Array], Array], target: Array) -> Array:
        return jnp.linalg.solve(jax.jacfwd(linear)(target), target)

    start = project(jnp.asarray(start, dtype), within, ones)
    spend, error = jax.lax.custom_root(residual, start, search, solve_tangent, has_aux=True)
    gains = gain(spend)
    return Solution(spend, gains, (error < MOST_ERROR) & (excess(spend, within) < 1e-5) & jnp.isfinite(gains).all())


def floored(objective: Objective, floor: ArrayLike) -> Objective:
    """The objective, going on as a line below a tiny spend. Else a cell that reached 0 would never leave it."""

    def extended(spend: Array) -> tuple[Array, Array]:
        raised = jnp.maximum(spend, floor)
        value, slope = objective(raised)
        return value + jnp.sum(slope * (spend - raised), axis=-1), slope

    return extended


def set_out(start: Float[chex.Array, "*lanes cell"]) -> Ascent:
    """A climb at a feasible start. NumPy arrays stay NumPy."""
    xp = namespace(start)
    zero = xp.zeros(start.shape[:-1], start.dtype)
    return Ascent(Summit(start, zero - xp.inf, xp.zeros_like(start), zero + xp.inf), start, zero + 0.25, zero - xp.inf)


def climb(objective: Objective, within: Limits, first: Ascent, small: ArrayLike, effort: Effort) -> Ascent:
    """Go up until the slope along the constraints vanishes. Each lane is its own problem.

    `objective` gives a value and its gradient. A small cell's curve bends sooner than a large one's, so each moves
    in proportion to its spend plus `small`, and the result does not depend on the units. Strides are those of
    Barzilai and Borwein, which need one evaluation a step.
    """

    def going(at: Ascent) -> Array:
        return jnp.greater(at.reached.error, effort.tolerance)

    def advance(state: tuple[Ascent, int]) -> tuple[Ascent, int]:
        at, steps = state
        return _choose(going(at), _step(objective, within, small, at), at), steps + 1

    return jax.lax.while_loop(lambda state: going(state[0]).any() & (state[1] < effort.steps), advance, (first, 0))[0]


def _step(objective: Objective, within: Limits, small: ArrayLike, at: Ascent) -> Ascent:
    """Step on from the trial; or, if it is too low, go back to try a shorter stride."""
    rate, tiny = at.trial + small, jnp.finfo(at.trial.dtype).tiny ** 0.5

    def loss(spend: Array) -> tuple[tuple[Array, tuple[Array, ...]], Array]:
        value, slope = objective(spend)
        size = jnp.sum(rate * jnp.abs(slope), axis=-1) / rate.sum(axis=-1) + tiny
        moved = spend - at.reached.spend
        length, bend = jnp.sum(moved**2 / rate, axis=-1), jnp.sum(moved * (at.reached.slope - slope), axis=-1)
        stride = jnp.where(bend > 0, size * length / bend, 4 * at.stride)
        stride = jnp.where(length > 0, jnp.clip(stride, 1e-8, 100), at.stride)
        return (-value.sum(), (value, slope, stride)), -(stride / size)[..., None] * rate * slope

    solver = ProjectedGradient(
        loss,
        lambda point, _: project(point, within, rate),
        value_and_grad=True,
        has_aux=True,
        stepsize=1.0,
        acceleration=False,
        implicit_diff=False,
    )
    trial, state = solver.update(at.trial, solver.init_state(at.trial), None)
    value, slope, stride = state.aux
    error = jnp.sqrt(jnp.sum((trial - at.trial) ** 2 / rate, axis=-1) / rate.sum(axis=-1)) / jnp.minimum(stride, 1)
    bar = jnp.where(at.bar == -jnp.inf, value, 0.7 * at.bar + 0.3 * value)
    onward = Ascent(Summit(at.trial, value, slope, error), trial, stride, bar)
    back = at._replace(trial=jnp.asarray(at.reached.spend), stride=at.stride / 4)
    return _choose((value >= at.bar) | (at.trial == at.reached.spend).all(axis=-1), onward, back)


def _choose(where: Array, first: Ascent, second: Ascent) -> Ascent:
    """`optax.tree.where`, with a condition for each lane."""
    return (jax.vmap(optax.tree.where) if where.ndim else optax.tree.where)(where, first, second)
