"""The report of a budget plan."""

from functools import partial

import numpy as np
import polars as pl

from jaxmta import budget, mmm
from jaxmta.report.page import CHANNEL, REGION, Chart, Column, Doubt, Page, Table, describe, refuse_data, warned
from jaxmta.report.pages import market
from jaxmta.report.plots.budget import draw_frontier, plot_plan
from jaxmta.report.words import Range, about, change, counted, listed, named, percent, quoted

_LIKELY = 0.8
_MOST_SCHEDULED = 7
_NOTICED = 1e-3  # of the total: a smaller move is not worth a word

_SPEND = [
    Column("Current mix", "current_spend"),
    Column("Plan", "spend"),
    Column("Change", "change"),
    Column("Best spend, on average", "mean", ends=("low", "high")),
    Column("Added by the current mix", "current_incremental"),
    Column("Added by the plan", "incremental"),
]


@describe.register
def _plan(plan: budget.Plan, data: object) -> Page:
    refuse_data(data, "a plan")
    fit, table = plan.brief.fit, _with_change(plan.table())
    kpi, returns = quoted(fit.data.kpi_column), market.Returns(fit.data, plan.roas.mean)
    periods, start = counted(len(plan.spend), market.period(fit.data)), fit.data.calendar.label(len(fit.data))
    own = [message for message in plan.warnings if not message.endswith(fit.warnings)]  # the fit's come below
    frontier, (headline, *moves) = budget.frontier_around(plan), _moves(plan, table, periods)
    compared = "The current mix is the recent split between channels, scaled to this plan’s total."
    charts = [Chart("The plan beside the current mix", compared, partial(plot_plan, table))]
    if len(frontier) > 1:
        caption = (
            "What the best plan would add at other totals, under the same rules. Where it flattens, more adds little."
        )
        if not frontier["converged"].all():
            caption += " At a cross the search did not settle, so a better plan may exist."
        charts.append(Chart("What another budget would do", caption, partial(draw_frontier, frontier, plan)))
    return Page(
        question="Where should the next budget go?",
        about=f"A plan for {market.scope(fit.data)} over {periods} from {start}, by a media mix model of {kpi}.",
        answer=[
            f"{headline} {_verdict(plan)}",
            " ".join([*moves, *_other_moves(plan)]),
            f"In all, the plan should add {Range(*plan.incremental).phrase(f'to {kpi}')}.{_gain(plan)}",
            f"Each {returns.spend:,} spent should add {returns(plan.roas._asdict()).phrase(f'to {returns.of}')}."
            + returns.loss(plan.roas.mean),
        ],
        figures={
            "to spend": about(plan.total),
            f"expected to be added to {kpi}": Range(*plan.incremental).figure,
            "against the current mix": _relative_gain(plan),
        }
        | ({"chance that it beats the current mix": _chance(plan)} if _differs(plan) else {}),
        usable=plan.converged and fit.converged,
        doubts=[*warned(own), *_beyond(plan), *market.doubts(fit, mmm.diagnose(fit))],
        evidence=[*plan.assumptions.splitlines(), *_binding(plan)],
        limits=[
            "A plan is only as right as its model. It moves money towards channels whose returns were overestimated, "
            "so the true gain tends to be below the expected one.",
            market.NOT_AN_EXPERIMENT,
            "It assumes that each channel goes on working as it did.",
        ],
        charts=charts,
        tables=_tables(plan, table, kpi),
    )


def _with_change(table: pl.DataFrame) -> pl.DataFrame:
    difference = pl.col("spend") - pl.col("current_spend")
    rounding = difference.abs() < 1e-7 * pl.sum("spend")
    return table.with_columns(change=pl.when(rounding).then(0).otherwise(difference)).sort(
        "spend", descending=True, maintain_order=True
    )


def _moves(plan: budget.Plan, table: pl.DataFrame, periods: str) -> list[str]:
    """The headline, and the largest changes."""
    whole = f"a budget of {about(plan.total)} over {periods}"
    moved = table.filter(pl.col("change").abs() > _NOTICED * plan.total).sort(-pl.col("change").abs())
    more, less = (moved.filter(sign * pl.col("change") > 0)["channel"].to_list() for sign in (1, -1))
    if not (more and less):
        return [f"Split {whole} between the channels much as now."]
    largest = [
        f"{quoted(name)} from {about(old)} to {about(new)} ({change(new, old)})"
        for name, old, new in moved.select("channel", "current_spend", "spend").head(3).rows()
    ]
    return [
        f"Of {whole}, move {_shifted(table)} away from {named(less, 1)}, and towards {named(more, 1)}.",
        f"The largest changes from the current mix are {listed(largest)}.",
    ]


