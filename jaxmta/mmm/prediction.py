"""The KPI that a fit expects: forecasts, what-if scenarios, and what the priors alone expect."""

from collections.abc import Mapping
from typing import Literal, Unpack

import jax
import numpy as np
import polars as pl

from jaxmta import keys, tables
from jaxmta.errors import DataError, check_choice, warn
from jaxmta.mmm import baseline, breakdown, decomposition, posterior, prior_draws, scenario, terms
from jaxmta.mmm.data import Data
from jaxmta.mmm.design import assemble
from jaxmta.mmm.effects import earned, expected
from jaxmta.mmm.fitting import PRIOR_DRAWS, Fit, check_fit
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.model import Model
from jaxmta.mmm.scaling import set_up
from jaxmta.mmm.scenario import Scenario


def predict(
    fit: Fit,
    source: tables.Source = None,
    *,
    controls: Literal["last_year"] | None = None,
    total: bool = False,
    date_format: str | None = None,
    key: keys.Key = 0,
    **options: Unpack[tables.Options],
) -> pl.DataFrame:
    """The KPI in each row of the source, or of the fitted data: date, geo if there are any, mean, low and high.

    The source has the date, geo and media columns that `mmm.read` was given. Its rows may be past periods, whose
    media they replace, and the periods that follow. The 90% interval is for the KPI itself, noise included.

    Args:
        controls: "last_year" fills in the future controls that the source lacks from 52 weeks before.
        total: Add up the geos of each date.
    """
    check_fit(fit)
    check_choice("controls", controls, (None, "last_year"))
    if source is None:
        rows = scenario.as_observed(fit.data)
    else:
        rows = scenario.read(fit.data, source, controls is not None, date_format, **options)
    if np.isnan(rows.control_values[rows.periods, rows.geos][rows.periods >= len(fit.data)]).any():
        raise DataError("controls='last_year' needs a year of data with every control. Give their future values.")
    _warn_of_unknown_effects(fit, rows)
    return summarise(*simulate(fit, fit.parameters, rows, total, keys.generator(key)))


def prior_predictive(data: Data, model: Model | None = None, *, key: keys.Key = 0) -> pl.DataFrame:
    """The KPI that the priors allow in each fitted period: date, kpi, mean, low and high.

    A term with a flat prior would allow anything. Such a trend or weekday is therefore 0 here, and such an
    intercept gives each draw the mean of the observed KPI.
    """
    setup, random = set_up(data, model), keys.generator(key)
    problem = assemble(setup, dtype=np.float64)
    draws, rows = baseline.unpadded(setup, prior_draws.draw(problem, random, PRIOR_DRAWS)), scenario.as_observed(data)
    flat = [term.name for term in problem.terms if term.by_geo and (term.scale == terms.FLAT).all()]
    draws |= {name: 0 * draws[name] for name in flat}
    periods = range(setup.frame.first, setup.frame.last + 1)
    if "intercept" in flat:
        errors = setup.scaled_kpi - _expected(setup, draws, rows, periods)
        draws["intercept"] = np.nanmean(errors, axis=1)[..., None]
    fitted = np.isin(rows.periods, periods)
    rows = rows._replace(periods=rows.periods[fitted], geos=rows.geos[fitted])
    found = summarise(*simulate(setup, draws, rows, True, random))
    return found.insert_column(1, pl.Series("kpi", data.kpi[periods].sum(axis=1), nan_to_null=True))


