"""Plans made by hand beside the best one."""

import numbers
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.budget import evidence, schedules
from jaxmta.budget.brief import Brief
from jaxmta.budget.lines import by_channel
from jaxmta.budget.plans import Plan, check_plan
from jaxmta.budget.scoring import Scorer
from jaxmta.errors import DataError, check_number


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
        rows.append({"plan": name} | evidence.figures(brief, spend.sum(), gains) | gap | checks)
    return pl.DataFrame(rows, schema_overrides={"breaks": pl.List(pl.String)})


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
