"""What can be wrong with a fit that converged, in plain words."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import polars as pl

from jaxmta.mmm import lift, pilot, pitfalls, posterior, returns
from jaxmta.mmm.axes import coordinates
from jaxmta.mmm.effects import incremental
from jaxmta.mmm.fitting import Fit
from jaxmta.mmm.frame import Setup

Findings = Iterator[tuple[str, str]]  # a check's name, and what it found

MOST_AUTOCORRELATION = 0.25
MOST_CORRELATION = 0.8
MOST_PRIOR_WEIGHT = 0.5


def of_errors(fit: Fit, errors: np.ndarray) -> Findings:
    """From the fitted periods' errors, as [period, geo]."""
    standard = _standard(fit, errors)
    pairs = standard[1:] * standard[:-1]
    count = max(int(np.isfinite(pairs).sum()), 1)
    correlation = np.nansum(pairs) / count / np.nanmean(standard**2)
    if correlation > max(MOST_AUTOCORRELATION, 2.5 / np.sqrt(count)):
        yield (
            "autocorrelation",
            f"one period's error foretells the next (correlation {correlation:.2f}), so the model lacks a cause and "
            "its intervals are too narrow. Add controls or holidays, or lengthen max_lag.",
        )


def of_outliers(fit: Fit, errors: np.ndarray, media: np.ndarray) -> Findings:
    """From the fitted periods' errors and media's part, as [period, geo].

    A curve can bend until it explains an outlier, so what the baseline leaves is also given to a robust linear fit.
    """
    standard, left = _standard(fit, errors), fit.data.kpi.copy()
    left[fit.frame.periods] = errors * np.sqrt(pilot.certainty(fit)) + media
    rough = np.abs(pilot.robust_errors(Setup(dataclasses.replace(fit.data, kpi=left), fit.model, fit.frame)))
    size = np.fmax(np.abs(standard) / (1.4826 * np.nanmedian(np.abs(standard))), np.where(rough > 12, rough, 0))
    if fit.model.noise == "normal" and np.nanmax(size) > 5.5:
        period, geo = np.unravel_index(np.nanargmax(size), size.shape)
        where = fit.data.calendar.label(fit.frame.first + period)
        where += f" in {fit.data.geos[geo]!r}" if fit.data.geos else ""
        yield (
            "outliers",
            f"the KPI of {where} is {size[period, geo]:.0f} times as far out as is usual, and pulls on "
            "every ROAS. Add a control for its cause, or use noise='student_t'.",
        )


def of_baseline(fit: Fit, without_media: np.ndarray) -> Findings:
    """From the fitted periods' KPI without any media, as [period, geo]."""
    kpi = fit.data.kpi[fit.frame.periods]
    if count := np.sum((without_media.sum(axis=1) < 0) & (np.nansum(kpi, axis=1) > 0)):
        yield (
            "baseline",
            f"without media the KPI would be negative in {count} of {len(kpi)} periods, so media has too much "
            "credit. Give roas ranges or a lower prior on share, or add what the baseline lacks.",
        )


def of_media(fit: Fit) -> Findings:
    swings, names = pitfalls.changes(fit, pitfalls.scaled_media(fit)), fit.data.names
    correlation = np.triu(pitfalls.correlations(swings, swings), 1)
    for one, other in np.argwhere((correlation > MOST_CORRELATION) & (correlation <= pitfalls.AS_ONE)):
        yield (
            "moving together",
            f"{names[one]!r} and {names[other]!r} move together (correlation {correlation[one, other]:.2f}), so the "
            "split between them is less sure than their sum. Report them as a group, or vary one alone.",
        )


def of_lift_tests(table: pl.DataFrame) -> Findings:
    for test in table.filter((pl.col("mean") - pl.col("lift")).abs() > 3 * pl.col("standard_error")).to_dicts():
        yield (
            "lift tests",
            f"the test of {test['channel']!r} from {test['start']} measured {test['lift']:,.4g}, and the fit makes "
            f"it {test['mean']:,.4g}. Check the test's units and dates; if they are right, the model lacks a cause.",
        )


def of_priors(weights: pl.DataFrame) -> Findings:
    for name, weight in weights.filter(pl.col("prior_weight") > MOST_PRIOR_WEIGHT).rows():
        yield (
            "mostly prior",
            f"the ROAS of {name!r} is mostly prior: the data leaves {weight:.0%} of the prior's doubt. Give it a "
            "roas range that you believe, or run a lift test.",
        )


def prior_weights(fit: Fit) -> pl.DataFrame:
    """The share of the prior's variance of log ROAS that the posterior keeps.

    A pooled channel's prior is taken as it would be if the return of all media were known. Otherwise learning
    that total would pass for learning about each channel.
    """

    def variance(values: np.ndarray) -> np.ndarray:
        return np.square(np.subtract(*np.quantile(values, [0.9, 0.1], axis=0)))

    names = fit.data.paid_names
    after, before = (variance(np.log(returns.roas_draws(fit, x).clip(1e-30))) for x in (fit.parameters, fit.prior))
    if "split" in fit.draws and len(pooled := next(iter(coordinates(fit, "split").values()))) > 1:
        apart = dict(zip(pooled, variance(fit.prior["split"]), strict=True))
        before = np.minimum(before, [apart.get(name, np.inf) for name in names])
    return pl.DataFrame({"channel": names, "prior_weight": np.minimum(after / before, 1)}, nan_to_null=True)


def lift_table(fit: Fit) -> pl.DataFrame:
    """Each test's measured lift beside the fit's."""
    shape, fitted = fit.shape, np.zeros((len(fit.parameters["noise"]), len(fit.lift_tests)))
    for place, test in enumerate(fit.lift_tests):
        (media, frequency, worth), without = lift.arms(fit, test)
        found = posterior.each(incremental, shape, shape.select(fit.parameters), media, without, worth[0], frequency)
        fitted[:, place] = found.sum(axis=(1, 2))
    tests = fit.lift_tests
    return pl.DataFrame(
        {
            "channel": pl.Series([test.channel for test in tests], dtype=pl.String),
            "start": fit.data.calendar.column(np.array([test.first for test in tests], int)),
            "lift": np.array([test.lift for test in tests]),
            "standard_error": np.array([test.standard_error for test in tests]),
        }
        | posterior.summary(fitted)
    )


def _standard(fit: Fit, errors: np.ndarray) -> np.ndarray:
    """Errors on the scale of the model's one noise."""
    return errors * np.sqrt(pilot.certainty(fit)) / (fit.frame.kpi_scale * fit.frame.noise_scale)
