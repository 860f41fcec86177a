"""The exponential delay, as functions of its log rate. The model knows delays through these alone."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

_LOG_RATES = (-30.0, 60.0)  # within these, rate x time neither vanishes nor overflows in float32


def log_survival(log_rate: Float[Array, "*rows"], time: ArrayLike) -> Float[Array, "*rows"]:
    """Log probability that the delay is longer than `time`."""
    return -jnp.exp(jnp.minimum(log_rate, _LOG_RATES[1])) * time


def log_evidence(
    log_rate: Float[Array, "*rows"],
    time: Float[Array, "*rows"],
    converted: Bool[Array, "*rows"],
    resolution: ArrayLike | None = None,
) -> Float[Array, "*rows"]:
    """Log likelihood of what was seen of a click, given that it converts in the end.

    That is the density of its delay, or its survival so far. At a resolution h, a delay d stands for
    [max(d - h/2, 0), d + h/2), and a click that is pending after e has survived e + h/2.
    """
    if resolution is None:
        return log_survival(log_rate, time) + jnp.where(converted, log_rate, 0)
    end = time + resolution / 2
    start = jnp.where(converted, jnp.maximum(end - resolution, 0), end)
    width = jnp.where(converted, jnp.minimum(end, resolution), resolution)
    held = jnp.maximum(log_rate, _LOG_RATES[0])
    log_inside = jnp.log(-jnp.expm1(log_survival(held, width))) + (log_rate - held)
    return log_survival(log_rate, start) + jnp.where(converted, log_inside, 0)


def mean(log_rate: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
    """The expected delay."""
    return jnp.exp(-log_rate)
