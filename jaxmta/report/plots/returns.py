"""Each channel's return, and how much of it the data settled."""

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
    band = rows.intervals(ax, table["low"], table["high"], color=style.SKY, linewidth=5)
    entries = [(_means(ax, table), "Estimate"), (band, "90% range")]
    if table["unit"][0].startswith("revenue"):
        entries.append((ax.axvline(1, color=style.RED, linestyle="--", linewidth=1, zorder=1), "Revenue = spend"))
    means = table["mean"].to_numpy()
    if 0 < _WIDE * means.min() < means.max():
        cut += _logarithmic(ax, table, "low", "high")
    else:
        ax.set_xlim(left=min(table["low"].to_numpy().min(), 0))
    rows.values(ax, map(words.about, table["mean"]))
    style.legend(ax, entries)
    style.amounts(ax.xaxis, words.sentence(table["unit"][0]) + cut)
    return ax


def plot_prior(fit: "jaxmta.mmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """The 90% interval of each channel's ROAS under the prior alone, and under the posterior.

    Args:
        fit: a fit; or a table of `mmm.roas` or `mmm.marginal_roas`, with any of their options.
    """
    table, cut, ax = _ranked(fit, ax)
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
    ax = rows.axes(ax, sources.names(table, "spend"))
    rows.stripe(ax, len(table))
    return table, cut, ax


def _means(ax: Axes, table: pl.DataFrame) -> object:
    return ax.plot(table["mean"].to_numpy(), range(len(table)), "o", color=style.BLUE, markersize=6.5)[0]


def _logarithmic(ax: Axes, table: pl.DataFrame, *ends: str) -> str:
    """An interval that reaches down to nearly 0 runs off the left edge."""
    values, means = table.select("mean", *ends).to_numpy(), table["mean"].to_numpy()
    if means.min() <= 0:
        return ""
    style.logarithmic(ax, max(values.min(), means.min() / 100), values.max())
    return ", logarithmic"
