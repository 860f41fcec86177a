"""How each channel's effect grows with spend, and how it fades with time."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

import jaxmta
from jaxmta.report.plots import rows, sources, style


def plot_response(fit: "jaxmta.mmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """The incremental KPI at each level of spend, dashed above the actual one. The six largest channels have colours.

    Args:
        fit: a fit; or the table of `mmm.response_curves`. With up to three curves, their 90% intervals show too.
    """
    columns = "multiplier", "spend", "mean", "low", "high"
    table = sources.table(fit, jaxmta.mmm.response_curves, "mmm.response_curves", *columns)
    curves = table.with_columns(name=sources.names(table, "multiplier")).partition_by("name")
    curves.sort(key=lambda own: -own["mean"].to_numpy().max())
    ax, entries, colours = style.axes(ax, 3.8), [], style.PALETTE[:6]
    for place, own in enumerate(curves):
        colour, look = (colours[place], {}) if place < len(colours) else (style.PALE, {"zorder": 1, "linewidth": 0.8})
        if len(curves) <= 3:
            style.band(ax, own["spend"], own, colour)
        entries.append((_response(ax, own, color=colour, **look), own["name"][0]))
    if len(curves) > len(colours) + 1:
        entries[len(colours) :] = [(entries[-1][0], f"{len(curves) - len(colours):,} others")]
    if len(curves) > 1:
        actual = Line2D([], [], color=style.ink(), marker="o", markersize=5, linestyle="")
        style.legend(ax, [*entries, (actual, "Actual spend")], beside=True)
    style.amounts(ax.xaxis, "Spend")
    style.amounts(ax.yaxis, "Added KPI" if isinstance(fit, pl.DataFrame) else f"Added {fit.data.kpi_column}")
    ax.locator_params(nbins=5)
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=min(table["low"].to_numpy().min(), 0))
    return ax


def plot_carryover(fit: "jaxmta.mmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """For each channel, the share of a period's media that acts at each lag, with its 90% interval.

    Args:
        fit: a fit, or the table of `mmm.carryover_curves`. Of over 40 channels, a fit's 40 with the most spend are
            drawn, or a table's first 40.
    """
    columns = "channel", "days", "mean", "low", "high"
    table = sources.table(fit, jaxmta.mmm.carryover_curves, "mmm.carryover_curves", *columns)
    curves, which = table.partition_by("channel"), f"first {rows.MOST}"
    if not isinstance(fit, pl.DataFrame):
        spend = dict(zip(fit.data.paid_names, np.nansum(fit.data.spend, axis=(0, 1)), strict=True))
        curves, which = sorted(curves, key=lambda own: -spend.get(own["channel"][0], 0)), f"{rows.MOST} largest"
    cut = f" (the {which} of {len(curves):,} channels)" * (len(curves) > rows.MOST)
    curves = sorted(curves[: rows.MOST], key=lambda own: own["mean"][0])
    ax = rows.axes(ax, [own["channel"][0] for own in curves], min(max(4 / len(curves), 0.27), 0.7))
    scale = 0.9 / table["high"].to_numpy().max()
    for row, own in enumerate(curves):
        days, floor = own["days"].to_numpy(), row + 0.45
        drawn = own.with_columns(pl.col("mean", "low", "high") * -scale + floor)
        band = style.band(ax, own["days"], drawn)
        (line,) = ax.plot(days, drawn["mean"].to_numpy(), color=style.BLUE, linewidth=1.3)
    ax.hlines(
        np.arange(len(curves)) + 0.45, 0, table["days"].to_numpy().max(), color=style.PALE, linewidth=0.6, zorder=1
    )
    rows.values(ax, (f"{own['mean'][0]:.0%} at once" for own in curves))
    style.legend(ax, [(line, "Share of the effect"), (band, "90% range")])
    style.amounts(ax.xaxis, f"Days after the spend{cut}")
    ax.margins(x=0)
    return ax


def _response(ax: Axes, curve: pl.DataFrame, **look: Any) -> Line2D:
    """The line up to the actual spend, after the rest and its dot are drawn."""
    multiplier, spend, mean = curve.sort("multiplier").select("multiplier", "spend", "mean").to_numpy().T
    seen = np.searchsorted(multiplier, 1, "right")
    ax.plot(spend[max(seen - 1, 0) :], mean[max(seen - 1, 0) :], linestyle="--", **look)
    ax.plot(spend[multiplier == 1], mean[multiplier == 1], "o", markersize=5, **look)
    return ax.plot(spend[:seen], mean[:seen], **look)[0]
