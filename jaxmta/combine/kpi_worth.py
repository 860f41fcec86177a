"""What a conversion of a click log adds to a media mix KPI, and whether the two tell the same story."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import stdtrit

from jaxmta import mmm
from jaxmta.errors import DataError, check_choice, check_number

Value: TypeAlias = float | Literal["average"] | None

_MISCOUNT, _FEW = 0.05, 3  # a share of the KPI, and conversions
_CONVERSIONS_OF_PRIOR = 5  # a geo's average is shrunk towards all geos' as if by this many
_MOST_MISFIT, _NEGLIGIBLE = 0.25, 0.02  # shares of what is added, and of a period's KPI
_CHOICES = (
    "Pass value='average' if all of the KPI arrives as these conversions do, as their revenue does. If they are a part "
    "of it and the rest is final, pass what one of them adds, as in value=1."
)


class Tally(NamedTuple):
    """The log's conversions in the latest periods that it covers, as [period, geo]."""

    data: mmm.Data
    periods: np.ndarray
    seen: np.ndarray
    pending: np.ndarray

    @property
    def kpi(self) -> np.ndarray:
        return np.nan_to_num(self.data.kpi[self.periods])

    @property
    def span(self) -> str:
        return f"from {self.data.calendar.label(self.periods[0])} to {self.data.calendar.label(self.periods[-1])}"


class Worth(NamedTuple):
    """Of one conversion, in each geo or in all."""

    mean: np.ndarray | float
    variance: np.ndarray | float = 0.0
    warnings: tuple[str, ...] = ()


def settle(tally: Tally, value: Value) -> Worth:
    """The worth that `value` gives, or an error if the KPI contradicts it."""
    if isinstance(value, str):
        check_choice("value", value, ["average"])
    elif value is not None:
        check_number("value", value, above=True)
        return _of_a_part(tally, float(value))
    worth = _counted(tally) if value is None else _average(tally)
    if misfit := _misfit(tally, worth.mean, np.sum(worth.mean * tally.seen, axis=1)):
        raise DataError(f"{misfit} If only a part of the KPI is these conversions, pass what one adds as value.")
    return worth


def _counted(tally: Tally) -> Worth:
    data = tally.data
    for axis, labels in (1, list(map(data.calendar.label, tally.periods))), (0, data.geos or ["all"]):
        kpi, seen = tally.kpi.sum(axis), tally.seen.sum(axis)
        for place in np.flatnonzero(np.abs(kpi - seen) > _MISCOUNT * seen + _FEW)[-1:]:
            raise DataError(
                f"{data.kpi_column!r} is {kpi[place]:,.0f} in {labels[place]}, where the clicks have "
                f"{seen[place]:,.0f} conversions so far. {_CHOICES} A KPI by the date of the conversion is complete."
            )
    return Worth(1.0)


def _average(tally: Tally) -> Worth:
    """Each geo's KPI over its conversions. How far the periods stray from that shows how much orders differ."""
    kpi, seen = tally.kpi.sum(axis=0), tally.seen.sum(axis=0)
    for place in np.flatnonzero((kpi != 0) & (seen + tally.pending.sum(axis=0) == 0) | (not seen.any()))[:1]:
        where = f" in {tally.data.geos[place]!r}" if tally.data.geos else ""
        raise DataError(f"the clicks have no conversions{where} {tally.span}. Add them, or give value as a number.")
    mean = (kpi + _CONVERSIONS_OF_PRIOR * kpi.sum() / seen.sum()) / (seen + _CONVERSIONS_OF_PRIOR)
    return Worth(mean, np.square(tally.kpi - mean * tally.seen).sum(axis=0) / seen.clip(1))


def _of_a_part(tally: Tally, value: float) -> Worth:
    """The rest of the KPI has swings of its own, so a misfit may be one of those, and is only a warning."""
    if (part := value * tally.seen.sum()) > (1 + 2 * _MISCOUNT) * tally.kpi.sum():
        raise DataError(
            f"at value={value:g} the conversions {tally.span} come to {part:,.0f}, more than all of "
            f"{tally.data.kpi_column!r}, which is {tally.kpi.sum():,.0f}. Give value in the KPI's units."
        )
    misfit = _misfit(tally, value, np.ones(len(tally.periods)))
    return Worth(value, warnings=(misfit,) if misfit else ())


def _misfit(tally: Tally, worth: np.ndarray | float, usual: np.ndarray) -> str | None:
    """Why the KPI is not short by what is pending, if that shows beyond chance.

    What the conversions so far leave of the KPI should be a multiple of `usual`, with no slope in what is to be added.
    """
    left, added = np.sum(tally.kpi - worth * tally.seen, axis=1), np.sum(worth * tally.pending, axis=1)
    left, apart = (values - usual * (usual @ values) / (usual @ usual or 1) for values in (left, added))
    if not (spread := apart @ apart):
        return None
    slope, spare = apart @ left / spread, len(left) - 2
    error = np.sqrt(np.sum(np.square(left - slope * apart)) / spare / spread)
    negligible = abs(slope) * added.max() < _NEGLIGIBLE * np.abs(tally.kpi).sum(axis=1).mean()
    if negligible or abs(slope) < max(_MOST_MISFIT, stdtrit(spare, 0.995) * error):
        return None
    return (
        f"the last periods of {tally.data.kpi_column!r} lack {1 - slope:.0%} of what the nowcast would add to them. "
        "Check value and dated_by, that the KPI is booked by the date of the click, and that it was exported at the "
        "clicks' as_of."
    )
