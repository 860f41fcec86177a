"""Fitting the delayed feedback model to a click log."""

import dataclasses
import math

import jax
import polars as pl

from jaxmta import features, keys, progress
from jaxmta.delay import solving, training, tuning
from jaxmta.delay.linear import Weights
from jaxmta.delay.reading import Clicks, Stamps
from jaxmta.errors import DataError, check_choice, check_count, check_number, warn
from jaxmta.records import record

_BINS = 8
_LEAST_CLICKS_TO_TUNE = 20
_LARGEST_RATE_ERROR = 0.25  # as a share of the rate


@record("delay.Fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model and its evidence.

    Attributes:
        encoder: `fit.encoder(source)` gives the indices and numbers that `weights` apply to.
        weights: with rates per day.
        tuning: the held-out loss per click of each penalty tried; it has no rows if none was.
        steps: of the final fit: evaluations of the loss for L-BFGS, or rounds for EM.
        loss: the penalised negative log likelihood, per click.
        final_rate: the share of the log's clicks that are expected to convert in the end.
        final_rate_error: its standard error.
        counts: what became of the log's rows, as in `Clicks.summary`.
    """

    encoder: features.Encoder
    weights: Weights
    stamps: Stamps
    method: str
    penalty: float
    tuning: pl.DataFrame
    converged: bool
    steps: int
    loss: float
    final_rate: float
    final_rate_error: float
    counts: dict[str, int]
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        clicks, seen = self.counts["clicks"], self.counts["converted"]
        summary = (
            f"Delayed feedback on {clicks:,} clicks: {seen / clicks:.2%} converted so far, "
            f"{self.final_rate:.2%} +- {self.final_rate_error:.2%} in the end\n"
            f"{self.method} {'converged' if self.converged else 'stopped'} after {self.steps} steps, "
            f"at penalty {self.penalty:.3g} and loss {self.loss:.5g}"
        )
        return "\n".join([summary, *(f"Warning: {message}" for message in self.warnings)])


def fit(
    clicks: Clicks,
    *,
    penalty: float | None = None,
    method: solving.Method = "lbfgs",
    min_count: int = 2,
    hash_buckets: int | None = None,
    max_steps: int = solving.MAX_STEPS,
    key: keys.Key = 0,
) -> Fit:
    """Fit each click's chance of converting in the end, and its delay.

    Args:
        penalty: the weight of the L2 penalty against the summed log likelihood, which is one over the prior
            variance of a weight. By default it is chosen on held-out clicks, which `key` draws.
        method: `"lbfgs"` or `"em"`. They find the same optimum, and L-BFGS is quicker.
        min_count: a field's values that are rarer than this share one weight with those never seen.
        hash_buckets: hash each field's values into this many buckets, in place of keeping a vocabulary.
        max_steps: the most steps that the final fit may take.
    """
    if not isinstance(clicks, Clicks):
        raise DataError(f"delay.fit takes the result of delay.read, not a {type(clicks).__name__}.")
    check_choice("method", method, solving.METHODS)
    check_count("max_steps", max_steps)
    if penalty is not None:
        check_number("penalty", penalty)
    random = keys.generator(key)
    encoder = features.learn(clicks.columns, min_count=min_count, hash_buckets=hash_buckets, bins=_BINS)
    with jax.enable_x64(True), progress.bar("Fitting delays", None) as bar:
        problem, losses = training.Problem.of(clicks, encoder), dict[float, float]()
        if penalty is None and encoder.size and len(clicks) >= _LEAST_CLICKS_TO_TUNE:
            penalty, losses = tuning.tune(problem, random, bar)
        penalty = 1.0 if penalty is None else float(penalty)
        found = problem.solve(problem.start, penalty, method, solving.TOLERANCE, int(max_steps), bar)
        survey = problem.survey(found.position)
        weights, converged = jax.device_get(found.position), bool(found.converged)
    rate, error = (
        float(survey.final_rate),
        float(survey.final_rate_error) if clicks.converted.any() else math.inf,
    )
    doubts = _doubts(clicks, converged, int(found.steps), rate, error)
    for message in doubts:
        warn(message)
    return Fit(
        encoder=encoder,
        weights=weights._replace(table=weights.table[: encoder.size]),
        stamps=clicks.stamps,
        method=method,
        penalty=penalty,
        tuning=pl.DataFrame([[*losses], [*losses.values()]], {"penalty": float, "loss": float}, orient="col"),
        converged=converged,
        steps=int(found.steps),
        loss=float(found.value) / len(clicks),
        final_rate=rate,
        final_rate_error=error,
        counts=clicks.counts,
        warnings=(*clicks.warnings, *doubts),
    )


def _doubts(clicks: Clicks, converged: bool, steps: int, rate: float, error: float) -> list[str]:
    doubts = []
    if not converged:
        doubts.append(
            f"the fit has not converged after {steps:,} steps. Raise max_steps or the penalty; "
            "where follow-up is short, method='lbfgs' needs far fewer steps than 'em'."
        )
    if not error <= _LARGEST_RATE_ERROR * rate:
        doubts.append(
            f"the final conversion rate is not identified: {clicks.counts['converted']:,} of {len(clicks):,} "
            f"clicks have converted, in up to {max(clicks.time.max(), 0):,.3g} days of follow-up, and "
            f"rates far from the fitted {rate:.2%} fit about as well. Add clicks, above all older ones."
        )
    return doubts
