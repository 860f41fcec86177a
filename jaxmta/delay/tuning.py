"""Choosing the penalty on held-out clicks."""

import math

import numpy as np
from tqdm import tqdm

from jaxmta.delay import solving
from jaxmta.delay.linear import Weights
from jaxmta.delay.training import Problem

_FOLDS = 5
_ENOUGH_HELD_OUT = 2000  # of the rarer outcome; further folds would hardly move the choice
_TUNING_TOLERANCE = 1e-7
_FIRST_PENALTY, _PENALTY_STEP, _PENALTY_RANGE = 16.0, 4.0, (0.05, 1e6)
_LEAST_GAIN = 0.1  # in held-out log likelihood, for the search to go on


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
        losses[penalty] = sum(float(test.survey(weights).loss) for (_, test), weights in zip(folds, fits, strict=True))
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
    below = losses.get(best / _PENALTY_STEP, math.nan) - losses[best]
    above = losses.get(best * _PENALTY_STEP, math.nan) - losses[best]
    if not 0 < below + above < math.inf:
        return best
    return best * _PENALTY_STEP ** ((below - above) / (below + above) / 2)
