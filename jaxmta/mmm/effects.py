"""The one response function, and the incremental KPI behind every ROAS, response curve, lift test and plan."""

from collections.abc import Mapping
from typing import NamedTuple

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmta.mmm.shapes import FREQUENCY_ARGUMENTS, Parameters, Shape, apply
from jaxmta.mmm.transforms import hill, lagged, normalised, power

Series = Float[chex.Array, "time geo channel"]


class Past(NamedTuple):
    """Each period's past, which is the same for every draw. Time is the last axis, the one that CPUs vectorise."""

    media: Float[chex.Array, "channel lag geo time"]
    frequency: Float[chex.Array, "some_channel lag geo time"] | None  # of the channels that have one


def by_lag(shape: Shape, media: Series, frequency: Series | None = None) -> Past:
    """The past of every period but the first `shape.lags - 1`."""

    def arrange(series: chex.Array) -> chex.Array:
        chex.assert_rank(series, 3)
        return lagged(series, shape.lags).transpose(3, 0, 2, 1)

    if not shape.with_frequency:
        return Past(arrange(media), None)
    if frequency is None:
        raise ValueError("this shape has channels with a reach, so it needs their frequency")
    return Past(arrange(media), arrange(frequency[..., np.array(shape.with_frequency)]))


def lag_weights(shape: Shape, parameters: Parameters, dtype: np.dtype) -> Float[Array, "channel lag 1"]:
    """The share of each channel's media that acts after each number of periods."""
    lags = np.arange(shape.lags)[None, :, None]
    weights = apply(shape.carryover, (shape.period * lags).astype(dtype), parameters)
    if shape.own_lags is not None:
        weights = jnp.where(lags < np.array(shape.own_lags)[:, None, None], weights, 0)
    return normalised(weights, axis=1)


def frequency_effect(parameters: Parameters, frequency: Float[chex.Array, "some_channel _ _ _"]) -> Array:
    """What reaching a person this often is worth, against the channel's median frequency, which is 1."""
    half, slope = (parameters[name][:, None, None, None] for name in FREQUENCY_ARGUMENTS)
    return hill(frequency, half, slope) * (1 + half**slope)


def carried(shape: Shape, parameters: Parameters, past: Past, many_draws: bool) -> Float[Array, "channel geo time"]:
    """Under `vmap` over `many_draws`, carryover is quickest as a matrix product; for the sampler's one, as a sum."""
    weights = jnp.broadcast_to(
        lag_weights(shape, parameters, past.media.dtype)[..., None], (*past.media.shape[:2], 1, 1)
    )
    if many_draws:
        found = jnp.einsum("clgt,cl->cgt", past.media, weights[..., 0, 0], precision="highest")
    else:
        found = jnp.sum(past.media * weights, axis=1)
    if past.frequency is None:
        return found
    some = np.array(shape.with_frequency)
    effective = past.media[some] * frequency_effect(parameters, past.frequency)
    return found.at[some].set(jnp.sum(effective * weights[some], axis=1))


def saturated(
    shape: Shape, parameters: Parameters, past: Past, many_draws: bool = False
) -> Float[Array, "channel geo time"]:
    """Each channel's response at beta = 1."""
    return apply(shape.saturation, carried(shape, parameters, past, many_draws), parameters)


def carry(
    shape: Shape, parameters: Parameters, media: Series, frequency: Series | None = None
) -> Float[Array, "time-lags+1 geo channel"]:
    """The first half of `response`, which is linear in the media."""
    return carried(shape, parameters, by_lag(shape, media, frequency), many_draws=True).T


def saturate(shape: Shape, parameters: Parameters, values: Series) -> Float[Array, "time geo channel"]:
    """The second half of `response`, at beta = 1."""
    return apply(shape.saturation, values.T, parameters).T


def response(
    shape: Shape, parameters: Parameters, media: Series, frequency: Series | None = None
) -> Float[Array, "time-lags+1 geo channel"]:
    """Each channel's part of the KPI, for one draw: beta x saturation(carryover(media)).

    The first `shape.lags - 1` periods only feed the carryover. `parameters` holds the shape's arguments by
    channel, and `beta` by geo and channel. A channel's reach counts by a Hill curve of its `frequency`.
    """
    return parameters["beta"] * saturate(shape, parameters, carry(shape, parameters, media, frequency))


def earned(
    shape: Shape,
    parameters: Parameters,
    media: Series,
    worth: Float[Array, "*kinds time-lags+1 geo"],
    frequency: Series | None = None,
) -> Float[Array, "*kinds geo channel"]:
    """The response, summed over time with the worth of a unit of it in each row."""
    unit = saturated(shape, parameters, by_lag(shape, media, frequency), many_draws=True)
    return parameters["beta"] * jnp.einsum("cgt,...tg->...gc", unit, worth, precision="highest")


def incremental(
    shape: Shape,
    parameters: Parameters,
    media: Series,
    without: Series,
    worth: Float[Array, "*kinds time-lags+1 geo"],
    frequency: Series | None = None,
) -> Float[Array, "*kinds geo channel"]:
    """What `media` earns over `without`, for one draw."""
    chex.assert_equal_shape([media, without])
    return earned(shape, parameters, media, worth, frequency) - earned(shape, parameters, without, worth, frequency)


def term_effect(name: str, basis: Float[chex.Array, "time geo column"], parameters: Parameters) -> Array:
    """Each column's part of the KPI. A term with an exponent, such as a power trend, is raised to it first."""
    exponent = parameters.get(f"{name}_exponent")
    return parameters[name] * (basis if exponent is None else power(basis, exponent))


def expected(
    shape: Shape, parameters: Parameters, media: Series, frequency: Series | None, bases: Mapping[str, Array]
) -> Float[Array, "time-lags+1 geo"]:
    """The KPI for one draw, without noise."""
    terms = (term_effect(name, basis, parameters).sum(axis=-1) for name, basis in bases.items())
    return sum(terms, response(shape, parameters, media, frequency).sum(axis=-1))
