"""How many conversions each day's clicks will have brought, once the late ones are in."""

import functools
import operator
from typing import NamedTuple

import jax
import numpy as np
import polars as pl
from scipy import sparse, special

from jaxmta.delay import grouping, levels, uncertainty
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.likelihood import converts_between
from jaxmta.delay.results import MOST_EXTRAPOLATED, Fit, check_fit
from jaxmta.delay.timing import Moment
from jaxmta.errors import DataError, warn
from jaxmta.features import Encoded
from jaxmta.features.fields import Names
from jaxmta.rounding import digits
from jaxmta.tables import DAY

COLUMNS = ("clicks", "observed", "expected", "low", "high", "cost", "cpa", "cpa_low", "cpa_high")

_ROWS_AT_ONCE = 262_144
_FEW = 10  # conversions
_TAILS = (0.05, 0.95)
_DOUBT = 0.5  # the standard deviation of a number that rests on the tail's shape alone, as a share of it


class Outlook(NamedTuple):
    """The conversions that each group has yet to bring.

    Attributes:
        mean: their expected number.
        noise: its variance if the fit were the truth, which is independent between groups.
        extrapolated: the part of `mean` with delays longer than the fit's follow-up.
        gradients: of `mean` in the weights, from which `fit.uncertainty` gives the variance due to the fit.
        by_day: how far `mean` moves with one standard error in each click day's level.
    """

    mean: np.ndarray
    noise: np.ndarray
    extrapolated: np.ndarray
    gradients: uncertainty.Gradients
    by_day: sparse.csr_array

    def variance(self, fit: Fit) -> np.ndarray:
        """Of the number that each group will bring."""
        estimated = fit.uncertainty.variance(self.gradients) + self.by_day.power(2).sum(1)
        return self.noise + estimated + (_DOUBT * self.extrapolated) ** 2


def nowcast(
    fit: Fit,
    clicks: Clicks,
    *,
    until: Moment | None = None,
    by: Names = (),
    period: grouping.Period = "day",
    day_levels: bool = True,
) -> pl.DataFrame:
    """The conversions seen and expected, by the click's date and any other columns.

    Args:
        until: count conversions up to this date or time; by default, in the end.
        by: columns that were read as `categorical` or as `groups`.
        period: `"day"`, `"week"` (from Monday), `"month"`, or None for all dates as one.
        day_levels: expect a day that has converted well above or below its features so far to go on so.

    Returns:
        `date` and the columns of `by`; `clicks`; `observed`; `expected`, which includes those observed; and `low`
        and `high`, a 90% interval for the number that there will be. With costs, also `cost`, and the cost per
        conversion `cpa`, `cpa_low` and `cpa_high`.
    """
    check_fit(fit, "nowcast")
    encoded = fit.encode(clicks)
    end = None if until is None else clicks.stamps.end_of(until, "until")
    if end is not None and end < clicks.end - clicks.stamps.resolution:
        raise DataError(f"until={until!r} is before as_of. Give a later time, or read the log with an earlier as_of.")
    labels, places = grouping.split(clicks, by, period, COLUMNS)
    ahead = outlook(fit, clicks, encoded, places, end, day_levels)
    table = pl.DataFrame([*labels, *summarise(fit, clicks, places, ahead)])
    if labels.width > (period is not None) and fit.extrapolated <= MOST_EXTRAPOLATED:
        _check_groups(table, labels.columns[period is not None :], ahead.extrapolated, fit.follow_up)
    return table


def _check_groups(table: pl.DataFrame, by: list[str], extrapolated: np.ndarray, follow_up: float) -> None:
    """Warn of groups that are too slow for the follow-up, though the log as a whole is not."""
    totals = table.with_columns(low=extrapolated).group_by(by).agg(pl.sum("low", "expected"))
    slow = totals.filter(pl.col("low") > (MOST_EXTRAPOLATED * pl.col("expected")).clip(_FEW)).sort("low")
    if len(slow):
        warn(
            f"the final rate is not identified in {len(slow):,} of {len(totals):,} groups, above all "
            f"{slow.select(by).row(-1, named=True)}: over {MOST_EXTRAPOLATED:.0%} of their expected conversions would "
            f"take longer than the {digits(follow_up)} days of follow-up. Add older clicks, or pass until=."
        )


