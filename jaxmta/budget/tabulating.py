"""A table of each line's gains, and the searches that run on it, in blocks of one size."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import chex
import jax
import numpy as np

from jaxmta import compiling, progress, threads
from jaxmta.budget import curves, grid, running
from jaxmta.budget.feasible import Limits
from jaxmta.budget.scoring import Scorer
from jaxmta.budget.solver import Effort, Summit, set_out
from jaxmta.pacing import Pace

_MOST_LANES = 64
_AMOUNTS_A_CALL, _GAINS_A_CALL = 512, 400_000
_BELIEFS_A_GRID = 256


@dataclass(frozen=True, eq=False)
class Table:
    along: curves.Axis
    gains: np.ndarray  # [belief, line, knot]; a belief is a draw, or a weighted mean of the draws

    @functools.cached_property
    def splines(self) -> np.ndarray:
        """[1, line, coefficient, belief]."""
        return np.ascontiguousarray(np.moveaxis(curves.spline(self.gains), 0, -1))[None]

    @property
    def cautious_lanes(self) -> int:
        """How many starts `climb_worst` takes at once."""
        return _lanes(_GAINS_A_CALL // self.gains[..., 0].size)

    def at(self, amounts: chex.Array) -> np.ndarray:
        """[_, line, belief]: the gains from amounts of [_, line]."""
        return np.asarray(curves.gain_at(self.along, self.splines, amounts))

    def on_grid(self, within: Limits, fine: bool = True) -> np.ndarray:
        """[belief, line]: a start on the best hill. Wide bounds need more knots."""
        knots = np.clip(self.along.knots + 4, 12, 32) * (max(4 // len(self.gains), 2) if fine else 1)
        return np.asarray(grid.best_on_grid(self.at(grid.knots(within, int(knots))), within))

    def best_for_each(self, within: Limits, fine: bool = True) -> Summit:
        """The best amounts under each belief."""
        ends = []
        with progress.bar("Planning", len(self.gains), "plan") as bar:
            for first in range(0, len(self.gains), _BELIEFS_A_GRID):
                threads.checkpoint()
                some = Table(self.along, self.gains[first : first + _BELIEFS_A_GRID])
                ends.append(some.climb_each([within], some.on_grid(within, fine), 1e-4))
                bar.update(len(some.gains))
        return _joined(ends, len(self.gains))

    def climb_each(self, ranges: Sequence[Limits], starts: np.ndarray, tolerance: float = 1e-6) -> Summit:
        """Climb from each start. There is one belief for all of them or one for each, and likewise one range."""
        splines, within, effort = np.moveaxis(self.splines[0], -1, 0)[..., None], _stacked(ranges), Effort(tolerance)
        climb = compiling.for_short_runs(curves.climb_curves)
        with jax.enable_x64(True):
            ends = [
                climb(self.along, _rows(splines, block), _rows(within, block), set_out(starts[block]), effort).reached
                for block in _blocks(len(starts), _lanes(_AMOUNTS_A_CALL // starts.shape[1]))
            ]
        return _joined(ends, len(starts))

    def climb_worst(
        self, ranges: Sequence[Limits], starts: np.ndarray, share: float, blurs: Sequence[np.ndarray]
    ) -> Summit:
        """Climb the mean of the worst beliefs from each start, under each of the blurs, of [start, 1], in turn."""
        within, ends, pace = _stacked(ranges), [], Pace()
        with jax.enable_x64(True):
            splines = jax.device_put(self.splines)
        for block in _blocks(len(starts), self.cautious_lanes):
            spend, setting = starts[block], (self.along, splines, _rows(within, block))
            for blur in blurs:
                end = running.to_summit(curves.climb_curves, setting, spend, Effort(1e-4), (share, blur[block]), pace)
                spend = np.asarray(end.spend)
            ends.append(end)
        return _joined(ends, len(starts))


def tabulate(scorer: Scorer, totals: Sequence[float], beliefs: Callable[[np.ndarray], np.ndarray]) -> Table:
    """Each line's gain over the amounts that these totals allow it. `beliefs` takes and gives [_, line]."""
    brief, ranges = scorer.brief, [scorer.brief.limits(total) for total in totals]
    lower, upper = np.min([one.lower for one in ranges], axis=0), np.max([one.upper for one in ranges], axis=0)
    busiest = np.zeros(len(lower))  # the most scaled media that a unit of each line's spend buys anywhere
    np.maximum.at(busiest, brief.lines.line, np.max(brief.unbooked(np.ones(len(lower))) * scorer.market.bought, axis=0))
    along = curves.axis(brief.layout.floor.sum(axis=0), 1 / busiest, lower, upper)
    gains = threads.each(
        lambda row: beliefs(scorer.by_line(brief.schedule(row))), list(along.amounts), "Tracing the curves"
    )
    return Table(along, np.stack(gains, axis=-1))


def rehearse(within: Limits) -> None:
    """Climb flat curves. That compiles the climb, which can be done while the real curves are being traced."""
    lower, upper = np.asarray(within.lower), np.asarray(within.upper)
    along = curves.axis(lower, upper + 1, lower, upper)
    Table(along, np.zeros((1, *along.amounts.T.shape))).climb_each([within], lower[None], np.inf)


def _lanes(wanted: int) -> int:
    return int(np.clip(wanted, 2, _MOST_LANES))


def _blocks(count: int, size: int) -> list[np.ndarray]:
    return [np.resize(np.arange(first, min(first + size, count)), size) for first in range(0, count, size)]


def _stacked(ranges: Sequence[Limits]) -> Limits:
    """Lanes differ in their bounds, but not in which cells form a group."""
    return jax.tree.map(lambda *leaves: leaves[0] if leaves[0].dtype == int else np.stack(leaves), *ranges)


def _rows(tree: Any, block: np.ndarray) -> Any:
    return jax.tree.map(lambda leaf: leaf if leaf.dtype == int else leaf[block % len(leaf)], tree)


def _joined(ends: Sequence[Summit], count: int) -> Summit:
    return Summit(*(np.concatenate(fields)[:count] for fields in zip(*jax.device_get(ends), strict=True)))
