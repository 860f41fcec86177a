"""A Markov chain's graph, as ribbons from each state to the next."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import Patch
from matplotlib.path import Path

from jaxmta import attribution
from jaxmta.report.plots import labels, sources, style

_MOST_STATES = 12
_WIDTH = 34  # of a line of a label
_GAPS = (0.06, 0.115)  # between nodes, as a share of all steps: room for labels of one line, and of two
_START, _CONVERSION, _NULL = "(start)", "(conversion)", "(null)"
_ENDS = {_START: "Start", _CONVERSION: "Conversion", _NULL: "No conversion"}
_COLOURS = {_CONVERSION: style.ORANGE, _NULL: style.GREY}
_CODES = [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO, *[Path.CURVE4] * 3, Path.CLOSEPOLY]


def plot_transitions(credit: attribution.MarkovCredit | pl.DataFrame, ax: Axes | None = None) -> Axes:
    """Where journeys go next: a ribbon for each step, as thick as the number of journeys that took it.

    The 12 most visited states are shown, and the others as one.

    Args:
        credit: the result of `attribution.markov`, or its `transitions()`.
    """
    steps = _pooled(sources.table(credit, _transitions, "a Markov credit's transitions", "source", "target", "count"))
    states = steps.group_by("source").agg(pl.sum("count"), pl.first("pool")).sort("pool", -pl.col("count"), "source")
    order = dict.fromkeys([_START, *states["source"], *steps["target"].filter(~steps["target"].is_in([*_ENDS]))])
    place = {name: index for index, name in enumerate([*order, _CONVERSION, _NULL])}
    ranks = {f"{side}_place": pl.col(side).replace_strict(place) for side in ("source", "target")}
    steps = steps.with_columns(**ranks, size=pl.col("count") / pl.sum("count"))
    names = dict(zip(place, labels.fitted((_ENDS.get(name, name) for name in place), _WIDTH), strict=True))
    gap = _GAPS[any("\n" in name for name in names.values())]
    steps = _stacked(_stacked(steps, "source", "target", gap), "target", "source", gap)
    height = max((steps[f"{side}_top"] + steps["size"]).to_numpy().max() for side in ("source", "target"))
    ax = style.axes(ax, 0.6 + 3 * height, grid=None)
    colours = [_COLOURS.get(target, style.SKY) for target in steps["target"]]
    ribbons = [_ribbon(*step) for step in steps.select("source_top", "target_top", "size").rows()]
    ax.add_collection(PathCollection(ribbons, facecolors=colours, linewidths=0, alpha=0.5))
    _nodes(ax, steps, "source", -0.012, names)
    _nodes(ax, steps, "target", 1.012, names)
    kinds = [(style.SKY, "To a touch"), (style.ORANGE, "Converts"), (style.GREY, "Leaves")]
    style.legend(ax, [(Patch(color=colour, alpha=0.6), name) for colour, name in kinds if colour in colours])
    ax.set(xlim=(-0.03, 1.03), ylim=(height + gap / 2, -gap / 2), xticks=[0, 1], yticks=[])
    ax.set_xticklabels(["From", "To"])
    ax.spines["bottom"].set_visible(False)
    return ax


def _transitions(credit: object) -> pl.DataFrame:
    return sources.expect(credit, attribution.MarkovCredit, "attribution.markov").transitions()


def _pooled(steps: pl.DataFrame) -> pl.DataFrame:
    """The steps, with the less visited states as one `pool`."""
    visits = steps.filter(pl.col("source") != _START).group_by("source").agg(pl.sum("count"))
    rare = visits.sort(-pl.col("count"), "source")["source"][_MOST_STATES:]
    pool, rare = f"({len(rare):,} others)", rare if len(rare) > 1 else rare.clear()
    sides = (
        pl.when(pl.col(side).is_in(rare.implode())).then(pl.lit(pool)).otherwise(side).alias(side)
        for side in ("source", "target")
    )
    return (
        steps.with_columns(sides)
        .group_by("source", "target")
        .agg(pl.sum("count"))
        .with_columns(pool=pl.col("source") == pool)
    )


def _stacked(steps: pl.DataFrame, side: str, other: str, gap: float) -> pl.DataFrame:
    """The steps, with where each one's top meets its node on this side."""
    top = pl.col("size").cum_sum() - pl.col("size") + gap * pl.col(f"{side}_place").rle_id()
    return steps.sort(f"{side}_place", f"{other}_place").with_columns(top.alias(f"{side}_top"))


def _ribbon(left: float, right: float, size: float) -> Path:
    upper = np.array([(0, left), (0.5, left), (0.5, right), (1, right)])
    return Path([*upper, *(upper[::-1] + np.array([0, size])), upper[0]], _CODES)


def _nodes(ax: Axes, steps: pl.DataFrame, side: str, x: float, names: dict[str, str]) -> None:
    nodes = steps.group_by(side).agg(pl.sum("size"), top=pl.min(f"{side}_top")).sort("top")
    size, top = nodes["size"].to_numpy(), nodes["top"].to_numpy()
    ax.bar(x, size, 0.024, top, color=[_COLOURS.get(name, style.BLUE) for name in nodes[side]])
    for name, y in zip(nodes[side], top + size / 2, strict=True):
        beside, align = (x - 0.03, "right") if x < 0 else (x + 0.03, "left")
        ax.text(beside, y, names[name], ha=align, va="center", linespacing=1.1, **style.PLAIN)
