"""How long each channel's effect lasts."""

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from jaxmta.mmm import posterior
from jaxmta.mmm.effects import lag_weights
from jaxmta.mmm.fitting import Fit, check_fit
from jaxmta.mmm.shapes import Parameters, Shape, apply

_LAG_STEPS = 128


def half_lives(fit: Fit) -> pl.DataFrame:
    """The days until each channel's effect has fallen to half its peak: channel, mean, median, low and high.

    It is at most the channel's `max_lag`, where the effect ends.
    """
    check_fit(fit)
    shape = fit.shape
    weeks = np.linspace(0, shape.period * _own_lags(fit), _LAG_STEPS + 1).T
    found = posterior.each(_half_life, shape, shape.select(fit.parameters), weeks)
    return pl.DataFrame({"channel": fit.data.names} | posterior.summary(7 * found))


def carryover_curves(fit: Fit) -> pl.DataFrame:
    """The share of a period's media that acts so many days later: channel, days, mean, median, low and high."""
    check_fit(fit)
    shape, names = fit.shape, fit.data.names
    found = posterior.each(_weights, shape, shape.select(fit.parameters), np.zeros((len(names), shape.lags)))
    channel, lag = np.indices(found.shape[1:]).reshape(2, -1)
    rows = {"channel": np.array(names)[channel], "days": lag * float(fit.data.calendar.days)}
    table = pl.DataFrame(rows | posterior.summary(found.reshape(len(found), -1)))
    return table.filter(lag < _own_lags(fit)[channel])


def _own_lags(fit: Fit) -> np.ndarray:
    return np.broadcast_to(fit.shape.own_lags or fit.shape.lags, len(fit.data.names))


def _weights(shape: Shape, parameters: Parameters, like: jax.Array) -> jax.Array:
    return jnp.broadcast_to(lag_weights(shape, parameters, like.dtype)[..., 0], like.shape)


def _half_life(shape: Shape, parameters: Parameters, weeks: jax.Array) -> jax.Array:
    weights = apply(shape.carryover, weeks[..., None], parameters)[..., 0]
    level = jnp.log(weights.clip(1e-300) / weights.max(axis=1, keepdims=True) * 2)
    after_peak = np.arange(_LAG_STEPS) >= weights.argmax(axis=1, keepdims=True)
    above = (level[:, :-1] / (level[:, :-1] - level[:, 1:]).clip(1e-300)).clip(0, 1)  # of each step, by interpolation
    return weeks[:, 1] * jnp.where(after_peak, above, 1).sum(axis=1)
