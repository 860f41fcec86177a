"""What a media mix fit and an attribution method each say that the channels earned in the same periods."""

import dataclasses
from typing import Literal, TypeAlias, TypedDict

import numpy as np
import polars as pl

from jaxmta import attribution, mmm
from jaxmta.combine import matching, overlap
from jaxmta.errors import DataError, check_choice
from jaxmta.mmm import breakdown, posterior, returns
from jaxmta.mmm.calendar import DatedBy, days_of
from jaxmta.tables.headers import canonical

Measure: TypeAlias = Literal["value", "conversions"]


class Terms(TypedDict, total=False):
    """How the two are lined up.

    Attributes:
        channels: `{attribution's channel: the media mix's}`, where their names differ by more than case. Several may
            share one; a list adds up several of the media mix's; None matches nothing.
        start: With `end`, the dates of the first and last periods. By default, all that the journeys cover.
        dated_by: "end" if a period is dated by its last day, as in "week ending".
    """

    channels: matching.Channels
    start: object
    end: object
    dated_by: DatedBy


@dataclasses.dataclass(frozen=True, eq=False)
class Sides:
    fit: mmm.Fit
    credit: attribution.Credit
    journeys: attribution.Journeys
    of: Measure
    match: matching.Match
    periods: range
    dated_by: DatedBy
    in_revenue: bool  # the KPI is turned into money by its price

    @property
    def unit(self) -> str:
        return returns.unit(self.fit.data, self.in_revenue)

    @property
    def span(self) -> str:
        label = self.fit.data.calendar.label
        return f"the {len(self.periods)} periods from {label(self.periods[0])} to {label(self.periods[-1])}"

    @property
    def converged(self) -> bool:
        return self.fit.converged and getattr(self.credit, "converged", True)

    @property
    def warnings(self) -> list[str]:
        """Each side's own, and any about the periods."""
        own = {"a media mix fit": self.fit.warnings, "credit": self.credit.warnings}
        inherited = [f"this rests on {side} with a warning: {text}" for side, texts in own.items() for text in texts]
        return inherited + overlap.doubts(self.fit, self.journeys, self.periods)

    def holds(self, days: np.ndarray) -> np.ndarray:
        """Which of these days are in the periods."""
        found = self.fit.data.calendar.holding(days, self.dated_by)
        return (found >= self.periods.start) & (found < self.periods.stop)

    def caused(self) -> pl.DataFrame:
        """By row: the spend, and the media mix's incremental KPI or revenue with its low and high."""
        start, end = self.fit.data.calendar.column(np.array([self.periods[0], self.periods[-1]]))
        rows = breakdown.of(self.fit, start=start, end=end, groups=self.match.groups)
        found = posterior.summary(returns.gains(self.fit, self.fit.parameters, rows)[:, int(self.in_revenue)])
        columns = {"incremental": found["mean"], "low": found["low"], "high": found["high"]}
        return rows.table({"spend": returns.spent(self.fit, rows)} | columns).rename({"channel": "row"})

    def credited(self, campaign: str | None = None) -> pl.DataFrame:
        """The credit of the conversions in the periods, by attribution's channel and by campaign, with their row.

        Markov credit is no sum over journeys, so each channel's total is spread as its journeys' split credit is.
        """
        split = (attribution.by_journey if campaign is None else attribution.by_touch)(self.credit, self.journeys)
        timeline, own = (
            self.journeys.timeline,
            pl.col(self.of if self.credit.sums_over_journeys else f"split_{self.of}"),
        )
        inside = np.ones(len(split), bool)
        if timeline is not None:
            numbers = split["journey"].to_numpy()
            inside = self.holds(days_of(timeline.end[numbers])) & overlap.converted(self.journeys)[numbers]
        totals = dict(self.credit.table().select("channel", self.of).rows())
        whole = own * pl.col("channel").replace_strict(totals) / own.sum().over("channel")
        label = pl.col("channel" if campaign is None else _column(split, campaign)).cast(pl.String)
        found = split.select("channel", campaign=label, credit=whole.fill_nan(0)).filter(inside)
        rows = pl.col("channel").replace_strict(self.match.of_attributed, default=None, return_dtype=pl.String)
        return found.group_by("channel", "campaign").agg(pl.sum("credit")).with_columns(row=rows).sort(pl.all())


def line_up(
    fit: mmm.Fit,
    credit: attribution.Credit,
    journeys: attribution.Journeys,
    of: Measure,
    *,
    channels: matching.Channels = None,
    start: object = None,
    end: object = None,
    dated_by: DatedBy = None,
) -> Sides:
    """Check what the user gave, and find the channels and the periods in common."""
    if not all(map(isinstance, (fit, credit, journeys), (mmm.Fit, attribution.Credit, attribution.Journeys))):
        raise DataError("this takes the result of mmm.fit, an attribution method's, and that method's journeys.")
    check_choice("of", of, ("value", "conversions"))
    if of == "value" and not journeys.has_value:
        raise DataError("these journeys have no values. Read them with value, or pass of='conversions'.")
    credit.check_source(journeys)
    found = matching.match(fit.data.paid_names, credit.channels, channels)
    periods, priced = overlap.periods(fit, journeys, start, end, dated_by), fit.data.revenue_per_unit is not None
    return Sides(fit, credit, journeys, of, found, periods, dated_by, priced and of == "value")


def _column(touches: pl.DataFrame, name: str) -> str:
    for found in (column for column in touches.columns if canonical(column) == canonical(name)):
        return found
    raise DataError(f"the journeys were read without a column {name!r}. Name it in touch_columns.")
