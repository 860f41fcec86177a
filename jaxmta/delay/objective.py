"""The penalised loss of a whole click log, and what the log says about the two intercepts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from jaxmta.delay.likelihood import log_likelihood
from jaxmta.delay.linear import Weights, scores

_VAGUE = 0.01  # information about the log rate in a log that has none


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

    @property
    def counts(self) -> Float[Array, "rows"]:
        """`weight`, with one entry a row."""
        return jnp.full(self.time.shape, self.weight, jnp.result_type(self.time, float))

    def log_likelihood(self, logit: Float[Array, "rows"], log_rate: Float[Array, "rows"]) -> Float[Array, "rows"]:
        return log_likelihood(logit, log_rate, self.time, self.converted, self.resolution)


class Survey(NamedTuple):
    """What some rows say at some weights.

    Attributes:
        loss: their summed negative log likelihood.
        information: the empirical Fisher information about the two biases.
        final_rate: their mean probability of converting in the end.
    """

    loss: Float[Array, ""]
    information: Float[Array, "2 2"]
    final_rate: Float[Array, ""]
    final_rate_error: Float[Array, ""]


def ridge(weights: Weights, penalty: ArrayLike) -> Float[Array, ""]:
    """Half the penalty, times the squares of all weights but the biases."""
    return penalty * (jnp.vdot(weights.table, weights.table) + jnp.vdot(weights.slopes, weights.slopes)) / 2


def loss(weights: Weights, rows: Rows, penalty: ArrayLike) -> Float[Array, ""]:
    """The rows' summed negative log likelihood, plus the ridge."""
    fits = rows.log_likelihood(*scores(weights, rows.indices, rows.numbers))
    return ridge(weights, penalty) - jnp.sum(rows.weight * fits)


def survey(weights: Weights, rows: Rows) -> Survey:
    """Look at the rows once, at these weights.

    The error is the delta method's, with both biases unknown and the other weights taken as they are.
    It grows without limit as a rare, quick conversion and a common, slow one come to look alike.
    """
    logit, log_rate = scores(weights, rows.indices, rows.numbers)
    fits, pull_back = jax.vjp(rows.log_likelihood, logit, log_rate)
    by_logit, by_rate = pull_back(jnp.ones_like(fits))

    def total(values: Array) -> Array:
        return jnp.sum(rows.weight * values)

    about_logit, shared, about_rate = total(by_logit**2), total(by_logit * by_rate), total(by_rate**2)
    about_logit_alone = jnp.maximum(about_logit - shared**2 / (about_rate + _VAGUE), 0)
    chance, clicks = jax.nn.sigmoid(logit), rows.counts.sum()
    return Survey(
        loss=-total(fits),
        information=jnp.array([[about_logit, shared], [shared, about_rate]]),
        final_rate=total(chance) / clicks,
        final_rate_error=total(chance * (1 - chance)) / clicks / jnp.sqrt(about_logit_alone),
    )