def _shifted(table: pl.DataFrame) -> str:
    return percent(table["change"].to_numpy().clip(0).sum() / table["spend"].to_numpy().sum())


def _other_moves(plan: budget.Plan) -> list[str]:
    regions = (
        [f"It also moves {_shifted(_by_geo(plan))} of the budget between regions."] if plan.brief.lines.by_geo else []
    )
    return regions + ["It also chooses when to spend."] * plan.brief.by_period


def _relative_gain(plan: budget.Plan) -> str:
    return change(plan.incremental.mean, plan.incremental.mean - plan.gain.mean, decimals=1)


def _verdict(plan: budget.Plan) -> str:
    if (gain := _relative_gain(plan).lstrip("+-")) == "0%":
        return "The plan should do about as well as the current mix."
    if plan.gain.mean < 0:
        return f"The plan is expected to add {gain} less than the current mix would."
    if plan.chance_better < _LIKELY:
        return f"The plan may add {gain} more than the current mix would, but it could well do worse."
    return f"The plan should add {gain} more than the current mix would."


def _differs(plan: budget.Plan) -> bool:
    return max(map(abs, plan.gain)) > 1e-6 * abs(plan.incremental.mean)


def _gain(plan: budget.Plan) -> str:
    mean, low, high = plan.gain
    if not _differs(plan):
        return ""
    if mean < 0:
        return (
            f" The current mix would add {Range(-mean, -high, -low).phrase('more with the same money')}. A plan can "
            "expect less if it must keep to limits that the current mix breaks, is made to be safe, or aims at "
            "revenue."
        )
    risk = " That range includes a loss." * (low < 0)
    return f" That is {Range(*plan.gain).phrase('more than the current mix would add with the same money')}.{risk}"


def _chance(plan: budget.Plan) -> str:
    """A share of a finite number of draws is never certainty."""
    if 0.01 <= plan.chance_better <= 0.99:
        return f"{plan.chance_better:.0%}"
    return "over 99%" if plan.chance_better > 0.5 else "under 1%"


def _beyond(plan: budget.Plan) -> list[Doubt]:
    names = plan.beyond_data["channel"].unique(maintain_order=True).to_list()
    where = "period and region" if plan.brief.fit.data.geos else "period"
    plain = f"In some {where} the plan buys more of {named(names)} than ever before, so the effect there is a guess."
    return [Doubt(plain)] if names else []


def _binding(plan: budget.Plan) -> list[str]:
    count = plan.constraints["binds"].count()
    return [f"It is held back by {counted(count, 'limit')}, which a table below lists."] if count else []


def _tables(plan: budget.Plan, table: pl.DataFrame, kpi: str) -> list[Table]:
    caption = f"Spend over all the periods, and what it should add to {kpi}."
    tables = [Table("By channel", caption, table, [CHANNEL, *_SPEND])]
    if plan.brief.fit.data.geos:
        tables.append(Table("By region", caption, _by_geo(plan), [REGION, *_SPEND]))
    if plan.brief.lines.by_geo:
        cells = _with_change(plan.table(by="geo"))
        tables.append(Table("By region and channel", caption, cells, [REGION, CHANNEL, *_SPEND[:4]]))
    if not np.allclose(plan.spend, plan.spend[0]):
        tables.append(_schedule(plan, table["channel"].to_list()))
    sides = {"upper": "At its most", "lower": "At its least", "fixed": "Fixed"}
    binding = plan.constraints.drop_nulls("binds").with_columns(pl.col("binds").replace(sides))
    limits = [Column("Limit", "constraint", "text"), Column("Held", "binds", "text"), Column("Spend", "spend")]
    leeway = "A leeway is how far a channel may move from the current mix."
    return [*tables, Table("Limits that hold the plan back", leeway, binding, limits)]


def _by_geo(plan: budget.Plan) -> pl.DataFrame:
    summed = pl.sum("spend", "current_spend", "incremental", "current_incremental")
    return _with_change(plan.table(by="geo").group_by("geo", maintain_order=True).agg(summed))


def _schedule(plan: budget.Plan, largest: list[str]) -> Table:
    data, spend, shown = plan.brief.fit.data, plan.spend.sum(axis=1), largest[:_MOST_SCHEDULED]
    dates = data.calendar.column(len(data) + np.arange(len(spend)))
    by_channel = {str(place): spend[:, data.names.index(name)] for place, name in enumerate(shown)}
    frame = pl.DataFrame({"date": dates, "total": spend.sum(axis=1)} | by_channel)
    columns = [Column("Date", "date", "text"), Column("All channels", "total"), *map(Column, shown, by_channel)]
    return Table("When to spend", f"The {len(shown)} largest channels are shown." * (shown != largest), frame, columns)
