"""The report of a delayed feedback fit, with the nowcast of some clicks if they are given."""

from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from jaxmta import delay, tables
from jaxmta.errors import DataError
from jaxmta.report.page import RANGE, Chart, Column, Page, Table, describe, warned
from jaxmta.report.plots.delay import plot_delay, plot_nowcast
from jaxmta.report.words import Range, about, counted, duration, exact, named, percent

_ERRORS_IN_90 = 1.645
_MOST_DATES, _MOST_EFFECTS = 60, 30
_SHAPES = {
    "exponential": "a steady rate (exponential)",
    "weibull": "a rate that rises or falls (Weibull)",
    "mixture": "a mixture of quick and slow buyers",
    "piecewise": "a rate that changes in steps",
    "staged": "a rate that changes in steps, with early and late effects",
}
_LIMITS = [
    "It assumes that recent clicks take as long to convert as older ones did. A sale or a holiday can change that.",
    "Conversions that were never recorded are not counted, now or later.",
    "It counts the conversions that follow clicks, not those that the advertising caused.",
]


@describe.register
def _fit(fit: delay.Fit, data: object) -> Page:
    if not isinstance(data, delay.Clicks | None):
        raise DataError(f"data must be the result of delay.read, not a {type(data).__name__}.")
    end = horizon(fit)
    content = _from_fit(fit, end) if data is None else _from_clicks(fit, data, end)
    if not fit.counts["converted"]:
        content |= {"answer": ["No click had converted, so the model cannot tell how many will."], "figures": {}}
    return Page(
        question="How many of the clicks will still convert?",
        about=f"A delayed feedback model, fitted to {counted(fit.counts['clicks'], 'click')} and "
        f"{counted(fit.counts['converted'], 'conversion')}. It counts the conversions that come {end}.",
        usable=fit.converged,
        doubts=warned([*fit.warnings, *(() if data is None else data.warnings)]),
        evidence=_evidence(fit),
        limits=_LIMITS,
        **content,
    )


def horizon(fit: delay.Fit) -> str:
    """Up to when its conversions count."""
    window = fit.stamps.window
    return "in the end" if window is None else f"within the window of {duration(window / tables.DAY)}"


def _from_fit(fit: delay.Fit, end: str) -> dict[str, Any]:
    clicks, seen, margin = fit.counts["clicks"], fit.counts["converted"], _ERRORS_IN_90 * fit.final_rate_error
    rate, low, high = np.clip(fit.final_rate + np.array([0, -margin, margin]), seen / clicks, 1)
    return {
        "answer": [
            f"So far {percent(seen / clicks, 3)} of the clicks have converted. About {percent(rate, 3)} are expected "
            f"to {end} (90% range: {percent(low, 3)} to {percent(high, 3)}).",
            "This report was made without the clicks, so it has no figures by date and no delay curve.",
        ],
        "figures": {
            "conversions so far": exact(seen),
            "converted so far": percent(seen / clicks, 3),
            f"expected {end}": percent(rate, 3),
        },
        "charts": [],
        "tables": [_effects(fit), _counts(fit.counts)],
    }


def _from_clicks(fit: delay.Fit, clicks: delay.Clicks, end: str) -> dict[str, Any]:
    whole, period = delay.nowcast(fit, clicks, period=None).row(0, named=True), _period(clicks)
    by_date, curve = delay.nowcast(fit, clicks, period=period), delay.curve(fit, clicks)
    count, seen, expected = whole["clicks"], whole["observed"], whole["expected"]
    more = Range(*(whole[name] - seen for name in ("expected", "low", "high")))
    answer = [
        f"The {counted(count, 'click')} have brought {counted(seen, 'conversion')} so far. Expect about "
        f"{more.phrase('more')} {end}.",
        f"That takes the conversion rate from {percent(seen / count, 3)} now to {percent(expected / count, 3)} {end}.",
    ]
    figures = {
        "conversions so far": exact(seen),
        f"expected {end}": Range(expected, whole["low"], whole["high"]).figure,
        "expected conversion rate": percent(expected / count, 3),
    }
    if whole.get("cost") and seen:
        cost = Range(whole["cpa"], whole["cpa_low"], whole["cpa_high"])
        figures["expected cost per conversion"] = cost.figure
        answer.append(
            f"A conversion seems to cost {about(whole['cost'] / seen)} now. Once the late ones are in, it should "
            f"cost {cost.phrase()}."
        )
    columns = [
        Column(f"{period.capitalize()} of the click", "date", "text"),
        Column("Clicks", "clicks"),
        Column("Conversions so far", "observed"),
        Column("Expected", "expected", ends=RANGE),
        Column("Expected cost of each", "cpa", ends=("cpa_low", "cpa_high")),
    ]
    recent = "Recent clicks have had less time to convert, so they look worse than they will turn out."
    partial_ends = f" The first and last {period} may be incomplete." * (period != "day")
    fits = "The dots need no model. If the line keeps to their range, the model has the timing right."
    return {
        "answer": answer + _timing(fit, curve),
        "figures": figures,
        "charts": [
            Chart(f"Conversions by {period} of the click", recent + partial_ends, partial(plot_nowcast, by_date)),
            Chart("How long conversions take", fits, partial(plot_delay, curve)),
        ],
        "tables": [
            Table(
                f"By {period}",
                f"The latest {min(len(by_date), _MOST_DATES)}. Expected is the total {end}, with those seen.",
                by_date.reverse().head(_MOST_DATES),
                columns,
            ),
            _effects(fit),
            _counts(clicks.counts),
        ],
    }


