"""How long conversions take, and how many are still to come."""

from typing import Any

import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes

from jaxmta.errors import DataError
from jaxmta.report import words
from jaxmta.report.plots import sources, style

_MINUTE, _HOUR, _YEAR = 1 / 1440, 1 / 24, 365.25
_DELAYS = (
    _MINUTE / 60,
    _MINUTE,
    10 * _MINUTE,
    _HOUR,
    6 * _HOUR,
    1,
    7,
    30,
    120,
    _YEAR,
    3 * _YEAR,
    10 * _YEAR,
    30 * _YEAR,
)


def plot_delay(curve: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """The share of clicks that convert within each delay: the model's line, and the data's own (Kaplan-Meier) dots.

    Args:
        curve: the table of `delay.curve`, with up to seven groups.
    """
    curve = sources.table(curve, None, "delay.curve", "days", "kaplan_meier", "low", "high", "fitted")
    groups = [curve] if curve.columns[0] == "days" else curve.partition_by(curve.columns[: curve.columns.index("days")])
    if len(groups) > len(style.PALETTE):
        raise DataError(
            f"{len(groups):,} curves cannot be told apart. Filter the table to {len(style.PALETTE)} groups."
        )
    ax, entries = style.axes(ax), list[tuple[Any, str]]()
    for own, colour in zip(groups, style.PALETTE, strict=False):
        days = own["days"].to_numpy()
        band = style.band(ax, own["days"], own, colour)
        (dots,) = ax.plot(days, own["kaplan_meier"].to_numpy(), "o", markersize=3, color=colour)
        (line,) = ax.plot(
            days, own["fitted"].to_numpy(), color=colour if own is not curve else style.ORANGE, zorder=1.5
        )
        single = [(dots, "Seen in the data"), (band, "90% range"), (line, "The model")]
        entries += single if own is curve else [((line, dots), sources.names(own, "days")[0])]
    style.legend(ax, entries, beside=groups[0] is not curve)
    _delay_axis(ax, curve)
    style.shares(ax.yaxis, "Clicks converted")
    ax.set_ylim(bottom=0)
    return ax


def plot_nowcast(nowcast: pl.DataFrame, ax: Axes | None = None) -> Axes:
    """By the date of the click, the conversions seen so far and those expected, with their 90% interval.

    Args:
        nowcast: the table of `delay.nowcast`, for one group.
    """
    table = sources.table(nowcast, None, "delay.nowcast", "date", "observed", "expected", "low", "high")
    table, ax = sources.once_each(table, "date"), style.axes(ax)
    dates, observed = table["date"].to_numpy(), table["observed"].to_numpy()
    look: dict[str, Any] = {
        "marker": "o" if len(table) <= 60 else "",
        "markersize": 3,
        "linewidth": 1.5 if len(table) <= 150 else 0.8,
    }
    band = style.band(ax, table["date"], table, style.ORANGE)
    (expected,) = ax.plot(dates, table["expected"].to_numpy(), color=style.ORANGE, **look)
    (seen,) = ax.plot(dates, observed, color=style.BLUE, **look)
    ax.fill_between(dates, observed, color=style.BLUE, alpha=0.12, linewidth=0)
    style.legend(ax, [(seen, "Seen so far"), (expected, "Expected"), (band, "90% range")])
    style.times(ax, table["date"])
    style.amounts(ax.yaxis, "Conversions")
    ax.set_xlabel("Date of the click")
    ax.set_ylim(bottom=0)
    return ax


def _delay_axis(ax: Axes, curve: pl.DataFrame) -> None:
    """Logarithmic where half of the rise would otherwise be crowded into the first twentieth."""
    days, fitted = curve["days"].to_numpy(), curve["fitted"].fill_null(0).to_numpy()
    if (fitted[days <= days.max() / 20] > fitted.max() / 2).any():
        style.logarithmic(ax, days.min(), days.max())
        ax.xaxis.set_major_locator(ticker.FixedLocator(_DELAYS))
        ax.xaxis.set_major_formatter(lambda value, _: words.duration(value))
        ax.set_xlabel("Time since the click (logarithmic)")
    else:
        unit, length = (
            ("Years", _YEAR) if days.max() > 3 * _YEAR else ("Days", 1.0) if days.max() > 2 else ("Hours", _HOUR)
        )
        ticks = ticker.MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, days.max() / length)
        ax.xaxis.set_major_locator(ticker.FixedLocator([length * tick for tick in ticks]))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value / length:,g}")
        ax.set_xlabel(f"{unit} since the click")
        ax.set_xlim(left=0)
