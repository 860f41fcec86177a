"""The delayed feedback model of Chapelle (2014), one click at a time."""

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxmta.delay import exponential


def log_likelihood(
    logit: Float[Array, "*rows"],
    log_rate: Float[Array, "*rows"],
    time: Float[Array, "*rows"],
    converted: Bool[Array, "*rows"],
    resolution: ArrayLike | None = None,
) -> Float[Array, "*rows"]:
    """Each click's log likelihood, with p = sigmoid(logit) and r = exp(log_rate).

        converted:  log p + log r - r time            not yet:  log(1 - p + p exp(-r time))

    Args:
        time: the delay if the click has converted, else the time since the click.
        resolution: for times that are differences of rounded stamps, such as dates, the length of one step.
    """
    _assert_same_rows(logit, log_rate, time, converted)
    evidence = exponential.log_evidence(log_rate, time, converted, resolution)
    # With odds o and evidence v, this is log(o v + pending) - log(o + 1). Each sum is divided by its larger
    # term, so nothing overflows, and the value and gradient together cost two exponentials and one logarithm.
    likely, explained = logit > 0, jnp.logical_or(converted, logit + evidence > 0)
    prior = jnp.exp(jnp.where(likely, -logit, logit))
    posterior = jnp.exp(jnp.where(converted, -jnp.inf, jnp.where(explained, -1, 1) * (logit + evidence)))
    larger = jnp.where(explained, jnp.where(likely, 0, logit) + evidence, jnp.where(likely, -logit, 0))
    return larger + jnp.log1p((posterior - prior) / (1 + prior))


def will_convert(logit: Float[Array, "*rows"], log_survival: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
    """The chance that a pending click converts later: its prior odds, times the chance of so long a wait."""
    return jax.nn.sigmoid(logit + log_survival)


def converts_between(
    logit: Float[Array, "*rows"], log_rate: Float[Array, "*rows"], elapsed: ArrayLike, within: ArrayLike
) -> Float[Array, "*rows"]:
    """The chance that a click still pending after `elapsed` converts with a delay of `within` at most."""
    so_far = exponential.log_survival(log_rate, elapsed)
    by_then = exponential.log_survival(log_rate, within)
    return will_convert(logit, so_far) * (0 - jnp.expm1(jnp.minimum(by_then - so_far, 0)))


def expected_log_likelihood(
    logit: Float[Array, "*rows"], log_evidence: Float[Array, "*rows"], converts: Float[Array, "*rows"]
) -> Float[Array, "*rows"]:
    """What the M-step maximises: a logistic regression on soft labels, and a weighted delay regression."""
    return converts * (logit + log_evidence) - jax.nn.softplus(logit)


def _assert_same_rows(*arrays: Array) -> None:
    """Scalars may stand for every row, but a column against a row would broadcast to a square."""
    if shaped := [array for array in arrays if jnp.ndim(array)]:
        chex.assert_equal_shape(shaped)
