"""Cutting a log at past dates, and setting the nowcasts made then against what followed."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from jaxmta import progress, tables
from jaxmta.delay import fitting, grouping, nowcasting
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.timing import Moment, step_start
from jaxmta.errors import DataError, FitWarning
from jaxmta.features.fields import Names

_COLUMNS = ("cut", *nowcasting.COLUMNS, "actual", "error", "naive_error", "covered", "distribution", "warnings")


def backtest(
    clicks: Clicks,
    cuts: Sequence[Moment] | Moment,
    *,
    horizon: tables.Duration | None = None,
    by: Names = (),
    period: grouping.Period = None,
    day_levels: bool = True,
    **settings: Any,
) -> pl.DataFrame:
    """Fit and nowcast on the log as it stood at each cut, and compare with what those clicks then brought.

    Args:
        cuts: dates or times before `as_of`. A date includes its whole day.
        horizon: how long after each cut to look, such as `"14d"`; by default, up to `as_of`.
        by, period, day_levels: as in `nowcast`, but by default each cut has one row.
        settings: options of `fit`.

    Returns:
        `cut` and the columns of a nowcast; `actual`; `error` and `naive_error`, by which `expected` and `observed`
        exceed it, as shares of it; `covered`, whether the interval held it; and that fit's `distribution` and
        `warnings`.
    """
    if not isinstance(clicks, Clicks):
        raise DataError(f"delay.backtest takes the result of delay.read, not a {type(clicks).__name__}.")
    listed: list[Any] = list(cuts) if np.ndim(cuts) else [cuts]  # type: ignore[arg-type]
    if not listed:
        raise DataError("cuts is empty. Give one or more dates before as_of.")
    spans = [_span(clicks, cut, horizon) for cut in listed]
    grouping.split(clicks, by, period, _COLUMNS)
    parts = []
    with progress.bar("Backtesting", len(spans), "cut") as bar:
        for start, end in spans:
            parts.append(_compare(clicks, start, end, by, period, day_levels, settings))
            bar.update()
    labels = pl.Series("cut", listed, strict=False).gather(np.repeat(np.arange(len(parts)), list(map(len, parts))))
    return pl.concat(parts, how="vertical_relaxed").insert_column(0, labels)


def _span(clicks: Clicks, cut: Moment, horizon: tables.Duration | None) -> tuple[int, int]:
    """The microseconds at which the past and the comparison end."""
    steps = int(clicks.clicked[0]), clicks.stamps.resolution
    start = step_start(clicks.stamps.end_of(cut, "cuts"), *steps)
    if not clicks.clicked[clicks.weight > 0].min() < start < clicks.end:
        raise DataError(f"the cut {cut!r} is not between the first click and as_of. Give a time within the log.")
    end = clicks.end if horizon is None else start + tables.duration(horizon, "horizon", clicks.stamps.time_unit)
    if end > clicks.end:
        raise DataError(f"horizon={horizon!r} after the cut {cut!r} is past as_of. Shorten it, or cut earlier.")
    return start, step_start(end, *steps)


def _compare(
    clicks: Clicks, start: int, end: int, by: Names, period: grouping.Period, day_levels: bool, settings: dict
) -> pl.DataFrame:
    past = clicks.cut(start)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = fitting.fit(past, **settings)
    labels, places = grouping.split(past, by, period, _COLUMNS)
    ahead = nowcasting.outlook(fit, past, fit.encode(past), places, end, day_levels)
    table = nowcasting.summarise(fit, past, places, ahead)
    followed = (clicks.weight * (clicks.converted & (clicks.bought < end)))[clicks.clicked < start]
    actual = pl.col("actual")
    return pl.DataFrame([*labels, *table, pl.Series("actual", np.bincount(places, followed))]).with_columns(
        actual.cast(table["observed"].dtype),
        error=pl.when(actual > 0).then(pl.col("expected") / actual - 1),
        naive_error=pl.when(actual > 0).then(pl.col("observed") / actual - 1),
        covered=actual.is_between(pl.col("low") - 1e-6, pl.col("high") + 1e-6),
        distribution=pl.lit(fit.distribution),
        warnings=pl.lit(" ".join(fit.warnings) or None, pl.String),
    )
