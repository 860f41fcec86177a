"""Many logistic regressions on weightings of the same rows, solved together. This is pure JAX.

The gradients of all bags are two matrix products, and each bag takes its own BFGS steps.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxmta.attribution.packing import Packed
from jaxmta.matrices import dot

_LONGEST_STEP = 2.0

Gradient = Callable[[Float[Array, "bags terms"]], Float[Array, "bags terms"]]


class Anchor(NamedTuple):
    """Where bags start: a quadratic like one bag's loss over all channels, by its minimum and its Hessian.

    The intercept comes first. The minimum is with the penalty, and the Hessian without.
    """

    solution: Float[Array, "1+channels"]
    hessian: Float[Array, "1+channels 1+channels"]


class BagFits(NamedTuple):
    """Each bag's regression. A bag with only one outcome is not `solvable`, and stays at its start."""

    intercept: Float[Array, "bags"]
    coefficients: Float[Array, "bags channels"]
    solvable: Bool[Array, "bags"]
    converged: Bool[Array, "bags"]
    steps: Int[Array, "bags"]


class _Search(NamedTuple):
    """One bag's BFGS state."""

    solution: Float[Array, "terms"]
    slope: Float[Array, "terms"]
    inverse: Float[Array, "terms terms"]
    radius: Float[Array, ""]
    steps: Float[Array, ""]


class _Dense(NamedTuple):
    """A matrix with a leading column of ones, and the same two products as `Packed`."""

    matrix: Float[Array, "rows terms"]

    @classmethod
    def of(cls, features: Array, dtype: jnp.dtype) -> "_Dense":
        return cls(jnp.pad(features.astype(dtype), ((0, 0), (1, 0)), constant_values=1))

    def at_zero(self, weights: Array) -> Anchor:
        return Anchor(jnp.zeros_like(self.matrix[0]), self.matrix.T * weights.mean(axis=1) @ self.matrix / 4)

    def probabilities(self, solutions: Array) -> Array:
        return jax.nn.sigmoid(self.matrix @ solutions)

    def totals(self, residuals: Array, terms: int) -> Array:
        return self.matrix.T @ residuals


def fit_bags(
    features: Shaped[Array, "rows channels"] | Packed,
    converted: Shaped[Array, "rows"],
    weights: Float[Array, "rows bags"],
    columns: Int[Array, "bags chosen"],
    *,
    penalty: float | Float[Array, ""] = 1.0,
    anchor: Anchor | None = None,
    tolerance: float | Float[Array, ""] = 1e-4,
    max_steps: int = 200,
) -> BagFits:
    """Minimise each bag's weighted log loss plus `penalty / 2 * |coefficients|^2` (Shao & Li 2011).

    The work is done in the dtype of `weights`. Derivatives are those of the optimum, found implicitly.

    Args:
        features: a matrix, or a sparse one from `packing.pack`, which needs an `anchor`.
        converted: 1 or 0, or a probability.
        weights: how many times each bag counts each row.
        columns: the distinct channels that each bag holds. The others get a coefficient of 0.
        penalty: above 0, and 1 / C in scikit-learn's terms. The intercept is free.
        anchor: a start near the answer, which saves most of the steps.
        tolerance: a bag has converged when its next step would move no term further than this.
        max_steps: the most gradients to take after the first.
    """
    chex.assert_rank([converted, weights, columns], [1, 2, 2])
    chex.assert_shape(weights, (len(converted), len(columns)))
    dtype = weights.dtype
    design = features if isinstance(features, Packed) else _Dense.of(features, dtype)
    if anchor is None:
        chex.assert_equal(type(design), _Dense, custom_message="packed features need an anchor")
        anchor = cast(_Dense, design).at_zero(weights)
    size = len(anchor.solution)
    converted = converted.astype(dtype)
    terms = jnp.pad(columns + 1, ((0, 0), (1, 0)))
    ridge = jnp.where(jnp.arange(size) > 0, penalty, 0).astype(dtype)
    solvable = (jnp.stack([converted, 1 - converted]) @ weights > 0).all(axis=0)

    def widen(solutions: Array) -> Array:
        return jax.vmap(lambda own, values: jnp.zeros(size, dtype).at[own].set(values))(terms, solutions)

    def gradient(solutions: Array) -> Array:
        wide = widen(solutions)
        residuals = weights * (design.probabilities(wide.T) - converted[:, None])
        return jnp.take_along_axis(design.totals(residuals, size).T + ridge * wide, terms, axis=1)

    def solve(gradient: Gradient, start: Array) -> tuple[Array, tuple[Array, Array]]:
        return _minimise(gradient, start, inverse, solvable, tolerance, max_steps)

    with jax.default_matmul_precision("highest"):
        start, inverse = jax.lax.stop_gradient(_project(anchor, ridge, terms))
        solutions, (last_step, steps) = jax.lax.custom_root(gradient, start, solve, _solve_blocks, has_aux=True)
    wide = widen(solutions)
    return BagFits(wide[:, 0], wide[:, 1:], solvable, solvable & (last_step <= tolerance), steps.astype(int))


