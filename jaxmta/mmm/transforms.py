"""Carryover and saturation: how spend lingers, and how its effect levels off."""

import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float


def carryover(
    spend: Float[ArrayLike, "time *rest"], weights: Float[ArrayLike, "lag ..."]
) -> Float[Array, "time *rest"]:
    """The weighted mean of this period's spend and of those before it, with none before the first.

    This is sum_l w(l) x(t - l) / sum_l w(l). After their first axis, the weights broadcast against the
    spend's last axes, so that each channel can have its own.

    >>> carryover(jnp.array([6.0, 0.0, 0.0]), jnp.array([2.0, 1.0])).round(3).tolist()
    [4.0, 2.0, 0.0]
    """
    spend, weights = jnp.asarray(spend), jnp.asarray(weights)
    chex.assert_rank(weights, set(range(1, spend.ndim + 1)))
    padded = jnp.pad(spend, [(len(weights) - 1, 0)] + [(0, 0)] * (spend.ndim - 1))
    weights = jnp.expand_dims(weights, range(1, 2 + spend.ndim - weights.ndim))
    return jnp.sum(lagged(padded, len(weights)) * normalised(weights, axis=0), axis=0)


def lagged(series: chex.Array, lags: int) -> chex.Array:
    """`lagged[l, t]` is the series `l` periods before period `t + lags - 1`, the first with a full past."""
    return series[np.arange(lags - 1, len(series)) - np.arange(lags)[:, None]]


def normalised(weights: chex.Array, axis: int) -> Array:
    """Weights that add up to 1, so that carryover moves spend in time and neither adds nor loses any."""
    return weights / jnp.sum(weights, axis, keepdims=True)


def geometric(lag: ArrayLike, retention: ArrayLike) -> Array:
    """Weights that fall by the factor `retention` with each unit of lag."""
    return jnp.power(retention, lag)


def delayed(lag: ArrayLike, retention: ArrayLike, peak: ArrayLike) -> Array:
    """Weights that are greatest at the lag `peak`: retention^((lag - peak)^2), from Jin et al. (2017)."""
    return jnp.power(retention, jnp.square(jnp.subtract(lag, peak)))


def weibull(lag: ArrayLike, delay_scale: ArrayLike, delay_shape: ArrayLike) -> Array:
    """Weights that follow a Weibull density, taken half a unit after the lag. A shape over 1 delays their peak."""
    log_age = jnp.log(jnp.add(lag, 0.5) / delay_scale)
    return jnp.exp(jnp.subtract(delay_shape, 1) * log_age - jnp.exp(delay_shape * log_age))


def hill(media: ArrayLike, half: ArrayLike, slope: ArrayLike) -> Array:
    """The Hill curve 1 / (1 + (media / half)^-slope), which is S-shaped if the slope is over 1.

    It is exactly 0, with finite gradients, where there is no media.

    >>> hill(jnp.array([0.0, 2.0]), half=2.0, slope=0.5).tolist()
    [0.0, 0.5]
    """
    active, log_media = _log_where_active(media)
    return jnp.where(active, jax.nn.sigmoid(slope * (log_media - jnp.log(half))), 0)


def knee(media: ArrayLike, half: ArrayLike, slope: ArrayLike, sharpness: ArrayLike) -> Array:
    """(1 + (2^sharpness - 1) (media / half)^-(slope x sharpness))^(-1 / sharpness), a Hill curve with a free knee.

    It starts as media^slope and is 1/2 at `half`, whatever the sharpness. A sharpness of 1 gives Hill's curve; with
    a slope of 1, a sharpness of 2 is near the logistic one. A Hill curve can level off sooner only by growing an
    S-shaped foot, which biases ROAS.

    >>> knee(jnp.array([0.0, 2.0]), half=2.0, slope=1.0, sharpness=3.0).round(3).tolist()
    [0.0, 0.5]
    """
    active, log_media = _log_where_active(media)
    exponent = jnp.log(jnp.exp2(sharpness) - 1) - jnp.multiply(slope, sharpness) * (log_media - jnp.log(half))
    capped = jnp.minimum(exponent, 40)  # beyond it the 1 is lost; this is much quicker than softplus
    return jnp.where(active, jnp.exp((capped - exponent - jnp.log(1 + jnp.exp(capped))) / sharpness), 0)


def logistic(media: ArrayLike, half: ArrayLike) -> Array:
    """(1 - e^-x) / (1 + e^-x) with x = log(3) media / half: nearly straight at first, then a sharp knee."""
    return jnp.tanh(math.atanh(0.5) * jnp.divide(media, half))


def michaelis_menten(media: ArrayLike, half: ArrayLike) -> Array:
    """media / (media + half), the Hill curve of slope 1."""
    return jnp.divide(media, jnp.add(media, half))


def power(media: ArrayLike, exponent: ArrayLike) -> Array:
    """media^exponent, which is exactly 0, with finite gradients, where there is no media."""
    active, log_media = _log_where_active(media)
    return jnp.where(active, jnp.exp(exponent * log_media), 0)


def _log_where_active(media: ArrayLike) -> tuple[Array, Array]:
    """Media below 1e-30 counts as none, since its reciprocal, in a gradient, would overflow float32."""
    active = ~jnp.less_equal(media, 1e-30)
    return active, jnp.log(jnp.where(active, media, 1))
