"""Each channel's return, and how much of it the data settled."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import jaxmta
from jaxmta.errors import DataError
from jaxmta.report import words
from jaxmta.report.plots import rows, sources, style

_WIDE = 30  # the ratio of two returns that a linear axis can still show


def plot_roas(fit: "jaxmta.mmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """Each channel's ROAS with its 90% interval, highest first. Break-even is marked only if ROAS is in revenue.

    Args:
        fit: a fit; or a table of `mmm.roas` or `mmm.marginal_roas`, with any of their options.
    """
    table, cut, ax = _ranked(fit, ax)
    return _estimates(table, table["unit"][0], cut, ax)


def plot_prior(fit: "jaxmta.mmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """The 90% interval of each channel's ROAS under the prior alone, and under the posterior.

    Args:
        fit: a fit; or a table of `mmm.roas` or `mmm.marginal_roas`, with any of their options.
    """
    table, cut, ax = _ranked(fit, ax)
    rows.stripe(ax, len(table))
    prior = rows.intervals(ax, table["prior_low"], table["prior_high"], color=style.PALE, linewidth=11)
    posterior = rows.intervals(ax, table["low"], table["high"], color=style.SKY, linewidth=5)
    style.legend(ax, [(prior, "Before the data (prior)"), ((posterior, _means(ax, table)), "After (posterior)")])
    cut += _logarithmic(ax, table, "low", "high", "prior_low", "prior_high")
    style.amounts(ax.xaxis, words.sentence(table["unit"][0]) + cut)
    return ax


def _ranked(source: object, ax: Axes | None) -> tuple[pl.DataFrame, str, Axes]:
    """The rows with a return, a note of any that do not fit, and their axes. Rows by period keep their order."""
    columns = "spend", "mean", "low", "high", "prior_low", "prior_high", "unit"
    table = sources.table(source, jaxmta.mmm.roas, "mmm.roas", *columns).drop_nulls("mean")
    if table.is_empty():
        raise DataError("nothing was spent in these rows, so they have no ROAS. Choose other periods.")
    table, cut = rows.largest(table, "spend")
    table = table if table[:, 0].dtype.is_temporal() else table.sort("mean", descending=True, maintain_order=True)
    return table, cut, rows.axes(ax, sources.names(table, "spend"))


def _means(ax: Axes, table: pl.DataFrame) -> object:
    return ax.plot(table["mean"].to_numpy(), range(len(table)), "o", color=style.BLUE, markersize=6.5)[0]


def _logarithmic(ax: Axes, table: pl.DataFrame, *ends: str) -> str:
    """An interval that reaches down to nearly 0 runs off the left edge."""
    values, means = table.select("mean", *ends).to_numpy(), table["mean"].to_numpy()
    if means.min() <= 0:
        return ""
    style.logarithmic(ax, max(values.min(), means.min() / 100), values.max())
    return ", logarithmic"


def draw_both(table: pl.DataFrame, unit: str, ax: Axes | None) -> Axes:
    """The table of `combine.compare_roas`, with a mark for each side's ROAS."""
    table, cut = rows.largest(table.filter(pl.coalesce("mmm", "attributed").is_not_null()), "spend")
    ax, entries = rows.axes(ax, table["channel"], 0.3), []
    rows.stripe(ax, len(table))
    sides = [("mmm", "Media mix", style.BLUE, "o", -0.17), ("attributed", "Attribution", style.ORANGE, "D", 0.17)]
    for side, name, colour, marker, shift in sides:
        y = np.arange(len(table)) + shift
        line = rows.intervals(ax, table[f"{side}_low"], table[f"{side}_high"], y, color=colour, linewidth=2)
        entries.append(((line, ax.plot(table[side].to_numpy(), y, marker, color=colour, markersize=5)[0]), name))
    style.legend(ax, entries)
    style.amounts(ax.xaxis, words.sentence(unit) + cut)
    ax.set_xlim(left=0)
    return ax


def draw_campaigns(table: pl.DataFrame, unit: str, ax: Axes | None) -> Axes:
    """The table of `combine.campaign_roas`: the campaigns' ROAS if they have costs, and otherwise what they added."""
    if table["roas"].count():
        table = table.drop_nulls("roas").with_columns(mean="roas", low="roas_low", high="roas_high", size="spend")
    else:
        table, unit = table.with_columns(mean="incremental", size="incremental"), unit.removesuffix(" per spend")
    table, cut = rows.largest(table.sort("mean", descending=True, maintain_order=True), "size")
    return _estimates(table, unit, cut, rows.axes(ax, sources.names(table, "credit")))


def _estimates(table: pl.DataFrame, unit: str, cut: str, ax: Axes) -> Axes:
    rows.stripe(ax, len(table))
    band = rows.intervals(ax, table["low"], table["high"], color=style.SKY, linewidth=5)
    entries = [(_means(ax, table), "Estimate"), (band, "90% range")]
    if unit == "revenue per spend":
        entries.append((ax.axvline(1, color=style.RED, linestyle="--", linewidth=1, zorder=1), "Revenue = spend"))
    means = table["mean"].to_numpy()
    if 0 < _WIDE * means.min() < means.max():
        cut += _logarithmic(ax, table, "low", "high")
    else:
        ax.set_xlim(left=min(table["low"].to_numpy().min(), 0))
    rows.values(ax, map(words.about, table["mean"]))
    style.legend(ax, entries)
    style.amounts(ax.xaxis, words.sentence(unit) + cut)
    return ax
