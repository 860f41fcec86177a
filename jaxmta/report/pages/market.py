"""What the reports of a media mix fit and of a plan both say: the market, a return's units, and the fit's doubts."""

import math
from collections.abc import Mapping

from jaxmta import mmm
from jaxmta.report.page import UNSETTLED, Doubt, warned
from jaxmta.report.words import Range, counted, quoted, sentence

NOT_AN_EXPERIMENT = (
    "This is a model of past data, not an experiment. Where spend rose because demand did, it credits the spend."
)

_PLAIN = {
    "convergence": UNSETTLED,
    "inputs": "Something in the data makes some effects hard to measure.",
    "last period": "The last period looks incomplete, which can distort the results.",
    "moving together": "Some channels rose and fell together, so the split between them is less sure than their sum.",
    "autocorrelation": "The model misses something that lasts for several periods, so its ranges are too narrow.",
    "outliers": "One unusual period pulls on every result.",
    "baseline": "The model gives advertising more credit than it can have.",
    "lift tests": "The model disagrees with an experiment.",
    "mostly prior": "The data says little about {count} of the {paid}. Such a return mostly repeats the assumptions.",
}


def doubts(fit: mmm.Fit, diagnosis: mmm.Diagnosis) -> list[Doubt]:
    """One for each check that failed, and for each other warning."""
    checks = diagnosis.findings.group_by("check", maintain_order=True).agg("message").rows()
    paid = counted(fit.data.paid, "paid channel")
    found = [
        Doubt(_PLAIN.get(check, "A check failed.").format(count=len(texts), paid=paid), [*map(sentence, texts)])
        for check, texts in checks
    ]
    return found + warned(message for message in fit.warnings if message not in diagnosis.findings["message"])


def period(data: mmm.Data) -> str:
    """What to call one of the data's periods."""
    return {1: "day", 7: "week", 30: "month", 91: "quarter"}.get(round(data.calendar.days), "period")


def scope(data: mmm.Data) -> str:
    return f"{counted(data.paid, 'paid channel')}{f' in {len(data.geos):,} regions' * bool(data.geos)}"


class Returns:
    """Words for returns, which are in revenue only if the KPI has a price. A tiny one is given for a larger spend."""

    def __init__(self, data: mmm.Data, usual: float) -> None:
        self.in_revenue = data.revenue_per_unit is not None
        self.of = "revenue" if self.in_revenue else quoted(data.kpi_column)
        self.spend = 10 ** math.ceil(-math.log10(usual)) if 0 < usual < 0.1 and not self.in_revenue else 1

    def __call__(self, row: Mapping[str, float]) -> Range:
        """The return in a row with a mean, low and high."""
        return Range(*(self.spend * row[name] for name in Range._fields))

    def loss(self, mean: float) -> str:
        """A sentence to follow a return that is known to be under its cost."""
        return " At that estimate it brings in less than it costs." * (self.in_revenue and mean < 1)

    @property
    def per(self) -> str:
        return f"for each {self.spend:,} spent"
