"""The penalised loss of a whole click log, and what the log says about the two intercepts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from jaxmta.delay.likelihood import log_likelihood
from jaxmta.delay.linear import Weights, scores


class Rows(NamedTuple):
    """Clicks as arrays.

    Attributes:
        indices: each field's row in the table of weights.
        numbers: numeric features; the penalty suits them best at a standard deviation of 1.
        time: the delay if the click has converted, else the time since the click, in any one unit.
        weight: how many clicks the row stands for; 0 leaves it out.
        resolution: as in `log_likelihood`.
    """

    indices: Int[Array, "rows fields"]
    numbers: Float[Array, "rows numeric"]
    time: Float[Array, "rows"]
    converted: Bool[Array, "rows"]
    weight: Float[Array, "rows"] | float = 1.0
    resolution: ArrayLike | None = None


def ridge(weights: Weights, penalty: ArrayLike) -> Float[Array, ""]:
    """Half the penalty, times the squares of all weights but the biases."""
    return penalty * (jnp.vdot(weights.table, weights.table) + jnp.vdot(weights.slopes, weights.slopes)) / 2


def loss(weights: Weights, rows: Rows, penalty: ArrayLike) -> Float[Array, ""]:
    """The rows' summed negative log likelihood, plus the ridge."""
    logit, log_rate = scores(weights, rows.indices, rows.numbers)
    fits = log_likelihood(logit, log_rate, rows.time, rows.converted, rows.resolution)
    return ridge(weights, penalty) - jnp.sum(rows.weight * fits)


def information(
    logit: Float[Array, "rows"], log_rate: Float[Array, "rows"], rows: Rows
) -> Float[Array, "2 2"]:
    """The empirical Fisher information about the two biases, at these scores."""

    def total(logit: Array, log_rate: Array) -> Array:
        return log_likelihood(logit, log_rate, rows.time, rows.converted, rows.resolution).sum()

    gradients = jnp.stack(jax.grad(total, (0, 1))(logit, log_rate))
    return jnp.matmul(gradients * rows.weight, gradients.T, precision="highest")


def final_rate(weights: Weights, rows: Rows) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The rows' mean probability of converting in the end, and its standard error over itself.

    The error is the delta method's, with both biases unknown and the other weights taken as they are.
    It grows without limit as a rare, quick conversion and a common, slow one come to look alike.
    """
    logit, log_rate = scores(weights, rows.indices, rows.numbers)
    fisher = information(logit, log_rate, rows)
    about_logit = fisher[0, 0] - jnp.where(fisher[1, 1] > 0, fisher[0, 1] ** 2 / fisher[1, 1], 0)
    weight = jnp.broadcast_to(rows.weight, logit.shape)
    expected = weight * jax.nn.sigmoid(logit)
    elasticity = jnp.vdot(expected, jax.nn.sigmoid(-logit)) / expected.sum()
    return expected.sum() / weight.sum(), elasticity / jnp.sqrt(jnp.maximum(about_logit, 0))
