"""Forecasts of periods that a fit has not seen, and models ranked by them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from jaxmta import keys, padding, tables
from jaxmta.errors import DataError, check_count, warn
from jaxmta.mmm import fitting, lift, prediction, scenario
from jaxmta.mmm.comparison import check_named, compare_roas
from jaxmta.mmm.data import Data
from jaxmta.mmm.fitting import Fit, Sampling
from jaxmta.mmm.model import Model
from jaxmta.mmm.scaling import set_up
from jaxmta.records import record

_DAYS_AHEAD = 91
_SCORES = (
    (pl.col("crps").sum() / pl.col("kpi").abs().sum()).alias("crps"),
    ((pl.col("kpi") - pl.col("mean")).abs().sum() / pl.col("kpi").abs().sum()).alias("wmape"),
    pl.col("kpi").is_between("low", "high").mean().alias("coverage"),
)


@record("mmm.Validation")
@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Forecasts from several cuts of the data, beside what followed."""

    forecasts: pl.DataFrame  # cut, date, geo if there are any, mean, low, high, kpi and crps
    roas: pl.DataFrame  # of each cut's fit, as `compare_roas` gives it
    warnings: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        """A row for each cut, which is its first unseen date: crps, wmape, and the coverage of 90% intervals.

        CRPS scores the whole forecast, as wMAPE does its mean. Both are relative to the KPI, and less is better.
        """
        return self.forecasts.group_by("cut", maintain_order=True).agg(_SCORES)

    def __repr__(self) -> str:
        _, wmape, coverage = self.forecasts.select(_SCORES).row(0)
        overall = f"Out of sample: wMAPE {wmape:.3f}, and 90% intervals hold {coverage:.0%} of the KPI's values."
        return "\n".join([overall, str(self.table()), *(f"Warning: {message}" for message in self.warnings)])


def validate(
    data: Data,
    model: Model | None = None,
    *,
    folds: int = 4,
    horizon: int | None = None,
    lift_tests: tables.Source = None,
    **sampling: Unpack[Sampling],
) -> Validation:
    """Refit at `folds` cuts, each `horizon` periods (13 weeks) before the next, and forecast up to the next.

    A fit sees neither the KPI nor the lift tests that came after its cut; its forecast knows the spend and the
    controls. All fits share one compiled program.
    """
    whole = set_up(data, model)
    horizon = data.calendar.periods_in(_DAYS_AHEAD) if horizon is None else horizon
    check_count("folds", folds, most=100)
    check_count("horizon", horizon)
    if 3 * folds * horizon > 2 * (count := len(whole.frame.periods)):
        raise DataError(f"{folds} folds of {horizon} periods leave under a third of the {count} to fit. Lower one.")
    tests, fits, forecasts = () if lift_tests is None else lift.read(lift_tests, data), {}, []
    for cut in range(whole.frame.last + 1 - horizon * folds, whole.frame.last + 1, horizon):
        seen = dataclasses.replace(data, kpi=np.where(np.arange(len(data))[:, None] < cut, data.kpi, np.nan))
        known = tuple(lift.as_of(test, cut, whole.frame.lags) for test in tests)
        fit = fitting.run(set_up(seen, model), known, padding.bucket(count), **sampling)
        forecasts.append(_forecast(fit, data.kpi, cut, horizon, keys.generator(sampling.get("key", 0))))
        fits[data.calendar.label(cut)] = fit
    messages = [f"cut at {cut}, {problem}" for cut, fit in fits.items() for problem in fit.convergence.problems]
    warn(*messages)
    return Validation(pl.concat(forecasts), compare_roas(fits), tuple(messages))


def compare_models(data: Data, models: Mapping[str, Model], **options: Any) -> pl.DataFrame:
    """`validate` each model, with its options: model, crps, wmape, coverage and folds_won, the best first.

    Models whose forecasts are alike can differ widely in ROAS; `compare_roas` shows that.
    """
    check_named("models", models)
    found = [
        validate(data, model, **options).forecasts.with_columns(model=pl.lit(str(name)))
        for name, model in models.items()
    ]
    by_fold = pl.concat(found).group_by("model", "cut").agg(pl.col("crps").sum())
    wins = by_fold.with_columns(folds_won=pl.col("crps") == pl.col("crps").min().over("cut"))
    scores = pl.concat(found).group_by("model").agg(_SCORES)
    return scores.join(wins.group_by("model").agg(pl.col("folds_won").sum()), on="model").sort("crps", "model")


def _forecast(fit: Fit, kpi: np.ndarray, cut: int, horizon: int, random: np.random.Generator) -> pl.DataFrame:
    rows = scenario.as_observed(fit.data)
    ahead = (rows.periods >= cut) & (rows.periods < cut + horizon)
    rows = rows._replace(periods=rows.periods[ahead], geos=rows.geos[ahead])
    names, mean, simulated = prediction.simulate(fit, fit.parameters, rows, False, random)
    observed = kpi[rows.periods, rows.geos]
    found = prediction.summarise(names, mean, simulated).with_columns(kpi=observed, crps=crps(simulated, observed))
    return found.select(pl.col("date").min().alias("cut"), pl.all()).drop_nans("kpi")


def crps(simulated: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score, E|X - y| - E|X - X'| / 2, of draws on the first axis."""
    ranks = (2 * np.arange(len(simulated)) + 1) / len(simulated) - 1
    return np.abs(simulated - observed).mean(axis=0) - ranks @ np.sort(simulated, axis=0) / len(simulated)
