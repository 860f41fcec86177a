"""Everything that a plan is asked to respect, checked once, and the limits that follow from it at any total."""

import dataclasses
from collections.abc import Iterable
from typing import Literal, TypedDict

import numpy as np

from jaxmta import mmm
from jaxmta.budget import constraints as constraining
from jaxmta.budget import feasible, schedules
from jaxmta.budget import lines as lining
from jaxmta.budget.constraints import Booked, Bound, Bounds, Rule
from jaxmta.budget.objective import Layout
from jaxmta.budget.periods import Periods, calendar
from jaxmta.errors import DataError, check_choice, check_number
from jaxmta.mmm.fitting import check_fit
from jaxmta.mmm.limits import check_lagged
from jaxmta.records import record

MOST_CELLS = 20_000
Dimension = Literal["channel", "geo", "period"]


class Options(TypedDict, total=False):
    """What `allocate` and `frontier` both take."""

    bounds: Bounds | None
    constraints: Bound | Booked | Iterable[Bound | Booked] | None
    leeway: float | None
    by: Dimension | Iterable[Dimension]
    worst_share: float


@record("budget.Brief")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Brief:
    fit: mmm.Fit
    lines: lining.Lines
    by_period: bool
    timing: np.ndarray  # [period, line]: each period's share of the spend that is not booked
    prices: np.ndarray  # [period, paid]
    booked: np.ndarray  # [period, geo, paid]
    bounds: tuple[Rule, ...]
    leeway: float | None
    worst_share: float
    in_revenue: bool = False  # the plan is for the most revenue, not the most KPI
    most: float = np.inf  # the greatest total that the rules allow

    @property
    def layout(self) -> Layout:
        return Layout(self.lines.line, self.lines.split, self.booked, self.lines.sums(self.booked))

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The user's bounds, and what is booked for each line."""
        floors, labels = self.lines.sums(self.booked.sum(axis=0)), self.lines.labels
        booked = (Rule(f"booked {labels[at]}", np.array([at]), floors[at], np.inf) for at in np.flatnonzero(floors))
        return (*self.bounds, *booked)

    def schedule(self, amounts: np.ndarray) -> np.ndarray:
        """[period, line]: what is booked, and the rest of each line's amount by its timing."""
        floor = self.layout.floor
        return floor + np.maximum(amounts - floor.sum(axis=0), 0) * self.timing

    def unbooked(self, amounts: np.ndarray) -> np.ndarray:
        """[period, geo, paid]: each line's amount, all by its timing."""
        return (amounts * self.timing)[:, self.lines.line] * self.lines.split

    def timed_as(self, spend: np.ndarray) -> "Brief":
        """The brief for plans that keep the timing of this spend, and change only each line's amount."""
        rest = np.maximum(self.lines.sums(spend - self.booked), 0) + 1e-12 * spend.sum() * self.timing
        return dataclasses.replace(self, by_period=False, timing=rest / rest.sum(axis=0)) if self.by_period else self

    def just_above(self, total: float) -> float:
        """A slightly larger total, if the rules allow one."""
        return total * (1 + 1e-7) if total * (1 + 1e-7) <= self.most else total

    def current(self, total: float) -> np.ndarray:
        """The current mix at this total, by line."""
        return total * self.lines.recent / self.lines.recent.sum()

    def start(self, total: float) -> np.ndarray:
        """The current mix, clipped to the rules, with the rest spread in proportion."""
        within = self._limits(total, self.rules)
        start = feasible.project(0 * within.lower, within, self.current(1.0) + 1e-12)
        return np.where(start > 1e-9 * total, start, 0).clip(within.lower, within.upper)

    def leeway_rules(self, total: float) -> tuple[Rule, ...]:
        """Bounds around the start, for the lines that have none of their own."""
        if self.leeway is None:
            return ()
        own = {rule.lines[0] for rule in self.bounds if len(rule.lines) == 1}
        ends = np.outer(self.start(total), [1 - self.leeway, 1 + self.leeway])
        free = (at for at in range(len(ends)) if at not in own)
        return tuple(Rule(f"leeway of {self.lines.labels[at]}", np.array([at]), *ends[at]) for at in free)

    def limits(self, total: float) -> feasible.Limits:
        """The limits on the lines' amounts."""
        return self._limits(total, self.rules + self.leeway_rules(total))

    def groups(self, total: float) -> list[feasible.Group]:
        """The bounds that cover several lines."""
        return [feasible.Group(rule.lines, *rule.at(total)) for rule in self.bounds if len(rule.lines) > 1]

    def _limits(self, total: float, rules: Iterable[Rule]) -> feasible.Limits:
        lower, upper = np.zeros(len(self.lines.labels)), np.full(len(self.lines.labels), np.inf)
        for rule in rules:
            if len(rule.lines) == 1:
                at, (least, most) = rule.lines[0], rule.at(total)
                lower[at], upper[at] = max(lower[at], least), min(upper[at], most)
        return feasible.limits(total, np.minimum(lower, total), np.maximum(lower, upper), self.groups(total))


def draw_up(
    fit: mmm.Fit,
    periods: int | Periods,
    *,
    bounds: Bounds | None = None,
    constraints: Bound | Booked | Iterable[Bound | Booked] | None = None,
    leeway: float | None = 0.3,
    by: Dimension | Iterable[Dimension] = "channel",
    worst_share: float = 1.0,
) -> Brief:
    """Check what the user gave, and turn names into places."""
    check_fit(fit)
    if leeway is not None:
        check_number("leeway", leeway, high=1)
    check_number("worst_share", worst_share, 0.01, 1)
    data, dimensions = fit.data, list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    for dimension in dimensions:
        check_choice("by", dimension, ("channel", "geo", "period"))
    if "geo" in dimensions and not data.geos:
        raise DataError("by='geo' needs a fit with geos. Pass geo= to mmm.read.")
    timing, prices = calendar(data, periods)
    check_lagged(data, len(timing), fit.frame.lags, "Plan fewer periods.")
    lines = lining.lay_out(data, len(timing), "geo" in dimensions)
    if "period" in dimensions and (cells := len(timing) * len(lines.labels)) > MOST_CELLS:
        raise DataError(f"this plan has {cells:,} amounts to decide; the limit is {MOST_CELLS:,}. Plan fewer periods.")
    stated, bookings = constraining.gather(data, bounds, constraints)
    booked = np.zeros((len(timing), *lines.line.shape))
    for booking in bookings:
        channels = lining.places(booking.channels, data.paid_names, "paid channel")
        booked += np.nan_to_num(schedules.read(data, lines, len(timing), channels, booking.source, **booking.options))
    rules = constraining.rules(data, lines, stated)
    by_period = "period" in dimensions
    return Brief(fit, lines, by_period, timing[:, lines.channel], prices, booked, rules, leeway, float(worst_share))
