"""Data on which a fit converges, and yet gives a wrong or an arbitrary ROAS."""

from collections.abc import Iterator

import numpy as np

from jaxmta.mmm import baseline
from jaxmta.mmm.frame import Setup

AS_ONE = 0.999  # a correlation


def find(setup: Setup) -> Iterator[tuple[str, str]]:
    """The name of a check and a message, for each pitfall in the fitted periods."""
    data, frame = setup.data, setup.frame
    media, labels = scaled_media(setup), data.control_labels
    controls = np.zeros((*setup.scaled_kpi.shape, len(labels)))
    bases = baseline.control_bases(setup, data.control_values[frame.periods])
    for name, columns in baseline.control_terms(setup).items():
        controls[..., columns] = bases[name]
    kpi, swings, controls = (changes(setup, series) for series in (setup.scaled_kpi[..., None], media, controls))
    steady = swings.std(axis=0) <= 0.01 * media.mean(axis=(0, 1))
    yield from _unidentified(data.names, swings, steady, labels, controls)
    for label in np.array(labels)[np.abs(correlations(kpi, controls)[0]) > AS_ONE].tolist():
        yield (
            "inputs",
            f"control {label!r} all but copies the KPI, which leaves media nothing to explain. Leave it out.",
        )
    spend = data.spend[..., : data.paid].reshape(-1, data.paid)
    is_total = np.isclose(2 * spend, spend.sum(axis=1, keepdims=True), rtol=1e-3).all(axis=0) & (data.paid > 2)
    for name in np.array(data.paid_names)[is_total].tolist():
        yield "inputs", f"channel {name!r} is the sum of the others, which counts their spend twice. Leave it out."
    yield from _incomplete(setup)


def scaled_media(setup: Setup) -> np.ndarray:
    return setup.data.media[setup.frame.periods] / setup.frame.media_scale


def changes(setup: Setup, series: np.ndarray) -> np.ndarray:
    """[row with a KPI, column]: a series of the fitted periods, less each geo's mean."""
    known = ~np.isnan(setup.scaled_kpi)
    return (series - series.mean(axis=0, where=known[..., None]))[known]


def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between the centred columns of two matrices; 0 for a constant column."""
    left, right = (x / np.where(x.std(axis=0) > 1e-9, x.std(axis=0), np.inf) for x in (left, right))
    return left.T @ right / len(left)


def _unidentified(
    names: list[str], media: np.ndarray, steady: np.ndarray, labels: list[str], controls: np.ndarray
) -> Iterator[tuple[str, str]]:
    for place in np.flatnonzero(steady):
        yield (
            "inputs",
            f"channel {names[place]!r} barely varies, so its effect is not identified: its ROAS is the prior's. "
            "Vary its spend, or give it a prior that you believe.",
        )
    together = np.triu(np.abs(correlations(media, np.hstack([media, controls]))) > AS_ONE, 1)
    for one, other in np.argwhere(together & ~steady[:, None]):
        yield (
            "moving together",
            f"{names[one]!r} and {[*names, *labels][other]!r} move as one, so their effects are not identified apart: "
            "the split between them is the prior's. Merge them, or leave one out.",
        )


def _incomplete(setup: Setup) -> Iterator[tuple[str, str]]:
    kpi, geos = setup.data.kpi[setup.frame.periods], setup.data.geos
    series = {"": kpi.sum(axis=1)} | {f" in {name!r}": own for name, own in zip(geos, kpi.T, strict=False)}
    for where in [where for where, values in series.items() if _ends_short(values)][:1]:
        yield (
            "last period",
            f"the KPI of {setup.data.calendar.label(setup.frame.last)}{where} is far below all before it, as if that "
            "period were incomplete, and this widens and shifts every ROAS. If so, empty the KPI of each incomplete "
            "period; or if its conversions are still coming in, use combine.complete_kpi.",
        )


def _ends_short(kpi: np.ndarray) -> bool:
    """Whether the last value is under 70% of the least before the last three, by many times the usual change."""
    earlier = kpi[:-3][~np.isnan(kpi[:-3])]
    if len(earlier) < 2:
        return False
    return bool(kpi[-1] < 0.7 * earlier.min() and earlier[-1] - kpi[-1] > 5 * np.median(np.abs(np.diff(earlier))))
