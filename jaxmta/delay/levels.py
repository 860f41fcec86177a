"""How far each day's clicks convert above or below what their features say.

Promotions, weekdays and outages move a whole day's rate. A day that has brought twice the conversions expected so
far will bring more of the late ones too. So each day has a shift of its logit, with a normal prior whose variance
is what the days' counts show beyond chance.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

_LARGEST_VARIANCE = 1.0
_STEPS, _TOLERANCE = 30, 1e-4


class Levels(NamedTuple):
    """Each day's likeliest shift of the logit, and its standard error."""

    shift: np.ndarray
    error: np.ndarray

    def of_pending(self, days: np.ndarray, logit: np.ndarray, due: np.ndarray) -> np.ndarray:
        """The logits of pending clicks, shifted by what the day's other clicks say. Their own wait is in the model."""
        shifted = logit + self.shift[days]
        return shifted - self.error[days] ** 2 * _slopes(shifted, due, False)[0]


def estimate(days: np.ndarray, logit: np.ndarray, due: np.ndarray, converted: np.ndarray, weight: np.ndarray) -> Levels:
    """The levels of days numbered from 0. `due` is the share of a click's conversions that would have been seen."""

    def slopes(shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, information = _slopes(logit + shift[days], due, converted)
        return np.bincount(days, weight * gradient), np.bincount(days, weight * information)

    shift = np.zeros(days.max() + 1)
    gradient, information = slopes(shift)
    variance = _variance(gradient, information)
    for _ in range(_STEPS):
        step = (variance * gradient - shift) / (variance * information + 1)
        if np.abs(step).max() < _TOLERANCE:
            break
        shift += step.clip(-1, 1)
        gradient, information = slopes(shift)
    return Levels(shift, np.sqrt(variance / (variance * information + 1)))


def _slopes(logit: np.ndarray, due: np.ndarray, converted: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of each click's log likelihood in its logit, and the information in it."""
    chance = special.expit(logit)
    seen = chance * due
    damping = (1 - chance) / np.maximum(1 - seen, 1e-12)
    return damping * (converted - seen), damping * seen * (1 - chance)


def _variance(gradient: np.ndarray, information: np.ndarray) -> float:
    """The variance of the shifts by the method of moments, less one standard error, so that chance mostly gives 0."""
    scale = np.square(information).sum()
    excess = np.sum(gradient**2 - information) - np.sqrt(2 * scale + information.sum())
    return min(excess / scale, _LARGEST_VARIANCE) if excess > 0 and scale > 0 else 0.0
