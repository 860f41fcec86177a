"""Credit by channel and method, and how it moves between samples."""

import itertools

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from jaxmta import attribution
from jaxmta.report import words
from jaxmta.report.plots import rows, sources, style


def plot_credit(credit: attribution.Credit | attribution.Comparison | pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Each channel's share of the conversions, with its 90% interval if it was resampled.

    Args:
        credit: one method's result, drawn as bars, or a comparison, with a mark for each method. Or their tables:
            `credit.table()` and `comparison.details()`.
    """
    table = sources.table(credit, _credit_table, "a credit or a comparison's details", "channel", "share")
    if "method" in table.columns:
        return _by_method(table, ax)
    table, cut = rows.largest(table, "share")
    ax = rows.axes(ax, table["channel"])
    colours = [style.PALE if name == attribution.NO_TOUCH else style.SKY for name in table["channel"]]
    bars = ax.barh(range(len(table)), table["share"].to_numpy(), 0.68, color=colours)
    if "share_low" in table.columns:
        style.legend(ax, [(bars, "Credit"), (rows.intervals(ax, table["share_low"], table["share_high"]), "90% range")])
    rows.values(ax, (f"{share:.1%}" for share in table["share"]))
    style.shares(ax.xaxis, f"Share of conversions{cut}")
    return ax


def plot_stability(stability: attribution.Stability, ax: Axes | None = None) -> Axes:
    """Each channel's share of the credit over the samples: its mean, one standard deviation, and its extremes."""
    sources.expect(stability, attribution.Stability, "attribution.stability")
    ends = {"channel": stability.channels, "least": stability.shares.min(0), "most": stability.shares.max(0)}
    table, cut = rows.largest(stability.table().join(pl.DataFrame(ends), "channel", maintain_order="left"), "share")
    ax, share, spread = rows.axes(ax, table["channel"]), table["share"], table["share_sd"]
    rows.stripe(ax, len(table))
    whole = rows.intervals(ax, table["least"], table["most"], color=style.BLUE)
    usual = rows.intervals(ax, share - spread, share + spread, color=style.SKY, linewidth=7)
    (mean,) = ax.plot(share.to_numpy(), range(len(table)), "|", color=style.ink(), markersize=9, markeredgewidth=1.5)
    rows.values(ax, (f"{m:.1%} ± {s:.1%}" for m, s in zip(share, spread, strict=True)))
    style.legend(ax, [(mean, "Mean"), (usual, "Usual spread"), (whole, "All samples")])
    style.shares(ax.xaxis, f"Share of credit{cut}")
    ax.set_xlim(left=0)
    return ax


def _credit_table(credit: object) -> pl.DataFrame:
    found = sources.expect(credit, (attribution.Credit, attribution.Comparison), "an attribution method or compare")
    return found.table() if isinstance(found, attribution.Credit) else found.details()


def _by_method(table: pl.DataFrame, ax: Axes | None) -> Axes:
    channels, cut = rows.largest(table.group_by("channel", maintain_order=True).agg(pl.mean("share")), "share")
    table = table.join(channels.select("channel").with_row_index("row"), "channel", maintain_order="left")
    methods = table.partition_by("method", maintain_order=True)
    height = np.clip(12 / len(channels), rows.HEIGHT, max(0.075 * len(methods), rows.HEIGHT))
    ax, entries = rows.axes(ax, channels["channel"], height), []
    rows.stripe(ax, len(channels))
    colours = itertools.cycle([*style.PALETTE[:6], style.ink(), style.GREY])
    for place, (own, colour, marker) in enumerate(zip(methods, colours, itertools.cycle(style.MARKERS), strict=False)):
        y = own["row"].to_numpy() + 0.8 * ((place + 0.5) / len(methods) - 0.5)
        if "share_low" in own.columns:
            rows.intervals(ax, own["share_low"], own["share_high"], y, color=colour, linewidth=0.9)
        size = 5.5 if height > 0.06 * len(methods) else 4
        (mark,) = ax.plot(own["share"].to_numpy(), y, marker, color=colour, markersize=size, markeredgewidth=0)
        entries.append((mark, words.METHODS.get(own["method"][0], own["method"][0])))
    style.legend(ax, entries, beside=len(methods) > 3 and max(map(len, channels["channel"])) <= 20, columns=3)
    style.shares(ax.xaxis, f"Share of conversions{cut}")
    ax.set_xlim(left=0)
    return ax
