"""The layout that stays readable with many long names: a row for each, with its name on the left."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from jaxmta.report.plots import labels, style

MOST = 40
HEIGHT, _TWO_LINES = 0.25, 0.36  # inches


def axes(ax: Axes | None, names: Sequence[object] | pl.Series, height: float = HEIGHT) -> Axes:
    """Axes on which row i lies at y = i, counted from the top."""
    texts = labels.fitted(names, 38)
    height = max(height, min(2 / len(names), 0.4), _TWO_LINES * any("\n" in text for text in texts))
    ax = style.axes(ax, 1.0 + len(names) * height, grid="x")
    ax.set_yticks(range(len(names)), texts, va="center", linespacing=1.1, **style.PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return ax


def stripe(ax: Axes, count: int) -> None:
    """Shade every other row, to lead the eye from a name to its marks."""
    for row in range(0, count, 2):
        ax.axhspan(row - 0.5, row + 0.5, color=style.GREY, alpha=0.08, linewidth=0, zorder=0)


def values(ax: Axes, texts: Iterable[str]) -> None:
    """Write each row's figure on the right."""
    for row, text in enumerate(texts):
        ax.text(1.015, row, text, transform=ax.get_yaxis_transform(), va="center_baseline", **style.PLAIN)


def intervals(ax: Axes, low: pl.Series, high: pl.Series, y: np.ndarray | None = None, **look: Any) -> Any:
    """A line for each row's interval."""
    y = np.arange(len(low)) if y is None else y
    usual: dict[str, Any] = {"color": style.ink(), "linewidth": 1.2}
    return ax.hlines(y, low.to_numpy(), high.to_numpy(), **usual | look)


def largest(frame: pl.DataFrame, size: str) -> tuple[pl.DataFrame, str]:
    """The rows that fit, in their own order, and a note for the axis if some do not."""
    kept = frame.filter(pl.col(size).fill_null(0).rank("ordinal", descending=True) <= MOST)
    return kept, f" (the {MOST} largest of {len(frame):,})" * (len(frame) > MOST)
