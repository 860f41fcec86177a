"""The look that every plot shares. It is set on the axes, never in matplotlib's own settings."""

from collections.abc import Sequence
from typing import Any, Literal

import matplotlib as mpl
import polars as pl
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from jaxmta.errors import DataError
from jaxmta.report.plots import labels

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's colours, which readers with any common colour blindness can tell apart."""

BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = PALETTE
GREY, PALE = "#8A94A0", "#C9CFD6"
MARKERS = "osD^vPX*<>"
WIDTH = 8.4  # inches
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that holds a name of the user's


_DATES: dict[str, Any] = {  # for ticks of years, months, days, hours, minutes and seconds
    "formats": ["%Y", "%b", "%d %b", "", "", ""],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "", ""],
    "offset_formats": ["", *["%Y"] * 5],
}


class Sheet(Figure):
    """A figure whose height is its plot's to choose."""


def axes(ax: Axes | None, height: float = 3.2, grid: Literal["x", "y", "both"] | None = "y") -> Axes:
    """These axes, or those of a new figure, with a light frame and grid."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(FigureClass=Sheet, figsize=(WIDTH, height), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise DataError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    if isinstance(ax.figure, Sheet):
        ax.figure.set_figheight(height)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.tick_params(which="both", length=0, pad=5)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=GREY, alpha=0.25, linewidth=0.6)
    return ax


def ink() -> str:
    """The colour of text, for marks that must stand out from the palette."""
    return mpl.rcParams["text.color"]


def amounts(axis: Axis, label: str) -> None:
    """Ticks such as 0.5, 20k and 1.5M."""
    axis.set_major_formatter(lambda value, _: _short(value))
    axis.set_label_text(labels.tidy(label), **PLAIN)


def shares(axis: Axis, label: str) -> None:
    """Ticks in percent."""
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 10):g}%")
    axis.set_label_text(label, **PLAIN)


def times(ax: Axes, column: pl.Series) -> None:
    """The horizontal axis, for dates or for the numbers that stand for them."""
    ax.margins(x=0.01)
    if len(column) <= 3:
        ax.set_xticks(column.to_numpy(), column.cast(pl.String))
    elif column.dtype.is_temporal():
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, **_DATES))
    else:
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)


def logarithmic(ax: Axes, low: float, high: float) -> None:
    """A horizontal axis from `low` to `high`, on which equal steps are equal ratios."""
    ax.set_xscale("log")
    ax.set_xlim(low / 1.15, high * 1.15)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,), numticks=9))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], beside: bool = False, columns: int | None = None) -> None:
    """A key above the axes, or beside them. Labels are set afterwards, or one that starts with `_` would be hidden."""
    handles, names = zip(*entries, strict=True)
    above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns or len(names), "borderaxespad": 0.2}
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else above
    key = ax.legend(handles, ["-"] * len(names), frameon=False, handlelength=1.5, columnspacing=1.4, **place)
    for text, name in zip(key.get_texts(), labels.fitted(names, 34), strict=True):
        text.set(text=name, **PLAIN)


def band(ax: Axes, x: pl.Series, table: pl.DataFrame, colour: str = BLUE) -> Any:
    """Shade a table's interval."""
    low, high = (table[end].to_numpy() for end in ("low", "high"))
    return ax.fill_between(x.to_numpy(), low, high, color=colour, alpha=0.18, linewidth=0)


def _short(value: float) -> str:
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, suffix = next(((size, suffix) for size, suffix in sizes if abs(value) >= size), (1, ""))
    return f"{round(value / size, 12):g}{suffix}"
