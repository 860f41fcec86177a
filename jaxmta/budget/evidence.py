"""The figures that a plan reports: its estimates, its tables and its binding constraints."""

from typing import Any

import numpy as np
import polars as pl

from jaxmta.budget import flighting, risk, scoring
from jaxmta.budget.brief import Brief
from jaxmta.budget.plans import Estimate
from jaxmta.mmm import posterior

_TOUCHING = 1e-7  # of the total


def estimate(draws: np.ndarray) -> Estimate:
    summary = posterior.summary(draws)
    return Estimate(*(float(summary[name]) for name in Estimate._fields))


def chance_above(values: np.ndarray, others: np.ndarray) -> float:
    """The share of the draws in which the first is greater by more than rounding."""
    return float(np.mean(values - others > 1e-9 * np.abs(others)))


def figures(brief: Brief, total: float, gains: np.ndarray) -> dict[str, Any]:
    """A plan's row in a table of several, from a scorer's result."""
    kpi, revenue = gains.sum(axis=(2, 3)).T
    interval = dict(zip(["incremental", "low", "high"], estimate(kpi), strict=True))
    returns = {"worst": risk.worst_mean(kpi, brief.worst_share), "roas": revenue.mean() / total if total else None}
    return {"total": total} | interval | returns


def tables(brief: Brief, columns: dict[str, np.ndarray], by_draw: np.ndarray | None) -> dict[str, pl.DataFrame]:
    """Columns of [geo, paid], and the draws' own spends, by channel and by geo."""
    data, names = brief.fit.data, brief.fit.data.paid_names

    def spread(draws: np.ndarray | None) -> dict[str, np.ndarray]:
        summary = {} if draws is None else posterior.summary(draws.reshape(len(draws), -1))
        return {name: values for name, values in summary.items() if name != "median"}

    sums = {name: values.sum(axis=0) for name, values in columns.items()}
    found = {"channel": pl.DataFrame({"channel": names} | sums | spread(None if by_draw is None else by_draw.sum(1)))}
    if data.geos:
        cells = {name: values.ravel() for name, values in columns.items()}
        found["geo"] = pl.DataFrame(_labels(brief) | cells | spread(by_draw))
    return found


def constraints(brief: Brief, total: float, schedule: np.ndarray) -> pl.DataFrame:
    """Each constraint beside what a schedule of [period, line] spends under it."""
    amounts, rules = schedule.sum(axis=0), brief.rules + brief.leeway_rules(total)
    rows = [(rule.label, amounts[rule.lines].sum(), *rule.at(total)) for rule in rules]
    if brief.by_period and brief.leeway is not None:
        caps = flighting.caps(brief, brief.limits(total))
        for line, period in enumerate(np.argmax(np.where(brief.timing > 0, schedule - caps, -np.inf), axis=0)):
            rows.append((f"peak of {brief.lines.labels[line]}", schedule[period, line], 0.0, caps[period, line]))
    schema = {"constraint": pl.String} | dict.fromkeys(["spend", "lower", "upper"], pl.Float64)
    spend, lower, upper = pl.col("spend"), pl.col("lower"), pl.col("upper")
    binds = (
        pl.when(upper - lower <= _TOUCHING * total)
        .then(pl.lit("fixed"))
        .when(spend >= upper - _TOUCHING * total)
        .then(pl.lit("upper"))
        .when((spend <= lower + _TOUCHING * total) & (lower > 0))
        .then(pl.lit("lower"))
    )
    return pl.DataFrame(rows, schema, orient="row").with_columns(binds=binds)


def broken(brief: Brief, spend: np.ndarray) -> list[str]:
    """The user's constraints that spend of [period, geo, paid] does not meet, beyond rounding to a millionth."""
    total, amounts = spend.sum(), brief.lines.sums(spend.sum(axis=0))
    slack, found = 1e-6 * total, []
    for rule in brief.bounds:
        lower, upper = rule.at(max(total, 1e-300))
        if not lower - slack <= amounts[rule.lines].sum() <= upper + slack:
            found.append(rule.label)
    unpaid = np.unique(brief.lines.line[np.any(spend < brief.booked - slack, axis=0)])
    return found + [f"booked {brief.lines.labels[line]}" for line in unpaid]


def beyond_data(brief: Brief, spend: np.ndarray) -> pl.DataFrame:
    """The channels, in each geo, that buy more in some period than in any of the data's."""
    peaks = scoring.peaks(brief)
    highest = np.argmax(spend / brief.prices[:, None], axis=0, keepdims=True)
    most, past = (np.take_along_axis(values, highest, axis=0).ravel() for values in (spend, peaks))
    periods = np.sum(spend > peaks + _TOUCHING * spend.sum(), axis=0).ravel()
    return pl.DataFrame(_labels(brief) | {"periods": periods, "spend": most, "past_peak": past}).filter(periods > 0)


def _labels(brief: Brief) -> dict[str, list[str]]:
    data, names = brief.fit.data, brief.fit.data.paid_names
    geos = {"geo": [geo for geo in data.geos for _ in names]} if data.geos else {}
    return geos | {"channel": names * max(len(data.geos), 1)}
