"""The best spend in each period.

Where a curve is S-shaped, bursts beat a steady trickle, and each way of spacing them is a hill of its own. So many
patterns are climbed on a few draws, each line keeps its best one, and only the winner is climbed on all the draws.
"""

from collections import defaultdict
from collections.abc import Sequence

import chex
import numpy as np

from jaxmta import progress, threads
from jaxmta.budget import amounts, feasible, risk, running, scoring
from jaxmta.budget.amounts import Found
from jaxmta.budget.brief import Brief
from jaxmta.budget.feasible import Group, Limits
from jaxmta.budget.objective import Sample, climb_periods
from jaxmta.budget.solver import MOST_ERROR, Effort, Summit
from jaxmta.pacing import Pace

_VALUES_A_CHUNK = 64_000
_VALUES_A_ROUND = 200_000
_ROUNDS = 4
_SCOUT, _POLISH = Effort(1e-3, 100), Effort(5e-4, 300)


class Planner(amounts.Planner):
    """Its scans, and its first starts, are those of the plan with the timing given."""

    tolerance = 1e-4

    def __init__(self, scorer: scoring.Scorer, totals: Sequence[float]) -> None:
        super().__init__(scorer, totals)
        self.scorer, kind = scorer, int(self.brief.in_revenue)
        self.market = scorer.market._replace(worth=scorer.market.worth[kind])
        size = int(np.clip(_VALUES_A_CHUNK // self.market.without.size, 16, 64))
        count, scouted = len(scorer.nothing), scorer.spaced(size)
        self.rough = scorer.of(self.brief, scouted)
        order = np.concatenate([scouted, np.random.default_rng(0).permutation(np.delete(np.arange(count), scouted))])
        places = np.resize(order, (-(-count // size), len(scouted)))
        draws = {name: values[places] for name, values in scorer.draws.items()}
        counted = (np.arange(places.size) < count).reshape(places.shape).astype(float)
        self.sample = Sample(draws, scorer.nothing[:, kind].sum(axis=(1, 2))[places], counted, len(places))
        self.scouts = int(np.clip(_VALUES_A_ROUND // (len(scouted) * self.market.without.size), 3, 32))
        self.paces: dict[int, Pace] = defaultdict(Pace)  # by the chunks of draws that a step reads

    def best(self, totals: Sequence[float]) -> list[Found]:
        found = []
        with progress.bar("Timing the spend", _ROUNDS * len(totals), "round") as bar:
            for even in super().best(totals):
                search = _Search(self, even)
                for _ in range(_ROUNDS):
                    search.explore()
                    bar.update()
                found.append(search.finish())
        return found

    def near(self, total: float, known: Sequence[Found]) -> Found:
        nearest = min(known, key=lambda found: abs(found.total - total), default=None)
        if nearest is None or abs(nearest.total / total - 1) > 0.15:
            return self.best([total])[0]
        return self.grown(total, nearest)

    def grown(self, total: float, smaller: Found) -> Found:
        return _Search(self, smaller._replace(total=total)).finish()


def caps(brief: Brief, within: Limits) -> np.ndarray:
    """[period, line]. With leeway, no burst goes past the data's highest, unless the line's own timing does.

    A period whose timing is 0 gets only what is booked.
    """
    peaks = np.maximum(brief.lines.sums(scoring.peaks(brief)), brief.schedule(np.asarray(within.upper)))
    return np.where(brief.timing > 0, within.total[0] if brief.leeway is None else peaks, brief.layout.floor)


def limits(brief: Brief, total: float) -> Limits:
    """The limits on the cells, in which each line is a group."""
    within, cells = brief.limits(total), np.arange(brief.timing.size).reshape(brief.timing.shape)
    groups = [Group(*line) for line in zip(cells.T, within.lower, within.upper, strict=True)]
    groups += [group._replace(cells=cells[:, group.cells].ravel()) for group in brief.groups(total)]
    return feasible.limits(total, brief.layout.floor.ravel(), caps(brief, within).ravel(), groups)


class _Search:
    """The search at one total, from a plan that it must not end below."""

    def __init__(self, planner: Planner, first: Found) -> None:
        self.planner, self.brief, self.total = planner, planner.brief, first.total
        self.within, self.shape = limits(self.brief, self.total), first.schedule.shape
        usual = np.maximum(first.schedule.sum(axis=0), self.brief.start(self.total)) + 1e-3 * self.total / self.shape[1]
        self.small = np.tile(0.2 * usual / self.shape[0], self.shape[0])
        self.first = amounts.topped_up(first.schedule.ravel(), self.within, 1e-3 * self.small)
        self.size = abs(planner.rough.by_line(self.first.reshape(self.shape)).sum(axis=1).mean())
        self.random, self.leader = np.random.default_rng(0), list[Summit]()

    def explore(self) -> None:
        """Climb from new patterns, and then from the best pattern of each line."""
        ends = self.leader or [self._scout(self.first)]
        best = np.reshape(ends[0].spend, self.shape)
        ends += threads.stream(self._scout, [self._varied(best) for _ in range(self.planner.scouts)])
        ends.append(self._scout(self._crossed(ends)))
        self.leader = [max(ends, key=lambda end: float(end.value))]

    def finish(self) -> Found:
        chunks, start = self.planner.sample.chunks, self.first
        if self.leader:
            rough = self._climb(self.leader[0].spend, max(chunks // 8, 1), _POLISH, risk.BLURS[:2]).spend
            start = max((rough, start), key=lambda cells: float(self._climb(cells, chunks, Effort(steps=1)).value))
        end = self._climb(start, chunks, _POLISH, risk.BLURS)
        slope = amounts.marginal(end, self.within, limits(self.brief, self.brief.just_above(self.total)), self.small)
        schedule = amounts.tidied(end.spend, self.within).reshape(self.shape)
        return Found(self.total, schedule, slope, bool(end.error < 3 * MOST_ERROR))

    def _varied(self, best: np.ndarray) -> np.ndarray:
        """For each line, one of: regular bursts, bursts at random, or its best pattern with a stretch moved."""
        random, (count, lines) = self.random, self.shape
        periods, cycle = np.arange(count)[:, None], random.uniform(2, min(count, 16) + 2, lines)
        regular = (periods / cycle + random.random(lines)) % 1 < random.uniform(0.15, 0.7, lines)
        ends = np.sort(random.integers(-1, count + 1, (2, lines)), axis=0)
        shift = random.choice([-2, -1, 1, 2], lines) * ((periods >= ends[0]) & (periods <= ends[1]))
        moved = np.take_along_axis(best, (periods + shift) % count, axis=0)
        patterns = (
            np.choose(random.integers(3, size=lines), [regular, random.gamma(0.3, size=self.shape), moved]) + 1e-9
        )
        sums = best.sum(axis=0) * random.lognormal(0, 0.2, lines)
        if random.random() < 0.4:
            sums = self.total * random.dirichlet(np.ones(lines))
        return np.ravel(sums * patterns / patterns.sum(axis=0))

    def _crossed(self, ends: Sequence[Summit]) -> np.ndarray:
        """Lines do not interact, so each can take the pattern that gains most over what its money earns elsewhere."""
        schedules = np.reshape([end.spend for end in ends], (-1, *self.shape))
        gains = np.array([self.planner.rough.by_line(one).mean(axis=0) for one in schedules])
        best = max(ends, key=lambda end: float(end.value))
        spend, slope = np.reshape(best.spend, self.shape), np.reshape(best.slope, self.shape)
        weights = spend + 1e-9 * self.total
        earned, used = np.sum(weights * slope, axis=0), spend.sum(axis=0) > 1e-6 * self.total
        price = np.where(used, earned / weights.sum(axis=0), np.sum(spend * slope) / self.total)
        chosen = np.argmax(gains - price * schedules.sum(axis=1), axis=0)
        return schedules[chosen, :, np.arange(self.shape[1])].T.ravel()

    def _scout(self, cells: np.ndarray) -> Summit:
        return self._climb(amounts.topped_up(cells, self.within, 0.1 * self.small), 1, _SCOUT, risk.BLURS[:1])

    def _climb(
        self, cells: chex.Array, chunks: int, effort: Effort, blurs: Sequence[float] = risk.BLURS[-1:]
    ) -> Summit:
        planner = self.planner
        worsts = [(self.brief.worst_share, blur * self.size + 1e-100) for blur in blurs] if planner.cautious else [None]
        sample, market = planner.sample._replace(chunks=chunks), (planner.market, self.brief.layout, self.within)
        setting = planner.scorer.shape, sample, market, self.small
        for worst in worsts:
            end = running.to_summit(climb_periods, setting, cells, effort, worst, planner.paces[chunks])
            cells = end.spend
        return end
