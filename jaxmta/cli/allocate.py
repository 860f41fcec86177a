"""`jaxmta allocate`."""

from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import PATH, Command, Results
from jaxmta.cli.options import Given, by_name, option, switch

_OPTIONS = [
    option("--periods", "N", "How many of the data's periods to plan.", int, required=True),
    option("--total", "MONEY", "The budget to split. Or give one of the next four goals.", float),
    option("--target", "KPI", "The least spend that causes this much incremental KPI.", float),
    option("--profit", "MARGIN", "The most profit at this margin, such as 0.4.", float),
    option("--roas", "X", "The largest spend that returns this much.", float),
    option("--marginal-roas", "X", "The largest spend whose last unit returns this much.", float),
    by_name("--lower", "CHANNEL MONEY", "The least that it gets over all the periods.", float),
    by_name("--upper", "CHANNEL MONEY", "The most that it gets.", float),
    by_name("--share", "CHANNEL LOW HIGH", "Its share of the total, such as 0.1 0.3.", float, float),
    by_name("--booked", "CHANNEL FILE", "Spend by date that is already committed.", PATH),
    by_name("--prices --price", "CHANNEL X", "Its price, as a multiple of last year's.", float),
    option(
        "--leeway",
        "SHARE",
        "How far a channel without bounds may move from the current mix; 0.3 by default, or none for any way.",
        options.number_or_text(float),
    ),
    option("--by", "WHAT", "Also decide the spend by geo, or by period. Repeat it for both.", multiple=True),
    option("--worst-share", "SHARE", "Plan for this share of the draws, the worst ones; 1 by default.", float),
    switch("--per-draw", "Also plan for each draw, to show how sure the best mix is."),
    *options.OPENING,
]
_FILES = (
    "report.html",
    "plan.csv",
    "plan_by_geo.csv",
    "schedule.csv",
    "constraints.csv",
    "beyond_data.csv",
    "plan.npz",
)


@click.command("allocate", cls=Command, files=_FILES, params=[options.FIT, *_OPTIONS])
def command(fit: Path, periods: int, **flags: Any) -> Results:
    """Where should the next budget go?

    \b
    FIT is what `jaxmta mmm` saved:
      jaxmta allocate jaxmta-mmm/fit.npz --total 2e6 --periods 13 --upper tv 5e5
    """
    budget, given = jaxmta.budget, Given(flags)
    if "booked" not in given:
        given.refuse_opening("a plan without --booked")
    goal, bounds, constraints = _goal(given), _bounds(given), _constraints(given)
    if given.get("leeway") == "none":
        given["leeway"] = None
    if not isinstance(market := jaxmta.load(fit), jaxmta.mmm.Fit):
        raise jaxmta.DataError(f"{fit} is not a media mix fit. Give the fit.npz that `jaxmta mmm` wrote.")
    future = budget.Periods(periods, **given.take("prices"))
    plan = budget.allocate(market, goal=goal, periods=future, bounds=bounds, constraints=constraints, **given)
    tables = {"plan.csv": plan.table()} | ({"plan_by_geo.csv": plan.table("geo")} if market.data.geos else {})
    tables |= {
        "schedule.csv": plan.schedule(),
        "constraints.csv": plan.constraints,
        "beyond_data.csv": plan.beyond_data,
    }
    contents = {"report.html": jaxmta.report.html(plan), **tables, "plan.npz": plan}
    return Results(contents, [plan.assumptions, plan.table(), f"Gain over the current mix: {plan.gain}."])


def _goal(given: Given) -> Any:
    budget = jaxmta.budget
    kinds: dict[str, Any] = {
        "target": budget.Target,
        "profit": budget.Profit,
        "roas": budget.ROAS,
        "marginal_roas": budget.MarginalROAS,
    }
    goals = [kinds[name](value) for name, value in given.take(*kinds).items()]
    if len(goals) + ("total" in given) != 1:
        raise click.UsageError("give one of --total, --target, --profit, --roas and --marginal-roas.")
    return goals[0] if goals else None


def _bounds(given: Given) -> dict[str, tuple[float | None, float | None]]:
    lower, upper = given.pop("lower", {}), given.pop("upper", {})
    return {channel: (lower.get(channel), upper.get(channel)) for channel in lower | upper}


def _constraints(given: Given) -> list[Any]:
    budget, shares, booked = jaxmta.budget, given.pop("share", {}), given.pop("booked", {})
    return [
        *(budget.Bound(channel, *ends, unit="share") for channel, ends in shares.items()),
        *(budget.Booked(channel, given.source(path)) for channel, path in booked.items()),
    ]
