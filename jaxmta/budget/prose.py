"""What a plan says of itself in words: its assumptions and its warnings."""

import numpy as np
import polars as pl

from jaxmta.budget.brief import Brief
from jaxmta.budget.goals import Goal
from jaxmta.budget.plans import number
from jaxmta.mmm import timeline

_FAR_BEYOND = 2.0


def inherited(brief: Brief) -> list[str]:
    """The fit's own warnings."""
    return [f"the plan rests on a fit with a warning: {message}" for message in brief.fit.warnings]


def unsettled(converged: bool) -> list[str]:
    return [] if converged else ["the search for the best plan did not settle. Narrow the bounds, or check the curves."]


def doubts(beyond: pl.DataFrame, converged: bool) -> list[str]:
    """Reasons not to trust a plan."""
    messages = unsettled(converged)
    far = beyond.with_columns(times=pl.col("spend") / pl.col("past_peak")).filter(pl.col("times") > _FAR_BEYOND)
    if len(far):
        row = far.sort("times").row(-1, named=True)
        where = repr(row["channel"]) + (f" in {row['geo']!r}" if "geo" in row else "")
        amount = (
            f"{row['times']:,.1f} times as much as the data ever did" if row["past_peak"] else "what was never tried"
        )
        messages.append(
            f"in one period the plan buys {amount} of {where}, where the curves are guesses. Check total and "
            "periods, or bound it; plan.beyond_data has the rest."
        )
    return messages


def unit(brief: Brief) -> str:
    """What the plan makes greatest."""
    kind = "revenue" if brief.in_revenue and brief.fit.data.revenue_per_unit is not None else "KPI"
    return f"mean {kind}" + (
        f" of the worst {100 * brief.worst_share:g}% of the draws" if brief.worst_share < 1 else ""
    )


def assumptions(brief: Brief, total: float, goal: Goal | None) -> str:
    data, periods = brief.fit.data, len(brief.timing)
    label, count, names = data.calendar.label, len(data), np.array(data.paid_names)
    even = np.allclose(brief.timing, 1 / periods)
    timing = "timed for the best effect" if brief.by_period else "spent evenly" if even else "timed as given"
    lines = "Channels in each geo" if brief.lines.by_geo else "Channels"
    booked, rate = brief.booked.sum(axis=(0, 1)), total / brief.lines.recent.sum()
    sentences = [
        f"Plan for {number(total)}{f', to meet {goal}' if goal else ''}, {timing} over {periods} periods from "
        f"{label(count)} to {label(count + periods - 1)}: {rate:.2f} times the recent rate.",
        f"The current mix and the prices of media are those of {label(count - timeline.reference(data))} to "
        f"{label(count - 1)}.",
        f"{lines} without bounds of their own are free."
        if brief.leeway is None
        else f"{lines} without bounds of their own stay within {brief.leeway:.0%} of that mix, after any clipping.",
    ]
    if (repriced := (brief.prices != 1).any(axis=0)).any():
        sentences.append(f"Prices are changed for {', '.join(names[repriced])}.")
    if booked.any():
        sentences.append(f"Booked: {', '.join(f'{names[at]} {number(booked[at])}' for at in np.flatnonzero(booked))}.")
    return "\n".join(sentences)
