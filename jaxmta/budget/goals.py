"""Goals other than a given total. Each is a search over the total, along the best plans."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.optimize import brentq

from jaxmta.errors import DataError, check_number

_SCANNED = 48
_MOST_REFINEMENTS = 25


class Point(NamedTuple):
    """The best plan's value at a total, and its slope there. The fields may be arrays of several."""

    total: Any
    value: Any
    marginal: Any


class Goal(abc.ABC):
    """What settles the total. Its one field is a number above 0."""

    in_revenue: ClassVar[bool] = True

    def __post_init__(self) -> None:
        ((name, value),) = vars(self).items()
        check_number(f"{type(self).__name__}'s {name}", value, above=True)

    @abc.abstractmethod
    def headroom(self, point: Point) -> Any:
        """Above 0 where the goal asks for a larger total, and below 0 where it asks for a smaller one."""

    def merit(self, point: Point) -> Any:
        """What the search makes greatest, or -inf where the goal is not met."""
        return np.where(self.headroom(point) >= 0, point.total, -np.inf)

    @abc.abstractmethod
    def nearest(self, points: Point) -> str:
        """How near these points come to the goal, in words."""


@dataclasses.dataclass(frozen=True)
class Target(Goal):
    """The least spend that causes this much KPI, on top of what would come without it."""

    incremental: float
    in_revenue = False

    def headroom(self, point: Point) -> Any:
        return 1 - point.value / self.incremental

    def merit(self, point: Point) -> Any:
        return np.where(self.headroom(point) <= 0, -point.total, -np.inf)

    def nearest(self, points: Point) -> str:
        return f"the most incremental KPI is {points.value.max():,.6g}"


@dataclasses.dataclass(frozen=True)
class Profit(Goal):
    """The most of margin x incremental revenue - spend. Without `revenue_per_unit`, the margin is per unit of KPI."""

    margin: float

    def headroom(self, point: Point) -> Any:
        return self.margin * point.marginal - 1

    def merit(self, point: Point) -> Any:
        return self.margin * point.value - point.total

    def nearest(self, points: Point) -> str:
        return f"the best ROAS is {np.max(points.value / points.total):,.4g}, and {1 / self.margin:,.4g} breaks even"


@dataclasses.dataclass(frozen=True)
class ROAS(Goal):
    """The largest spend that returns at least this much for each unit, over the whole plan."""

    target: float

    def headroom(self, point: Point) -> Any:
        return point.value / point.total / self.target - 1

    def nearest(self, points: Point) -> str:
        return f"the best ROAS is {np.max(points.value / points.total):,.4g}"


@dataclasses.dataclass(frozen=True)
class MarginalROAS(Goal):
    """The largest spend whose last unit still returns this much."""

    target: float

    def headroom(self, point: Point) -> Any:
        return point.marginal / self.target - 1

    def nearest(self, points: Point) -> str:
        return f"the best marginal ROAS is {points.marginal.max():,.4g}"


def totals_to_scan(least: float, most: float) -> np.ndarray:
    """Totals across the range, crowded at its low end."""
    return np.unique(np.interp(np.linspace(0, 1, _SCANNED) ** 3, [0, 1], [least, most]))


def search(
    goal: Goal, totals: np.ndarray, values: np.ndarray, exact: Callable[[float], Point], tolerance: float
) -> Point:
    """The point that suits the goal best.

    Rough `values` at the `totals` pick the place, since S-shaped curves can meet a goal in several. From there the
    search walks until the headroom changes sign, and closes in on that by Brent's method.
    """
    scan = Point(totals, values, np.gradient(values, totals) if len(totals) > 1 else 0 * totals)
    merits = goal.merit(scan)
    place = int(merits.argmax() if np.isfinite(merits).any() else np.abs(goal.headroom(scan)).argmin())
    seen: dict[float, Point] = {}

    def headroom(total: float) -> float:
        if total not in seen:
            seen[total] = exact(float(total))
        return float(goal.headroom(seen[total]))

    step = 1 if headroom(totals[place]) > 0 else -1
    while (onward := int(np.clip(place + step, 0, len(totals) - 1))) != place:
        if headroom(totals[onward]) * step <= 0:
            ends = totals[place], totals[onward]
            brentq(headroom, *ends, xtol=tolerance * min(ends), maxiter=_MOST_REFINEMENTS, disp=False)
            break
        place, step = onward, step + int(np.sign(step))
    points = Point(*np.array(list(seen.values())).T)
    if not np.isfinite(goal.merit(points)).any():
        raise out_of_reach(goal, totals, Point(*np.hstack([points, scan])))
    return max(seen.values(), key=lambda point: float(goal.merit(point)))


def out_of_reach(goal: Goal, totals: np.ndarray, points: Point) -> DataError:
    return DataError(
        f"no total from {totals[0]:,.6g} to {totals[-1]:,.6g} meets {goal}: {goal.nearest(points)}. "
        "Change the goal, or loosen the constraints or the leeway."
    )
