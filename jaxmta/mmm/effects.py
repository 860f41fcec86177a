"""The one response function, and the incremental KPI behind every ROAS, response curve and plan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxmta.mmm.transforms import lagged, normalised, power

Parameters = Mapping[str, Array]


class Curve(NamedTuple):
    """A function of one array, and the names of its other arguments, which each have a value a channel."""

    function: Callable[..., Array]
    arguments: tuple[str, ...]

    def __call__(self, values: ArrayLike, parameters: Parameters) -> Array:
        """Apply it to values with the axes [channel, _, _]."""
        return self.function(values, **{name: parameters[name][:, None, None] for name in self.arguments})


@jax.tree_util.register_static
@dataclass(frozen=True)
class Shape:
    """How media acts on the KPI. It is static: a compiled program serves one shape."""

    carryover: Curve  # of the lag in weeks
    saturation: Curve
    lags: int
    period: float = 1.0  # in weeks

    def select(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that `response` reads."""
        return {name: parameters[name] for name in ("beta", *self.carryover.arguments, *self.saturation.arguments)}


def by_lag(media: Float[chex.Array, "time geo channel"], lags: int) -> Float[chex.Array, "channel lag row"]:
    """Each row's past, for the rows (period and geo) that have a full one. It is the same for every draw."""
    chex.assert_rank(media, 3)
    return lagged(media, lags).transpose(3, 0, 1, 2).reshape(media.shape[2], lags, -1)


def saturated(
    shape: Shape, parameters: Parameters, past: Float[chex.Array, "channel lag row"], many_draws: bool = False
) -> Float[Array, "channel row"]:
    """Each channel's response at beta = 1.

    Under `vmap` over `many_draws`, carryover is quickest as a matrix product; for the sampler's one, as a sum.
    """
    weeks = (shape.period * np.arange(shape.lags)).astype(past.dtype)[None, :, None]
    weights = normalised(shape.carryover(weeks, parameters), axis=1)
    if many_draws:
        carried = jnp.einsum("clr,clr->cr", past, weights, precision="highest")
    else:
        carried = jnp.sum(past * weights, axis=1)
    return shape.saturation(carried[:, None], parameters)[:, 0]


def response(
    shape: Shape, parameters: Parameters, media: Float[Array, "time geo channel"]
) -> Float[Array, "time-lags+1 geo channel"]:
    """Each channel's part of the KPI, for one draw: beta x saturation(carryover(media)).

    The first `shape.lags - 1` periods only feed the carryover. `parameters` holds the shape's arguments by
    channel, and `beta` by geo and channel.
    """
    unit = saturated(shape, parameters, by_lag(media, shape.lags), many_draws=True)
    return parameters["beta"] * unit.T.reshape(-1, *media.shape[1:])


def incremental(
    shape: Shape,
    parameters: Parameters,
    media: Float[Array, "time geo channel"],
    without: Float[Array, "time geo channel"],
    worth: Float[Array, "*kinds time-lags+1 geo"],
) -> Float[Array, "*kinds channel"]:
    """What `media` adds over `without`, for one draw, summed with the worth of a unit of KPI in each row."""
    chex.assert_equal_shape([media, without])
    gain = response(shape, parameters, media) - response(shape, parameters, without)
    return jnp.sum(worth[..., None] * gain, axis=(-3, -2))


def term_effect(name: str, basis: Float[chex.Array, "time geo column"], parameters: Parameters) -> Array:
    """Each column's part of the KPI. A term with an exponent, such as a power trend, is raised to it first."""
    exponent = parameters.get(f"{name}_exponent")
    return parameters[name] * (basis if exponent is None else power(basis, exponent))


def components(
    shape: Shape, parameters: Parameters, media: Array, bases: Mapping[str, Array]
) -> tuple[Float[Array, "time geo channel"], dict[str, Float[Array, "time geo column"]]]:
    """The parts of the KPI for one draw: each channel's, and each column's of each term."""
    terms = {name: term_effect(name, basis, parameters) for name, basis in bases.items()}
    return response(shape, parameters, media), terms


def expected(shape: Shape, parameters: Parameters, media: Array, bases: Mapping[str, Array]) -> Float[Array, "time"]:
    """The KPI of all geos for one draw, without noise."""
    by_channel, terms = components(shape, parameters, media, bases)
    return sum((term.sum(axis=-1) for term in terms.values()), by_channel.sum(axis=-1)).sum(axis=1)