def what_if(
    fit: Fit,
    source: tables.Source,
    *,
    against: tables.Source = None,
    by: Literal["geo"] | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> pl.DataFrame:
    """How much more KPI one scenario brings than another, carryover included: part, mean, median, low and high.

    There is a row for each channel and control, and a last one for their `total`. Sources are those of `predict`.
    By default the other scenario is the data, after which media goes on at its usual level. Future controls that
    a source lacks repeat last year's.
    """
    check_fit(fit)
    data, parameters, by_geo = fit.data, fit.parameters, breakdown.splits_geos(fit, by)
    given = [scenario.read(data, one, True, date_format, **options) for one in (source, against) if one is not None]
    periods = range(min(one.periods.min() for one in given), max(one.periods.max() for one in given) + fit.frame.lags)
    usual = scenario.as_observed(data, periods.stop)
    for one in given:
        _warn_of_unknown_effects(fit, one)
    first, second = (_totals(fit, parameters, _continued(one, usual), periods) for one in [*given, usual][:2])
    change = np.stack(np.broadcast_arrays(*(first[name] - second[name] for name in first)), axis=-1)
    change = np.concatenate([change, change.sum(axis=-1, keepdims=True)], axis=-1)
    names = pl.DataFrame({"part": [*first, "total"]})
    if by_geo:
        names = pl.DataFrame({"geo": data.geos}).join(names, how="cross", maintain_order="left_right")
    found = posterior.summary(change.reshape(len(change), -1) if by_geo else change.sum(axis=1))
    return names.hstack(pl.DataFrame(found))


def simulate(
    setup: Setup, parameters: Mapping[str, np.ndarray], rows: Scenario, total: bool, random: np.random.Generator
) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The date and geo of each row, its mean KPI, and [draw, row] of its KPI with noise.

    Each draw has one shock for all rows, so that a row's interval does not depend on the others.
    """
    data, first, periods = setup.data, rows.periods.min(), rows.periods
    scale = setup.frame.kpi_scale[rows.geos]
    means = scale * _expected(setup, parameters, rows, range(first, periods.max() + 1))[:, periods - first, rows.geos]
    own = scale * setup.frame.noise_scale[rows.geos]
    if total and data.geos:
        order = np.argsort(periods, kind="stable")
        periods, starts = np.unique(periods[order], return_index=True)
        means, scale, variance = (np.add.reduceat(x[..., order], starts, axis=-1) for x in (means, scale, own**2))
        own = np.sqrt(variance)
    names = {"date": data.calendar.column(periods)}
    if data.geos and not total:
        names["geo"] = pl.Series(data.geos).gather(rows.geos)
    shared, degrees = random.standard_normal((len(means), 1)), parameters.get("degrees")
    shock = random.standard_normal(len(means)) if degrees is None else random.standard_t(degrees)
    noise = own * (parameters["noise"] * shock)[:, None] + scale * shared * baseline.unforeseen(
        setup.frame, parameters, periods
    )
    return pl.DataFrame(names), means.mean(axis=0), means + noise


def summarise(names: pl.DataFrame, mean: np.ndarray, simulated: np.ndarray) -> pl.DataFrame:
    interval = posterior.summary(simulated)
    return names.with_columns(mean=mean, low=interval["low"], high=interval["high"])


def _expected(setup: Setup, parameters: Mapping[str, np.ndarray], rows: Scenario, periods: range) -> np.ndarray:
    """[draw, period, geo], scaled."""
    return posterior.each(expected, setup.shape, parameters, *scenario.inputs(setup, rows, periods))[:, : len(periods)]


def _continued(one: Scenario, usual: Scenario) -> Scenario:
    series = jax.tree.map(lambda own, rest: np.concatenate([own, rest[len(own) :]]), one[2:], usual[2:])
    return Scenario(one.periods, one.geos, *series)


def _totals(fit: Fit, parameters: Mapping[str, np.ndarray], rows: Scenario, periods: range) -> dict[str, np.ndarray]:
    """Each channel's and control's part of the periods' KPI, as [draw, geo]."""
    media, frequency, bases = scenario.inputs(fit, rows, periods)
    shape, worth = fit.shape, (np.arange(len(bases["intercept"])) < len(periods))[:, None] * fit.frame.kpi_scale
    by_channel = posterior.each(earned, shape, shape.select(parameters), media, worth, frequency)
    summed = {name: np.sum(worth[..., None] * bases[name], axis=0) for name in baseline.control_terms(fit)}
    controls = posterior.each(decomposition.term_effects, shape, parameters, summed) if summed else {}
    found = dict(zip(fit.data.names, np.moveaxis(by_channel, -1, 0), strict=True))
    return found | decomposition.by_control(fit, controls)


def _warn_of_unknown_effects(fit: Fit, rows: Scenario) -> None:
    values, origin = rows.control_values[rows.periods, rows.geos], fit.frame.control_origin[rows.geos]
    changed = ~np.isclose(values, origin) & ~np.isnan(values) & np.isinf(fit.frame.control_scale[rows.geos])
    for place in np.flatnonzero(changed[rows.periods >= fit.frame.first].any(axis=0)):
        warn(
            f"control {fit.data.control_labels[place]!r} never changed in the fitted periods"
            f"{' of some geos' * bool(fit.data.geos)}, so its effect is unknown, and this result leaves its new "
            "values out."
        )
