"""A media mix fit's KPI: beside the observed one, and split into its causes."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import jaxmta
from jaxmta.report import words
from jaxmta.report.plots import rows, sources, style

_MOST_CONTROLS = 4


def plot_fit(fit: "jaxmta.mmm.Fit", ax: Axes | None = None, *, table: pl.DataFrame | None = None) -> Axes:
    """The observed KPI and the fitted one, with its 90% interval. Geos are added up.

    Args:
        table: `mmm.contributions(fit, start=, end=)`, to draw part of the time.
    """
    observed = sources.once_each(_contributions(fit, table), "date").select("date", "kpi")
    table = observed.join(jaxmta.mmm.predict(fit, total=True), "date", maintain_order="left")
    return against_actual(table, fit.data.kpi_column, "The model", ax)


def against_actual(table: pl.DataFrame, kpi: str, name: str, ax: Axes | None) -> Axes:
    """From the columns date, kpi, mean, low and high."""
    ax, dates = style.axes(ax), table["date"].to_numpy()
    band = style.band(ax, table["date"], table)
    (fitted,) = ax.plot(dates, table["mean"].to_numpy(), color=style.BLUE, linewidth=1.2)
    (actual,) = ax.plot(dates, table["kpi"].to_numpy(), "o", color=style.ink(), markersize=2.4, markeredgewidth=0)
    style.legend(ax, [(actual, "Actual"), (fitted, name), (band, "90% range")])
    style.times(ax, table["date"])
    style.amounts(ax.yaxis, kpi)
    return ax


def plot_waterfall(fit: "jaxmta.mmm.Fit", ax: Axes | None = None, *, table: pl.DataFrame | None = None) -> Axes:
    """How the baseline, the controls and each channel add up to the fitted KPI.

    A control that counts from its mean adds up to 0 over all the periods, and is then left out.

    Args:
        table: `mmm.contributions(fit, start=, end=)`, to add up part of the time.
    """
    table = _contributions(fit, table)
    total = table["fitted"].to_numpy().sum()
    moving = [one.name for one in fit.data.controls if abs(table[one.name].sum()) > 1e-9 * abs(total)]
    controls = _pooled(table, moving, _MOST_CONTROLS, "controls")
    channels = _pooled(table, fit.data.names, rows.MOST, "channels")
    parts = [("Baseline", table["baseline"].to_numpy()), *controls, *channels]
    sizes = np.array([values.sum() for _, values in parts])
    ax, ends = rows.axes(ax, [*(name for name, _ in parts), "Total"]), np.cumsum(sizes)
    colours = [style.PALE, *[style.ORANGE] * len(controls), *[style.BLUE] * len(channels), style.GREY]
    rows.stripe(ax, len(colours))
    bars = ax.barh(range(len(colours)), [*sizes, total], 0.68, [*(ends - sizes), 0], color=colours)
    ax.vlines(ends, np.arange(len(ends)) - 0.34, np.arange(len(ends)) + 1.34, color=style.GREY, linewidth=0.6)
    rows.values(ax, (words.about(size) + (f"  ({size / total:z.1%})" if total > 0 else "") for size in [*sizes, total]))
    if controls:
        style.legend(ax, [(bars[1], "Controls"), (bars[-2], "Media")])
    ax.locator_params("x", nbins=5)
    style.amounts(ax.xaxis, fit.data.kpi_column)
    return ax


def plot_areas(fit: "jaxmta.mmm.Fit", ax: Axes | None = None, *, table: pl.DataFrame | None = None) -> Axes:
    """Each period's KPI, with the largest channels' parts stacked on that of the baseline and controls.

    Args:
        table: `mmm.contributions(fit, start=, end=)`, to draw part of the time; or one geo's rows of it.
    """
    table = sources.once_each(_contributions(fit, table), "date")
    rest = table.select(pl.sum_horizontal(table["baseline"], *(table[one.name] for one in fit.data.controls)))
    channels = _pooled(table, fit.data.names, len(style.PALETTE) - 1, "channels")
    ax, top, entries = style.axes(ax, 3.6), np.zeros(len(table)), []
    layers = [("Baseline and controls", rest.to_series().to_numpy()), *channels]
    for (name, values), colour in zip(layers, [style.PALE, *style.PALETTE[:-1], style.GREY], strict=False):
        entries.append((ax.fill_between(table["date"].to_numpy(), top, top + values, color=colour, linewidth=0), name))
        top = top + values
    style.legend(ax, entries[::-1], beside=True)
    style.times(ax, table["date"])
    style.amounts(ax.yaxis, fit.data.kpi_column)
    ax.margins(x=0)
    ax.set_ylim(bottom=min(layers[0][1].min(), 0))
    return ax


def _contributions(fit: object, table: pl.DataFrame | None) -> pl.DataFrame:
    data = sources.expect(fit, jaxmta.mmm.Fit, "mmm.fit").data
    columns = "date", "kpi", "fitted", "baseline", *data.names, *(control.name for control in data.controls)
    return sources.table(fit if table is None else table, jaxmta.mmm.contributions, "mmm.contributions", *columns)


def _pooled(table: pl.DataFrame, names: list[str], most: int, kind: str) -> list[tuple[str, np.ndarray]]:
    """The largest of these columns, in order, and the sum of the others if there are several."""
    parts = sorted(((name, table[name].to_numpy()) for name in names), key=lambda part: -abs(part[1].sum()))
    if len(parts) <= most + 1:
        return parts
    return [*parts[:most], (f"{len(parts) - most:,} other {kind}", np.sum([values for _, values in parts[most:]], 0))]
