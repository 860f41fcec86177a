"""Planning the next periods' spend from a media mix fit."""

from dataclasses import dataclass

import jax
import numpy as np
import polars as pl

from jaxmta import mmm, progress
from jaxmta.budget import bounds as bounding
from jaxmta.budget import objective
from jaxmta.compiling import for_small_arrays
from jaxmta.errors import DataError, check_count, check_number, warn
from jaxmta.mmm import posterior, timeline
from jaxmta.mmm.fitting import check_fit
from jaxmta.records import record

MOST_PERIODS = 2000
MOST_PLANNED_DRAWS = 1000
_DRAWS_A_CALL = 100


@record("budget.Plan")
@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A split of a total, and what it should earn."""

    channels: pl.DataFrame
    by_date: pl.DataFrame
    draws: pl.DataFrame | None  # with `per_draw`, each draw's own best spend, a column a channel
    assumptions: str
    converged: bool
    warnings: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        """channel, spend, current_spend, incremental, current_incremental, lower and upper.

        The current figures are for the current mix at this total. With `per_draw`, mean, low and high (90%)
        describe the draws' own best spends.
        """
        return self.channels

    def schedule(self) -> pl.DataFrame:
        """Spend by date, under the data's column names, with organic media at its usual level."""
        return self.by_date

    def __repr__(self) -> str:
        planned, current = (self.channels[name].sum() for name in ("incremental", "current_incremental"))
        outcome = f"Expected incremental KPI: {planned:,.6g}, against {current:,.6g} for the current mix."
        return "\n".join([self.assumptions, str(self.channels), outcome, *(f"Warning: {w}" for w in self.warnings)])


def allocate(
    fit: mmm.Fit,
    *,
    total: float,
    periods: int,
    bounds: bounding.Bounds | None = None,
    leeway: float | None = 0.3,
    per_draw: bool = False,
) -> Plan:
    """Split `total` over the paid channels, for the `periods` after the data, to get the most KPI on average.

    Args:
        bounds: `{channel: (lower, upper)}` on its spend over all the periods. None leaves a side open, and one
            number fixes the channel.
        leeway: How far the other channels may move from the current mix, as a share of their spend in it.
            None leaves them free, which trusts the curves far from the data.
        per_draw: Also find the best plan for each of up to 1,000 draws, to show how sure the best mix is.
    """
    check_fit(fit)
    check_number("total", total, above=True)
    check_count("periods", periods, most=MOST_PERIODS)
    if leeway is not None:
        check_number("leeway", leeway, high=1)
    data, total = fit.data, float(total)
    names, mix = data.names[: data.paid], _current_mix(data)
    limits = bounding.resolve(names, mix, total, {} if bounds is None else bounds, leeway)
    draws = {name: values[..., : data.paid] for name, values in fit.shape.select(fit.parameters).items()}
    market = _market(fit, periods)
    with jax.enable_x64(True):
        best = jax.device_get(for_small_arrays(objective.best_on_average)(fit.shape, draws, market, total, limits))
        by_draw = _by_draw(fit.shape, draws, market, total, limits) if per_draw else None

    columns = {
        "channel": names,
        "spend": best.spend,
        "current_spend": total * mix,
        "incremental": best.gain,
        "current_incremental": posterior.mean(objective.gain, fit.shape, draws, market, total * mix),
        "lower": limits.lower,
        "upper": limits.upper,
    }
    if by_draw is not None:
        spread = posterior.summary(np.asarray(by_draw.spend))
        columns |= {name: spread[name] for name in ("mean", "low", "high")}
    converged = bool(best.converged) and (by_draw is None or by_draw.converged.mean() >= 0.95)
    messages = [f"the plan rests on a fit with a warning: {message}" for message in fit.warnings[len(data.warnings) :]]
    if (rate := total / periods / data.spend.sum(axis=(1, 2)).max()) > 2:
        messages.append(
            f"the plan spends {rate:,.1f} times as much a period as the data ever did, where the curves are guesses. "
            "Check total and periods."
        )
    if not converged:
        messages.append("the search for the best plan did not settle. Narrow the bounds, or check the fit's curves.")
    for message in messages:
        warn(message)
    return Plan(
        pl.DataFrame(columns),
        _schedule(data, best.spend, periods),
        None if by_draw is None else pl.DataFrame(by_draw.spend, schema=names, orient="row"),
        _assumptions(data, total, periods, leeway),
        bool(converged),
        tuple(messages),
    )


def _current_mix(data: mmm.Data) -> np.ndarray:
    """Shares of the last 52 weeks' spend, dark periods included."""
    spend = data.spend[-timeline.reference(data) :, :, : data.paid].sum(axis=(0, 1))
    if not spend.any():
        raise DataError("nothing was spent in the last 52 weeks, so there is no current mix. Add recent rows.")
    return spend / spend.sum()


def _market(fit: mmm.Fit, periods: int) -> objective.Market:
    data, tail = fit.data, fit.frame.lags - 1
    scale = fit.frame.media_scale[: data.paid]
    media = timeline.extended(data, data.media, len(data) - tail, len(data) + periods + tail)[..., : data.paid]
    planned = np.isin(np.arange(len(media)), range(tail, tail + periods))[:, None, None]
    bought = planned / (periods * timeline.prices(data) * scale)
    worth = np.full((periods + tail, 1), fit.frame.kpi_scale)
    return objective.Market(np.where(planned, 0, media / scale), bought, worth)  # type: ignore[arg-type]


def _by_draw(
    shape: mmm.Shape,
    draws: dict[str, np.ndarray],
    market: objective.Market,
    total: float,
    limits: bounding.Limits,
) -> objective.Solution:
    count = len(draws["beta"])
    chosen = np.linspace(0, count - 1, min(count, MOST_PLANNED_DRAWS)).astype(int)
    found = []
    with progress.bar("Planning", len(chosen), "draw") as bar:
        for start in range(0, len(chosen), _DRAWS_A_CALL):
            block = np.resize(chosen[start : start + _DRAWS_A_CALL], _DRAWS_A_CALL)
            some = {name: values[block] for name, values in draws.items()}
            found.append(jax.device_get(for_small_arrays(objective.best_by_draw)(shape, some, market, total, limits)))
            bar.update(_DRAWS_A_CALL)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(chosen)], *found)


def _schedule(data: mmm.Data, spend: np.ndarray, periods: int) -> pl.DataFrame:
    usual = timeline.extended(data, data.media, len(data), len(data) + 1)[0, 0]
    amounts = [*(spend / periods), *usual[data.paid :]]
    columns = {str(c.spend or c.exposure): float(amount) for c, amount in zip(data.channels, amounts, strict=True)}
    return pl.DataFrame({data.date_column: data.calendar.column(len(data) + np.arange(periods))} | columns)


def _assumptions(data: mmm.Data, total: float, periods: int, leeway: float | None) -> str:
    label, count = data.calendar.label, len(data)
    recent = data.spend[-timeline.reference(data) :].sum() / timeline.reference(data)
    freedom = "are free" if leeway is None else f"stay within {leeway:.0%} of that mix, after any clipping to bounds"
    return (
        f"Plan for {total:,.2f}, spent evenly over {periods} periods from {label(count)} to "
        f"{label(count + periods - 1)}: {total / periods / recent:.2f} times the recent rate.\n"
        f"The current mix and the prices of exposure are those of {label(count - timeline.reference(data))} to "
        f"{label(count - 1)}.\nChannels without bounds {freedom}."
    )
