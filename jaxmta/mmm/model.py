"""What the user chooses about a media mix model: its parts, its baseline, its scaling and its priors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import numpyro.distributions as dist

from jaxmta import tables
from jaxmta.errors import DataError, check_choice, check_count
from jaxmta.mmm import transforms
from jaxmta.records import record

Priors = Mapping[str, dist.Distribution | Mapping[str, dist.Distribution]]


def unchecked(distribution: type[dist.Distribution], *arguments: float) -> dist.Distribution:
    """A distribution of our own making. numpyro's check of the arguments would compile several programs."""
    return distribution(*arguments, validate_args=False)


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
            _check_prior(name, prior)


def carryover_part(choice: str | Part, longest_lag: float) -> Part:
    """A built-in carryover by name, or the user's own."""
    retention = {"retention": unchecked(dist.Beta, 1.0, 2.0)}
    if choice == "delayed":
        return Part(transforms.delayed, retention | {"peak": unchecked(dist.Uniform, 0.0, longest_lag)})
    return choice if isinstance(choice, Part) else Part(transforms.geometric, retention)


def saturation_part(choice: str | Part) -> Part:
    """A built-in saturation by name, or the user's own."""
    if choice == "power":
        return Part(transforms.power, {"exponent": unchecked(dist.Beta, 3.0, 2.0)})
    priors = {"half": unchecked(dist.LogNormal, 0.2, 0.6), "slope": unchecked(dist.LogNormal, 0.15, 0.3)}
    return choice if isinstance(choice, Part) else Part(transforms.hill, priors)


MEDIA_SCALES: dict[str, Callable[..., np.ndarray]] = {
    "median": lambda media: np.median(media[media > 0]),
    "mean": np.mean,
    "max": np.max,
}
KPI_SCALES: dict[str, Callable[..., np.ndarray]] = {
    "std": np.std,
    "mean": lambda kpi: np.abs(kpi).mean(),
    "max": lambda kpi: np.abs(kpi).max(),
}


@record("mmm.Model")
@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A media mix model. The defaults suit most markets; `mmm.preset` gives published ones.

    Attributes:
        carryover: "geometric", "delayed" or a `Part`.
        saturation: "hill", "power" or a `Part`.
        max_lag: How long media acts, the period of the spend included; two periods at least.
        trend: "smooth" (a line and a slowly changing curve), "linear", "power" or None.
        harmonics: Yearly Fourier terms, as far as the period allows.
        weekday: Whether daily data gets an effect for each day of the week.
        priors: numpyro distributions by parameter, on scaled data; or, for a parameter of the channels or
            for "controls", `{channel or control: distribution}`.
        media_scale: What each channel is divided by: its non-zero "median", its "mean" or its "max".
        kpi_scale: What the KPI is divided by: its "std", "mean" or "max".
    """

    carryover: Literal["geometric", "delayed"] | Part = "geometric"
    saturation: Literal["hill", "power"] | Part = "hill"
    max_lag: str = "8w"
    trend: Literal["smooth", "linear", "power"] | None = "smooth"
    harmonics: int = 8
    weekday: bool = True
    priors: Priors = field(default_factory=dict)
    media_scale: Literal["median", "mean", "max"] = "median"
    kpi_scale: Literal["std", "mean", "max"] = "std"

    def __post_init__(self) -> None:
        if not isinstance(self.carryover, Part):
            check_choice("carryover", self.carryover, ("geometric", "delayed"))
        if not isinstance(self.saturation, Part):
            check_choice("saturation", self.saturation, ("hill", "power"))
        check_choice("trend", self.trend, ("smooth", "linear", "power", None))
        check_choice("media_scale", self.media_scale, MEDIA_SCALES)
        check_choice("kpi_scale", self.kpi_scale, KPI_SCALES)
        check_count("harmonics", self.harmonics, least=0, most=100)
        length = tables.duration(self.max_lag, "max_lag")
        if not isinstance(self.max_lag, str):
            object.__setattr__(self, "max_lag", f"{length}us")
        if not isinstance(self.priors, Mapping):
            raise DataError(f"priors={self.priors!r} must be {{parameter: distribution}}.")
        copied = {name: dict(prior) if isinstance(prior, Mapping) else prior for name, prior in self.priors.items()}
        object.__setattr__(self, "priors", copied)
        for name, prior in copied.items():
            for distribution in prior.values() if isinstance(prior, dict) else [prior]:
                _check_prior(name, distribution)


def _check_prior(name: str, prior: object) -> None:
    if not isinstance(prior, dist.Distribution) or prior.is_discrete:
        raise DataError(f"the prior of {name!r} must be a continuous numpyro distribution, not {prior!r}.")
    if prior.shape():
        raise DataError(f"the prior of {name!r} holds several values. Give them by name: {{name: distribution}}.")


def preset(name: Literal["paper", "adstock", "hill_adstock", "carryover"]) -> Model:
    """The model of Jin et al. (2017), or one of LightweightMMM's three, with the published priors."""
    check_choice("preset", name, ("paper", "adstock", "hill_adstock", "carryover"))
    if name == "paper":
        return Model(
            carryover="delayed",
            max_lag="13w",
            trend=None,
            harmonics=0,
            weekday=False,
            media_scale="max",
            kpi_scale="mean",
            priors={
                "retention": dist.Beta(3.0, 3.0),
                "half": dist.Beta(2.0, 2.0),
                "slope": dist.Gamma(3.0, 1.0),
                "beta": dist.HalfNormal(1.0),
            },
        )
    media = {
        "adstock": {"retention": dist.Beta(2.0, 1.0), "exponent": dist.Beta(9.0, 1.0)},
        "hill_adstock": {
            "retention": dist.Beta(2.0, 1.0),
            "half": dist.Gamma(1.0, 1.0),
            "slope": dist.Gamma(1.0, 1.0),
        },
        "carryover": {
            "retention": dist.Beta(1.0, 1.0),
            "peak": dist.HalfNormal(2.0),
            "exponent": dist.Beta(9.0, 1.0),
        },
    }
    baseline = {
        "intercept": dist.HalfNormal(2.0),
        "trend": dist.Normal(0.0, 1.0),
        "season": dist.Normal(0.0, 1.0),
        "weekday": dist.Normal(0.0, 0.5),
        "controls": dist.Normal(0.0, 1.0),
        "noise": dist.Gamma(1.0, 1.0),
    }
    return Model(
        carryover="delayed" if name == "carryover" else "geometric",
        saturation="hill" if name == "hill_adstock" else "power",
        max_lag="13w",
        trend="power",
        harmonics=2,
        media_scale="mean",
        kpi_scale="mean",
        priors=media[name] | baseline | {"beta": dist.HalfNormal(0.15)},
    )
