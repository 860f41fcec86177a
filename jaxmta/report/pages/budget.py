"""The report of a budget plan."""

from functools import partial

import polars as pl

from jaxmta import budget, mmm
from jaxmta.report.page import CHANNEL, Chart, Column, Doubt, Page, Table, describe, refuse_data, warned
from jaxmta.report.pages import market
from jaxmta.report.plots.budget import draw_frontier, plot_plan
from jaxmta.report.words import Range, about, change, counted, listed, named, percent, quoted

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
    own = [message for message in plan.warnings if not message.endswith(fit.warnings)]
    frontier, (headline, *moves) = budget.frontier_around(plan), _moves(plan, table, periods)
    compared = "The current mix is the recent split between channels, scaled to this plan’s total."
    charts = [Chart("The plan beside the current mix", compared, partial(plot_plan, table))]
    if len(frontier) > 1:
        caption = (
            "What the best plan would add at other totals, under the same rules. Where it flattens, more adds little."
        )
        charts.append(Chart("What another budget would do", caption, partial(draw_frontier, frontier, plan)))
    return Page(
        question="Where should the next budget go?",
        about=f"A plan for {market.scope(fit.data)} over {periods} from {start}, from a media mix model of {kpi}.",
        answer=[
            f"{headline} {_verdict(plan)}",
            *moves,
            _gain(plan),
            f"In all, the plan should add {Range(*plan.incremental).phrase(f'to {kpi}')}. Each {returns.spend:,} spent "
            f"should add {returns(plan.roas._asdict()).phrase('to revenue' * returns.in_revenue)}.",
        ],
        figures={
            "to spend": about(plan.total),
            f"expected to be added to {kpi}": Range(*plan.incremental).figure,
            "against the current mix": _relative_gain(plan),
            "chance that it beats the current mix": _chance(plan),
        },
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
    moved = table.filter(pl.col("change").abs() > _NOTICED * plan.total).sort(-pl.col("change").abs())
    sides = [moved.filter(sign * pl.col("change") > 0).to_dicts() for sign in (1, -1)]
    if not all(sides):
        return [f"Spend {about(plan.total)} over {periods}, split between channels much as it is now."]
    more, less = ([quoted(row["channel"]) for row in side] for side in sides)
    largest = [
        f"{quoted(row['channel'])} from {about(row['current_spend'])} to {about(row['spend'])} ({change(row['spend'], row['current_spend'])})"
        for row in moved.head(3).to_dicts()
    ]
    shifted = table["change"].clip(0).sum()
    towards = f"away from {listed(less, 1)}, and towards {listed(more, 1)}"
    return [
        f"Spend {about(plan.total)} over {periods}, and move {percent(float(shifted) / plan.total)} of it: {towards}.",
        f"The largest changes from the current mix are {listed(largest)}.",
    ]


def _relative_gain(plan: budget.Plan) -> str:
    return change(plan.incremental.mean, plan.incremental.mean - plan.gain.mean, decimals=1)


def _verdict(plan: budget.Plan) -> str:
    gain = _relative_gain(plan)
    if gain == "0%":
        return "It should do about as well as the current mix."
    return (
        f"Expect it to add {gain.lstrip('+-')} {'more' if plan.gain.mean > 0 else 'less'} than the current mix would."
    )


def _gain(plan: budget.Plan) -> str:
    gain, kpi = plan.gain, quoted(plan.brief.fit.data.kpi_column)
    if max(abs(gain.low), abs(gain.high)) <= 1e-6 * abs(plan.incremental.mean):
        return ""
    if gain.mean < 0:
        return (
            f"With the same money, the current mix would add {Range(-gain.mean, -gain.high, -gain.low).phrase(f'more to {kpi}')}. "
            "A plan can expect less if it must keep to limits that the current mix breaks, or is made to be safe."
        )
    risk = " The range includes a loss, so the plan is not sure to do better." * (gain.low < 0)
    return f"With the same money, it should add {Range(*gain).phrase(f'more to {kpi}')}.{risk}"


def _chance(plan: budget.Plan) -> str:
    """A share of a finite number of draws is never certainty."""
    return (
        "over 99%"
        if plan.chance_better > 0.99
        else "under 1%"
        if plan.chance_better < 0.01
        else f"{plan.chance_better:.0%}"
    )


def _beyond(plan: budget.Plan) -> list[Doubt]:
    names = plan.beyond_data["channel"].unique(maintain_order=True).to_list()
    plain = f"The plan buys more of {named(names)} in some period than was ever bought, so its effect there is a guess."
    return [Doubt(plain)] if names else []


def _binding(plan: budget.Plan) -> list[str]:
    count = plan.constraints["binds"].count()
    return [f"It is held back by {counted(count, 'limit')}, which a table below lists."] if count else []


def _tables(plan: budget.Plan, table: pl.DataFrame, kpi: str) -> list[Table]:
    caption = f"Spend over all the periods, and what it should add to {kpi}."
    tables = [Table("By channel", caption, table, [CHANNEL, *_SPEND])]
    if plan.brief.fit.data.geos:
        summed = "spend", "current_spend", "incremental", "current_incremental"
        by_geo = plan.table(by="geo").group_by("geo", maintain_order=True).agg(pl.sum(*summed))
        tables.append(Table("By region", caption, _with_change(by_geo), [Column("Region", "geo", "text"), *_SPEND]))
    sides = {"upper": "At its most", "lower": "At its least", "fixed": "Fixed"}
    binding = plan.constraints.drop_nulls("binds").with_columns(pl.col("binds").replace(sides))
    limits = [Column("Limit", "constraint", "text"), Column("Held", "binds", "text"), Column("Spend", "spend")]
    leeway = "A leeway is how far a channel may move from the current mix."
    return [*tables, Table("Limits that hold the plan back", leeway, binding, limits)]
