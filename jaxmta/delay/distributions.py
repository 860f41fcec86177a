"""Distributions of the delay, as interchangeable parts.

Each is a cumulative hazard H, and a click whose log rate is s is still waiting at time t with probability
exp(-exp(s) H(t)). So features act alike in all of them, by multiplying the hazard.
One that has `splits` gives a click a log rate for each stage between them.
"""

from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxmta.records import record

USUAL_POWER = 0.7

_LOG_POWER_SPREAD = 0.3
_EARLIEST = 1e-30
_LOG_RATE_SPREAD = 1.5  # of the prior on the rates that carry a distribution beyond the data


@runtime_checkable
class Distribution(Protocol):
    """A named tuple of arrays. A fit moves the vector `parameters`, and leaves any other field as it is."""

    @property
    def parameters(self) -> Any: ...

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        """Minus the log of the chance that the delay is longer than `time`, at a log rate of 0."""

    def strain(self, intercepts: Float[Array, "stages"]) -> list[Array]:
        """Vectors of how far the parameters and the log rate's intercept are from their prior, in deviations."""

    def _replace(self, *, parameters: Any) -> Self: ...


@record("delay.Exponential")
class Exponential(NamedTuple):
    """A constant hazard, as in Chapelle (2014)."""

    parameters: Any = np.zeros(0, np.float32)

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        return time

    def strain(self, intercepts: Float[Array, "1"]) -> list[Array]:
        return []


@record("delay.Weibull")
class Weibull(NamedTuple):
    """H(t) = t^k: a hazard that falls with time if k is below 1, and rises if it is above. The parameter is log k."""

    parameters: Any = np.zeros(1, np.float32)

    @classmethod
    def of(cls, power: float) -> "Weibull":
        return cls(np.log([power]))

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        return jnp.where(time > 0, jnp.exp(jnp.exp(self.parameters[0]) * jnp.log(jnp.maximum(time, _EARLIEST))), 0)

    def strain(self, intercepts: Float[Array, "1"]) -> list[Array]:
        return [self.parameters]


@record("delay.Mixture")
class Mixture(NamedTuple):
    """A mixture of exponentials. The parameters are the logits of its shares, then the logs of its rates.

    The prior holds those logs near `anchors`, and the log rate's intercept near 0, where the mixture is exact.
    """

    parameters: Any
    anchors: Any

    @classmethod
    def of(cls, shares: ArrayLike, means: ArrayLike) -> "Mixture":
        logits = np.log(shares) - np.log(shares).mean()
        return cls(np.concatenate([logits, -np.log(means)]), -np.log(means))

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        shares, rates = jnp.exp(self.parameters).reshape(2, -1)
        slowest = jax.lax.stop_gradient(rates.min())  # taken out of the sum, which then never vanishes
        waiting = jnp.sum(shares * jnp.exp((slowest - rates) * jnp.expand_dims(time, -1)), -1)
        return slowest * time - jnp.log(waiting / shares.sum())

    def strain(self, intercepts: Float[Array, "1"]) -> list[Array]:
        logits, log_rates = self.parameters.reshape(2, -1)
        return [logits / 2, (log_rates - self.anchors) / _LOG_RATE_SPREAD, 10 * intercepts]


@record("delay.Piecewise")
class Piecewise(NamedTuple):
    """A hazard that is constant between `knots`. After the last, where data run out, it goes on as a Weibull's.

    The parameters are the logs of the hazards up to each knot and just after the last, then the log of that
    Weibull's power, which is 0 for a constant hazard. The prior holds neighbouring hazards within a factor of about
    e, the log of the last near `anchor`, and the power near 0.7: quick buyers leave first, so late hazards fall.
    """

    parameters: Any
    knots: Any
    anchor: Any

    @classmethod
    def of(cls, knots: ArrayLike, hazards: ArrayLike, power: float = 1.0) -> "Piecewise":
        """There is one more hazard than knots."""
        parameters = np.log(np.append(hazards, power))
        return cls(parameters, np.asarray(knots, float), parameters[-2])

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        knots, values = jax.lax.stop_gradient(self.knots), jnp.exp(self.parameters)
        starts, each = jnp.append(0, knots[:-1]), jnp.expand_dims(time, -1)
        spent = jnp.where(each < starts, 0, jnp.where(each < knots, each, knots) - starts)
        beyond = jnp.log(jnp.where(time < knots[-1], 1, time / knots[-1]))
        return jnp.sum(spent * values[:-2], -1) + values[-2] * knots[-1] * jnp.expm1(values[-1] * beyond) / values[-1]

    def strain(self, intercepts: Float[Array, "stages"]) -> list[Array]:
        hazards, power = self.parameters[:-1], self.parameters[-1:]
        last = (intercepts[-1:] + hazards[-1:] - self.anchor) / _LOG_RATE_SPREAD
        return [hazards[1:] - hazards[:-1], last, (power - np.log(USUAL_POWER).item()) / _LOG_POWER_SPREAD, intercepts]


@record("delay.Staged")
class Staged(NamedTuple):
    """A piecewise hazard on which features act apart in each of the stages between the times `splits`.

    So how many buy at once, and how long the others take, can differ between campaigns in their own ways. A click
    then has a log rate for each stage, along a last axis.
    """

    parameters: Any
    knots: Any
    anchor: Any
    splits: Any

    @classmethod
    def of(cls, knots: ArrayLike, hazards: ArrayLike, splits: ArrayLike) -> "Staged":
        return cls(*Piecewise.of(knots, hazards), np.asarray(splits, float))

    def cumulative_hazard(self, time: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        return Piecewise(*self[:3]).cumulative_hazard(time)

    def strain(self, intercepts: Float[Array, "stages"]) -> list[Array]:
        return Piecewise(*self[:3]).strain(intercepts)


def stage_count(distribution: Distribution) -> int:
    """How many log rates a click has."""
    return 1 + len(getattr(distribution, "splits", ()))


EXPONENTIAL = Exponential()
