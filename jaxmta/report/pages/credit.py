"""The report of one attribution method."""

from functools import partial

from jaxmta import attribution
from jaxmta.report.page import CHANNEL, Chart, Column, Page, Table, describe
from jaxmta.report.pages import journeys
from jaxmta.report.plots.attribution import plot_credit
from jaxmta.report.plots.transitions import plot_transitions
from jaxmta.report.words import METHODS, percent

_REACH = "This method rewards reach: a channel that touches many people gets much credit even if it changes nothing."
_COLUMNS = [
    CHANNEL,
    Column("Share", "share", "percent", ("share_low", "share_high")),
    Column("Conversions", "conversions", ends=("low", "high")),
    Column("Value", "value", ends=("value_low", "value_high")),
    Column("Lost without it", "removal_effect", "percent"),
    Column("Coefficient", "coefficient"),
]


@describe.register
def _credit(credit: attribution.Credit, data: object) -> Page:
    table, method = credit.table(), journeys.method(credit)
    top, caption = table.row(0, named=True), "Value is in the units of the data." * (credit.value is not None)
    charts = [Chart("Credit by channel", "Each channel’s share of all the conversions.", partial(plot_credit, table))]
    if isinstance(credit, attribution.MarkovCredit):
        steps = "Each ribbon is a step from one touch to the next, or to the journey’s end. Thicker is more common."
        charts.append(Chart("Where journeys go next", steps, partial(plot_transitions, credit)))
        caption += " “Lost without it” can add up to over 100%, since one conversion can need several channels."
    return Page(
        question=journeys.QUESTION,
        about=f"Attribution of {journeys.extent(credit)}. Method: {METHODS.get(method, method)}.",
        answer=[*journeys.leaders(credit), *journeys.set_apart(credit)],
        figures=journeys.totals(credit) | {"of conversions go to the top channel": percent(top["share"])},
        usable=getattr(credit, "converged", True),
        doubts=journeys.doubts(credit, credit.warnings),
        evidence=[f"The method {journeys.how(credit)}.", journeys.chance(credit)],
        limits=[journeys.NOT_CAUSE, _REACH if journeys.measures_reach(credit) else journeys.INTENT, journeys.UNSEEN],
        charts=charts,
        tables=[Table("Credit by channel", caption, table, _COLUMNS), *journeys.paths(data, credit)],
    )