def _project(anchor: Anchor, ridge: Array, terms: Array) -> tuple[Array, Array]:
    """Each bag's minimum of the anchor's quadratic over its own terms, and the inverse Hessian there."""
    hessian = anchor.hessian.astype(ridge.dtype) + jnp.diag(ridge)
    pull = hessian @ anchor.solution.astype(ridge.dtype)
    # One at a time: batched LAPACK calls wait on XLA's thread pool, and deadlock it if each core makes one.
    inverse = jax.lax.map(jnp.linalg.inv, hessian[terms[:, :, None], terms[:, None, :]])
    return dot(inverse, pull[terms]), inverse


def _minimise(
    gradient: Gradient,
    start: Array,
    inverse: Array,
    solvable: Array,
    tolerance: float | Array,
    max_steps: int,
) -> tuple[Array, tuple[Array, Array]]:
    """BFGS for every bag in step. Returns the solutions, each last step's length, and the steps taken."""

    def proposals(search: _Search) -> tuple[Array, Array]:
        step = jnp.where(solvable[:, None], -dot(search.inverse, search.slope), 0)
        return step, jnp.abs(step).max(axis=1)

    def unfinished(search: _Search) -> Array:
        return (proposals(search)[1] > tolerance) & (search.steps < max_steps)

    def advance(search: _Search) -> _Search:
        step, length = proposals(search)
        step *= (search.radius / jnp.maximum(length, search.radius))[:, None]
        moved = jax.vmap(_update)(search, step, gradient(search.solution + step))
        return jax.vmap(optax.tree.where)(unfinished(search), moved, search)

    zeros = jnp.zeros_like(start[:, 0])
    search = _Search(start, gradient(start), inverse, zeros + _LONGEST_STEP, zeros)
    search = jax.lax.while_loop(lambda search: unfinished(search).any(), advance, search)
    step, length = proposals(search)
    return search.solution + jnp.where(length[:, None] <= tolerance, step, 0), (length, search.steps)


def _update(search: _Search, step: Array, slope: Array) -> _Search:
    """Learn the curvature along a step, and take it unless it went well past the minimum.

    The loss is convex, so slopes can judge that; near the minimum its own changes are lost in rounding.
    """
    change = slope - search.slope
    curvature, image = (step * change).sum(), dot(search.inverse, change)
    scale = jnp.where(curvature > 0, 1 / curvature, 0)
    half = scale * ((1 + scale * (change * image).sum()) / 2 * step - image)
    search = search._replace(
        inverse=search.inverse + jnp.outer(half, step) + jnp.outer(step, half), steps=search.steps + 1
    )
    taken = search._replace(
        solution=search.solution + step, slope=slope, radius=jnp.minimum(2 * search.radius, _LONGEST_STEP)
    )
    overshot = (slope * step).sum() > -0.5 * (search.slope * step).sum()
    return optax.tree.where(overshot, search._replace(radius=jnp.abs(step).max() / 2), taken)


def _solve_blocks(linear: Gradient, target: Array) -> Array:
    """Invert a linear map that acts on each bag alone."""
    basis = jnp.eye(target.shape[1], dtype=target.dtype)
    blocks = jax.vmap(lambda unit: linear(jnp.broadcast_to(unit, target.shape)), out_axes=2)(basis)
    return jnp.linalg.solve(blocks, target[..., None])[..., 0]
