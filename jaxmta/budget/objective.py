"""A plan's effect as a function of its spend, and the climb over spend by period."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta.budget import risk
from jaxmta.budget.feasible import Limits
from jaxmta.budget.solver import Ascent, Effort, climb, floored
from jaxmta.mmm.effects import earned
from jaxmta.mmm.shapes import Parameters, Shape
from jaxmta.records import record


class Market(NamedTuple):
    """The planned periods, with the past that carries into them and the tail that they carry into."""

    without: Float[chex.Array, "time geo channel"]  # scaled media, with no paid media in the planned periods
    bought: Float[chex.Array, "period geo paid"]  # what a unit of spend adds to that
    frequency: Float[chex.Array, "time geo channel"] | None
    worth: Float[chex.Array, "*kinds time-lags+1 geo"]


@record("budget.Layout")
class Layout(NamedTuple):
    """How lines become spend. A line is a channel, or a channel in a geo: what a plan decides."""

    line: Int[chex.Array, "geo paid"]
    split: Float[chex.Array, "geo paid"]  # each geo's share of its line
    booked: Float[chex.Array, "period geo paid"]
    floor: Float[chex.Array, "period line"]  # the same, by line

    def spend(self, schedule: Float[chex.Array, "period line"]) -> Float[chex.Array, "period geo paid"]:
        """What is booked, and the rest of each line split over its geos."""
        return self.booked + (schedule - self.floor)[:, self.line] * self.split


class Sample(NamedTuple):
    """Draws in chunks, of which only the first `chunks` are read. Those that fill up the last are not counted."""

    draws: Parameters  # [chunk, draw, ...]
    nothing: Float[chex.Array, "chunk draw"]  # the `outcome` of no spend
    counted: Float[chex.Array, "chunk draw"]
    chunks: int


def outcome(
    shape: Shape, draw: Parameters, market: Market, spend: Float[Array, "period geo paid"]
) -> Float[Array, "*kinds geo paid"]:
    """Each channel's part of the KPI over the planned periods and their tail, for one draw.

    Less the outcome of no spend, which a search works out only once, this is `mmm.incremental`.
    """
    tail, paid = shape.lags - 1, spend.shape[-1]
    added = jnp.pad(spend * market.bought, [(tail, tail), (0, 0), (0, market.without.shape[-1] - paid)])
    return earned(shape, draw, market.without + added, market.worth, market.frequency)[..., :paid]


def climb_periods(
    shape: Shape,
    sample: Sample,
    setting: tuple[Market, Layout, Limits],
    small: Float[Array, "cell"],
    at: Ascent,
    effort: Effort,
    worst: tuple[ArrayLike, ArrayLike] | None = None,
) -> Ascent:
    """Climb the mean gain, or that of the `worst` (a share and a blur) of the draws. Cells are [period, line]."""
    market, layout, within = setting
    counted = sample.counted * (jnp.arange(len(sample.counted)) < sample.chunks)[:, None]

    def gains(chunk: Array, cells: Array) -> Array:
        spend = layout.spend(cells.reshape(layout.floor.shape))
        draws = {name: values[chunk] for name, values in sample.draws.items()}
        return jax.vmap(lambda draw: outcome(shape, draw, market, spend).sum())(draws) - sample.nothing[chunk]

    def weighted(cells: Array, weights: Array) -> tuple[Array, Array]:
        def add(chunk: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            value, slope = jax.value_and_grad(lambda cells: weights[chunk] @ gains(chunk, cells))(cells)
            return sums[0] + value, sums[1] + slope

        return jax.lax.fori_loop(0, sample.chunks, add, (jnp.zeros((), cells.dtype), jnp.zeros_like(cells)))

    def objective(cells: Array) -> tuple[Array, Array]:
        if worst is None:
            return weighted(cells, counted / counted.sum())
        every = jax.lax.fori_loop(
            0, sample.chunks, lambda one, every: every.at[one].set(gains(one, cells)), 0 * counted
        )
        value, weights = risk.smooth_worst_mean(every.ravel(), counted.ravel(), *worst)
        return value, weighted(cells, weights.reshape(counted.shape))[1]

    return climb(floored(objective, 1e-4 * small), within, at, small, effort)
