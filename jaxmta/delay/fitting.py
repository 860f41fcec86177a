"""Fitting the delayed feedback model to a click log."""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np
import polars as pl
from scipy import sparse, special
from tqdm import tqdm

from jaxmta import features, keys, processes, progress
from jaxmta.delay import candidates, overfitting, pooling, solving, tuning, uncertainty
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.distributions import Distribution
from jaxmta.delay.linear import Weights
from jaxmta.delay.outcomes import Log
from jaxmta.delay.results import MOST_EXTRAPOLATED, Fit
from jaxmta.delay.scoring import BLOCK, Scorer
from jaxmta.delay.training import Problem
from jaxmta.errors import DataError, check_choice, check_count, check_number, warn
from jaxmta.processes import Mesh
from jaxmta.rounding import digits

_BINS = 8
_LEAST_CLICKS_TO_TUNE = 20
_NEARLY_ALL = 0.99
_LARGEST_RATE_ERROR = 0.25  # as a share of the rate


class _Choice(NamedTuple):
    """What the held-out clicks chose, where the final fit starts, and the evidence."""

    name: str
    penalty: float
    start: Weights
    candidates: dict[str, float]
    penalties: dict[float, float]


def fit(
    clicks: Clicks,
    *,
    distribution: str | Distribution | None = None,
    penalty: float | None = None,
    method: solving.Method = "lbfgs",
    min_count: int = 2,
    hash_buckets: int | None = None,
    max_steps: int = solving.MAX_STEPS,
    key: keys.Key = 0,
    mesh: Mesh = None,
) -> Fit:
    """Fit each click's chance of converting in the end, and its delay.

    Args:
        distribution: `"exponential"`, `"weibull"`, `"mixture"` (of exponentials), `"piecewise"` or `"staged"`; or
            a `Distribution` to start from, with time in days. By default it is chosen on held-out clicks.
        penalty: the weight of the L2 penalty against the summed log likelihood, which is one over the prior
            variance of a weight. By default it is chosen on held-out clicks, which `key` draws, and the
            fit is corrected for its lean on rare values. With a penalty of your own, it is the plain optimum.
        method: `"lbfgs"` or `"em"`. They find the same optimum, and L-BFGS is quicker.
        min_count: a field's values that are rarer than this share one weight with those never seen.
        hash_buckets: hash each field's values into this many buckets, in place of keeping a vocabulary.
        max_steps: the most steps that the final fit may take.
        mesh: splits the rows among its devices. If it spans processes, each passes the clicks of its own files.
    """
    if not isinstance(clicks, Clicks):
        raise DataError(f"delay.fit takes the result of delay.read, not a {type(clicks).__name__}.")
    check_choice("method", method, solving.METHODS)
    check_count("max_steps", max_steps)
    if penalty is not None:
        check_number("penalty", penalty)
    if not isinstance(distribution, Distribution):
        check_choice("distribution", distribution, (None, *candidates.NAMES))
    clicks = pooling.agreed(clicks, mesh)
    encoder = _learn(clicks, min_count, hash_buckets, mesh)
    log = Log.of(clicks, encoder.encode(clicks.columns), encoder.offsets, mesh)
    with jax.enable_x64(True), progress.bar("Fitting delays", None) as bar:
        problem = Problem.of(log, encoder.size, clicks.stamps.cutoff)
        options = candidates.options(distribution, log.delays(), staged=bool(encoder.size))
        choice = _choose(problem, options, penalty, keys.generator(key), bar)
        found = problem.solve(choice.start, choice.penalty, method, solving.TOLERANCE, int(max_steps), bar)
        usage = _usage(log, encoder.size) if processes.total((clicks.weight != 1).sum(), mesh) else encoder.counts
        best = found.position
        if choice.penalties:
            best = overfitting.corrected(problem, best, choice.penalty, usage)
        bias, table, slopes, solved = jax.device_get(best)
        weights = Weights(bias, table[: encoder.size], slopes, candidates.own(solved))
        spread = uncertainty.measure(problem, best, choice.penalty, usage)
    follow_up = max(processes.gather(float(clicks.age.max()), mesh))
    rate, error, extrapolated = _final_rate(log, weights, spread, clicks.stamps.cutoff, follow_up)
    result = Fit(
        encoder=encoder,
        weights=weights,
        uncertainty=spread,
        usage=usage,
        stamps=clicks.stamps,
        distribution=choice.name,
        candidates=_losses("distribution", str, choice.candidates),
        penalty=choice.penalty,
        tuning=_losses("penalty", float, choice.penalties),
        method=method,
        converged=bool(found.converged),
        steps=int(found.steps),
        loss=float(found.value) / clicks.counts["clicks"],
        final_rate=rate,
        final_rate_error=error,
        follow_up=follow_up,
        extrapolated=extrapolated,
        counts=clicks.counts,
        warnings=(),
    )
    doubts = _doubts(result)
    warn(*doubts)
    return dataclasses.replace(result, warnings=(*clicks.warnings, *doubts))


