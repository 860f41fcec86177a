"""Driving the compiled solver from the host: padded arrays, progress, and the choice of the penalty.

Everything here runs with 64-bit floats enabled. Held-out clicks and padding are rows of weight 0, so that all
folds, all penalties and later logs of a like size share one compiled program.
"""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxmta import padding
from jaxmta.delay import objective, solving
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Rows, Survey
from jaxmta.delay.reading import Clicks
from jaxmta.delay.solving import Method
from jaxmta.features import Encoder
from jaxmta.solvers import Minimum
from jaxmta.tables import DAY

_FOLDS = 5
_ENOUGH_HELD_OUT = 2000  # of the rarer outcome; further folds would hardly move the choice
_TUNING_TOLERANCE = 1e-7
_FIRST_PENALTY, _PENALTY_STEP, _PENALTY_RANGE = 16.0, 4.0, (0.01, 1e6)
_LEAST_GAIN = 0.1  # in held-out log likelihood, for the search to go on
_WORK_BETWEEN_REPORTS = 500_000_000  # rows x fields x steps: a second or two
_EXACT = 1_000_000  # microseconds; finer stamps count as exact times


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """A log on the device. `rows.indices` is transposed, so that each field is contiguous."""

    rows: Rows
    start: Weights
    converted: np.ndarray

    @classmethod
    def of(cls, clicks: Clicks, encoder: Encoder) -> "Problem":
        encoded = encoder.encode(clicks.columns)
        length, step = padding.bucket(len(clicks), least=2048), clicks.stamps.resolution / DAY
        exact = clicks.stamps.resolution <= _EXACT
        # A delay of 0 stands for the first half step: its middle keeps the density's maximum finite.
        time = np.maximum(clicks.time, step / 4) if exact else clicks.time
        indices = padding.pad(encoded.indices.T, length, axis=1)
        others = [
            padding.pad(array, length)
            for array in (encoded.numbers, time, clicks.converted, np.ones(len(clicks)))
        ]
        rows = Rows(*jax.device_put([indices, *others, None if exact else step]))
        return cls(rows, _base_rates(rows, padding.bucket(encoder.size, least=256)), clicks.converted)

    def only(self, mask: np.ndarray) -> "Problem":
        """The same, with weight on these clicks alone."""
        weight = jax.device_put(padding.pad(mask.astype(float), len(self.rows.time)))
        return dataclasses.replace(self, rows=self.rows._replace(weight=weight))

    def solve(
        self, start: Weights, penalty: float, method: Method, tolerance: float, max_steps: int, bar: tqdm
    ) -> Minimum:
        """Run in ever longer stretches: each pause reports progress, but costs L-BFGS its memory."""
        work = self.rows.indices.size + 4 * len(self.rows.time)
        stretch, steps = min(max(_WORK_BETWEEN_REPORTS // work, 5), 200), 0
        while True:
            allowed = min(stretch, max_steps - steps)
            information = _survey(start, self.rows).information
            found = _descend(
                start, self.rows, penalty, information, method=method, tolerance=tolerance, max_steps=allowed
            )
            taken = int(found.steps)
            bar.update(taken)
            start, steps, stretch = found.position, steps + taken, 2 * stretch
            if found.converged or taken < allowed or steps >= max_steps:
                return found._replace(steps=steps)

    def survey(self, weights: Weights) -> Survey:
        return jax.device_get(_survey(weights, self.rows))


def tune(problem: Problem, random: np.random.Generator, bar: tqdm) -> tuple[float, dict[float, float]]:
    """The penalty with the least held-out loss, and that loss per click for each penalty tried.

    The search walks downhill in factors of four, each fit starting from its nearest neighbour, and ends at
    the lowest point of a parabola through the best three.
    """
    held_out = _folds(problem.converted, random)
    folds = [(problem.only(~mask), problem.only(mask)) for mask in held_out]
    losses: dict[float, float] = {}

    def attempt(penalty: float, starts: list[Weights]) -> list[Weights]:
        fits = [
            train.solve(start, penalty, "lbfgs", _TUNING_TOLERANCE, solving.MAX_STEPS, bar).position
            for (train, _), start in zip(folds, starts, strict=True)
        ]
        losses[penalty] = sum(
            float(test.survey(weights).loss) for (_, test), weights in zip(folds, fits, strict=True)
        )
        return fits

    best, fits = _FIRST_PENALTY, attempt(_FIRST_PENALTY, [problem.start] * len(folds))
    for factor in (_PENALTY_STEP, 1 / _PENALTY_STEP):
        while _PENALTY_RANGE[0] <= (penalty := best * factor) <= _PENALTY_RANGE[1] and penalty not in losses:
            moved = attempt(penalty, fits)
            if not losses[penalty] < losses[best] - _LEAST_GAIN:
                break
            best, fits = penalty, moved
    clicks = sum(mask.sum() for mask in held_out)
    return _lowest_point(losses), {penalty: losses[penalty] / clicks for penalty in sorted(losses)}


def _folds(converted: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Masks of held-out fifths with their share of the conversions: all five, or as many as are enough."""
    fold = np.empty(len(converted), np.int8)
    for side in (converted, ~converted):
        fold[side] = random.permutation(np.arange(side.sum()) % _FOLDS)
    rarer = max(min(converted.sum(), (~converted).sum()), 1)
    return [fold == number for number in range(min(math.ceil(_ENOUGH_HELD_OUT * _FOLDS / rarer), _FOLDS))]


def _lowest_point(losses: dict[float, float]) -> float:
    best = min(losses, key=losses.__getitem__)
    below, above = (
        losses.get(penalty, math.nan) - losses[best]
        for penalty in (best / _PENALTY_STEP, best * _PENALTY_STEP)
    )
    return (
        best * _PENALTY_STEP ** ((below - above) / (below + above) / 2)
        if 0 < below + above < math.inf
        else best
    )


def _by_row(rows: Rows) -> Rows:
    return rows._replace(indices=rows.indices.T)


_base_rates = jax.jit(solving.base_rates, static_argnames="size")


@jax.jit
def _survey(weights: Weights, rows: Rows) -> Survey:
    return objective.survey(weights, _by_row(rows))


@functools.partial(jax.jit, static_argnames="method")
def _descend(start: Weights, rows: Rows, penalty: float, information: jax.Array, **settings: Any) -> Minimum:
    return solving.descend(start, _by_row(rows), penalty, information, **settings)
