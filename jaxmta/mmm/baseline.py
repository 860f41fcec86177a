"""The bases of the baseline and the controls, at any periods, past or future."""

from collections.abc import Mapping

import numpy as np

from jaxmta.mmm.calendar import DAYS_A_YEAR
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Frame
from jaxmta.mmm.model import Model

DAYS_A_COSINE = 42


def bases(data: Data, model: Model, frame: Frame, periods: np.ndarray) -> dict[str, np.ndarray]:
    """Each baseline term's columns, as [period, 1, column].

    Outside the fitted periods the smooth curve holds its level, since its cosines would turn back.
    """
    count = frame.last - frame.first + 1
    time = ((periods - frame.first + 0.5) / count)[:, None]
    days = data.calendar.dates(periods).astype(int)[:, None]
    found = {"intercept": np.ones_like(time)}
    if model.trend is not None:
        found["trend"] = time.clip(0) if model.trend == "power" else time - 0.5
    if model.trend == "smooth":
        waves = np.arange(1, cosines(count, data.calendar.days) + 1)
        found["curve"] = np.cos(np.pi * waves * time.clip(0.5 / count, 1 - 0.5 / count))
    resolved = int(np.ceil(DAYS_A_YEAR / data.calendar.days / 2 - 1e-9)) - 1  # faster harmonics would alias
    angles = 2 * np.pi * np.arange(1, min(model.harmonics, resolved) + 1) * days / DAYS_A_YEAR
    found["season"] = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(periods), -1)
    if model.weekday and data.calendar.days == 1:
        found["weekday"] = ((days + 3) % 7 == np.arange(7)).astype(float)  # Monday first
    return {name: basis[:, None] for name, basis in found.items() if basis.size}


def cosines(periods: int, days: float) -> int:
    """How many cosines the smooth curve has over periods of this length: fewer than there are periods."""
    return min(int(periods * days // DAYS_A_COSINE), periods - 1)


def order(name: str, columns: int) -> np.ndarray:
    """The j of each column of the curve or the season, whose prior scale is its amplitude over j."""
    return np.arange(columns) // (2 if name == "season" else 1) + 1


def drift(frame: Frame, periods: np.ndarray) -> np.ndarray:
    """How far the curve may have moved outside the fitted periods, as a standard deviation per amplitude.

    Cosines with scales 1 / j are a random walk whose variance grows by pi^2 / 2 over their span.
    """
    distance = np.abs(periods - periods.clip(frame.first, frame.last))
    return np.pi * np.sqrt(distance / (2 * len(frame.periods)))


def control_terms(data: Data, model: Model) -> dict[str, np.ndarray]:
    """Which control columns each term holds. A control with a prior of its own is a term of its own."""
    prior = model.priors.get("controls")
    own = prior if isinstance(prior, Mapping) else {}
    names = [f"control {c.name}" if c.name in own else "controls" for c in data.controls for _ in c.labels]
    return {name: np.flatnonzero(np.array(names) == name) for name in dict.fromkeys(names)}


def control_bases(data: Data, model: Model, frame: Frame, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each control term's standardised columns, as [period, geo, column]. Unknown values are at the mean."""
    standard = np.nan_to_num((values - frame.control_mean) / frame.control_scale)
    return {name: standard[..., columns] for name, columns in control_terms(data, model).items()}
