"""Carryovers and saturations with their priors: the built-in ones, and the user's own."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpyro.distributions as dist

from jaxmta.errors import DataError
from jaxmta.mmm import transforms
from jaxmta.mmm.shapes import Curve
from jaxmta.records import record


def unchecked(distribution: Callable[..., dist.Distribution], *arguments: float, **named: float) -> dist.Distribution:
    """A distribution of our own making. numpyro's check of the arguments would compile several programs."""
    return distribution(*arguments, **named, validate_args=False)


def check_prior(name: str, prior: object) -> None:
    """Refuse anything but one continuous distribution."""
    if not isinstance(prior, dist.Distribution) or prior.is_discrete:
        raise DataError(f"the prior of {name!r} must be a continuous numpyro distribution, not {prior!r}.")
    if prior.shape():
        raise DataError(f"the prior of {name!r} holds several values. Give them by name: {{name: distribution}}.")


@record("mmm.Part")
@dataclass(frozen=True, eq=False)
class Part:
    """A carryover, `function(lag_in_weeks, **parameters)`, or a saturation, `function(media, **parameters)`.

    `priors` names the parameters. The function works element by element, and a saturation is 0 at 0.
    """

    function: Callable[..., Any]
    priors: Mapping[str, dist.Distribution]

    def __post_init__(self) -> None:
        if not callable(self.function) or not isinstance(self.priors, Mapping):
            raise DataError("a Part takes a function, and then {parameter: distribution}.")
        for name, prior in self.priors.items():
            check_prior(name, prior)

    @property
    def curve(self) -> Curve:
        return Curve(self.function, tuple(self.priors))


_HALF = {"half": unchecked(dist.LogNormal, 0.2, 0.6)}
_WEIBULL = {"delay_scale": unchecked(dist.LogNormal, 0.6, 0.6), "delay_shape": unchecked(dist.LogNormal, 0.2, 0.35)}
FREQUENCY = {
    "frequency_half": unchecked(dist.LogNormal, -0.2, 0.6),
    "frequency_slope": unchecked(dist.LogNormal, 0.7, 0.4),
}
_KNEE = {"slope": unchecked(dist.LogNormal, 0.05, 0.2), "sharpness": unchecked(dist.LogNormal, 0.45, 0.4)}
_HILL = {"slope": unchecked(dist.LogNormal, 0.15, 0.3)}


def _retention() -> dict[str, dist.Distribution]:
    return {"retention": _once(dist.Beta, 1.0, 2.0)}


@functools.cache
def _once(distribution: Callable[..., dist.Distribution], *arguments: float) -> dist.Distribution:
    """One object for all the channels, so that they share a prior. It is made on first use, which starts JAX."""
    with jax.ensure_compile_time_eval(), jax.enable_x64(False):
        return unchecked(distribution, *arguments)


SATURATIONS: dict[str, Callable[[], Part]] = {
    "knee": lambda: Part(transforms.knee, _HALF | _KNEE),
    "hill": lambda: Part(transforms.hill, _HALF | _HILL),
    "logistic": lambda: Part(transforms.logistic, _HALF),
    "michaelis_menten": lambda: Part(transforms.michaelis_menten, _HALF),
    "power": lambda: Part(transforms.power, {"exponent": _once(dist.Beta, 3.0, 2.0)}),
}
CARRYOVERS: dict[str, Callable[[float], Part]] = {  # for lags of up to so many weeks
    "geometric": lambda _: Part(transforms.geometric, _retention()),
    "delayed": lambda weeks: Part(transforms.delayed, _retention() | {"peak": _once(dist.Uniform, 0.0, weeks)}),
    "weibull": lambda _: Part(transforms.weibull, _WEIBULL),
}
