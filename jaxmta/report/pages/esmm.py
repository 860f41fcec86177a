"""The report of an ESMM fit, judged on its validation rows or on others."""

from functools import partial
from typing import Any

import polars as pl

from jaxmta import esmm
from jaxmta.report.page import Chart, Column, Doubt, Page, Table, describe, warned
from jaxmta.report.plots.esmm import plot_calibration, plot_training
from jaxmta.report.words import TASKS, about, counted, exact, named, percent

_FEW_CONVERSIONS = 100
_QUESTIONS = ("who clicks", "who converts after a click", "who clicks and converts")
_LIMITS = [
    "It predicts, and says nothing of cause. Someone likely to convert may have done so without the ad.",
    "The chance of converting cannot be checked for impressions that nobody clicked.",
    "Conversions that had not yet come when the log was taken count as failures.",
]
_SCORES = [
    Column("Outcome", "task", "text"),
    Column("Rows", "rows"),
    Column("Happened", "observed"),
    Column("Predicted", "predicted"),
    Column("Ranked right (AUC)", "auc", "percent"),
    Column("Log loss", "log_loss"),
]


@describe.register
def _fit(fit: esmm.Fit, data: object) -> Page:
    scores = fit.validation if data is None else esmm.evaluate(fit, data)
    bins, summary, weighted = esmm.calibration(fit, data), fit.summary, fit.labels.weight is not None
    click, converting, both = (scores.filter(task=task).row(0, named=True) for task in TASKS)
    rows = counted(click["rows"], "held-out impression" if data is None else "test impression")
    ranked = {
        f"ranked right: {name}": percent(row["auc"], 3)
        for name, row in zip(_QUESTIONS, (click, converting, both), strict=True)
        if row["auc"] is not None
    }
    panels: dict[str, Any] = {
        TASKS[own["task"][0]]: partial(plot_calibration, own) for own in bins.partition_by("task")
    }
    return Page(
        question="Would an impression be clicked, and convert?",
        about=f"An entire-space model (ESMM), made from {counted(summary.impressions, 'impression')}, "
        f"{counted(summary.clicks, 'click')} and {counted(summary.conversions, 'conversion')}, "
        "counting any that were held out to judge it.",
        answer=[
            _ranking(both, click),
            f"On {rows}{', each counted by its weight,' * weighted} it predicted {exact(click['predicted'])} "
            f"clicks, and there were {exact(click['observed'])}. "
            f"It predicted {exact(both['predicted'])} conversions, and there were {exact(both['observed'])}.",
            *_spread(bins.filter(task="ctcvr")),
        ],
        figures=ranked,
        doubts=[*warned(fit.warnings), *_few(click, converting, weighted), *_doubts(click, both, weighted)],
        evidence=[
            f"The scores come from {rows}, which also chose when to stop training. They flatter the model, above "
            "all in its totals if those rows were drawn at random. Rows from later dates are a fairer test."
            if data is None
            else f"The scores come from {rows}. They are fair only if the model did not learn from those rows.",
            f"It made {len(fit.history) - 1} passes over the data, and is kept as it was after pass {fit.best_epoch}.",
            f"It uses {named(fit.encoder.fields.names, 12)}.",
        ],
        limits=_LIMITS,
        charts=[
            Chart(
                "Do the predicted chances come true?",
                "Rows are grouped by their predicted chance. A right model lies on the dashed line. Bars are "
                "90% ranges.",
                panels,
            ),
            Chart(
                "How it learnt",
                "Lower is better. Training stops when the held-out error stops falling.",
                partial(plot_training, fit),
            ),
        ],
        tables=[
            Table(
                "Scores",
                "Guessing would rank 50% of pairs right. A lower log loss is better.",
                scores.with_columns(pl.col("task").replace(TASKS)),
                _SCORES,
            )
        ],
    )


def _ranking(both: dict[str, Any], click: dict[str, Any]) -> str:
    row, outcome = (
        (click, "was clicked and one that was not") if both["auc"] is None else (both, "converted and one that did not")
    )
    if row["auc"] is None:
        return "These rows all ended the same way, so they cannot show how well the model tells impressions apart."
    return (
        f"Shown one impression that {outcome}, the model picks the right one {percent(row['auc'])} of the time. "
        "Guessing would get 50%."
    )


def _spread(bins: pl.DataFrame) -> list[str]:
    if len(bins) < 2 or not bins["observed"].sum():
        return []
    low, high = (bins.sort("predicted").row(end, named=True) for end in (0, -1))
    least, most = (percent(row["share"]) for row in (low, high))
    return [
        f"Of the {most} of impressions that it rated highest, {percent(high['observed'])} converted. Of the {least} "
        f"that it rated lowest, {percent(low['observed'])} did."
    ]


def _few(click: dict[str, Any], converting: dict[str, Any], weighted: bool) -> list[Doubt]:
    """Scores that rest on little. Weighted totals are turned back into rows by the clicked rows' mean weight."""
    count = round(converting["rows"] * converting["observed"] / (click["observed"] or 1))
    held = f"about {counted(count, 'conversion')} before weighting" if weighted else counted(count, "conversion")
    return [Doubt(f"These rows hold {held}, too few for the scores to be firm.")] * (count < _FEW_CONVERSIONS)


def _doubts(click: dict[str, Any], both: dict[str, Any], weighted: bool) -> list[Doubt]:
    """Totals that are off by a tenth and by over three times what chance explains."""
    doubts = []
    for noun, row in (("clicks", click), ("conversions", both)):
        gap = abs(row["predicted"] - row["observed"])
        if row["observed"] and gap > max(0.1 * row["observed"], 0 if weighted else 3 * row["predicted"] ** 0.5):
            doubts.append(
                Doubt(f"It predicts {about(row['calibration'])} times as many {noun} as there were in these rows.")
            )
    return doubts
