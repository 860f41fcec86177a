"""Chapelle's two fitters, L-BFGS and EM, as pure functions. Both minimise `objective.loss`."""

from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxmta import solvers
from jaxmta.delay.conditioning import Move, coordinates
from jaxmta.delay.distributions import EXPONENTIAL, Distribution, stage_count
from jaxmta.delay.likelihood import expected_log_likelihood, will_convert
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Information, Rows, information, loss, regularisation, terms
from jaxmta.errors import check_choice
from jaxmta.processes import Mesh
from jaxmta.solvers import Minimum

Method = Literal["lbfgs", "em"]
METHODS = ("lbfgs", "em")
TOLERANCE = 1e-9
MAX_STEPS = 5000

_M_STEP_EVALUATIONS = 100
_EM_STRICTNESS = 0.01  # EM creeps along the flattest direction, where a small gradient is still far from the end


def base_rates(rows: Rows, size: int, distribution: Distribution = EXPONENTIAL) -> Weights:
    """A start for `solve`, with a table of `size` rows: the rate and the delays seen so far, and zeros."""
    weight, converted = rows.counts, rows.each(rows.converted)
    distribution = jax.tree.map(lambda array: _as_dtype(array, weight.dtype), distribution)
    hazard = rows.each(distribution.cumulative_hazard(jnp.maximum(rows.time, 0)))
    seen = jnp.sum(weight * converted)
    waited = jnp.sum(weight * converted * hazard) + jnp.average(hazard, weights=weight)
    odds = (seen + 0.5) / (weight.sum() - seen + 0.5)
    bias = jnp.log(jnp.stack([odds, (seen + 1) / jnp.where(waited > 0, waited, 1)]))
    bias = jnp.pad(bias, (0, stage_count(distribution) - 1), mode="edge")
    table, slopes = (jnp.zeros((length, len(bias)), bias.dtype) for length in (size, rows.numbers.shape[1]))
    return Weights(bias, table, slopes, distribution)


def solve(
    start: Weights,
    rows: Rows,
    penalty: ArrayLike,
    *,
    method: Method = "lbfgs",
    tolerance: ArrayLike = TOLERANCE,
    max_steps: ArrayLike = MAX_STEPS,
) -> Minimum:
    """Find the weights with the least penalised loss. They are the result's `position`.

    It works under `jit` and `vmap`, with only `method` static, and the weights and the loss can be
    differentiated in the rows and the penalty.

    Args:
        tolerance: it has converged when it expects to gain no more than this in loss per click.
        max_steps: the most evaluations of the loss for L-BFGS, or rounds for EM.
    """
    start, fixed = jax.lax.stop_gradient((start, (rows, penalty, information(start, rows))))
    found = descend(start, *fixed, method=method, tolerance=tolerance, max_steps=max_steps)
    to_weights = coordinates(found.position, *fixed)
    position = solvers.implicit(lambda move: loss(to_weights(move), rows, penalty), Move.none(start))
    return found._replace(position=to_weights(position), value=loss(found.position, rows, penalty))


def descend(
    start: Weights,
    rows: Rows,
    penalty: ArrayLike,
    known: Information,
    *,
    method: Method,
    tolerance: ArrayLike,
    max_steps: ArrayLike,
    mesh: Mesh = None,
) -> Minimum:
    """`solve` without derivatives, which is quicker to trace, given the `information` at its start."""
    check_choice("method", method, METHODS)
    chex.assert_equal_shape_prefix([rows.indices, rows.numbers, rows.each(rows.time), rows.each(rows.converted)], 1)
    to_weights, origin = coordinates(start, rows, penalty, known), Move.none(start)
    tolerance = tolerance * rows.counts.sum()
    if method == "em":
        tolerance *= _EM_STRICTNESS
        found = _expectation_maximisation(to_weights, origin, rows, penalty, tolerance, max_steps, mesh)
    else:
        found = solvers.lbfgs(
            lambda position: loss(to_weights(position), rows, penalty, mesh),
            origin,
            tolerance=tolerance,
            max_steps=max_steps,
        )
    return found._replace(position=to_weights(found.position))


def _as_dtype(array: ArrayLike, dtype: jnp.dtype) -> Array:
    """Floats take the dtype, and other arrays keep theirs."""
    return jnp.asarray(array, dtype if jnp.issubdtype(jnp.result_type(array), jnp.floating) else None)


def _expectation_maximisation(
    to_weights: Callable[[Move], Weights],
    origin: Move,
    rows: Rows,
    penalty: ArrayLike,
    tolerance: ArrayLike,
    max_steps: ArrayLike,
    mesh: Mesh,
) -> Minimum:
    """Alternate soft labels with regressions on them.

    An M-step starts with the gradient of the true loss, so EM has converged when it has nothing to do.
    Until then, each is solved only to a small share of the last one's move.
    """

    def step(state: tuple[Move, Array, Array, Array]) -> tuple[Move, Array, Array, Array]:
        position, slack, steps, _ = state
        bound = _e_step(to_weights(position), rows, penalty, mesh)
        found = solvers.lbfgs(
            lambda moved: bound(to_weights(moved)),
            position,
            tolerance=tolerance + slack,
            max_steps=_M_STEP_EVALUATIONS,
        )
        move = optax.tree.norm(optax.tree.sub(found.position, position), squared=True)
        return found.position, move / 100, steps + 1, found.converged & (found.steps == 1) & (slack == 0)

    first = origin, jnp.zeros((), origin.shared.dtype), jnp.int32(0), jnp.bool(False)
    position, _, steps, converged = jax.lax.while_loop(lambda s: ~s[3] & (s[2] < max_steps), step, first)
    return Minimum(position, loss(to_weights(position), rows, penalty, mesh), steps, converged)


def _e_step(weights: Weights, rows: Rows, penalty: ArrayLike, mesh: Mesh) -> Callable[[Weights], Array]:
    """The loss that the M-step minimises, with each pending click labelled by its chance under `weights`."""
    converts = jnp.where(rows.each(rows.converted), 1, will_convert(*terms(weights, rows, mesh)))

    def bound(new: Weights) -> Array:
        fits = expected_log_likelihood(*terms(new, rows, mesh), converts)
        return regularisation(new, penalty) - jnp.sum(rows.weight * fits)

    return bound
