"""What each channel returned: ROAS, marginal ROAS, costs and response curves, all from the incremental KPI."""

from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import padding, processes
from jaxmta.errors import DataError, check_number
from jaxmta.mmm import breakdown, posterior, timeline
from jaxmta.mmm.breakdown import Breakdown, Selection
from jaxmta.mmm.data import Data
from jaxmta.mmm.effects import earned
from jaxmta.mmm.fitting import Fit

_MARGIN = 0.01


def roas(fit: Fit, **selection: Unpack[Selection]) -> pl.DataFrame:
    """The return on each paid channel's spend from `start` to `end`, carryover past `end` included.

    The columns are channel, spend, incremental (the KPI that the spend caused), the ROAS's mean, median, low
    and high (90%), the same interval under the prior alone, and its unit. ROAS is null where nothing was spent.
    """
    return _returns(fit, breakdown.of(fit, **selection), 1.0, 0.0)


def marginal_roas(fit: Fit, **selection: Unpack[Selection]) -> pl.DataFrame:
    """The return on 1% more spend, in the columns of `roas`. Spend and incremental are those of that 1%."""
    return _returns(fit, breakdown.of(fit, **selection), 1 + _MARGIN, 1.0)


def cost_per_unit(fit: Fit, **selection: Unpack[Selection]) -> pl.DataFrame:
    """The spend for each incremental unit of KPI: channel, spend, incremental, cost, median, low and high.

    `cost` is spend over the mean incremental KPI; a mean of the ratio would be ruled by draws with no effect.
    A cost is null where there is no gain.
    """
    rows = breakdown.of(fit, **selection)
    spend, units = spent(fit, rows), posterior.summary(gains(fit, fit.parameters, rows)[:, 0])
    ends = {"cost": "mean", "median": "median", "low": "high", "high": "low"}
    costs = {name: _over(spend, units[end]) for name, end in ends.items()}
    return rows.table({"spend": spend, "incremental": units["mean"], **costs})


def response_curves(
    fit: Fit, *, multipliers: Iterable[float] | None = None, **selection: Unpack[Selection]
) -> pl.DataFrame:
    """The incremental KPI of each paid channel, had its spend been scaled with its timing kept.

    The columns are channel, multiplier (0 to 2 by default), spend, mean, median, low and high.
    """
    scales = np.arange(11) / 5 if multipliers is None else multipliers
    if not isinstance(scales, Iterable) or not (scales := list(scales)):
        raise DataError(f"multipliers={multipliers!r} must be a list of numbers, such as [0.5, 1, 2].")
    for scale in scales:
        check_number("multipliers", scale)
    rows = breakdown.of(fit, **selection)
    parameters, spend = fit.parameters, spent(fit, rows)
    without, curves = _earned(fit, parameters, rows, 0.0)[:, 0], []
    for scale in sorted(scales):
        gain = _earned(fit, parameters, rows, scale)[:, 0] - without if scale else 0 * without
        columns = {"multiplier": float(scale), "spend": scale * spend} | posterior.summary(gain)
        curves.append(rows.table(columns).with_row_index())
    return pl.concat(curves).sort("index", maintain_order=True).drop("index")


def gains(
    fit: Fit, parameters: Mapping[str, np.ndarray], rows: Breakdown, scale: float = 1.0, base: float = 0.0
) -> np.ndarray:
    """[draw, (KPI, its worth), row]: what `scale` times the rows' media adds over `base` times it."""
    return _earned(fit, parameters, rows, scale) - _earned(fit, parameters, rows, base)


def roas_draws(fit: Fit, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
    """[draw, paid channel], over the fitted periods."""
    rows = breakdown.of(fit)
    return _over(gains(fit, parameters, rows)[:, 1], spent(fit, rows))


def spent(fit: Fit, rows: Breakdown) -> np.ndarray:
    """Each row's spend."""
    return rows.collect(lambda periods: fit.data.spend[periods].sum(axis=0))


def unit(data: Data, in_revenue: bool) -> str:
    """Of a ROAS."""
    return f"{'revenue' if in_revenue else f'units of {data.kpi_column}'} per spend"


def with_tail(fit: Fit, periods: range) -> tuple[timeline.Window, np.ndarray]:
    """A round number of periods that holds these and their carryover, and which rows of its media are theirs."""
    tail = fit.frame.lags - 1
    stop = periods.start + padding.bucket(len(periods) + tail)
    inside = np.isin(np.arange(periods.start - tail, stop), periods)[:, None, None]
    return timeline.window(fit, periods.start, stop), inside


def _returns(fit: Fit, rows: Breakdown, scale: float, base: float) -> pl.DataFrame:
    spend = (scale - base) * spent(fit, rows)
    found, before = (gains(fit, draws, rows, scale, base) for draws in (fit.parameters, fit.prior))
    prior = posterior.summary(_over(before[:, 1], spend))
    return rows.table(
        {
            "spend": spend,
            "incremental": found[:, 0].mean(axis=0),
            **posterior.summary(_over(found[:, 1], spend)),
            "prior_low": prior["low"],
            "prior_high": prior["high"],
            "unit": unit(fit.data, fit.data.revenue_per_unit is not None),
        }
    )


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _earned(fit: Fit, parameters: Mapping[str, np.ndarray], rows: Breakdown, scale: float) -> np.ndarray:
    draws = fit.shape.select(parameters)
    whose = processes.digest(list(draws.values()))

    def measure(periods: range) -> np.ndarray:
        (media, frequency, worth), inside = with_tail(fit, periods)
        return posterior.each(earned, fit.shape, draws, np.where(inside, scale, 1) * media, worth, frequency)

    return rows.collect(lambda periods: fit.memo.get((whose, periods, scale), lambda: measure(periods)))
