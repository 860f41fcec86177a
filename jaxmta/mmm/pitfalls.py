"""Data on which a fit converges, and yet gives a wrong or an arbitrary ROAS."""

from collections.abc import Iterator

import numpy as np

from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Frame

_AS_ONE = 0.999  # a correlation


def find(data: Data, frame: Frame) -> Iterator[str]:
    """A message for each pitfall in the fitted periods."""
    known = ~np.isnan(data.kpi[frame.periods])
    kpi, media, controls = (series[frame.periods][known] for series in (data.kpi, data.media, data.control_values))
    labels = data.control_labels
    yield from _unidentified(data.names, media, labels, controls)
    for label in np.array(labels)[np.abs(_correlations(kpi[:, None], controls)[0]) > _AS_ONE].tolist():
        yield f"control {label!r} all but copies the KPI, which leaves media nothing to explain. Leave it out."
    spend = data.spend[..., : data.paid].reshape(-1, data.paid)
    is_total = np.isclose(2 * spend, spend.sum(axis=1, keepdims=True), rtol=1e-3).all(axis=0) & (data.paid > 2)
    for place in np.flatnonzero(is_total):
        yield f"channel {data.names[place]!r} is the sum of the others, which counts their spend twice. Leave it out."
    if _ends_short(kpi):
        yield (
            f"the KPI of {data.calendar.label(frame.last)} is far below all before it, as if that period were "
            "incomplete, and this widens and shifts every ROAS. If so, empty the KPI of each incomplete period."
        )


def _unidentified(names: list[str], media: np.ndarray, labels: list[str], controls: np.ndarray) -> Iterator[str]:
    steady = media.std(axis=0) <= 0.01 * media.mean(axis=0)
    for place in np.flatnonzero(steady):
        yield (
            f"channel {names[place]!r} barely varies, so its effect is not identified: its ROAS is the prior's. "
            "Vary its spend, or give it a prior that you believe."
        )
    together = np.triu(np.abs(_correlations(media, np.hstack([media, controls]))) > _AS_ONE, 1)
    for one, other in np.argwhere(together & ~steady[:, None]):
        yield (
            f"{names[one]!r} and {[*names, *labels][other]!r} move as one, so their effects are not identified apart: "
            "the split between them is the prior's. Merge them, or leave one out."
        )


def _correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between the columns of two matrices; 0 for a constant column."""
    left, right = ((x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf) for x in (left, right))
    return left.T @ right / len(left)


def _ends_short(kpi: np.ndarray) -> bool:
    """Whether the last value is under 70% of the least before the last three, by many times the usual change."""
    earlier = kpi[:-3]
    return bool(kpi[-1] < 0.7 * earlier.min() and earlier[-1] - kpi[-1] > 5 * np.median(np.abs(np.diff(earlier))))
