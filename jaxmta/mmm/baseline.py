"""The bases of the baseline and the controls, at any periods, past or future."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from jaxmta.mmm import holidays
from jaxmta.mmm.calendar import DAYS_A_YEAR
from jaxmta.mmm.frame import Frame, Setup

DAYS_A_COSINE = 42
SLOW_HARMONICS = 3
LEARNT = ("curve", "season", "peaks", "holidays", "period")  # all geos share these, each under a learnt amplitude


def bases(setup: Setup, periods: np.ndarray) -> dict[str, np.ndarray]:
    """Each baseline term's columns, as [period, 1, column].

    Outside the fitted periods the smooth curve holds its level, since its cosines would turn back.
    """
    calendar, model, frame = setup.data.calendar, setup.model, setup.frame
    count = frame.last - frame.first + 1
    time = ((periods - frame.first + 0.5) / count)[:, None]
    days = calendar.dates(periods).astype(int)[:, None]
    found = {"intercept": np.ones_like(time)}
    if model.trend is not None:
        found["trend"] = time.clip(0) if model.trend == "power" else time - 0.5
    if model.trend == "smooth":
        waves = np.arange(1, cosines(count, calendar.days) + 1)
        found["curve"] = np.cos(np.pi * waves * time.clip(0.5 / count, 1 - 0.5 / count))
    found |= _seasons(setup, days)
    if model.weekday and calendar.days == 1:
        found["weekday"] = ((days + 3) % 7 == np.arange(7)).astype(float)  # Monday first
    found["holidays"] = holidays.basis(frame.holidays, periods)
    if len(setup.data.geos) > 1:
        found["period"] = (periods[:, None] == frame.periods).astype(float)
    return {name: basis[:, None] for name, basis in found.items() if basis.size}


def unpadded(setup: Setup, draws: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """A problem's draws, without the columns that only pad a term."""
    widths = {name: basis.shape[-1] for name, basis in bases(setup, setup.frame.periods).items()}
    return {name: np.asarray(values)[..., : widths.get(name)] for name, values in draws.items()}


def cosines(periods: int, days: float) -> int:
    """How many cosines the smooth curve has over periods of this length: fewer than there are periods."""
    return min(int(periods * days // DAYS_A_COSINE), periods - 1)


def scales(name: str, columns: int) -> np.ndarray:
    """The prior scale of each column of a learnt term, for an amplitude of 1."""
    place = np.arange(columns)
    return {
        "curve": 1 / (place + 1),
        "season": 1 / (place // 2 + 1),
        "peaks": (1 + place // 2 / (SLOW_HARMONICS + 1)) ** -0.5,
        "holidays": np.resize(np.where(holidays.OFFSETS, 0.7, 1.0), columns),
        "period": np.ones(columns),
    }[name]


def unforeseen(frame: Frame, parameters: Mapping[str, np.ndarray], periods: np.ndarray) -> np.ndarray:
    """[draw, period]: the standard deviation of what all geos share, outside the fitted periods.

    Cosines with scales 1 / j are a random walk whose variance grows by pi^2 / 2 over their span.
    """
    curve, period = (parameters.get(f"{name}_amplitude", np.zeros(1))[:, None] for name in ("curve", "period"))
    distance = np.abs(periods - periods.clip(frame.first, frame.last))
    return np.hypot(curve * np.pi * np.sqrt(distance / (2 * len(frame.periods))), period * (distance > 0))


def control_terms(setup: Setup) -> dict[str, np.ndarray]:
    """Which control columns each term holds. A control with a prior or a sign of its own is a term of its own."""
    prior = setup.model.priors.get("controls")
    own = {*(prior if isinstance(prior, Mapping) else ()), *setup.model.signs}
    names = [f"control {c.name}" if c.name in own else "controls" for c in setup.data.controls for _ in c.labels]
    return {name: np.flatnonzero(np.array(names) == name) for name in dict.fromkeys(names)}


def control_bases(setup: Setup, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each control term's standardised columns, as [period, geo, column]. Unknown values are at the origin."""
    standard = np.nan_to_num((values - setup.frame.control_origin) / setup.frame.control_scale)
    return {name: standard[..., columns] for name, columns in control_terms(setup).items()}


def _seasons(setup: Setup, days: np.ndarray) -> dict[str, np.ndarray]:
    """The slow harmonics, and the fast ones that draw short yearly peaks.

    Under one amplitude, a smooth season's lack of peaks would shrink the season too, and media would get its
    credit. Geos need no peaks, since they share an effect for each period.
    """
    model = setup.model
    wanted = (SLOW_HARMONICS if len(setup.data.geos) > 1 else 16) if model.harmonics is None else model.harmonics
    resolved = int(np.ceil(DAYS_A_YEAR / setup.data.calendar.days / 2 - 1e-9)) - 1  # faster harmonics would alias
    angles = 2 * np.pi * np.arange(1, min(wanted, resolved) + 1) * days / DAYS_A_YEAR
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(days), -1)
    if "season" in model.priors:
        return {"season": waves}
    return {"season": waves[:, : 2 * SLOW_HARMONICS], "peaks": waves[:, 2 * SLOW_HARMONICS :]}