def _learn(clicks: Clicks, min_count: int, hash_buckets: int | None, mesh: Mesh) -> features.Encoder:
    """A row of counts stands for as many clicks as it takes to pass `min_count`."""
    check_count("min_count", min_count)
    columns = clicks.columns
    if (clicks.weight != 1).any():
        copies = np.ceil(clicks.weight.clip(max=min_count)).astype(int)
        columns = columns.take(np.repeat(np.arange(len(clicks)), copies))
    return features.learn(columns, min_count=min_count, hash_buckets=hash_buckets, bins=_BINS, mesh=mesh)


def _usage(log: Log, size: int) -> np.ndarray:
    own = np.bincount(log.indices.ravel(), np.repeat(log.weight, log.indices.shape[1]), size)
    return processes.total(own, log.mesh)


def _choose(
    problem: Problem, options: dict[str, Distribution], penalty: float | None, random: np.random.Generator, bar: tqdm
) -> _Choice:
    names, tune = list(options), penalty is None and problem.size and problem.log.sum() >= _LEAST_CLICKS_TO_TUNE
    penalty = tuning.FIRST_PENALTY if tune else 1.0 if penalty is None else float(penalty)
    if len(names) == 1 and not tune:
        return _Choice(names[0], penalty, problem.start(options[names[0]]), {}, {})
    folds = tuning.Folds(problem, random, bar)
    place, trials = tuning.choose_distribution(problem, folds, list(options.values()), penalty)
    losses = {name: trial.loss / folds.clicks for name, trial in zip(names, trials, strict=False) if len(names) > 1}
    if not tune:
        return _Choice(names[place], penalty, trials[place].fits[0], losses, {})
    penalty, start, tried = tuning.choose_penalty(folds, trials[place])
    return _Choice(names[place], penalty, start, losses, {each: loss / folds.clicks for each, loss in tried.items()})


def _losses(name: str, kind: type, losses: dict) -> pl.DataFrame:
    return pl.DataFrame([[*losses], [*losses.values()]], {name: kind, "loss": float}, orient="col")


def _final_rate(
    log: Log, weights: Weights, spread: uncertainty.Uncertainty, window: float | None, follow_up: float
) -> tuple[float, ...]:
    """The mean chance of converting, its standard error, and the share of it that lies beyond the follow-up."""
    scorer, sample = Scorer(weights, window), log.sample(16 * BLOCK)
    rate = log.sum(special.expit(scorer.scores(log.indices, log.numbers)[0])) / log.sum()
    logit, log_rate = scorer.scores(sample.indices, sample.numbers)
    slopes = np.zeros((len(logit), len(weights.bias) + len(weights.distribution.parameters)))
    slopes[:, 0] = special.expit(logit) * special.expit(-logit)
    mean = sparse.csr_array(sample.weight[None] / sample.weight.sum())
    design = uncertainty.design(sample.indices, sample.numbers, len(weights.table))
    variance = spread.variance(uncertainty.Gradients.of(mean, design, slopes, len(weights.bias)))[0]
    watched = (mean @ scorer.converts_between(logit, log_rate, 0.0, follow_up)) / (mean @ special.expit(logit))
    beyond = max(1 - watched.item(), 0.0)
    error = max(math.sqrt(variance), beyond * (rate > _NEARLY_ALL))  # at that bound, the rate has no slope to go by
    return rate, error if sample.converted.any() else math.inf, beyond


def _doubts(fit: Fit) -> list[str]:
    doubts = []
    if not fit.converged:
        doubts.append(
            f"the fit has not converged after {fit.steps:,} steps. Raise max_steps or the penalty; "
            "where follow-up is short, method='lbfgs' needs far fewer steps than 'em'."
        )
    if not fit.final_rate_error <= _LARGEST_RATE_ERROR * fit.final_rate:
        reason = f"rates far from the fitted {fit.final_rate:.2%} fit about as well"
    elif fit.extrapolated > MOST_EXTRAPOLATED:
        reason = f"{fit.extrapolated:.0%} of the conversions expected would take longer than that, which no click shows"
    elif fit.final_rate > _NEARLY_ALL and fit.extrapolated > 1 - _NEARLY_ALL:
        reason = f"the fit has them all convert in the end, {fit.extrapolated:.0%} of them later than any click shows"
    else:
        return doubts
    return [
        *doubts,
        f"the final conversion rate is not identified: {fit.counts['converted']:,} of {fit.counts['clicks']:,} clicks "
        f"have converted, in up to {digits(fit.follow_up)} days of follow-up, and {reason}. Add clicks, above all "
        "older ones; or ask only for delays that short, with within= or until=.",
    ]
