"""Smooth minimisation that works under `jit`, `vmap` and `grad`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

Objective = Callable[[Any], Float[Array, ""]]

_MEMORY = 6  # on a scaled problem, more pairs save fewer steps than they cost
_SUFFICIENT_DECREASE = 1e-4
_SMALLEST_STEP = 1e-12


class Minimum(NamedTuple):
    """Where a solver stopped. `steps` counts evaluations of the objective and its gradient."""

    position: Any
    value: Float[Array, ""]
    steps: Int[Array, ""]
    converged: Bool[Array, ""]


class _Search(NamedTuple):
    """The last accepted point, and the ray along which the next is sought."""

    position: Float[Array, "size"]
    value: Float[Array, ""]
    direction: Float[Array, "size"]
    slope: Float[Array, ""]
    step_size: Float[Array, ""]
    memory: Any
    converged: Bool[Array, ""]


def lbfgs(objective: Objective, start: Any, *, tolerance: ArrayLike, max_steps: ArrayLike) -> Minimum:
    """Minimise a function of a pytree by optax's L-BFGS directions and a backtracking line search.

    Scale the problem so that its Hessian is near the identity. It has converged when both the identity and
    L-BFGS's own Hessian expect a further gain of `tolerance` at most. A NaN never counts as convergence.

    Each turn of the one loop makes one evaluation, so the objective is compiled once, and under `vmap` no
    problem waits for another's line search. For derivatives of the result, see `implicit`.
    """
    flat, unflatten = ravel_pytree(start)
    evaluate = jax.value_and_grad(lambda position: objective(unflatten(position)))
    directions = optax.scale_by_lbfgs(_MEMORY)

    def unfinished(state: tuple[_Search, Array]) -> Array:
        search, steps = state
        return ~search.converged & (steps < max_steps) & (search.step_size > _SMALLEST_STEP)

    def step(state: tuple[_Search, Array]) -> tuple[_Search, Array]:
        search, steps = state
        position = search.position + search.step_size * search.direction
        value, gradient = evaluate(position)
        search = jax.lax.cond(
            _acceptable(search, value, gradient),
            lambda: _move(directions, search.memory, position, value, gradient, tolerance),
            lambda: _backtrack(search, value),
        )
        return search, steps + 1

    zero = jnp.zeros((), flat.dtype)
    # A count of 1 skips optax's cautious first step, which a scaled problem does not need.
    empty = directions.init(flat)._replace(
        count=jnp.int32(1), params=flat, weights_memory=jnp.zeros(_MEMORY, flat.dtype)
    )
    first = _Search(flat, zero + jnp.inf, jnp.zeros_like(flat), zero, zero + 1, empty, jnp.bool(False))
    search, steps = jax.lax.while_loop(unfinished, step, (first, jnp.int32(0)))
    return Minimum(unflatten(search.position), search.value, steps, search.converged)


def implicit(objective: Objective, position: Any) -> Any:
    """A minimum's position, with its derivatives in whatever the objective closes over.

    They come from the implicit function theorem, by conjugate gradients, and cost nothing unless asked for.
    Find the position on inputs that went through `jax.lax.stop_gradient`.
    """

    def solve_linear(hessian: Callable[[Any], Any], vector: Any) -> Any:
        return jax.lax.custom_linear_solve(
            hessian, vector, lambda product, b: jax.scipy.sparse.linalg.cg(product, b)[0], symmetric=True
        )

    return jax.lax.custom_root(jax.grad(objective), position, lambda _, found: found, solve_linear)


def _acceptable(search: _Search, value: Array, gradient: Array) -> Array:
    """Armijo's rule. Where rounding hides the change in value, the slopes at both ends estimate it."""
    slope = jnp.vdot(gradient, search.direction)
    change = value - search.value
    hidden = jnp.abs(change) <= 16 * jnp.finfo(value.dtype).eps * jnp.abs(value)
    change = jnp.where(hidden, search.step_size * (search.slope + slope) / 2, change)
    return jnp.isfinite(value + slope) & (change <= _SUFFICIENT_DECREASE * search.step_size * search.slope)


def _move(
    directions: optax.GradientTransformation,
    memory: Any,
    position: Array,
    value: Array,
    gradient: Array,
    tolerance: ArrayLike,
) -> _Search:
    """Accept a point. A move over negative curvature is not remembered, so directions lead downhill."""
    convex = jnp.vdot(position - memory.params, gradient - memory.updates) > 0
    memory = memory._replace(updates=jnp.where(convex, memory.updates, gradient))
    uphill, memory = directions.update(gradient, memory, position)
    gain = jnp.vdot(gradient, uphill)
    converged = jnp.maximum(gain, jnp.vdot(gradient, gradient)) / 2 <= tolerance
    return _Search(position, value, -uphill, -gain, jnp.ones_like(value), memory, converged)


def _backtrack(search: _Search, value: Array) -> _Search:
    """Shorten the step to the lowest point of the parabola through what is known, within safe limits."""
    expected = -search.step_size * search.slope
    share = expected / (2 * (value - search.value + expected))
    return search._replace(step_size=search.step_size * jnp.fmin(jnp.fmax(share, 0.1), 0.5))
