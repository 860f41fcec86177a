"""The best plan at many totals, and plans made by hand beside the best one."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
import polars as pl

from jaxmta import mmm, tables
from jaxmta.budget import evidence, risk, schedules
from jaxmta.budget.allocating import prepare
from jaxmta.budget.brief import Brief, Options, draw_up
from jaxmta.budget.lines import Periods, by_channel
from jaxmta.budget.plans import Plan, check_plan
from jaxmta.budget.scoring import Scorer
from jaxmta.errors import DataError, check_number, warn

MOST_TOTALS = 1000


def frontier(
    fit: mmm.Fit, totals: Iterable[float], *, periods: int | Periods, **options: Unpack[Options]
) -> pl.DataFrame:
    """The best plan at each of the totals, in rising order. The options are those of `allocate`.

    The columns are total; incremental, low and high (90%); worst, roas and marginal, as in a `Plan`; whether the
    plan goes beyond_data; converged; and `spend_<channel>`.
    """
    if not isinstance(totals, Iterable) or not 0 < len(totals := list(totals)) <= MOST_TOTALS:
        raise DataError(f"totals must be a list of 1 to {MOST_TOTALS:,} numbers, such as [1e6, 2e6].")
    for total in totals:
        check_number("totals", total, above=True)
    brief, totals = draw_up(fit, periods, **options), sorted(map(float, totals))
    (scorer, planner), rows = prepare(brief, totals), []
    last, reached = None, -np.inf
    for found in planner.best(totals):
        gains = scorer.at(found.schedule)
        if last is not None and scorer.value(gains) < reached:  # it is on a lower hill than the plan before it
            other = planner.grown(found.total, last)
            found, gains = max((found, gains), (other, scorer.at(other.schedule)), key=lambda one: scorer.value(one[1]))
        last, reached, spend = found, scorer.value(gains), brief.layout.spend(found.schedule)
        spends = {f"spend_{name}": amount for name, amount in zip(fit.data.names, spend.sum((0, 1)), strict=False)}
        checks = {"beyond_data": len(evidence.beyond_data(brief, spend)) > 0, "converged": found.converged}
        rows.append(_figures(brief, found.total, gains) | {"marginal": found.marginal} | checks | spends)
    for message in evidence.inherited(brief) + evidence.unsettled(all(row["converged"] for row in rows)):
        warn(message)
    return pl.DataFrame(rows)


def score(plan: Plan, others: Mapping[str, Any], **options: Unpack[tables.Options]) -> pl.DataFrame:
    """Plans made by hand beside this one and the current mix, at the same prices and in the same draws.

    The columns are plan; total, incremental, low, high, worst and roas; the `gap` to this plan's incremental KPI with
    gap_low and gap_high (90%); the chance_better than it; and the constraints that it `breaks`.

    Args:
        others: By name, either `{channel: spend}`, which is timed and split over geos as the current mix is, or a
            source like `plan.schedule()`. Each must cover every paid channel.
    """
    check_plan(plan)
    own = {"optimum": plan.spend, "current mix": plan.brief.unbooked(plan.brief.current(plan.total))}
    if not isinstance(others, Mapping) or not all(isinstance(name, str) and name not in own for name in others):
        raise DataError(f"give the plans by name, such as {{'agency': plan}}, and name none of them {list(own)}.")
    brief = plan.brief
    spends = own | {name: _spend(brief, name, given, **options) for name, given in others.items()}
    scorer, rows = Scorer(brief), []
    best = scorer(plan.spend)[:, 0].sum(axis=(1, 2))
    for name, spend in spends.items():
        gains = scorer(spend)
        kpi = gains[:, 0].sum(axis=(1, 2))
        gap = dict(zip(["gap", "gap_low", "gap_high"], evidence.estimate(kpi - best), strict=True))
        checks = {"chance_better": evidence.chance_above(kpi, best), "breaks": evidence.broken(brief, spend)}
        rows.append({"plan": name} | _figures(brief, spend.sum(), gains) | gap | checks)
    return pl.DataFrame(rows, schema_overrides={"breaks": pl.List(pl.String)})


def _figures(brief: Brief, total: float, gains: np.ndarray) -> dict[str, Any]:
    kpi, revenue = gains.sum(axis=(2, 3)).T
    interval = dict(zip(["incremental", "low", "high"], evidence.estimate(kpi), strict=True))
    returns = {"worst": risk.worst_mean(kpi, brief.worst_share), "roas": revenue.mean() / total if total else None}
    return {"total": total} | interval | returns


def _spend(brief: Brief, name: str, given: Any, **options: Unpack[tables.Options]) -> np.ndarray:
    data, periods = brief.fit.data, len(brief.timing)
    if isinstance(given, numbers.Real):
        raise DataError(f"give the plans by name, such as {{'agency': {{{name!r}: {given!r}, ...}}}}.")
    if isinstance(given, Mapping) and data.date_column not in given:
        amounts = np.full(data.paid, np.nan)
        for place, amount in by_channel(data, given).items():
            check_number(f"the spend of {data.names[place]!r} in {name!r}", amount)
            amounts[place] = amount
        spend = brief.unbooked(brief.lines.sums(amounts * brief.lines.usual))
    else:
        spend = schedules.read(data, brief.lines, periods, range(data.paid), given, **options)
    for period, geo, place in np.argwhere(np.isnan(spend))[:1].tolist():
        where = data.calendar.label(len(data) + period) + (f" in {data.geos[geo]!r}" if data.geos else "")
        raise DataError(f"plan {name!r} has no spend for {data.names[place]!r} on {where}. Give it, with 0 for none.")
    return spend
