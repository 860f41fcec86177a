"""The best amount for each line, with its timing given."""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import numpy as np

from jaxmta.budget import feasible, risk
from jaxmta.budget.feasible import Limits
from jaxmta.budget.scoring import Scorer
from jaxmta.budget.solver import MOST_ERROR, SMALL_SHARE, Summit
from jaxmta.budget.tabulating import Table, tabulate


class Found(NamedTuple):
    total: float
    schedule: np.ndarray  # [period, line]
    marginal: float
    converged: bool


class Planner:
    """Finds the best plan at any total within the range of those that it was made for."""

    tolerance = 1e-8  # of a search over the total

    def __init__(self, scorer: Scorer, totals: Sequence[float]) -> None:
        self.brief, self.cautious = scorer.brief, scorer.brief.worst_share < 1
        self.table = tabulate(scorer, totals, lambda gains: gains if self.cautious else gains.mean(0, keepdims=True))
        self.mean = Table(self.table.along, self.table.gains.mean(axis=0, keepdims=True))

    def best(self, totals: Sequence[float]) -> list[Found]:
        """The best plan at each total, all climbed together."""
        ranges = [self.brief.limits(total) for total in totals]
        starts = np.stack([self._starts(within) for within in ranges])
        count = starts.shape[1]
        ends = self._climb([within for within in ranges for _ in range(count)], np.concatenate(starts))
        lanes = count * np.arange(len(totals)) + np.reshape(ends.value, (-1, count)).argmax(axis=1)
        return [self._found(within, ends, lane) for within, lane in zip(ranges, lanes, strict=True)]

    def near(self, total: float, known: Sequence[Found]) -> Found:
        """The best plan at a total, in a search that has been to others."""
        return self.best([total])[0]

    def grown(self, total: float, smaller: Found) -> Found:
        """The best plan that can be climbed to from one for a smaller total."""
        within = self.brief.limits(total)
        start = topped_up(smaller.schedule.sum(axis=0), within, SMALL_SHARE * total)
        return self._found(within, self._climb([within], start[None]), 0)

    def scan(self, totals: Sequence[float]) -> np.ndarray:
        """Roughly, the best value at each total."""
        ranges = [self.brief.limits(total) for total in totals]
        starts = np.concatenate([self.mean.on_grid(within, fine=False) for within in ranges])
        return np.asarray(self._climb(ranges, starts, risk.BLURS[:2]).value)

    def _starts(self, within: Limits) -> np.ndarray:
        """The grid knows only the mean, so a cautious plan also starts from a fixed scatter of splits."""
        total, more = within.total[0], self.table.cautious_lanes - 2 if self.cautious else 0
        scatter = total * np.random.default_rng(0).dirichlet(np.full(len(within.lower), 0.5), more)
        scatter = feasible.project(scatter, within, np.ones_like(scatter))
        return np.concatenate([self.mean.on_grid(within), self.brief.start(total)[None], scatter])

    def _climb(self, ranges: Sequence[Limits], starts: np.ndarray, blurs: Sequence[float] = risk.BLURS) -> Summit:
        if not self.cautious:
            return self.table.climb_each(ranges, starts)
        sizes = np.abs(self.mean.at(starts).sum(axis=1))
        return self.table.climb_worst(ranges, starts, self.brief.worst_share, [blur * sizes + 1e-100 for blur in blurs])

    def _found(self, within: Limits, ends: Summit, lane: int) -> Found:
        end, total = Summit(*(field[lane] for field in ends)), float(within.total[0])
        slope = marginal(end, within, self.brief.limits(self.brief.just_above(total)), SMALL_SHARE * total)
        schedule = self.brief.schedule(tidied(end.spend, within))
        return Found(total, schedule, slope, bool(end.error < MOST_ERROR))


def topped_up(spend: np.ndarray, within: Limits, small: float | np.ndarray) -> np.ndarray:
    """A plan for another total, moved to these limits in proportion."""
    return np.asarray(feasible.project(spend, within, spend + small))


def tidied(spend: chex.Array, within: Limits) -> np.ndarray:
    """The spend without what rounding left beyond its bounds, or just above its lower ones."""
    return np.where(spend > within.lower + 1e-12 * within.total, np.minimum(spend, within.upper), within.lower)


def marginal(end: Summit, now: Limits, then: Limits, small: float | np.ndarray) -> float:
    """What each unit of budget adds to the best plan, from its limits `now` to those of a slightly larger total.

    A push along the slope holds each cell against the bounds that bind it, so that it follows those that move with
    the total. The difference of two projections is then the way that the best plan goes.
    """
    extra, rate = (then.total - now.total)[0], end.spend + small
    if extra <= 0 or not np.any(end.slope):
        return 0.0
    pushed = end.spend + 0.01 * rate * end.slope * rate.sum() / (rate @ np.abs(end.slope))
    return float(end.slope @ (feasible.project(pushed, then, rate) - feasible.project(pushed, now, rate)) / extra)
