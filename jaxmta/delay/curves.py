"""A fit's delay curve, beside the data's own."""

import numpy as np
import polars as pl
from scipy import special

from jaxmta.delay import grouping, kaplan_meier
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.outcomes import thinned
from jaxmta.delay.results import Fit, check_fit
from jaxmta.features.fields import Names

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
