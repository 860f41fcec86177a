"""The parts that add up to the fitted KPI."""

from collections.abc import Mapping
from typing import Literal, Unpack

import jax
import numpy as np
import polars as pl

from jaxmta import padding
from jaxmta.mmm import baseline, breakdown, posterior, scenario, timeline
from jaxmta.mmm.breakdown import Selection
from jaxmta.mmm.effects import earned, response, term_effect
from jaxmta.mmm.fitting import Fit, check_fit
from jaxmta.mmm.shapes import Parameters, Shape


def contributions(
    fit: Fit, *, start: object = None, end: object = None, by: Literal["geo"] | None = None
) -> pl.DataFrame:
    """The mean part of each period's KPI that is due to the baseline, to each control and to each channel.

    These add up to `fitted`, which stands beside the observed `kpi`. A control whose least value is 0, such as a
    promotion, counts from 0, and any other from its mean. The baseline includes seasons and holidays.
    """
    check_fit(fit)
    periods, by_geo = timeline.select(fit, start, end), breakdown.splits_geos(fit, by)
    found = parts(fit, periods)
    columns = {"kpi": fit.data.kpi[periods], "fitted": np.sum(list(found.values()), axis=0)} | found
    values = {name: values.ravel() if by_geo else values.sum(axis=1) for name, values in columns.items()}
    return pl.DataFrame(fit.data.labels(periods, by_geo) | values, nan_to_null=True)


def contribution_totals(fit: Fit, **selection: Unpack[Selection]) -> pl.DataFrame:
    """Each channel's contribution to some periods, organic ones too: channel, mean, median, low, high and share.

    `share` is the mean over those periods' fitted KPI.
    """
    rows = breakdown.of(fit, True, **selection)
    shape, first = fit.shape, rows.spans[0].start
    draws = shape.select(fit.parameters)

    def measure(periods: range) -> np.ndarray:
        media, frequency, worth = timeline.window(fit, periods.start, periods.start + padding.bucket(len(periods)))
        worth[:, len(periods) :] = 0
        return posterior.each(earned, shape, draws, media, worth, frequency)[:, 0]

    found = posterior.summary(rows.collect(measure))
    fitted = sum(parts(fit, range(first, rows.spans[-1].stop)).values(), np.zeros(1))
    once_a_row = rows._replace(members=np.ones((1, rows.members.shape[1])))
    whole = once_a_row.collect(lambda periods: fitted[np.array(periods) - first].sum(axis=0)[:, None])
    return rows.table(found | {"share": found["mean"] / whole})


def parts(fit: Fit, periods: range) -> dict[str, np.ndarray]:
    """The baseline's, each control's and each channel's mean part of the KPI, as [period, geo]."""
    return fit.memo.get(periods, lambda: _parts(fit, periods))


def _parts(fit: Fit, periods: range) -> dict[str, np.ndarray]:
    data, shape, parameters = fit.data, fit.shape, fit.parameters
    media, frequency, bases = scenario.inputs(fit, scenario.as_observed(data), periods)
    by_channel = posterior.mean(response, shape, shape.select(parameters), media, frequency)
    linear = "trend_exponent" not in parameters
    drawn = {name: values.mean(axis=0, keepdims=True) for name, values in parameters.items()} if linear else parameters
    terms = posterior.mean(term_effects, shape, drawn, bases)
    controls = by_control(fit, terms)
    others = (term.sum(axis=-1) for name, term in terms.items() if not name.startswith("control"))
    found = {"baseline": sum(others, np.zeros(1))}
    found |= controls | dict(zip(data.names, np.moveaxis(by_channel, -1, 0), strict=True))
    scale = np.tile(fit.frame.kpi_scale, (len(periods), 1))
    return {name: scale * values[: len(periods)] for name, values in found.items()}


def term_effects(_: Shape, parameters: Parameters, bases: Mapping[str, jax.Array]) -> dict[str, jax.Array]:
    """Each column's part of the KPI, for one draw."""
    return {name: term_effect(name, basis, parameters) for name, basis in bases.items()}


def by_control(fit: Fit, terms: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The control terms' [..., column], added up into each control's [...]."""
    owners = np.array([control.name for control in fit.data.controls for _ in control.labels], str)
    found: dict[str, np.ndarray] = {}
    for name, columns in baseline.control_terms(fit).items():
        found |= {owner: terms[name][..., owners[columns] == owner].sum(axis=-1) for owner in owners[columns]}
    return {control.name: found.get(control.name, np.zeros((1, 1))) for control in fit.data.controls}
