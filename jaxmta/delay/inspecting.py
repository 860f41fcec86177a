"""Looking inside a fit: its delay curve beside the data's, and its weights by name."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse, special

from jaxmta.delay import grouping, kaplan_meier, uncertainty
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.outcomes import thinned
from jaxmta.delay.results import Fit, check_fit
from jaxmta.features.columns import EMPTY
from jaxmta.features.fields import Names
from jaxmta.features.scale import Bins
from jaxmta.features.vocabulary import Vocabulary

_CURVE = ("days", "at_risk", "kaplan_meier", "low", "high", "fitted")
_POINTS = 24  # on each of an even and a logarithmic scale
_MOST_CLICKS = 8192  # rows of a group over which the fitted curve is averaged


def curve(fit: Fit, clicks: Clicks, *, by: Names = ()) -> pl.DataFrame:
    """The share of clicks that convert within each delay: as the data alone say, and as the model does.

    Returns:
        The columns of `by`; `days`; `at_risk`, the clicks still waiting and watched then; `kaplan_meier`, with its
        90% interval from `low` to `high`, all empty where no click is at risk; and `fitted`.
    """
    check_fit(fit, "curve")
    encoded, days = fit.encode(clicks), _delays(clicks)
    labels, places = grouping.split(clicks, by, None, _CURVE)
    (logit, log_rate), parts = fit.scorer.scores(encoded.indices, encoded.numbers), []
    for rows in np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1]):
        at_risk, seen, error = kaplan_meier.estimate(clicks, days, rows)
        seen, margin = np.where(at_risk > 0, seen, np.nan), special.ndtri(0.95) * error
        fitted = _mean_curve(fit, logit[rows], log_rate[rows], clicks.weight[rows], days)
        parts.append([days, at_risk, seen, np.clip(seen - margin, 0, 1), np.clip(seen + margin, 0, 1), fitted])
    table = pl.DataFrame(dict(zip(_CURVE, np.hstack(parts), strict=True))).fill_nan(None)
    return pl.DataFrame([*(label.gather(np.arange(len(table)) // len(days)) for label in labels), *table])


def _delays(clicks: Clicks) -> np.ndarray:
    """Ends of steps or buckets, from the early conversions to the end of the follow-up or window."""
    step, longest = clicks.stamps.step, min(clicks.age.max(), clicks.stamps.cutoff or np.inf)
    if clicks.bounds is not None and clicks.converted.any():
        return np.unique(clicks.bounds[clicks.converted, 1]).astype(float)
    first = np.quantile(clicks.time[clicks.converted], 0.01) if clicks.converted.any() else 0
    longest = max(longest, step / 2)
    days = np.append(np.geomspace(max(first, step / 2), longest, _POINTS), np.linspace(0, longest, _POINTS + 1)[1:])
    return (np.unique(np.floor(days / step - 0.5 + 1e-6).clip(0)) + 0.5) * step


def _mean_curve(fit: Fit, logit: np.ndarray, log_rate: np.ndarray, weight: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The clicks' mean chance of converting within each delay. Many are thinned evenly along their logits."""
    if not weight.any():
        return np.full(len(days), np.nan)
    rows = np.argsort(logit)
    picks, weight = thinned(weight[rows], _MOST_CLICKS)
    rows = np.tile(rows[picks], len(days))
    chances = fit.scorer.converts_between(logit[rows], log_rate[rows], 0.0, np.repeat(days, len(weight)))
    return np.average(chances.reshape(len(days), -1), axis=1, weights=weight)


def coefficients(fit: Fit) -> pl.DataFrame:
    """Each value's effect, against the average click's value of that field, and each number's slope.

    Returns:
        `feature`, `value` and the `clicks` with it; `logit`, the effect on the log odds of converting; `log_rate`,
        that on the log hazard, so above 0 is quicker; with stages, that is the last one's, and `log_rate_1` the
        first's; and after each its standard error, such as `logit_error`.
    """
    check_fit(fit, "coefficients")
    encoder, numeric = fit.encoder, fit.encoder.fields.numeric
    values = [*map(_vocabulary_values, encoder.vocabularies), *map(_bin_values, encoder.bins)]
    fields = np.repeat(np.arange(len(values)), np.diff(encoder.offsets))
    members = sparse.csr_array((np.ones(len(fields)), (np.arange(len(fields)), fields)), (len(fields), len(values)))
    shares = sparse.csr_array(members.T * (fit.usage / fit.counts["clicks"]))
    effects = np.vstack([fit.weights.slopes, fit.weights.table - members @ (shares @ fit.weights.table)])
    table = {
        "feature": pl.Series([*numeric, *(encoder.names[field] for field in fields)], dtype=pl.String),
        "value": pl.concat([pl.Series(["(slope)"] * len(numeric), dtype=pl.String), *values]),
        "clicks": np.append(np.full(len(numeric), float(fit.counts["clicks"])), fit.usage),
    }
    names = ["logit", *(f"log_rate_{stage}" for stage in range(1, effects.shape[1] - 1)), "log_rate"]
    for name, effect, error in zip(names, effects.T, _errors(fit, members, shares), strict=True):
        table |= {name: effect, f"{name}_error": error}
    return pl.DataFrame(table).filter(pl.col("clicks") > 0)


def _errors(fit: Fit, members: sparse.csr_array, shares: sparse.csr_array) -> Iterator[np.ndarray]:
    """For each score, the errors of the effects. A rare value's is that of its weight alone."""
    leading, size, scores = 1 + len(fit.weights.slopes), fit.encoder.size, range(len(fit.weights.bias))
    common = np.isin(np.arange(size) + leading, fit.uncertainty.common)
    centring = sparse.csr_array(members * common[:, None]) @ sparse.csr_array(shares * common)
    contrasts = sparse.csr_array(sparse.block_diag([sparse.eye(leading), sparse.eye(size) - centring]))
    fixed = np.zeros((leading + size, len(fit.weights.distribution.parameters)))
    for score in scores:
        by_scores = [contrasts if other == score else sparse.csr_array(contrasts.shape) for other in scores]
        yield np.sqrt(fit.uncertainty.variance(uncertainty.Gradients(by_scores, fixed)))[1:]


def _vocabulary_values(vocabulary: Vocabulary) -> pl.Series:
    keys = vocabulary.keys.cast(pl.String)
    keys = "bucket " + keys if vocabulary.hash_buckets else keys.replace(EMPTY, "(empty)")
    return pl.concat([pl.Series(["(rare or new)"]), keys.str.replace_all("\x1f", " x ")])


def _bin_values(bins: Bins) -> pl.Series:
    edges = ["-inf", *(f"{edge:.6g}" for edge in bins.edges), "inf"]
    values = [f"[{low}, {high})" for low, high in itertools.pairwise(edges)]
    return pl.Series([*values, "(empty)"][: len(bins.counts)])
