"""A plan beside the current mix, and what other totals would earn."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import jaxmta
from jaxmta.report import words
from jaxmta.report.plots import rows, sources, style


def plot_plan(plan: "jaxmta.budget.Plan | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """Each channel's spend in the plan and in the current mix. With `per_draw`, where 90% of the draws would put it.

    Args:
        plan: a plan, or its table by channel or by geo.
    """
    table = sources.table(plan, _plan_table, "a plan", "spend", "current_spend")
    table = table.with_columns(size=pl.max_horizontal("spend", "current_spend"))
    table, cut = rows.largest(table.sort("spend", descending=True, maintain_order=True), "size")
    ax, y = rows.axes(ax, sources.names(table, "spend"), 0.28), np.arange(len(table))
    entries = [
        (ax.barh(y - 0.19, table["current_spend"].to_numpy(), 0.36, color=style.PALE), "Current mix"),
        (ax.barh(y + 0.19, table["spend"].to_numpy(), 0.36, color=style.SKY), "Plan"),
    ]
    if "low" in table.columns:
        entries.append((rows.intervals(ax, table["low"], table["high"], y + 0.19), "Best spend, 90% range"))
    rows.values(ax, map(words.change, table["spend"], table["current_spend"]))
    style.legend(ax, entries)
    style.amounts(ax.xaxis, f"Spend{cut}")
    return ax


def plot_frontier(frontier: "jaxmta.budget.Plan | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """The incremental KPI of the best plan at each total, with its 90% interval.

    A hollow mark is a plan that buys more of some channel in a period than the data ever did. A cross is a total
    at which the search did not settle, so a better plan may exist.

    Args:
        frontier: the table of `budget.frontier`; or a plan, which is marked among the totals around its own.
    """
    columns = "total", "incremental", "low", "high", "beyond_data", "converged"
    table = sources.table(frontier, jaxmta.budget.frontier_around, "budget.frontier", *columns)
    return draw_frontier(table, None if isinstance(frontier, pl.DataFrame) else frontier, ax)


def draw_frontier(table: pl.DataFrame, plan: "jaxmta.budget.Plan | None", ax: Axes | None) -> Axes:
    ax, table = style.axes(ax), table.sort("total")
    total, incremental, beyond = (table[name].to_numpy() for name in ("total", "incremental", "beyond_data"))
    settled = table["converged"].to_numpy()
    (line,) = ax.plot(total, np.where(settled, incremental, np.nan), "o-", color=style.BLUE, markersize=5)
    entries = [(line, "Best plan"), (style.band(ax, table["total"], table), "90% range")]
    if beyond.any():
        (hollow,) = ax.plot(total[beyond], incremental[beyond], "o", color=style.BLUE, markerfacecolor="white")
        entries.append((hollow, "Beyond past spend"))
    if not settled.all():
        (cross,) = ax.plot(total[~settled], incremental[~settled], "x", color=style.RED, markersize=8)
        entries.append((cross, "Not settled"))
    if plan is not None:
        entries.append((ax.axvline(plan.total, color=style.ORANGE, linestyle="--", zorder=1), "This plan"))
    style.legend(ax, entries)
    style.amounts(ax.xaxis, "Total spend")
    style.amounts(ax.yaxis, f"Added {'KPI' if plan is None else plan.brief.fit.data.kpi_column}")
    return ax


def _plan_table(plan: object) -> pl.DataFrame:
    return sources.expect(plan, jaxmta.budget.Plan, "budget.allocate").table()
