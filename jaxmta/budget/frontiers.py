"""The best plan at many totals."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import mmm
from jaxmta.budget import clashes, evidence, prose
from jaxmta.budget.allocating import prepare
from jaxmta.budget.brief import Brief, Options, draw_up
from jaxmta.budget.periods import Periods
from jaxmta.budget.plans import Plan, check_plan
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
    brief = draw_up(fit, periods, **options)
    found = _trace(brief, sorted(map(float, totals)))
    warn(*prose.inherited(brief), *prose.unsettled(found["converged"].all()))
    return found


def frontier_around(plan: Plan) -> pl.DataFrame:
    """`frontier` under a plan's own terms, at up to 7 totals from half of its total to half as much again.

    Totals beyond what the constraints allow are moved to the nearest that they do. The plan has given the warnings.
    """
    check_plan(plan)
    totals = np.clip(plan.total * (1 + np.arange(-3, 4) / 6), *clashes.feasible_totals(plan.brief))
    return _trace(plan.brief, sorted({plan.total, *totals[~np.isclose(totals, plan.total, atol=0)].tolist()}))


def _trace(brief: Brief, totals: list[float]) -> pl.DataFrame:
    (scorer, planner), rows = prepare(brief, totals), []
    last, reached = None, -np.inf
    for found in planner.best(totals):
        gains = scorer.at(found.schedule)
        if last is not None and scorer.value(gains) < reached:  # it is on a lower hill than the plan before it
            other = planner.grown(found.total, last)
            found, gains = max((found, gains), (other, scorer.at(other.schedule)), key=lambda one: scorer.value(one[1]))
        last, reached, spend = found, scorer.value(gains), brief.layout.spend(found.schedule)
        spends = dict(zip((f"spend_{name}" for name in brief.fit.data.paid_names), spend.sum((0, 1)), strict=True))
        checks = {"beyond_data": len(evidence.beyond_data(brief, spend)) > 0, "converged": found.converged}
        rows.append(evidence.figures(brief, found.total, gains) | {"marginal": found.marginal} | checks | spends)
    return pl.DataFrame(rows)
