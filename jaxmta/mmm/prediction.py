"""The KPI that a fit expects, and the parts that add up to it."""

from collections.abc import Mapping
from typing import Literal, Unpack

import jax
import numpy as np
import polars as pl

from jaxmta import keys, padding, tables
from jaxmta.errors import check_choice, warn
from jaxmta.mmm import baseline, posterior, scenario, timeline
from jaxmta.mmm.effects import components, expected
from jaxmta.mmm.fitting import Fit, check_fit


def predict(
    fit: Fit,
    source: tables.Source = None,
    *,
    controls: Literal["last_year"] | None = None,
    date_format: str | None = None,
    key: keys.Key = 0,
    **options: Unpack[tables.Options],
) -> pl.DataFrame:
    """The KPI in each row of the source, or of the fitted data: date, mean, low and high.

    The source has the date and media columns that `mmm.read` was given. Its rows may be past periods, whose
    media they replace, and the periods that follow. The 90% interval is for the KPI itself, noise included.

    Args:
        controls: "last_year" fills in the future controls that the source lacks from 52 weeks before.
    """
    check_fit(fit)
    check_choice("controls", controls, (None, "last_year"))
    if source is None:
        rows = scenario.as_observed(fit.data)
    else:
        rows = scenario.read(fit.data, source, controls is not None, date_format, **options)
    _warn_of_unknown_effects(fit, rows)
    parameters = fit.parameters
    means = posterior.each(expected, fit.shape, parameters, *_inputs(fit, rows))[:, rows.periods - rows.periods.min()]
    drift = parameters.get("curve_amplitude", np.zeros(1))[:, None] * baseline.drift(fit.frame, rows.periods)
    noise = np.hypot(parameters["noise"][:, None], drift) * keys.generator(key).standard_normal((len(means), 1))
    interval = posterior.summary(fit.frame.kpi_scale * (means + noise))
    mean = fit.frame.kpi_scale * means.mean(axis=0)
    dates = fit.data.calendar.column(rows.periods)
    return pl.DataFrame({"date": dates, "mean": mean, "low": interval["low"], "high": interval["high"]})


def contributions(fit: Fit, *, start: object = None, end: object = None) -> pl.DataFrame:
    """The mean part of each period's KPI that is due to the baseline, to each control and to each channel.

    These add up to `fitted`, which stands beside the observed `kpi`. A control counts from its mean, so the
    baseline is the KPI with no media and average controls.
    """
    periods, data = np.array(timeline.select(fit, start, end)), fit.data
    rows = scenario.Scenario(periods, data.media, data.control_values[periods])
    found = posterior.mean(components, fit.shape, fit.parameters, *_inputs(fit, rows))
    media, terms = jax.tree.map(lambda part: fit.frame.kpi_scale * part[: len(periods)].sum(axis=1), found)
    by_column = np.zeros((len(periods), data.control_values.shape[-1]))
    for name, columns in baseline.control_terms(data, fit.model).items():
        by_column[:, columns] = terms.pop(name)
    owners = np.array([control.name for control in data.controls for _ in control.labels], str)
    parts = {
        "baseline": sum(term.sum(axis=1) for term in terms.values()),
        **{control.name: by_column[:, owners == control.name].sum(axis=1) for control in data.controls},
        **dict(zip(data.names, media.T, strict=True)),
    }
    totals = {
        "date": data.calendar.column(periods),
        "kpi": data.kpi[periods].sum(axis=1),
        "fitted": sum(parts.values()),
    }
    return pl.DataFrame(totals | parts, nan_to_null=True)


def _warn_of_unknown_effects(fit: Fit, rows: scenario.Scenario) -> None:
    changed = ~np.isclose(rows.control_values, fit.frame.control_mean) & ~np.isnan(rows.control_values)
    unknown = (changed[rows.periods > fit.frame.last] & np.isinf(fit.frame.control_scale)).any(axis=(0, 1))
    for place in np.flatnonzero(unknown):
        warn(
            f"control {fit.data.control_labels[place]!r} never changed in the fitted periods, so its effect is "
            "unknown, and this forecast leaves its new values out."
        )


def _inputs(fit: Fit, rows: scenario.Scenario) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
    """Scaled media and bases over a round number of periods, from the scenario's first."""
    data, frame, first = fit.data, fit.frame, rows.periods.min()
    periods = first + np.arange(padding.bucket(int(np.ptp(rows.periods)) + 1))
    media = timeline.extended(data, data.media, first - frame.lags + 1, periods[-1] + 1)
    known = np.arange(max(first - frame.lags + 1, 0), rows.periods.max() + 1)
    media[known - (first - frame.lags + 1)] = rows.media[known]
    values = np.full((len(periods), *rows.control_values.shape[1:]), np.nan)
    values[rows.periods - first] = rows.control_values
    bases = baseline.bases(data, fit.model, frame, periods) | baseline.control_bases(data, fit.model, frame, values)
    return media / frame.media_scale, bases
