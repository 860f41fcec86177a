"""The report of a media mix model's forecasts of periods that it had not seen."""

from functools import partial

from jaxmta import mmm
from jaxmta.report.page import CHANNEL, RANGE, Chart, Column, Doubt, Page, Table, describe, refuse_data, warned
from jaxmta.report.plots.contributions import against_actual
from jaxmta.report.words import counted, percent


@describe.register
def _validation(validation: mmm.Validation, data: object) -> Page:
    refuse_data(data, "a validation")
    forecasts, cuts = validation.forecasts, validation.table()
    overall = mmm.Validation(forecasts.with_columns(cut=0), validation.roas, ()).table().row(0, named=True)
    error, held = percent(overall["wmape"]), percent(overall["coverage"])
    charts = []
    if "geo" not in forecasts.columns:
        draw = partial(against_actual, forecasts, "KPI", "Forecast")
        charts.append(Chart("Forecasts beside what followed", "Each was made without the KPI from its cut on.", draw))
    scores = [
        Column("First unseen date", "cut", "text"),
        Column("Error (wMAPE)", "wmape", "percent"),
        Column("Error of the whole forecast (CRPS)", "crps", "percent"),
        Column("Within the 90% range", "coverage", "percent"),
    ]
    returns = [
        CHANNEL,
        Column("First unseen date", "fit", "text"),
        Column("Return", "mean", ends=RANGE),
        Column("Change", "change", "percent"),
    ]
    narrow = [Doubt("The ranges hold far fewer of the outcomes than they should.")] * (overall["coverage"] < 0.7)
    return Page(
        question="How well does the media mix model forecast?",
        about=f"The model was refitted at {counted(len(cuts), 'past date')}, and forecast what followed each.",
        answer=[
            f"On periods that it had not seen, the model’s forecasts were off by {error} on average.",
            f"Its 90% ranges held {held} of the {len(forecasts):,} actual values.",
        ],
        figures={"average error": error, "of outcomes within the 90% range": held},
        usable=not validation.warnings,
        doubts=warned(validation.warnings) + narrow,
        evidence=[
            "No fit saw the KPI or the experiments that came after its cut, but each knew the spend and controls."
        ],
        limits=["A good forecast does not prove the returns: spend that merely follows demand forecasts well too."],
        charts=charts,
        tables=[
            Table("By cut", "Smaller errors are better.", cuts, scores),
            Table(
                "Returns by cut",
                f"In {validation.roas['unit'][0]}. The change is from the first cut’s.",
                validation.roas,
                returns,
            ),
        ],
    )
