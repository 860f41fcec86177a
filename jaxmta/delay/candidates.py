"""The built-in distributions, set up from a log's delays, and a switch that lets one program fit them all."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmta import padding
from jaxmta.delay.distributions import USUAL_POWER, Distribution, Exponential, Mixture, Piecewise, Staged, Weibull
from jaxmta.errors import DataError

NAMES = ("exponential", "weibull", "mixture", "piecewise", "staged")  # from the simplest

_KNOTS = 30
_MIXED = 3
_LEAST_CONVERSIONS = 30  # to tell anything of the shape


class Delays(NamedTuple):
    """The delays seen so far, in rising order: the intervals in which they lie, and the conversions in each."""

    start: np.ndarray
    end: np.ndarray
    weight: np.ndarray
    follow_up: float

    def share_before(self, time: np.ndarray) -> np.ndarray:
        within = np.clip((time[:, None] - self.start) / (self.end - self.start), 0, 1)
        return np.average(within, axis=1, weights=self.weight)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        cumulative = np.cumsum(self.weight) / self.weight.sum()
        place = np.minimum(np.searchsorted(cumulative, shares), len(cumulative) - 1)
        return self.end[place] - (self.end - self.start)[place] * (
            (cumulative[place] - shares) * self.weight.sum() / self.weight[place]
        )


def options(wanted: str | Distribution | None, delays: Delays, staged: bool) -> dict[str, Distribution]:
    """The distributions to choose from, by name. `staged` says whether there are features to act in stages."""
    if isinstance(wanted, Distribution):
        return {type(wanted).__name__.lower(): jax.tree.map(lambda leaf: np.asarray(leaf, float), wanted)}
    if (seen := delays.weight.sum()) < _LEAST_CONVERSIONS:
        if wanted not in (None, "exponential"):
            raise DataError(
                f"distribution={wanted!r} needs {_LEAST_CONVERSIONS} conversions, and the log has {seen:g}. "
                "Add clicks, or leave distribution out."
            )
        wanted = "exponential"
    if wanted is not None:
        return {wanted: _start(wanted, delays)}
    *plain, last = (_start(name, delays) for name in NAMES)
    return dict(zip(NAMES, [*OneOf.each(plain), *[last] * staged], strict=False))


def _start(name: str, delays: Delays) -> Distribution:
    """The named distribution, near to these delays."""
    if name == "exponential":
        return Exponential(np.zeros(0))
    if name == "weibull":
        early, late = delays.quantiles(1 - np.exp([-0.25, -2.0]))
        return Weibull.of(np.clip(np.log(8) / np.log(late / early), 0.1, 5))
    if name == "mixture":
        medians = delays.quantiles((np.arange(_MIXED) + 0.5) / _MIXED)
        return Mixture.of(np.ones(_MIXED), medians * np.geomspace(1, 1.5, _MIXED))
    piecewise = _piecewise(delays)
    return piecewise if name == "piecewise" else Staged(*piecewise, _splits(delays, piecewise.knots))


def _splits(delays: Delays, knots: np.ndarray) -> np.ndarray:
    """Two knots. The first stage takes in any spike and a quarter of all at least; the second, half of the rest."""
    first = max(delays.quantiles(np.array([0.25]))[0], np.average(delays.end, weights=delays.weight) / 20)
    second = delays.quantiles((1 + delays.share_before(np.array([first]))) / 2)[0]
    return knots[np.minimum(np.searchsorted(knots, [first, second]), len(knots) - 1)]


def _piecewise(delays: Delays) -> Piecewise:
    """Knots that are spread by the delays' quantiles, by their logarithms and evenly, all at once.

    No piece may be long, or a hazard that falls within it would pass for one that has few converters left.
    The last piece carries the curve beyond the data, so it spans at least half of the follow-up and holds a
    number of conversions that grows with their square root. Knots that are not needed wait at 0.
    """
    seen = delays.weight.sum()
    first, last = delays.quantiles(np.array([min(10 / seen, 0.2), 1 - min(3 / np.sqrt(seen), 0.3)]))
    last = min(last, delays.follow_up / 2)
    grid = np.geomspace(min(first, last / 2), last, 256)
    shares = delays.share_before(grid)
    shares = (shares - shares[0]) / max(shares[-1] - shares[0], 1e-9)
    progress = np.linspace(0, 1, len(grid)) + shares + 1.5 * grid / last
    count = int(np.clip(np.sqrt(seen) / 2, 3, _KNOTS))
    knots = np.interp(np.linspace(0, progress[-1], count), progress, grid)
    edges = np.unique(np.concatenate([delays.start[delays.start > 0], delays.end]))
    knots = np.unique(edges[np.abs(edges - knots[:, None]).argmin(1)])
    times = np.concatenate([[0], knots, [max(delays.end.max(), 2 * knots[-1])]])
    waiting = 1 - delays.share_before(times) + np.linspace(1, 0, len(times)) / seen + 1 / seen
    hazards = -np.diff(np.log(waiting)) / np.diff(times)
    beyond = np.average(np.maximum(delays.end - knots[-1], 0), weights=delays.weight)
    hazards[-1] = 1 / max(beyond / waiting[-2], knots[-1] / 10)
    spare = _KNOTS - len(knots)
    return Piecewise.of(np.pad(knots, (spare, 0)), np.pad(hazards, (spare, 0), mode="edge"), USUAL_POWER)


class OneOf(NamedTuple):
    """The distribution `options[index]`, whose parameters are the first of these.

    `prior` is its strain, as a matrix that applies to 1, the intercept and the parameters.
    """

    parameters: Any
    prior: Any
    index: Any
    options: tuple[Distribution, ...]

    @classmethod
    def each(cls, options: Sequence[Distribution]) -> list["OneOf"]:
        size = max(len(option.parameters) for option in options)
        return [
            cls(padding.pad(option.parameters, size), _strain_matrix(option, size), np.int32(index), tuple(options))
            for index, option in enumerate(options)
        ]

    def chosen(self) -> Distribution:
        return self._filled()[int(self.index)]

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        return jax.lax.switch(self.index, [option.cumulative_hazard for option in self._filled()], time)

    def strain(self, intercepts: Float[Array, "1"]) -> list[Array]:
        return [self.prior[:, 0] + jnp.sum(self.prior[:, 1:] * jnp.concatenate([intercepts, self.parameters]), 1)]

    def _filled(self) -> list[Distribution]:
        return [option._replace(parameters=self.parameters[: len(option.parameters)]) for option in self.options]


def _strain_matrix(option: Distribution, size: int) -> np.ndarray:
    def strain(point: Any) -> np.ndarray:
        moved = option._replace(parameters=point[1 : 1 + len(option.parameters)])
        return np.concatenate([point[:0], *moved.strain(point[:1])])

    offset = strain(np.zeros(1 + size))
    return padding.pad(np.column_stack([offset, *(strain(unit) - offset for unit in np.eye(1 + size))]), 1 + size)


def own(distribution: Distribution) -> Distribution:
    """The distribution itself, out of any switch."""
    return distribution.chosen() if isinstance(distribution, OneOf) else distribution
