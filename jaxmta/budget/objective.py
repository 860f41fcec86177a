"""A plan's incremental KPI as a function of each channel's spend, and its optimum under a posterior."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmta.budget.bounds import Limits
from jaxmta.budget.solver import Solution, solve
from jaxmta.mmm.effects import Parameters, Shape, incremental

_BATCH = 250


class Market(NamedTuple):
    """The planned periods, with the past that carries into them and the tail that they carry into."""

    without: Float[Array, "time geo channel"]  # scaled media, with none in the planned periods
    bought: Float[Array, "time geo channel"]  # what a unit of each channel's spend adds to that
    worth: Float[Array, "time-lags+1 geo"]


def gain(shape: Shape, draw: Parameters, market: Market, spend: Float[Array, "channel"]) -> Float[Array, "channel"]:
    """Each channel's incremental KPI, for one draw."""
    return incremental(shape, draw, market.without + spend * market.bought, market.without, market.worth)


def best_on_average(shape: Shape, draws: Parameters, market: Market, total: Array, limits: Limits) -> Solution:
    """The plan whose mean gain over the draws is greatest."""

    def mean_gain(spend: Array) -> Array:
        return jnp.mean(jax.lax.map(lambda draw: gain(shape, draw, market, spend), draws, batch_size=_BATCH), axis=0)

    return solve(mean_gain, total, *limits)


def best_by_draw(shape: Shape, draws: Parameters, market: Market, total: Array, limits: Limits) -> Solution:
    """The best plan for each draw. They run in turn: under `vmap`, every one would wait for the slowest."""
    return jax.lax.map(lambda draw: solve(lambda spend: gain(shape, draw, market, spend), total, *limits), draws)
