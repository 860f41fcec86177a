"""Choosing the distribution and the penalty on held-out clicks."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from jaxmta import processes
from jaxmta.delay.distributions import Distribution, stage_count
from jaxmta.delay.linear import Weights
from jaxmta.delay.outcomes import Log
from jaxmta.delay.training import Problem

FIRST_PENALTY = 16.0

_FOLDS = 5
_ENOUGH_HELD_OUT = 2000  # of the rarer outcome; further folds would hardly move the choice
_TUNING_TOLERANCE, _TUNING_STEPS = 1e-7, 300
_PENALTY_STEP, _PENALTY_RANGE = 4.0, (0.05, 1e6)
_LEAST_GAIN = 0.1  # in held-out log likelihood, for the search to go on
_CLEAR_GAIN = 2.0  # the same, for a distribution to displace a simpler one
_MATERIAL_GAIN = 0.001  # and the least that this must come to for each conversion


class Trial(NamedTuple):
    """A model's weights in each fold, and its summed loss on the clicks that they held out."""

    fits: list[Weights]
    loss: float


class Folds:
    """Held-out fifths of the clicks: all five, or as many as are enough."""

    def __init__(self, problem: Problem, random: np.random.Generator, bar: tqdm) -> None:
        log, self._bar = problem.log, bar
        held_out = _held_out(log, random)
        self._training = [problem.reweighted(np.maximum(log.weight - weight, 0)) for weight in held_out]
        self._testing = [log.take(np.flatnonzero(weight), weight[weight > 0]) for weight in held_out]
        tested = log._replace(weight=np.sum(held_out, axis=0))
        self.clicks, self.conversions = tested.sum(), tested.sum(log.converted)

    def attempt(self, starts: Sequence[Weights], penalty: float) -> Trial:
        """Fit each fold from its start. With one start, the other folds go on from the first."""
        fits: list[Weights] = []
        loss = 0.0
        for fold, (training, testing) in enumerate(zip(self._training, self._testing, strict=True)):
            start = starts[fold] if fold < len(starts) else fits[0]
            fits.append(training.solve(start, penalty, "lbfgs", _TUNING_TOLERANCE, _TUNING_STEPS, self._bar).position)
            loss -= testing.sum(training.fits(fits[-1], testing)[0])
        return Trial(fits, loss)


def choose_distribution(
    problem: Problem, folds: Folds, options: Sequence[Distribution], penalty: float
) -> tuple[int, list[Trial]]:
    """The place of the first option that no other clearly beats, and the trial of each one tried.

    Features mean the same under every distribution, so each starts from the best weights so far. Stages, which
    are the costliest, are tried only once the exponential is beaten.
    """
    trials: list[Trial] = []
    for option in options:
        if trials and stage_count(option) > 1 and _simplest(trials, folds) == 0:
            break
        start = problem.start(option)
        if trials:
            best = min(trials, key=lambda trial: trial.loss).fits[0]
            start = start._replace(table=_like(best.table, start.table), slopes=_like(best.slopes, start.slopes))
        trials.append(folds.attempt([start], penalty))
    return _simplest(trials, folds), trials


def _simplest(trials: list[Trial], folds: Folds) -> int:
    losses = np.array([trial.loss for trial in trials])
    return int(np.argmax(losses <= np.nanmin(losses) + max(_CLEAR_GAIN, _MATERIAL_GAIN * folds.conversions)))


def choose_penalty(folds: Folds, first: Trial) -> tuple[float, Weights, dict[float, float]]:
    """The penalty with the least held-out loss, weights near its optimum, and the loss of each penalty tried.

    From `first`, the trial of `FIRST_PENALTY`, the search walks downhill in factors of four, each fit starting
    from its nearest neighbour. It ends at the lowest point of a parabola through the best three.
    """
    best, fits, losses = FIRST_PENALTY, first.fits, {FIRST_PENALTY: first.loss}
    for factor in (_PENALTY_STEP, 1 / _PENALTY_STEP):
        while _PENALTY_RANGE[0] <= (penalty := best * factor) <= _PENALTY_RANGE[1] and penalty not in losses:
            moved, losses[penalty] = folds.attempt(fits, penalty)
            if not losses[penalty] < losses[best] - _LEAST_GAIN:
                break
            best, fits = penalty, moved
    return _lowest_point(losses), fits[0], dict(sorted(losses.items()))


def _like(weights: Array, other: Array) -> Array:
    """The weights, with those on the log rate repeated for as many stages as the other has."""
    return jax.device_put(np.pad(np.asarray(weights), [(0, 0), (0, other.shape[1] - weights.shape[1])], mode="edge"))


def _held_out(log: Log, random: np.random.Generator) -> list[np.ndarray]:
    """How many of each row's clicks each fold holds out."""
    seen = log.sum(log.converted)
    rarer = max(min(seen, log.sum() - seen), 1)
    left = np.ceil(log.weight).astype(np.int64)
    each, folds = log.weight / np.maximum(left, 1), []
    for fold in range(min(math.ceil(_ENOUGH_HELD_OUT * _FOLDS / rarer), _FOLDS)):
        taken = processes.in_turn(functools.partial(random.binomial, left, 1 / (_FOLDS - fold)), random, log.mesh)
        folds.append(taken * each)
        left -= taken
    return folds


def _lowest_point(losses: dict[float, float]) -> float:
    best = min(losses, key=losses.__getitem__)
    below = losses.get(best / _PENALTY_STEP, math.nan) - losses[best]
    above = losses.get(best * _PENALTY_STEP, math.nan) - losses[best]
    if not 0 < below + above < math.inf:
        return best
    return best * _PENALTY_STEP ** ((below - above) / (below + above) / 2)