def summarise(fit: Fit, clicks: Clicks, places: np.ndarray, ahead: Outlook) -> pl.DataFrame:
    """A nowcast's figures for each group in `places`."""
    total, observed = np.bincount(places, clicks.weight), np.bincount(places, clicks.weight * clicks.converted)
    low, high = _interval(ahead.mean, ahead.variance(fit), total - observed)
    table = pl.DataFrame(
        {"clicks": total, "observed": observed, "expected": observed + ahead.mean}
        | {"low": observed + low, "high": observed + high}
    )
    if (clicks.weight == np.rint(clicks.weight)).all():
        table = table.cast({"clicks": pl.Int64, "observed": pl.Int64})
    if clicks.cost is None:
        return table
    cost = pl.Series(np.bincount(places, clicks.cost))
    ratios = {"cpa": "expected", "cpa_low": "high", "cpa_high": "low"}
    return table.with_columns(
        cost=cost, **{name: (cost / table[count]).fill_nan(None) for name, count in ratios.items()}
    )


def outlook(
    fit: Fit, clicks: Clicks, encoded: Encoded, places: np.ndarray, end: int | None, day_levels: bool
) -> Outlook:
    """Add up the pending clicks' chances up to the microsecond `end`, and their gradients, by group."""
    age, groups = clicks.age, places.max() + 1
    horizon = np.full(len(clicks), np.inf) if end is None else clicks.stamps.age(clicks.clicked, end)
    pending = np.flatnonzero(~clicks.converted & (age < (fit.stamps.cutoff or np.inf)))
    logit, log_rate = fit.scorer.scores(encoded.indices, encoded.numbers)
    days = clicks.clicked // DAY - clicks.clicked.min() // DAY
    level = levels.Levels(*np.zeros((2, days.max() + 1)))
    if day_levels:
        due = fit.scorer.share_within(log_rate, age)
        level = levels.estimate(days, logit, due, clicks.converted, clicks.weight)
        logit = level.of_pending(days, logit, due)

    def of_rows(rows: np.ndarray) -> Outlook:
        scores = logit[rows], log_rate[rows]
        chance, slopes = fit.scorer.with_gradients(converts_between, *scores, age[rows], horizon[rows])
        shown = fit.scorer.converts_between(*scores, age[rows], np.minimum(horizon[rows], fit.follow_up))
        sums = sparse.csr_array((clicks.weight[rows], (places[rows], np.arange(len(rows)))), (groups, len(rows)))
        design = uncertainty.design(encoded.indices[rows], encoded.numbers[rows], fit.encoder.size)
        gradients = uncertainty.Gradients.of(sums, design, slopes, len(fit.weights.bias))
        moves = clicks.weight[rows] * slopes[:, 0] * level.error[days[rows]]
        by_day = sparse.csr_array((moves, (places[rows], days[rows])), (groups, len(level.error)))
        return Outlook(sums @ chance, sums @ (chance * (1 - chance)), sums @ (chance - shown), gradients, by_day)

    parts = map(of_rows, np.array_split(pending, len(pending) // _ROWS_AT_ONCE + 1))
    return functools.reduce(lambda total, part: jax.tree.map(operator.add, total, part), parts)


def _interval(mean: np.ndarray, variance: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles of the gamma distribution with this mean and variance, as whole conversions around the mean."""
    uncertain = (mean > 1e-9) & (variance > 0)
    scale = np.divide(variance, mean, out=np.ones(len(mean)), where=uncertain)
    low, high = (np.rint(special.gammaincinv(np.where(uncertain, mean / scale, 1), tail) * scale) for tail in _TAILS)
    return np.minimum(np.where(uncertain, low, mean), mean), np.clip(np.where(uncertain, high, mean), mean, most)
