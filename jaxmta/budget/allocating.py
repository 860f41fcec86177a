"""Planning the next periods' spend from a media mix fit."""

import dataclasses
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import mmm, processes, threads
from jaxmta.budget import amounts, clashes, evidence, flighting, goals, prose, risk
from jaxmta.budget import per_draw as by_draws
from jaxmta.budget.amounts import Found
from jaxmta.budget.brief import Brief, Options, draw_up
from jaxmta.budget.periods import Periods
from jaxmta.budget.plans import Plan
from jaxmta.budget.scoring import Scorer
from jaxmta.budget.tabulating import rehearse
from jaxmta.errors import DataError, check_number, warn

LEAST_RATE, MOST_RATE = 1e-6, 10.0  # a goal's search keeps between these multiples of the recent spend


def allocate(
    fit: mmm.Fit,
    *,
    total: float | None = None,
    goal: goals.Goal | None = None,
    periods: int | Periods,
    per_draw: bool = False,
    mesh: processes.Mesh = None,
    **options: Unpack[Options],
) -> Plan:
    """Split a `total` over the paid channels for the most KPI, or find the total and split that meet a `goal`.

    Args:
        goal: A `Target`, `Profit`, `ROAS` or `MarginalROAS`.
        periods: How many to plan, from the end of the data; or `Periods`, which adds their timing and prices.
        per_draw: Also find the best plan for each of up to 1,000 draws, to show how sure the best mix is.
        mesh: Devices to deal those draws to. Every process of it passes the same fit, and gets the whole plan.
        bounds: `{channel: (lower, upper)}` on its spend over all the periods. None leaves a side open, and one
            number fixes the channel.
        constraints: Any `Bound` and `Booked` values.
        leeway: How far a channel without bounds may move from the current mix, as a share of its spend in it; 0.3 by
            default. None leaves it free, which trusts the curves far from the data.
        by: What the plan decides beside the channel: "geo", "period", or both in a list.
        worst_share: Plan for the mean of this share of the draws, the worst ones (CVaR). By default, of all.
    """
    if (total is None) == (goal is None) or not isinstance(goal, goals.Goal | None):
        raise DataError("give either total, a number, or goal, such as budget.Target(5e6) or budget.Profit(0.4).")
    if mesh is not None and not per_draw:
        raise DataError("a mesh shares out the plans by draw. Pass per_draw=True, or leave mesh out.")
    processes.place(mesh)
    brief = draw_up(fit, periods, **options)
    if goal is not None:
        return _report(*_pursue(brief, goal), goal, per_draw, mesh)
    check_number("total", total, above=True)
    totals = [float(total or 0)]
    scorer, planner = prepare(brief, totals)
    return _report(scorer, planner.best(totals)[0], [], goal, per_draw, mesh)


def prepare(brief: Brief, totals: list[float]) -> tuple[Scorer, amounts.Planner]:
    """What scores and what plans at these totals, or an error if the constraints do not allow one of them."""
    brief = dataclasses.replace(brief, most=clashes.feasible_totals(brief, totals)[1])
    rehearsal = threads.aside(rehearse, brief.limits(totals[0])) if brief.worst_share == 1 else None
    scorer = Scorer(brief)
    planner = (flighting.Planner if brief.by_period else amounts.Planner)(scorer, totals)
    if rehearsal is not None:
        threads.wait(rehearsal)
    return scorer, planner


def _pursue(brief: Brief, goal: goals.Goal) -> tuple[Scorer, Found, list[str]]:
    if isinstance(goal, goals.Profit) and goal.margin > 1 and brief.fit.data.revenue_per_unit is not None:
        raise DataError(f"the margin is a share of revenue, not {goal.margin}. For 40%, give 0.4.")
    (least, most), recent = clashes.feasible_totals(brief), brief.lines.recent.sum()
    top = min(most, max(MOST_RATE * recent, 2 * least))
    totals = goals.totals_to_scan(least or LEAST_RATE * min(recent, top), top)
    scorer, planner = prepare(dataclasses.replace(brief, in_revenue=goal.in_revenue), totals.tolist())
    plans: dict[float, Found] = {}

    def exact(total: float) -> goals.Point:
        found = plans[total] = planner.near(total, list(plans.values()))
        return goals.Point(total, scorer.value(scorer.at(found.schedule)), found.marginal)

    values = planner.scan(totals.tolist())
    best, messages = goals.search(goal, totals, values, exact, planner.tolerance), []
    if isinstance(goal, goals.Profit) and goal.merit(best) < 0:
        if not least:
            raise goals.out_of_reach(goal, totals, goals.Point(totals, values, None))
        messages.append("no total that the constraints allow makes a profit. This plan loses the least.")
    if best.total == top < most:
        messages.append(f"the search ended at its limit of {top:,.0f}, and {goal} asks for more. Bound the total.")
    return scorer, plans[best.total], messages


def _report(
    scorer: Scorer, found: Found, messages: list[str], goal: goals.Goal | None, per_draw: bool, mesh: processes.Mesh
) -> Plan:
    brief, total = scorer.brief, found.total
    spend, current = np.asarray(brief.layout.spend(found.schedule)), brief.unbooked(brief.current(total))
    gains, current_gains = scorer(spend), scorer(current)
    (kpi, revenue), current_kpi = gains.sum(axis=(2, 3)).T, current_gains[:, 0].sum(axis=(1, 2))
    by_draw, settled = by_draws.best(scorer, total, spend, mesh) if per_draw else (None, True)
    columns = {
        "spend": spend.sum(axis=0),
        "current_spend": current.sum(axis=0),
        "incremental": gains[:, 0].mean(axis=0),
        "current_incremental": current_gains[:, 0].mean(axis=0),
    }
    beyond, converged = evidence.beyond_data(brief, spend), found.converged and settled and np.isfinite(kpi).all()
    messages = [*prose.inherited(brief), *messages, *prose.doubts(beyond, converged)]
    warn(*messages)
    return Plan(
        total=total,
        incremental=evidence.estimate(kpi),
        worst=risk.worst_mean(kpi, brief.worst_share),
        gain=evidence.estimate(kpi - current_kpi),
        chance_better=evidence.chance_above(kpi, current_kpi),
        roas=evidence.estimate(revenue / total),
        marginal=found.marginal,
        unit=prose.unit(brief),
        constraints=evidence.constraints(brief, total, found.schedule),
        beyond_data=beyond,
        draws=None if by_draw is None else pl.DataFrame(by_draw.sum(axis=1), brief.fit.data.paid_names, orient="row"),
        assumptions=prose.assumptions(brief, total, goal),
        converged=bool(converged),
        warnings=tuple(messages),
        brief=brief,
        spend=spend,
        tables=evidence.tables(brief, columns, by_draw),
    )