def _period(clicks: delay.Clicks) -> Literal["day", "week", "month"]:
    days = np.ptp(clicks.age)
    return "day" if days <= 120 else "week" if days <= 900 else "month"


def _timing(fit: delay.Fit, curve: pl.DataFrame) -> list[str]:
    """Read off the fitted curve, and no finer than the log's times."""
    days, fitted = curve["days"].to_numpy(), curve["fitted"].to_numpy()
    half, most = (duration(max(np.interp(share * fitted[-1], fitted, days), fit.stamps.step)) for share in (0.5, 0.9))
    longest = min(days[-1], (fit.stamps.window or np.inf) / tables.DAY)
    sentence = (
        f"Of the conversions that come within {duration(longest)} of their click, half come within about {half}, "
        f"and nine in ten within about {most}."
    )
    return [sentence] if half != most else []


def _evidence(fit: delay.Fit) -> list[str]:
    watched = f"The oldest click was watched for {duration(fit.follow_up)}. "
    beyond = f"Of the conversions expected, {percent(fit.extrapolated)} would take longer, and rest on the model alone."
    chosen = f", chosen from {len(fit.candidates)} shapes on clicks that were held out" * (len(fit.candidates) > 1)
    return [
        watched + (beyond if fit.extrapolated >= 0.001 else "Almost no conversion is expected to take longer."),
        f"Delays are modelled as {_SHAPES.get(fit.distribution, fit.distribution)}{chosen}.",
        *_numbers(fit),
    ]


def _numbers(fit: delay.Fit) -> list[str]:
    """A number's bins hold only what its slope leaves, so to list them as its effect would mislead."""
    if not (names := fit.encoder.fields.numeric):
        return []
    return [
        f"The model uses {named(names)}, but this report lists no effects for numeric features. Each is a slope plus "
        "a step for its range, and the fit’s table of coefficients has both."
    ]


def _effects(fit: delay.Fit) -> Table:
    effects = delay.coefficients(fit)
    clearest = effects.sort(-(pl.col("logit") / pl.col("logit_error")).abs().fill_nan(0), maintain_order=True)
    ratios = {
        f"{name}{end}": (pl.col(name) + sign * _ERRORS_IN_90 * pl.col(f"{name}_error")).exp()
        for name in ("logit", "log_rate")
        for end, sign in (("_ratio", 0), ("_low", -1), ("_high", 1))
    }
    staged = "log_rate_1" in effects.columns
    columns = [
        Column("Feature", "feature", "text"),
        Column("Value", "value", "text"),
        Column("Clicks", "clicks"),
        Column("Odds of converting", "logit_ratio", ends=("logit_low", "logit_high")),
        Column("Arrival rate" + ", late on" * staged, "log_rate_ratio", ends=("log_rate_low", "log_rate_high")),
    ]
    values = clearest.filter(~pl.col("feature").is_in(fit.encoder.fields.numeric))
    cut = f" These are the clearest {_MOST_EFFECTS} of {len(values):,}." * (len(values) > _MOST_EFFECTS)
    caption = (
        "As multiples of the average click’s, with all else equal. The arrival rate (hazard) is the chance that a "
        "conversion still to come arrives in the next moment: above 1 is sooner, but 2 need not mean half the wait."
    )
    return Table(
        "Which clicks convert more, and sooner",
        " ".join([caption + cut, *_numbers(fit)]),
        values.head(_MOST_EFFECTS).sort("feature", -pl.col("logit")).with_columns(**ratios),
        columns,
    )


def _counts(counts: dict[str, float]) -> Table:
    names = {
        "clicks": "Used",
        "converted": "Used, and converted",
        "pending": "Used, and not converted so far",
        "converted_after_as_of": "Converted after the cut-off date, so counted as not converted",
        "converted_after_window": "Converted after the window, so counted as not converted",
        "clicked_after_as_of": "Left out: clicked after the cut-off date",
        "converted_before_click": "Left out: converted before the click",
    }
    kept = [
        (names.get(name, name.replace("_", " ").capitalize()), float(count)) for name, count in counts.items() if count
    ]
    frame = pl.DataFrame(kept, ["kind", "count"], orient="row")
    return Table("What became of the log", "", frame, [Column("Clicks", "kind", "text"), Column("Number", "count")])
