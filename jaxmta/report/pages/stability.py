"""The report of an attribution method's stability."""

from functools import partial

from jaxmta import attribution
from jaxmta.report.page import CHANNEL, Chart, Column, Page, Table, describe, warned
from jaxmta.report.pages import journeys
from jaxmta.report.plots.attribution import plot_stability
from jaxmta.report.words import about, percent, quoted


@describe.register
def _stability(stability: attribution.Stability, data: object) -> Page:
    table, repeats = stability.table(), len(stability.shares)
    top, shaky = table.row(0, named=True), table.sort("share_sd").row(-1, named=True)
    leads = (stability.shares[:, stability.channels.index(top["channel"])] >= stability.shares.max(axis=1)).sum()
    points = about(100 * stability.share_spread, 2)
    evidence = ["Samples of the same journeys overlap, so a wholly new set of journeys could move the shares more."]
    if stability.a_metric is not None:
        naive = min(stability.converters, stability.nulls) / (stability.converters + stability.nulls)
        evidence.append(
            f"Asked whether other journeys convert, the method is wrong for {percent(stability.a_metric, 3)} of them "
            f"(the A-metric). Always giving the commoner answer would be wrong for {percent(naive, 3)}."
        )
    if stability.v_metric is not None:
        evidence.append(f"Its coefficients usually move by {about(stability.v_metric, 2)} (the V-metric).")
    columns = [
        CHANNEL,
        Column("Mean share", "share", "percent"),
        Column("Its spread", "share_sd", "percent"),
        Column("Mean coefficient", "coefficient"),
        Column("Its spread", "coefficient_sd"),
    ]
    caption = "The shorter a channel’s line, the less its credit depends on which journeys were sampled."
    return Page(
        question="How steady is the credit?",
        about=f"One attribution method on {repeats:,} samples, each of {stability.converters:,} journeys that "
        f"converted and {stability.nulls:,} that did not.",
        answer=[
            f"On a sample of the journeys, a channel’s share of the credit is usually within {points} percentage "
            "points of its average.",
            f"{quoted(top['channel'])} has the most credit on average, {percent(top['share'])}, and comes first in "
            f"{leads:,} of the {repeats:,} samples. The least steady share is that of {quoted(shaky['channel'])}: "
            f"{percent(shaky['share'])}, give or take {about(100 * shaky['share_sd'], 2)} points.",
        ],
        figures={
            "points: the usual spread of a share": f"± {points}",
            "samples": f"{repeats:,}",
            "channels": f"{len(table):,}",
        },
        doubts=warned(stability.warnings),
        evidence=evidence,
        limits=[
            "Steady is not the same as right: a method can give the same wrong answer every time.",
            journeys.NOT_CAUSE,
        ],
        charts=[Chart("Credit over the samples", caption, partial(plot_stability, stability))],
        tables=[
            Table("By channel", "A spread is a standard deviation.", table, columns),
            *journeys.paths(data, stability),
        ],
    )
