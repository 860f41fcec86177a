"""What the user chooses about a media mix model: its parts, its baseline, its scaling and its priors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import numpyro.distributions as dist

from jaxmta import tables
from jaxmta.errors import DataError, check_choice, check_count, check_number, refuse_unknown
from jaxmta.mmm.parts import CARRYOVERS, SATURATIONS, Part, check_prior
from jaxmta.records import record

Priors = Mapping[str, dist.Distribution | Mapping[str, dist.Distribution]]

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

    `carryover`, `saturation` and `max_lag` also take `{channel: choice}`; other channels keep the default.

    Attributes:
        carryover: "geometric", "delayed", "weibull" or a `Part`.
        saturation: "knee", "hill", "logistic", "michaelis_menten", "power" or a `Part`.
        max_lag: How long media acts, the period of the spend included; two periods at least.
        roas: `{channel: (low, high)}`, a range that you are 90% sure holds its ROAS.
        signs: `{control: "positive" or "negative"}`, for a promotion or a price.
        trend: "smooth" (a line and a slowly changing curve), "linear", "power" or None.
        harmonics: Yearly Fourier terms, as far as the period allows: by default 16, or 3 with geos.
        weekday: Whether daily data gets an effect for each day of the week.
        holidays: A country's code, such as "US" or "DE-BY", or `{name: dates}`.
        noise: "normal", or "student_t" where the KPI has outliers.
        priors: numpyro distributions by parameter, on scaled data; or, for a parameter of the channels or
            for "controls", `{channel or control: distribution}`.
        media_scale: What each channel is divided by: its non-zero "median", its "mean" or its "max".
        kpi_scale: What the KPI is divided by: its "std", "mean" or "max".
    """

    carryover: str | Part | Mapping[str, str | Part] = "geometric"
    saturation: str | Part | Mapping[str, str | Part] = "knee"
    max_lag: str | Mapping[str, str] = "8w"
    roas: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    signs: Mapping[str, Literal["positive", "negative"]] = field(default_factory=dict)
    trend: Literal["smooth", "linear", "power"] | None = "smooth"
    harmonics: int | None = None
    weekday: bool = True
    holidays: str | Mapping[str, Sequence[Any]] | None = None
    noise: Literal["normal", "student_t"] = "normal"
    priors: Priors = field(default_factory=dict)
    media_scale: Literal["median", "mean", "max"] = "median"
    kpi_scale: Literal["std", "mean", "max"] = "std"

    def __post_init__(self) -> None:
        check_choice("trend", self.trend, ("smooth", "linear", "power", None))
        check_choice("noise", self.noise, ("normal", "student_t"))
        check_choice("media_scale", self.media_scale, MEDIA_SCALES)
        check_choice("kpi_scale", self.kpi_scale, KPI_SCALES)
        check_count("harmonics", 0 if self.harmonics is None else self.harmonics, least=0, most=100)
        for option, form in {
            "priors": "parameter: distribution",
            "roas": "channel: range",
            "signs": "control: sign",
        }.items():
            if not isinstance(getattr(self, option), Mapping):
                raise DataError(f"{option}={getattr(self, option)!r} must be {{{form}}}.")
        for option, tidy in _TIDY.items():
            value = getattr(self, option)
            by_name = isinstance(value, Mapping)
            tidied = {name: tidy(name, item) for name, item in value.items()} if by_name else tidy(None, value)
            object.__setattr__(self, option, tidied)

    def by_channel(self, option: str, channels: Sequence[str]) -> list[Any]:
        """Each channel's carryover, saturation or max_lag."""
        chosen = getattr(self, option)
        if not isinstance(chosen, Mapping):
            return [chosen] * len(channels)
        refuse_unknown(option, chosen, channels)
        return [chosen.get(name, getattr(Model, option)) for name in channels]


def _choice(option: str, choices: Iterable[str], own: type | None = None) -> Callable[[str | None, Any], Any]:
    def check(_: str | None, value: Any) -> Any:
        if own is None or not isinstance(value, own):
            check_choice(option, value, tuple(choices))
        return value

    return check


def _lag(_: str | None, value: Any) -> str:
    length = tables.duration(value, "max_lag")
    return value if isinstance(value, str) else f"{length}us"


def _range(channel: str | None, value: Any) -> tuple[float, float]:
    if not isinstance(value, Iterable) or len(ends := tuple(value)) != 2:
        raise DataError(f"the roas of {channel!r} must be a range, such as (1, 4), not {value!r}.")
    check_number(f"the low roas of {channel!r}", ends[0], above=True)
    check_number(f"the high roas of {channel!r}", ends[1], ends[0], above=True)
    return float(ends[0]), float(ends[1])


def _dates(name: str | None, value: Any) -> Any:
    if name is None:
        if not isinstance(value, str | None):
            raise DataError(f"holidays={value!r} must be a country's code, such as 'US', or {{name: dates}}.")
        return value
    listed = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(date.astype("datetime64[D]").item() if isinstance(date, np.datetime64) else date for date in listed)


def _prior(name: str | None, value: Any) -> Any:
    for distribution in value.values() if isinstance(value, Mapping) else [value]:
        check_prior(str(name), distribution)
    return dict(value) if isinstance(value, Mapping) else value


_TIDY = {  # each checks a value, or one entry of a mapping, and gives it in a form that can be saved
    "carryover": _choice("carryover", CARRYOVERS, Part),
    "saturation": _choice("saturation", SATURATIONS, Part),
    "signs": _choice("signs", ("positive", "negative")),
    "max_lag": _lag,
    "roas": _range,
    "holidays": _dates,
    "priors": _prior,
}
