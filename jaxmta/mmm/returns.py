"""What each channel returned: ROAS, marginal ROAS and response curves, all from the incremental KPI."""

from collections.abc import Iterable, Mapping

import jax
import numpy as np
import polars as pl

from jaxmta import distributions, padding
from jaxmta.errors import DataError, check_number
from jaxmta.mmm import posterior, timeline
from jaxmta.mmm.density import Problem, gather, sampled_parts
from jaxmta.mmm.design import prepare
from jaxmta.mmm.effects import Parameters, Shape, incremental
from jaxmta.mmm.fitting import Fit

ALL_MEDIA = "all media"
_MARGIN = 0.01
_PRIOR_DRAWS = 1000


def roas(fit: Fit, *, start: object = None, end: object = None, total: bool = False) -> pl.DataFrame:
    """The return on each paid channel's spend from `start` to `end`, carryover past `end` included.

    The columns are channel, spend, incremental (the KPI that the spend caused), the ROAS's mean, median, low
    and high (90%), the same interval under the prior alone, and its unit. ROAS is null where nothing was
    spent. With `total`, all paid media are one row.
    """
    return _returns(fit, timeline.select(fit, start, end), 1.0, 0.0, total)


def marginal_roas(fit: Fit, *, start: object = None, end: object = None, total: bool = False) -> pl.DataFrame:
    """The return on 1% more spend, in the columns of `roas`. Spend and incremental are those of that 1%."""
    return _returns(fit, timeline.select(fit, start, end), 1 + _MARGIN, 1.0, total)


def response_curves(
    fit: Fit, *, multipliers: Iterable[float] | None = None, start: object = None, end: object = None
) -> pl.DataFrame:
    """The incremental KPI of each paid channel, had its spend been scaled with its timing kept.

    The columns are channel, multiplier (0 to 2 by default), spend, mean, median, low and high.
    """
    scales = np.arange(21) / 10 if multipliers is None else multipliers
    if not isinstance(scales, Iterable) or not (scales := list(scales)):
        raise DataError(f"multipliers={multipliers!r} must be a list of numbers, such as [0.5, 1, 2].")
    for scale in scales:
        check_number("multipliers", scale)
    periods, parameters = timeline.select(fit, start, end), fit.parameters
    curves = [
        pl.DataFrame(
            {
                "channel": fit.data.names[: fit.data.paid],
                "multiplier": float(scale),
                "spend": scale * _spend(fit, periods),
            }
            | posterior.summary(_gains(fit, parameters, periods, scale, 0.0)[:, 0])
        )
        for scale in scales
    ]
    return pl.concat(curves).sort(pl.col("channel").cast(pl.Enum(fit.data.names)), "multiplier")


def _returns(fit: Fit, periods: range, scale: float, base: float, total: bool) -> pl.DataFrame:
    def pooled(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=-1, keepdims=True) if total else values

    spend = pooled((scale - base) * _spend(fit, periods))
    gains, prior_gains = (pooled(_gains(fit, draws, periods, scale, base)) for draws in (fit.parameters, _prior(fit)))
    per_spend = 1 / np.where(spend > 0, spend, np.nan)
    prior = posterior.summary(prior_gains[:, 1] * per_spend)
    unit = f"units of {fit.data.kpi_column}" if fit.data.revenue_per_unit is None else "revenue"
    return pl.DataFrame(
        {
            "channel": [ALL_MEDIA] if total else fit.data.names[: fit.data.paid],
            "spend": spend,
            "incremental": gains[:, 0].mean(axis=0),
            **posterior.summary(gains[:, 1] * per_spend),
            "prior_low": prior["low"],
            "prior_high": prior["high"],
            "unit": f"{unit} per spend",
        },
        nan_to_null=True,
    )


def _spend(fit: Fit, periods: range) -> np.ndarray:
    return fit.data.spend[periods, :, : fit.data.paid].sum(axis=(0, 1))


def _gains(fit: Fit, parameters: Mapping[str, np.ndarray], periods: range, scale: float, base: float) -> np.ndarray:
    """[draw, (KPI, its worth), paid channel]: what `scale` times the periods' media adds over `base` times it."""
    data, tail = fit.data, fit.frame.lags - 1
    stop = periods.start + padding.bucket(len(periods) + tail)
    media = timeline.extended(data, data.media, periods.start - tail, stop) / fit.frame.media_scale
    inside = np.isin(np.arange(periods.start - tail, stop), periods)[:, None, None]
    price = np.ones_like(data.kpi) if data.revenue_per_unit is None else data.revenue_per_unit
    price = timeline.extended(data, price, periods.start, stop)
    worth = fit.frame.kpi_scale * np.stack([np.ones_like(price), price])
    arms = (np.where(inside, factor, 1) * media for factor in (scale, base))
    return posterior.each(incremental, fit.shape, fit.shape.select(parameters), *arms, worth)[..., : data.paid]


def _prior(fit: Fit) -> dict[str, np.ndarray]:
    """Draws of the response's parameters before the KPI is seen."""
    problem, random = prepare(fit.data, fit.model, np.float64), np.random.default_rng(0)
    values = [distributions.draw(p.distribution, (*p.shape, _PRIOR_DRAWS), random) for p in problem.priors]
    draws = {name: values.T for name, values in gather(problem.priors, values).items()}
    return draws | {"beta": posterior.each(_beta, fit.shape, draws, problem)}


def _beta(_: Shape, draw: Parameters, problem: Problem) -> jax.Array:
    return sampled_parts(draw, problem)[0]
